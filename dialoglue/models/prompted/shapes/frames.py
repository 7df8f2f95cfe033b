"""Labels, slots copied from the text beside one intent, several or none, and bracketed trees."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dialoglue.kinds.slot_fields import first_free
from dialoglue.models.prompted.reading import NOTHING, Line, Pair, Unreadable, field, pairs_of, read_line, write_line
from dialoglue.models.prompted.shapes.base import TEXT, Question, Shape, as_json, list_of, object_of, one_of
from dialoglue.support.errors import InputError
from dialoglue.types import Record
from dialoglue.types.spans import Offsets
from dialoglue.types.states import NO_VALUE
from dialoglue.types.trees import Tree, parse_tree

_SPAN_KEYS = ("spans", "slots", "entities")
_LABEL_KEYS = ("label", "intent")


class FrameShape(Shape):
    def form(self, question: Question) -> str:
        line = self._written(["INTENT"], [("SLOT", "WORDS")])
        return line if self.as_json or self.labels else f"{line}; SLOT = WORDS (or: {NOTHING})"

    def json_schema(self, question: Question) -> Record:
        spans = list_of(object_of(slot=one_of(self.schema.slots), text=TEXT))
        return object_of(**self._label_schema(), **({"spans": spans} if self.schema.slots else {}))

    def answer(self, question: Question) -> str:
        row = question.row
        spans = sorted(row.target.spans, key=lambda span: span.start)
        return self._written(self._labels_of(row.target), [(slot, row.text[start:end]) for slot, start, end in spans])

    def read(self, content: Any, question: Question) -> Record:
        if isinstance(content, str):
            line = self._with_labels_loose(read_line(content, self.slot_names))
            labels, pairs = self._labels_in_line(line), line.pairs
            if not (labels or pairs or line.says_nothing):
                raise Unreadable
        else:
            content = self._as_object(content)
            labels, pairs = self._labels_in_object(content), self._pairs_in_object(content)
        return labels | self._spans(pairs, question.row.text)

    def unreadable(self, question: Question) -> Record:
        return {"spans": None} | ({"label": None} if self.labels else {})

    def _labels_of(self, target: Any) -> Sequence[str]:
        return [target.label] if target.label else []

    def _label_schema(self) -> dict[str, Record]:
        return {"label": one_of(self.labels)} if self.labels else {}

    def _label_fields(self, labels: Sequence[str]) -> Record:
        return {"label": labels[0]} if labels and self.labels else {}

    def _with_labels_loose(self, line: Line) -> Line:
        """Models also write `intent = book table`."""
        labels = [pair for pair in line.pairs if _is_label_key(pair[0]) and not self.slot_names.find(pair[0])]
        return Line([*(value for _, value in labels), *line.loose], [pair for pair in line.pairs if pair not in labels])

    def _labels_in_line(self, line: Line) -> Record:
        return self._label("\n".join(line.loose), has_spans=bool(line.pairs))

    def _labels_in_object(self, content: Mapping[str, Any]) -> Record:
        return self._label(field(content, *_LABEL_KEYS), has_spans=field(content, *_SPAN_KEYS) is not None)

    def _label(self, written: Any, *, has_spans: bool) -> Record:
        """Spans are still scored beside an intent that the task lacks, which the scorer counts."""
        try:
            return {"label": self._one_label(written, self.labels)} if self.labels else {}
        except Unreadable:
            if not has_spans:
                raise
            return {"label": None}

    def _as_object(self, content: Any) -> Mapping[str, Any]:
        return content if isinstance(content, Mapping) else {"spans": content}

    def _pairs_in_object(self, content: Mapping[str, Any]) -> list[Pair]:
        if (listed := field(content, *_SPAN_KEYS)) is not None:
            return pairs_of(listed)
        rest = {key: value for key, value in content.items() if not _is_label_key(key)}
        if rest and len(rest) == len(content) and not any(map(self.slot_names.find, rest)):
            raise Unreadable
        return pairs_of({key: value for key, value in rest.items() if self.slot_names.find(key)})

    def _written(self, labels: Sequence[str], pairs: Sequence[Pair]) -> str:
        pairs = pairs if self.schema.slots else []
        if not self.as_json:
            return write_line(", ".join(map(self.shown, labels)) if self.labels else "", pairs)
        spans = [{"slot": slot, "text": words} for slot, words in pairs]
        return as_json(self._label_fields(labels) | ({"spans": spans} if self.schema.slots else {}))

    def _spans(self, pairs: Sequence[Pair], text: str) -> Record:
        """Words that the text does not have give a span without offsets, which the scorer charges for."""
        spans: list[Record] = []
        taken: list[Offsets] = []
        for written, words in pairs:
            slot, place = self.slot_names.find(written) or written, _place(words, text, taken) if words else None
            if place is not None:
                taken.append(place)
                spans.append({"slot": slot, "start": place[0], "end": place[1]})
            elif words.lower() not in NO_VALUE:
                spans.append({"slot": slot, "start": None, "end": None, "text": words})
        return {"spans": spans}


class LabelSetShape(FrameShape):
    def form(self, question: Question) -> str:
        line = self._written(["INTENT", "INTENT"], [("SLOT", "WORDS")])
        return line if self.as_json else f"{line} (or: {NOTHING})"

    def unreadable(self, question: Question) -> Record:
        return {"labels": None, **({"spans": []} if self.schema.slots else {})}

    def _labels_of(self, target: Any) -> Sequence[str]:
        return target.labels

    def _label_schema(self) -> dict[str, Record]:
        return {"labels": list_of(one_of(self.labels))}

    def _label_fields(self, labels: Sequence[str]) -> Record:
        return {"labels": list(labels)}

    def _labels_in_line(self, line: Line) -> Record:
        parts = [part for loose in line.loose for part in self._parts(loose)]
        if any(map(self.label_names.find, parts)) and not any(":" in part for part in parts):
            return self._known(parts)
        if not (named := self.label_names.mentioned(" ".join(line.loose))) and not (line.pairs or line.says_nothing):
            raise Unreadable
        return self._known(named)

    def _parts(self, loose: str) -> list[str]:
        return [loose] if self.label_names.find(loose) else [part for part in loose.split(",") if part.strip()]

    def _labels_in_object(self, content: Mapping[str, Any]) -> Record:
        given = field(content, "labels", "intents", *_LABEL_KEYS)
        labels = self._parts(given) if isinstance(given, str) else given
        if not isinstance(labels, list) or not all(isinstance(label, str | int) for label in labels):
            raise Unreadable
        return self._known(list(map(str, labels)))

    def _known(self, written: Sequence[str]) -> Record:
        """A label that the task lacks stays, for the scorer to charge for."""
        find = self.label_names.find
        labels = (find(one) or one.strip() for one in written if find(one) or one.strip().lower() not in NO_VALUE)
        return {"labels": list(dict.fromkeys(labels))}

    def _as_object(self, content: Any) -> Mapping[str, Any]:
        return content if isinstance(content, Mapping) else {"labels": content}

    def _spans(self, pairs: Sequence[Pair], text: str) -> Record:
        return super()._spans(pairs, text) if self.schema.slots else {}


def _is_label_key(key: str) -> bool:
    return key.lower().removesuffix("s") in _LABEL_KEYS


def _place(words: str, text: str, taken: Sequence[Offsets]) -> Offsets | None:
    """Where the words stand more than once, the first free place after the value before them."""
    return next((first_free(places, taken) for places in _matches(words, text) if places), None)


def _matches(words: str, text: str) -> Iterator[list[Offsets]]:
    """Whole words, then those in another case or spacing, then parts of words."""
    loose = r"\s*".join(map(re.escape, re.findall(r"\d+|[^\W\d]+|\S", words.strip("\"'") or words)))
    whole = r"(?<!\w){}(?!\w)".format
    for pattern in (whole(re.escape(words)), "(?i)" + whole(loose), "(?i)" + loose):
        yield [match.span() for match in re.finditer(pattern, text)]


class IntentShape(Shape):
    def form(self, question: Question) -> str:
        return as_json({"label": "INTENT"}) if self.as_json else ""

    def json_schema(self, question: Question) -> Record:
        return object_of(label=one_of(question.candidates or self.labels))

    def choices(self, question: Question) -> tuple[str, ...]:
        return tuple(map(self._written, question.candidates or self.labels))

    def answer(self, question: Question) -> str:
        return self._written(question.row.target)

    def read(self, content: Any, question: Question) -> Record:
        written = field(content, "label", "intent", "answer") if isinstance(content, Mapping) else content
        return {"label": self._one_label(written, question.candidates or self.labels)}

    def _written(self, label: str) -> str:
        return as_json({"label": label}) if self.as_json else self.shown(label)


class TreeShape(Shape):
    def form(self, question: Question) -> str:
        return self._written("[INTENT words [SLOT words ] words ]")

    def json_schema(self, question: Question) -> Record:
        return object_of(parse=TEXT)

    def answer(self, question: Question) -> str:
        return self._written(str(question.row.target))

    def read(self, content: Any, question: Question) -> Record:
        text = field(content, "parse", "tree", "answer") if isinstance(content, Mapping) else content
        if not isinstance(text, str):
            raise Unreadable
        try:
            tree = parse_tree(text[text.find("[") : text.rfind("]") + 1])
        except InputError:
            raise Unreadable from None
        words = tuple(question.row.text.split())
        is_copy = list(map(str.lower, tree.words)) == list(map(str.lower, words))
        brackets = tuple(bracket._replace(label=self._known(bracket.label)) for bracket in tree.brackets)
        return {"parse": str(Tree(words if is_copy else tree.words, brackets))}

    def shown(self, label: str) -> str:
        """A bracket's label is one word."""
        return label

    def _known(self, label: str) -> str:
        return (
            label
            if label in self.schema.slots
            else self.label_names.find(label) or self.slot_names.find(label) or label
        )

    def _written(self, tree: str) -> str:
        return as_json({"parse": tree}) if self.as_json else tree
