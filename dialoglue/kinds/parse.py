"""Semantic parsing: the target is a bracketed tree over the text's words."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from dialoglue.kinds.base import Comparison, Kind, read_string
from dialoglue.kinds.fields import Field
from dialoglue.kinds.replies import unwrapped
from dialoglue.metrics.label_counts import Found, LabelCounts, confusions_of
from dialoglue.metrics.measures import Measure, Share
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.types import Example, Record, Schema
from dialoglue.types.trees import Bracket, Tree, parse_tree

_SLOT_PREFIX = "SL:"
Constituent = tuple[str, int, int, tuple[str, ...]]


class TreeField(Field):
    name = "parse"
    column_names = ("parse", "semantic_parse", "seqlogical", "tree", "label")
    expected_form = "a tree such as [IN:GET_TIME what time ]"

    def fits(self, value: Any, row: Example) -> bool:
        return predicted_tree({self.name: value}) is not None

    def normalised(self, value: Any, row: Example) -> Any:
        if self.fits(value, row) or not isinstance(inner := unwrapped(value, self.column_names), str):
            return value
        for text in (inner, re.sub(r"\s*\]", " ]", inner)):
            if self.fits(text, row):
                return self.noted(value, text)
        return value


class ParseKind(Kind):
    name = "parse"
    main_metric = "exact_match"
    target_field = "parse"
    fields = (TreeField,)
    takes_system = True
    label_noun = "bracket"
    trivial_baseline = "the most frequent intent without slots"
    part_metric = "bracket_f1"

    def read_target(self, record: Mapping[str, Any], text: str) -> Tree:
        tree = parse_tree(read_string(record, "parse"))
        if list(tree.words) != text.split():
            raise InputError(
                f"the tree's words ({' '.join(tree.words)!r:.100}) are not the text's ({text!r:.100}). "
                "Make them the same, with spaces in the same places."
            )
        return tree

    def write_target(self, target: Tree) -> Record:
        return {"parse": str(target)}

    def labels(self, target: Tree) -> Iterable[str]:
        return [bracket.label for bracket in target.brackets]

    def meaning(self, example: Example) -> Hashable:
        return example.target.brackets

    def schema(self, examples: Sequence[Example]) -> Schema:
        labels = sorted({bracket.label for example in examples for bracket in example.target.brackets})
        slots = {label: "" for label in labels if label.startswith(_SLOT_PREFIX)}
        return Schema(self.name, tuple(label for label in labels if label not in slots), slots)

    def compare(self, gold: Sequence[Example], predictions: Sequence[Record | None], schema: Schema) -> Comparison:
        trees = [predicted_tree(prediction) for prediction in predictions]
        pairs = [(example.target, tree) for example, tree in zip(gold, trees, strict=True)]
        right = [truth == tree for truth, tree in pairs]
        judged = [_brackets_against(truth, tree) for truth, tree in pairs]
        counts = LabelCounts(found for found, _ in judged)
        measures: dict[str, Measure] = {
            "exact_match": Share(right),
            "bracket_f1": counts.micro_f1(),
            "intent_accuracy": Share([bool(tree and tree.root == truth.root) for truth, tree in pairs]),
        }
        known = {*schema.labels, *schema.slots, *counts.labels}
        predicted = [(row, tree) for row, tree, prediction in zip(gold, trees, predictions, strict=True) if prediction]
        return Comparison(
            measures,
            right,
            warnings=_warnings(predicted, known),
            counts=counts,
            confusions=confusions_of((truth.root, tree and tree.root) for truth, tree in pairs),
            wrong_labels=[wrong for _, wrong in judged],
        )

    def fit_trivial_baseline(self, train: Sequence[Example], schema: Schema) -> Record:
        roots = [example.target.root for example in train] or schema.labels
        root, count = Counter(sorted(roots)).most_common(1)[0]
        return {"root": root, "confidence": count / len(roots)}

    def trivial_prediction(self, fitted: Record, example: Example) -> Record:
        words = tuple(example.text.split())
        tree = Tree(words, (Bracket(fitted["root"], 0, len(words), 0),))
        return {"parse": str(tree), "confidence": fitted["confidence"]}


def predicted_tree(prediction: Record | None) -> Tree | None:
    """Parse a prediction's tree, or give None if it is malformed or absent."""
    try:
        return parse_tree(read_string(prediction or {}, "parse"))
    except InputError:
        return None


def _brackets_against(truth: Tree, tree: Tree | None) -> tuple[Found, set[str]]:
    """Count a tree's brackets against the gold's, and give the labels of those that it misses or adds."""
    labels = [bracket.label for bracket in truth.brackets]
    if tree == truth:
        return (labels, labels, labels), set()
    missed, given, hits, added = Counter(_constituents(truth)), _constituents(tree), [], set()
    for bracket in given:
        if missed.get(bracket):
            missed[bracket] -= 1
            hits.append(bracket[0])
        else:
            added.add(bracket[0])
    wrong = added.union([bracket[0] for bracket, count in missed.items() if count])
    return (hits, [bracket[0] for bracket in given], labels), wrong


def _constituents(tree: Tree | None) -> list[Constituent]:
    """List a tree's brackets by label, place and words, since one is right only if all of those are."""
    return [(label, start, end, tree.words[start:end]) for label, start, end, _ in tree.brackets] if tree else []


def _warnings(predicted: Sequence[tuple[Example, Tree | None]], known: set[str]) -> list[str]:
    faults: dict[str, list[str]] = {}
    for example, tree in predicted:
        if tree is None:
            faults.setdefault("malformed or nested too deep", []).append(example.id)
        elif foreign := [bracket.label for bracket in tree.brackets if bracket.label not in known]:
            faults.setdefault("with a label that the task does not have", []).append(f"{example.id} ({foreign[0]})")
        elif tree.words != example.target.words:
            faults.setdefault("with other words than the text", []).append(example.id)
    return [
        f"{counted(len(rows), 'predicted tree')} {fault}, counted as wrong: {first_few(rows)}."
        for fault, rows in faults.items()
    ]
