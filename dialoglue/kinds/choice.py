"""Multiple choice: each row has its own answers to choose from."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import starmap
from typing import Any

import numpy as np

from dialoglue.kinds.base import Comparison, PassageKind, optional_strings, read_string, whole_number
from dialoglue.kinds.fields import Field
from dialoglue.kinds.replies import unwrapped
from dialoglue.metrics.glue import ANSWER_METRICS, answer_scores
from dialoglue.metrics.measures import Share, distinct
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.types import Example, Record, Schema, plain_words

PLACEHOLDER = "@placeholder"
"""Where in a question a choice would stand."""


class ChoiceField(Field):
    name = "answer"
    column_names = ("answer", "label", "choice")
    expected_form = "one of its row's choices, or the index of a choice, counted from 0"

    def read(self, given: Any, row: Example) -> Any:
        if isinstance(given, str) and not self.fits(given, row) and re.fullmatch(r"\d+\.0+", given):
            return given.partition(".")[0]
        return given

    def fits(self, value: Any, row: Example) -> bool:
        return chosen(value, row.context["choices"]) in (*row.context["choices"], *(row.target or ()))

    def normalised(self, value: Any, row: Example) -> Any:
        if self.fits(value, row):
            return value
        inner = self.read(unwrapped(value, self.column_names), row)
        if isinstance(inner, str) and not self.fits(inner, row):
            alike = {choice for choice in row.context["choices"] if _plain(choice) == _plain(inner)}
            inner = alike.pop() if len(alike) == 1 else inner
        return self.noted(value, inner) if self.fits(inner, row) else value


def _plain(text: str) -> str:
    return plain_words(text).removesuffix(".")


class ChoiceKind(PassageKind):
    """The target is all the right answers."""

    name = "choice"
    main_metric = "accuracy"
    target_field = "answer"
    fields = (ChoiceField,)
    trivial_baseline = "the choice position that is most often right"
    has_labels = False
    card_metrics = ANSWER_METRICS

    def read_context(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        if not (choices := _strings(record, "choices")):
            raise InputError("the field 'choices' is missing or empty. Give a list of the answers to choose from.")
        return optional_strings(record, "question") | {"choices": choices}

    def read_target(self, record: Mapping[str, Any], text: str) -> tuple[str, ...]:
        choices = _strings(record, "choices")
        answers = [chosen(record.get("answer"), choices) or read_string(record, "answer")]
        answers += _strings(record, "other_answers")
        if set(answers).isdisjoint(choices):
            raise InputError(
                f"the answer {answers[0]!r:.60} is not among the choices. "
                "Give the text of a choice, or its index, counted from 0."
            )
        return tuple(dict.fromkeys(answers))

    def write_target(self, target: tuple[str, ...]) -> Record:
        return {"answer": target[0]} | ({"other_answers": list(target[1:])} if target[1:] else {})

    def utterances(self, example: Example) -> Sequence[str]:
        return [example.text, *filter(None, [example.context.get("question")]), *example.context["choices"]]

    def meaning(self, example: Example) -> Hashable:
        return frozenset(example.target)

    def schema(self, examples: Sequence[Example]) -> Schema:
        return Schema(self.name)

    def compare(self, gold: Sequence[Example], predictions: Sequence[Record | None], schema: Schema) -> Comparison:
        pairs = list(zip(gold, predictions, strict=True))
        answers = [chosen(record and record["answer"], row.context["choices"]) for row, record in pairs]
        cases, members = distinct(zip(answers, (row.target for row in gold), strict=True))
        scores = np.array(list(starmap(answer_scores, cases)), float)[members]
        names = dict.fromkeys((*schema.metrics, self.main_metric))
        foreign = [
            row.id
            for (row, record), answer in zip(pairs, answers, strict=True)
            if record and answer not in (*row.context["choices"], *row.target)
        ]
        warnings = []
        if foreign:
            warnings.append(f"{counted(len(foreign), 'answer')} outside the row's choices: {first_few(foreign)}.")
        return Comparison(
            {name: Share(scores[:, ANSWER_METRICS.index(name)]) for name in names},
            (scores[:, ANSWER_METRICS.index(next(iter(names)))] == 1).tolist(),
            warnings=warnings,
        )

    def fit_trivial_baseline(self, train: Sequence[Example], schema: Schema) -> Record:
        """Find the place that is most often right."""
        places = Counter(
            place for row in train for place, choice in enumerate(row.context["choices"]) if choice in row.target
        )
        return {"place": min(places, key=lambda place: (-places[place], place), default=0)}

    def trivial_prediction(self, fitted: Record, example: Example) -> Record:
        choices = example.context["choices"]
        return {"answer": choices[min(fitted["place"], len(choices) - 1)], "confidence": 1 / len(choices)}


def chosen(answer: object, choices: Sequence[str]) -> str | None:
    """Give the text of an answer, which is a text or the place of a choice from 0."""
    if isinstance(answer, str) and (answer in choices or answer not in map(str, range(len(choices)))):
        return answer
    place = int(answer) if isinstance(answer, str) else whole_number(answer)
    return choices[place] if place is not None and 0 <= place < len(choices) else None


def _strings(record: Mapping[str, Any], key: str) -> list[str]:
    given = record.get(key) or []
    if not isinstance(given, list):
        raise InputError(f"the field {key!r} must be a list of texts, not {given!r:.60}.")
    return [read_string({key: text}, key) for text in given] if given else []
