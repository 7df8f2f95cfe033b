import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dialoglue
from dialoglue import InputError
from dialoglue.models.encoder.decoding.spans import Candidate, Grammar
from dialoglue.types.trees import Bracket, Tree, WordTag, flatten, parse_tree, unflatten
from helpers.toy_tasks import parse_row

LABELS = st.sampled_from(["IN:A", "SL:B", "SL:É"])
WORDS = st.text("aé\u0301東👍[]\\:", min_size=1, max_size=4)
NODES = st.recursive(WORDS, lambda children: st.tuples(LABELS, st.lists(children, max_size=3)), max_leaves=10)
TREE = "[IN:ROUTE go to [SL:TO [IN:FIND [SL:OWNER my ] flat ] ] ]"


def build(node):
    words, brackets = [], []

    def visit(node, depth):
        if isinstance(node, str):
            words.append(node)
            return
        index, start = len(brackets), len(words)
        brackets.append(None)
        for child in node[1]:
            visit(child, depth + 1)
        brackets[index] = Bracket(node[0], start, len(words), depth)

    visit(node, 0)
    return Tree(tuple(words), tuple(brackets))


@given(st.tuples(LABELS, st.lists(NODES, max_size=4)).map(build))
def test_any_tree_survives_writing_and_parsing(tree):
    assert parse_tree(str(tree)) == tree


@given(st.text("[] \\aé東👍:"))
def test_any_text_is_a_tree_or_an_input_error(text):
    with contextlib.suppress(InputError):
        tree = parse_tree("[A " + text + " ]")
        assert parse_tree(str(tree)) == tree


@given(
    st.lists(st.tuples(WORDS, st.builds(WordTag, st.booleans(), st.lists(LABELS, max_size=3).map(tuple))), max_size=8)
)
def test_any_tags_give_a_well_formed_tree_with_those_paths(tagged):
    tree = unflatten("IN:ROOT", [word for word, _ in tagged], [tag for _, tag in tagged])
    assert parse_tree(str(tree)) == tree
    assert [tag.path for tag in flatten(tree)] == [tag.path for _, tag in tagged]
    assert unflatten(tree.root, tree.words, flatten(tree)) == tree


@given(
    st.lists(
        st.tuples(st.integers(0, 5), st.integers(0, 5), st.lists(LABELS, min_size=1, max_size=2), st.floats(0.01, 0.99))
    )
)
def test_any_candidates_give_a_well_formed_tree_within_the_grammar(raw):
    found = [Candidate(min(a, b), max(a, b), tuple(labels), chance, 1 - chance) for a, b, labels, chance in raw]
    grammar = Grammar({("IN:A", "SL:B"), ("SL:B", "IN:A"), ("SL:B", "SL:B")}, depth=4)
    tree, _ = grammar.best_tree(tuple("abcdef"), {"IN:A": 1.0}, found)
    assert parse_tree(str(tree)) == tree
    assert all(bracket.depth <= 4 for bracket in tree.brackets)
    assert all(bracket.label == "SL:B" for bracket in tree.brackets if bracket.depth == 1)


def test_sure_slots_outweigh_a_slightly_likelier_root():
    grammar = Grammar({("IN:ROUTE", "SL:TO")}, depth=2)
    tree, _ = grammar.best_tree(
        ("to", "Rome"), {"IN:OTHER": 0.6, "IN:ROUTE": 0.4}, [Candidate(1, 1, ("SL:TO",), 0.9, 0.1)]
    )
    assert str(tree) == "[IN:ROUTE to [SL:TO Rome ] ]"


def test_depth_is_limited_to_100():
    assert len(parse_tree("[A " * 100 + "x" + " ]" * 100).brackets) == 100
    with pytest.raises(InputError, match="more than 100 levels deep"):
        parse_tree("[A " * 101 + "x" + " ]" * 101)


@pytest.mark.parametrize(
    ("tree", "cause"),
    [
        ("[IN:A x", "never closed"),
        ("[IN:A x ] ]", "closes nothing"),
        ("[IN:A ] x", "outside"),
        ("[IN:A y ]", "not the text's"),
    ],
)
def test_a_bad_tree_in_data_names_the_row(make_card, tree, cause):
    card = make_card("parse", [parse_row(TREE), {"text": "x", "parse": tree}])
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        dialoglue.export(card)


def test_tree_scores(make_card):
    answers = [TREE.replace(" ]", "]"), TREE.replace("SL:OWNER", "SL:MADE_UP"), TREE[:-2], None, "[A " * 101]
    card = make_card("parse", [parse_row(TREE)] * 5)
    result = dialoglue.score(card, [{"id": f"test-{row}", "parse": tree} for row, tree in enumerate(answers)])
    assert result["metrics"] == {"exact_match": 20, "bracket_f1": 100 * 2 * 7 / (20 + 8), "intent_accuracy": 40}
    assert "1 predicted tree with a label that the task does not have" in result["warnings"][0]
    assert "3 predicted trees malformed" in result["warnings"][1]


def test_brackets_need_no_spaces_around_them():
    assert parse_tree("[IN:GO to[SL:CITY Rome]now]") == parse_tree("[IN:GO to [SL:CITY Rome ] now ]")
