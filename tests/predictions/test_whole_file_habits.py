"""What a whole file of predictions does in its own way: how its offsets count, and how it knows the rows."""

import json
import random

import pytest

import dialoglue
from dialoglue import InputError
from helpers.data_files import TRIPS, save, tags_of, written
from helpers.toy_tasks import write_lines

GOLD = [
    {
        "id": f"r{number}",
        "text": text,
        "spans": [{"slot": s, "start": text.index(v), "end": text.index(v) + len(v)} for s, v in values.items()],
    }
    for number, (text, _, values) in enumerate(TRIPS)
]
INTENTS = [{"text": text, "label": intent} for text, intent, _ in TRIPS]


def f1(tmp_path, spans_of, gold=GOLD):
    answers = write_lines(tmp_path / "answers.jsonl", [{"id": row["id"], "entities": spans_of(row)} for row in gold])
    return dialoglue.score(save(tmp_path / "gold" / "test.jsonl", gold).parent, answers)["metrics"]["micro_f1"]


def moved(move, quote=None):
    def spans_of(row):
        text = row["text"]
        return [
            dict(zip(("start", "end"), move(text, span["start"], span["end"]), strict=True), entity=span["slot"])
            | ({quote: text[span["start"] : span["end"]]} if quote else {})
            for span in row["spans"]
        ]

    return spans_of


HABITS = {
    "leading space": lambda text, start, end: (start - 1, end),
    "inclusive": lambda text, start, end: (start, end - 1),
    "from 1": lambda text, start, end: (start + 1, end + 1),
    "words": lambda text, start, end: (len(text[:start].split()), len(text[:end].split())),
}


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("quote", [None, "value", "sourceText"])
def test_offsets_that_are_all_off_in_one_way_are_converted(tmp_path, caplog, habit, quote):
    if habit == "words" and quote is None:
        with pytest.raises(InputError, match="may count words from 0"):
            f1(tmp_path, moved(HABITS[habit]))
        return
    assert f1(tmp_path, moved(HABITS[habit], quote)) == 100
    assert "answers.jsonl" in caplog.text


def test_offsets_under_other_keys_are_read(tmp_path):
    def spans_of(row):
        return [{"category": s["slot"], "offset": s["start"], "length": s["end"] - s["start"]} for s in row["spans"]]

    assert f1(tmp_path, spans_of) == 100


@pytest.mark.parametrize("prefixes", [("B_", "I_"), ("", "")])
def test_tags_in_another_spelling_are_read(tmp_path, prefixes):
    tags = {text: " ".join(tags_of(text, values)) for text, _, values in TRIPS}
    assert f1(tmp_path, lambda row: tags[row["text"]].replace("B-", prefixes[0]).replace("I-", prefixes[1])) == 100


def test_only_the_rows_with_emoji_show_utf16(tmp_path):
    gold = [*GOLD]
    for row in GOLD[:3]:
        spans = [span | {"start": span["start"] + 2, "end": span["end"] + 2} for span in row["spans"]]
        gold.append({"id": f"e{row['id']}", "text": f"\U0001f686 {row['text']}", "spans": spans})
    assert f1(tmp_path, moved(lambda text, *ends: [end + (not text.isascii()) for end in ends]), gold) == 100


def test_a_models_own_errors_stay_errors(tmp_path, caplog):
    """Whatever share of a tagger's spans cut words, each is scored as it is written."""
    gold = [row | {"id": f"{copy}{row['id']}"} for copy in range(5) for row in GOLD]
    total = sum(len(row["spans"]) for row in gold)
    for seed in range(20):
        draw, shifts = random.Random(seed), []

        def move(text, start, end, draw=draw, shifts=shifts, share=seed / 20):
            shifts.append(draw.choice([(0, -1), (0, -2), (1, 0), (2, 0), (-1, 0)]) if draw.random() < share else (0, 0))
            return start + shifts[-1][0], end + shifts[-1][1]

        assert f1(tmp_path, moved(move), gold) == pytest.approx(100 * shifts.count((0, 0)) / total)
    assert "answers.jsonl" not in caplog.text


@pytest.mark.parametrize("has_prefixes", [False, True])
def test_a_tag_for_each_piece_of_a_word_is_joined(tmp_path, has_prefixes):
    def pieces(row):
        text, found, start = row["text"], [], 0
        values = {span["slot"]: text[span["start"] : span["end"]] for span in row["spans"]}
        for word, tag in zip(text.split(), tags_of(text, values), strict=True):
            for first, last in ((start, start + 2), (start + 2, start + len(word))) if tag != "O" else ():
                entity = tag if has_prefixes else tag[2:]
                found.append({"entity": entity, "score": 1, "index": 0, "word": "", "start": first, "end": last})
            start += len(word) + 1
        return found

    assert f1(tmp_path, pieces) == 100


def accuracy(task, answers, **arguments):
    return dialoglue.score(task, answers, **arguments)["metrics"]["accuracy"]


def test_all_rows_may_come_in_the_order_of_the_file(tmp_path):
    rows = [{"text": f"ride {number}", "label": "abcd"[number * number % 7 % 4]} for number in range(40)]
    labels = ["d" if number < 4 else row["label"] for number, row in enumerate(rows)]
    task, answers = save(tmp_path / "a.csv", rows), written(tmp_path / "answers.txt", "\n".join(labels))
    assert accuracy(task, answers, split="all") == 90
    exported = [row["label"] for row in dialoglue.export(task, "all")]
    assert accuracy(task, written(answers, "\n".join(exported)), split="all") == 100


@pytest.mark.parametrize(("own", "given"), [("utt_id", "uttId"), ("Ticket", "ticket"), ("utt_id", "id")])
@pytest.mark.parametrize("container", ["csv", "jsonl"])
def test_rows_are_matched_by_the_files_own_column_of_ids(tmp_path, own, given, container):
    task = save(tmp_path / "a.csv", [{own: 50 - number, **row} for number, row in enumerate(INTENTS)])
    answers = [{given: 50 - number, "label": row["label"]} for number, row in enumerate(INTENTS)]
    answers[0]["label"] = "cancel"
    path = save(tmp_path / f"answers.{container}", answers[::-1])
    assert accuracy(task, path, split="all") == pytest.approx(100 * 5 / 6)
    with pytest.raises(InputError, match="1 missing id"):
        accuracy(task, save(path, answers[1:]), split="all")


def test_one_split_keeps_its_ids_where_another_has_none(tmp_path):
    save(tmp_path / "task" / "train.csv", [{"text": "to Sion", "label": "book"}])
    task = save(tmp_path / "task" / "test.csv", [{"id": 9 - n, **row} for n, row in enumerate(INTENTS)]).parent
    assert [row["id"] for row in dialoglue.export(task)] == ["9", "8", "7", "6", "5", "4"]


def test_repeated_texts_are_matched_unless_the_choice_would_change_the_score(tmp_path):
    task, path = save(tmp_path / "gold" / "test.csv", [*INTENTS, INTENTS[0]]).parent, tmp_path / "answers.csv"
    wrong = INTENTS[0] | {"label": "cancel"}
    assert accuracy(task, save(path, [*INTENTS[::-1], INTENTS[0]])) == 100
    assert accuracy(task, save(path, INTENTS[::-1])) == 100
    assert accuracy(task, save(path, [*INTENTS[::-1], wrong])) == pytest.approx(100 * 6 / 7)
    save(task / "test.csv", [*INTENTS, wrong])
    with pytest.raises(InputError, match="some texts of the task are alike"):
        accuracy(task, path)


def test_json_lines_are_taken_in_order_unless_they_bear_names(tmp_path):
    lines = [{"label": row["label"], "score": 0.9} for row in dialoglue.export("demo-intents")]
    assert accuracy("demo-intents", write_lines(tmp_path / "a.jsonl", lines)) == 100
    named = "\n".join(json.dumps({"custom_id": f"job-{-number}", **line}) for number, line in enumerate(lines))
    with pytest.raises(InputError, match="the field 'id' is missing"):
        accuracy("demo-intents", written(tmp_path / "a.jsonl", named))


def test_a_bar_in_a_missed_state_value_is_explained(tmp_path, caplog):
    turn = {"dialogue": "d", "turn": 0, "text": "first or second", "state": {"rail-class": "first|second"}}
    task = save(tmp_path / "gold" / "test.jsonl", [turn]).parent
    score = dialoglue.score(task, [{"id": "d:0", "state": {"rail-class": "first"}}])
    assert score["metrics"]["joint_goal_accuracy"] == 0 and "1 missed value with a |" in caplog.text


@pytest.mark.parametrize(
    ("move", "message"),
    [
        (lambda text, start, end: (start + 6, end + 6), r"all off by \+6"),
        (lambda text, start, end: (start - 3, end - 3), "all off by -3"),
        (lambda text, start, end: (start, end - start), "`end` is a length"),
    ],
)
def test_offsets_into_another_text_and_lengths_are_refused(tmp_path, move, message):
    gold = [row | {"id": f"{copy}{row['id']}"} for copy in range(2) for row in GOLD]
    with pytest.raises(InputError, match=message):
        f1(tmp_path, moved(move), gold)
    with pytest.raises(InputError, match=message):
        dialoglue.export(save(tmp_path / "a.jsonl", [row | {"spans": moved(move)(row)} for row in gold]))


@pytest.mark.parametrize("key", ["tag", "category", "entityType"])
def test_a_predicted_slot_may_stand_under_any_key_that_the_golds_may(tmp_path, key):
    def spans_of(row):
        return [{key: span["slot"], "start": span["start"], "end": span["end"]} for span in row["spans"]]

    assert f1(tmp_path, spans_of) == 100
