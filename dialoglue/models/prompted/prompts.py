"""From rows to prompts: choosing each one's examples, and filling in the template."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from safetensors.numpy import load_file, save_file

from dialoglue.kinds import KINDS
from dialoglue.models.context import question_in
from dialoglue.models.estimator import ENCODER_FOLDER, Embeddings
from dialoglue.models.in_scope import unit_rows
from dialoglue.models.prompted.exchange import Request
from dialoglue.models.prompted.options import PromptOptions, Template
from dialoglue.models.prompted.shapes import Question, Shape
from dialoglue.types import Example, Record

if TYPE_CHECKING:
    from dialoglue.models.encoder.backbone import Backbone

VECTORS_FILE = "vectors.safetensors"
_WINDOW = 128
_QUESTION_WEIGHT = 0.7
"""Of the system's question beside a text, which thus leads however short it is."""


class Said(NamedTuple):
    """What rows are compared by."""

    text: str
    question: str = ""


class Neighbours:
    """Nothing is opened or embedded before it is needed, so a prompt without examples needs no torch."""

    def __init__(self, encoder: str | Path, texts: Sequence[Said]) -> None:
        self._encoder, self._texts = encoder, texts
        self._is_stored = False
        self._opened: Backbone | None = None
        self._vectors: Embeddings | None = None

    def embed(self, said: Sequence[Said]) -> Embeddings:
        vectors = self._unit_vectors([one.text for one in said])
        if replies := [place for place, one in enumerate(said) if one.question]:
            questions = self._unit_vectors([said[place].question for place in replies])
            vectors[replies] = unit_rows(vectors[replies] + _QUESTION_WEIGHT * questions)
        return vectors

    def _unit_vectors(self, texts: Sequence[str]) -> Embeddings:
        from torch.nn.functional import normalize

        ids = self._backbone.tokenizer.sequences(texts)
        return normalize(self._backbone.embed(ids)).cpu().numpy()

    def by_likeness(self, vector: Embeddings) -> list[int]:
        """List the positions of all the texts, nearest first."""
        if self._vectors is None:
            self._vectors = self.embed(self._texts)
        return np.argsort(-(self._vectors @ vector), kind="stable").tolist()

    def save(self, folder: Path) -> None:
        self._backbone.save(folder / ENCODER_FOLDER)
        (folder / VECTORS_FILE).unlink(missing_ok=True)
        if self._vectors is not None:
            save_file({"vectors": self._vectors}, folder / VECTORS_FILE)

    def load(self, folder: Path) -> None:
        self._encoder, self._is_stored = folder / ENCODER_FOLDER, True
        if (folder / VECTORS_FILE).exists():
            self._vectors = load_file(folder / VECTORS_FILE)["vectors"]

    @property
    def _backbone(self) -> "Backbone":
        from dialoglue.models.encoder.backbone import Backbone
        from dialoglue.models.encoder.hardware import choose_device

        if self._opened is None:
            self._opened = Backbone.open(self._encoder, _WINDOW, is_stored=self._is_stored).to(choose_device()).eval()
        return self._opened


class Shown(NamedTuple):
    """A row, as a template gets it."""

    text: str
    system: str
    requested: Sequence[str]
    state: str
    answer: str = ""

    @property
    def text_and_turn(self) -> str:
        return f"{self.text}\nIn reply to the system's: {self.system}" if self.system else self.text


class Prompts:
    def __init__(self, options: PromptOptions, shape: Shape, examples: Sequence[Question]) -> None:
        self._options, self._shape, self._template = options, shape, Template(options.template_source)
        self._shortlist: int = getattr(options, "shortlist", 0)
        self._examples = examples if options.examples or self._shortlist else []
        # A label is also known by its description, or if it has neither that nor an example, by its name.
        listed = shape.labels if self._shortlist else ()
        named = [label for label in listed if label not in self._labels_shown or shape.schema.descriptions.get(label)]
        self._labels = [*(shape.names_used(example) for example in self._examples), *([label] for label in named)]
        texts = [self._said(example.row) for example in self._examples]
        texts += [Said(shape.schema.descriptions.get(label) or shape.label_names.in_words(label)) for label in named]
        self.neighbours = Neighbours(options.encoder, texts) if texts else None

    def requests(self, questions: Sequence[Question]) -> Iterator[tuple[Question, Request]]:
        """Write each question's request. The question comes back with its shortlist, if there is one."""
        if self.neighbours is None:
            yield from ((question, self._request(question, [])) for question in questions)
            return
        vectors = self.neighbours.embed([self._said(question.row) for question in questions])
        for question, vector in zip(questions, vectors, strict=True):
            order = self.neighbours.by_likeness(vector)
            if self._shortlist:
                question = replace(question, candidates=self._nearest_labels(order))
            yield question, self._request(question, self._nearest_examples(order, question.candidates))

    @cached_property
    def _labels_shown(self) -> set[str]:
        return {name for example in self._examples for name in self._shape.names_used(example)}

    def _nearest_labels(self, order: Iterable[int]) -> tuple[str, ...]:
        labels = dict.fromkeys(label for position in order for label in self._labels[position])
        outside = self._shape.schema.out_of_scope
        return tuple(dict.fromkeys([*islice(labels, self._shortlist), *filter(None, [outside])]))

    def _nearest_examples(self, order: Iterable[int], candidates: Sequence[str]) -> list[Shown]:
        """Choose the examples, with the nearest last, beside the row itself.

        The published splits repeat rows, and a prompt does not.
        """
        found: dict[Shown, None] = {}
        for position in order:
            if len(found) == self._options.examples:
                break
            if position < len(self._examples) and (not candidates or set(self._labels[position]) <= set(candidates)):
                example = self._examples[position]
                found[self._shown(example)._replace(answer=self._shape.answer(example))] = None
        return list(reversed(found))

    def _request(self, question: Question, examples: Sequence[Shown]) -> Request:
        shape, options, row = self._shape, self._options, self._shown(question)
        outside, earlier = shape.schema.out_of_scope, shape.earlier(question)[::-1][: getattr(options, "history", 0)]
        tools = shape.tools(question)
        variables = {
            "kind": shape.schema.kind,
            "text": row.text,
            "system": row.system,
            "requested": row.requested,
            "state": row.state,
            "history": [self._shown(Question(turn)) for turn in reversed(earlier)],
            "labels": shape.label_entries(question),
            "out_of_scope": outside and shape.shown(outside),
            "slots": shape.slot_entries(question),
            "services": shape.service_entries(question),
            "examples": examples,
            "form": shape.form(question),
            "tools": []
            if options.sends_tools
            else [json.dumps(tool["function"], ensure_ascii=False) for tool in tools],
        }
        return Request(
            question.row.id,
            self._prompt(variables, row, examples),
            shape.json_schema(question)
            if options.structured and options.wants_json and not options.wants_calls
            else None,
            shape.choices(question) if options.structured and options.is_local else (),
            tools if options.sends_tools else (),
        )

    def _prompt(self, variables: Record, row: Shown, examples: Sequence[Shown]) -> str:
        """Fill in the template. If it has no place for the system's turn, that follows each text."""
        prompt = self._template.render(variables)
        if not (KINDS[self._shape.schema.kind].takes_system and any(one.system for one in (row, *examples))):
            return prompt
        without = {"system": "", "examples": [one._replace(system="") for one in examples]}
        if self._template.render(variables | without) != prompt:
            return prompt
        shown = [one._replace(text=one.text_and_turn) for one in examples]
        return self._template.render(variables | {"text": row.text_and_turn, "examples": shown})

    def _shown(self, question: Question) -> Shown:
        row = question.row
        return Shown(row.text, row.system, row.context.get("requested", ()), self._shape.state_so_far(question))

    def _said(self, row: Example) -> Said:
        """Give what rows are compared by. A bare "7" is like another only if the same slot was asked for."""
        parts = *row.context.get("services", ()), *row.context.get("requested", ())
        kind = KINDS[self._shape.schema.kind]
        question = question_in(row.system) if kind.takes_system and row.system else ""
        return Said(" ".join(filter(None, [*parts, *kind.utterances(row)])), question)
