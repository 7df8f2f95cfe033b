"""A whole log in groups. They are found in a bounded sample and the other texts join them, so time grows linearly."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch

from dialoglue.data.formats.label_sheets import Pick
from dialoglue.discovery.classifiers import Known
from dialoglue.discovery.description import laid_out, telling_words, typical
from dialoglue.discovery.grouping import Grouping
from dialoglue.discovery.logs import Log
from dialoglue.discovery.picking import picked
from dialoglue.discovery.space import NONE, Numbers, one_hot
from dialoglue.models.encoder.hardware import trains_in_bf16
from dialoglue.models.in_scope import Vectors, reference_rows, unit_rows
from dialoglue.models.probe import FrozenEncoder
from dialoglue.models.wordings import wording_rows
from dialoglue.report.discoveries import Bubble, MessageGroup
from dialoglue.support.notices import track
from dialoglue.types import Example, Schema

MOST_SAMPLED = 15_000
_WINDOW = 128
_TEXTS_AT_ONCE = 5_000
_MOST_BUBBLES = 200
_WORDS_IN_NAME = 2


class Reader:
    """Turns texts into a frozen encoder's vectors, in bf16 where that is faster."""

    def __init__(self, encoder: str) -> None:
        self._encoder = FrozenEncoder.open(encoder, _WINDOW)

    def parts(self, texts: Sequence[str], description: str) -> Iterator[Vectors]:
        """Yield the vectors a few thousand at a time, since all of a large log's would fill the memory."""
        device = self._encoder.backbone.device
        with track(description, len(texts)) as update:
            for start in range(0, len(texts), _TEXTS_AT_ONCE):
                rows = [Example("", text) for text in texts[start : start + _TEXTS_AT_ONCE]]
                with torch.autocast(device.type, torch.bfloat16, enabled=trains_in_bf16("auto", device)):
                    vectors = self._encoder.vectors(rows)
                update(start + len(rows), "")
                yield vectors

    def vectors(self, texts: Sequence[str]) -> Vectors:
        return Vectors(*map(np.concatenate, zip(*self.parts(texts, "Reading texts"), strict=True)))


class Survey:
    """A log beside the labelled rows `train`. The texts at the places `kept` are sure to be in the sample."""

    def __init__(
        self,
        reader: Reader,
        train: Sequence[Example],
        schema: Schema,
        log: Log,
        groups: int | None,
        seed: int,
        kept: Sequence[int] = (),
    ) -> None:
        self._log, self._seed, self._out_of_scope = log, seed, schema.out_of_scope
        examples, labels, rows = _examples(train, schema)
        self.intents = sorted(set(labels))
        self._sample = np.union1d(_sampled(log.messages, seed), np.array(kept, np.intp))
        self._texts = [*examples, *(log.texts[place] for place in self._sample)]
        vectors = reader.vectors(self._texts)
        known = Known(vectors.at(slice(len(examples))), np.searchsorted(self.intents, labels), rows)
        self._messages = log.messages[self._sample]
        self.grouping = grouping = Grouping(known, vectors.at(slice(len(examples), None)), self._messages, groups, seed)

        # Where too few groups are asked for, one that began as a known intent's takes in others, and is no longer that.
        self._known = {
            number: intent
            for number, intent in enumerate(self.intents)
            if groups is None or grouping.is_mostly_known(number)
        }

        numbers = np.empty(len(log.texts), np.intp)
        numbers[self._sample] = grouping.numbers
        if len(rest := np.setdiff1d(np.arange(len(log.texts)), self._sample)):
            parts = reader.parts([log.texts[place] for place in rest], "Sorting the other texts")
            numbers[rest] = np.concatenate(list(map(grouping.numbers_of, parts)))
        self._numbers = numbers[log.places]
        """Of each message."""
        self._sizes = np.bincount(self._numbers[self._numbers != NONE])
        self._by_size = [number for number in np.argsort(-self._sizes, kind="stable").tolist() if self._sizes[number]]
        self._shown = [number for number in self._by_size if groups or self._intent(number) is None]
        """The numbers of the groups that are listed."""
        self._centres = unit_rows(one_hot(grouping.numbers).T @ grouping.points)

    def _intent(self, number: int) -> str | None:
        return self._known.get(number)

    def _ids(self, number: int) -> list[str]:
        return [self._log.ids[place] for place in np.flatnonzero(self._numbers == number)]

    @cached_property
    def groups(self) -> list[MessageGroup]:
        """Describe the new groups, or all if their number was given, the largest first."""
        grouping, first = self.grouping, len(self.grouping.labelled_points)
        words = telling_words(self._texts, np.concatenate([np.full(first, NONE), grouping.numbers]))
        groups = []
        for number in self._shown:
            members, centre = np.flatnonzero(grouping.numbers == number), self._centres[number]
            examples = members[typical(grouping.points[members], centre, self._messages[members])]
            nearest = self.intents[(grouping.intent_centres @ centre).argmax()] if self.intents else None
            groups.append(
                MessageGroup(
                    rows=self._ids(number),
                    intent=self._intent(number),
                    share=100 * self._sizes[number] / len(self._numbers),
                    words=words[number],
                    examples=[self._texts[first + place] for place in examples],
                    nearest=self._intent(number) or nearest,
                )
            )
        return groups

    def known(self) -> dict[str, int]:
        """Count the messages of each known intent, the largest first."""
        return {intent: int(self._sizes[number]) for number in self._by_size if (intent := self._intent(number))}

    def strays(self) -> list[str]:
        """List the ids of the messages that are in no group."""
        return self._ids(NONE)

    def bubbles(self) -> list[Bubble]:
        """Lay out the largest groups and known intents."""
        numbers = list(dict.fromkeys([*self._shown[: _MOST_BUBBLES // 2], *self._by_size]))[:_MOST_BUBBLES]
        return [
            Bubble(
                group=self._shown.index(number) if number in self._shown else None,
                intent=self._intent(number),
                messages=int(self._sizes[number]),
                x=round(x, 3),
                y=round(y, 3),
            )
            for number, (x, y) in zip(numbers, laid_out(self._centres[numbers], self._seed).tolist(), strict=True)
        ]

    def picks(self, candidates: Sequence[int], count: int) -> list[Pick]:
        """Pick among the texts at these places, the most useful first."""
        log, sampled = self._log, np.flatnonzero(np.isin(self._sample, candidates))
        rows = picked(self.grouping, self._messages, sampled, count, self._seed)
        return [
            Pick(log.firsts[place], log.texts[place], "", *self._suggestion(number), int(log.messages[place]))
            for place, number in zip(self._sample[rows], self.grouping.numbers[rows].tolist(), strict=True)
        ]

    def _suggestion(self, number: int) -> tuple[str, str]:
        """Give a label for a text of this number, and the reason."""
        if number == NONE:
            return self._out_of_scope or "other", "like no other message"
        if intent := self._intent(number):
            return intent, "a known intent"
        place = self._shown.index(number)
        return self._names[place], f"group {place + 1}"

    @cached_property
    def _names(self) -> list[str]:
        """Name each group by its first words, and so that it has no other group's name or an intent's."""
        names: list[str] = []
        for place, group in enumerate(self.groups, 1):
            name = "_".join(group.words[:_WORDS_IN_NAME])
            names.append(f"{name}_{place}" if name in (*names, *self.intents) else name)
        return names


def _examples(train: Sequence[Example], schema: Schema) -> tuple[list[str], list[str], int]:
    """Give the texts that stand for the known intents, their labels, and how many of the first are labelled rows."""
    places, labels = reference_rows(train, schema)
    rows = [
        (train[place].text, label) for place, label in zip(places, labels, strict=True) if label != schema.out_of_scope
    ]
    pairs = [*rows, *((row.text, row.id) for row in wording_rows(schema, schema.labels))]
    return [text for text, _ in pairs], [label for _, label in pairs], len(rows)


def _sampled(messages: Numbers, seed: int) -> Numbers:
    """Draw the places of distinct texts, each with the chance that its messages give it."""
    size = min(len(messages), MOST_SAMPLED)
    return np.random.default_rng(seed).choice(len(messages), size, replace=False, p=messages / messages.sum())
