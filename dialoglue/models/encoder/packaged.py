"""A packaged model: its files, and the estimators that predict with its two graphs."""

import zlib
from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import numpy as np
import tokenizers
from safetensors.numpy import load_file, save_file

from dialoglue import migrations
from dialoglue.kinds import KINDS
from dialoglue.models.encoder.coverage import warn_of_unread
from dialoglue.models.encoder.decoding.base import Predictor, predict_in_groups
from dialoglue.models.encoder.decoding.marking import MarkedItem
from dialoglue.models.encoder.heads.table import head_of
from dialoglue.models.encoder.onnx_engine import OnnxEngine
from dialoglue.models.encoder.options import EncoderOptions
from dialoglue.models.encoder.tokenizer import Ids, SpecialIds, Tokenizer
from dialoglue.models.estimator import Embeddings, Estimator, Previous
from dialoglue.models.in_scope import Scope, Vectors, unit_rows
from dialoglue.models.joint import JointModel, open_parts
from dialoglue.models.linear import LinearModel
from dialoglue.splits import Stage
from dialoglue.support.documents import Result
from dialoglue.support.errors import InputError
from dialoglue.support.notices import warn
from dialoglue.types import Example, Record, Schema

ENCODER_FILE = "encoder.onnx"
"""From `IDS` (sequences x tokens, without padding) to `STATES` and `EMBEDDINGS`."""
HEAD_FILE = "head.onnx"
"""For one text: from its `STATES`, or also its `EMBEDDINGS`, `PLACES` and the head's inputs, to some of `Outputs`."""
TOKENIZER_FILE = "tokenizer.json"
ARRAYS_FILE = "arrays.safetensors"
_TOKENIZER_KEY, _GRAPHS_KEY = "tokenizer", "graphs_crc32"


class _TokenizerSettings(Result):
    special: SpecialIds
    window: int
    prompt: str
    reads_whole: bool


class Graphs:
    """What stands in a package for an encoder, its tokenizer and the network on top."""

    def __init__(self, encoder: bytes, head: bytes, tokenizer: Tokenizer) -> None:
        self._files, self.tokenizer = {ENCODER_FILE: encoder, HEAD_FILE: head}, tokenizer
        self.engine = OnnxEngine(encoder, head, tokenizer)

    @classmethod
    def open(cls, folder: Path, state: Record) -> Self:
        """Read the files, and take their part out of the state."""
        settings = _TokenizerSettings.model_validate(migrations.package_tokenizer(state.pop(_TOKENIZER_KEY)))
        words, encoder, head = ((folder / name).read_bytes() for name in (TOKENIZER_FILE, ENCODER_FILE, HEAD_FILE))
        if state.pop(_GRAPHS_KEY) != _checksum(encoder, head):
            raise ValueError(f"{ENCODER_FILE} or {HEAD_FILE} belongs to another model")
        tokenizer = Tokenizer(
            tokenizers.Tokenizer.from_buffer(words),
            settings.special,
            settings.window,
            settings.prompt,
            reads_whole=settings.reads_whole,
        )
        return cls(encoder, head, tokenizer)

    def save(self, folder: Path) -> Record:
        for name, graph in self._files.items():
            (folder / name).write_bytes(graph)
        tokenizer = self.tokenizer
        tokenizer.backend.save(str(folder / TOKENIZER_FILE), pretty=False)
        settings = _TokenizerSettings(
            special=tokenizer.special,
            window=tokenizer.window,
            prompt=tokenizer.prompt,
            reads_whole=tokenizer.reads_whole,
        )
        return {_TOKENIZER_KEY: settings.to_json(), _GRAPHS_KEY: _checksum(*self._files.values())}


def open_package(options: Any, schema: Schema, folder: Path, state: Record) -> Estimator:
    if isinstance(options, EncoderOptions) and head_of(options).answers_questions:
        return PackagedJoint.of(schema, *open_parts(_open_one, options, schema, folder, state))
    return _open_one(options, schema, folder, state)


def _open_one(options: Any, schema: Schema, folder: Path, state: Record) -> Estimator:
    graphs = Graphs.open(folder, state)
    if not isinstance(options, EncoderOptions):
        probe = PackagedProbe(options, schema, graphs)
        probe.load(folder, state)
        return probe
    scope = Scope.load(folder, state, schema.out_of_scope)
    predictor = head_of(options).predictor_class()(graphs.tokenizer, options, state)
    stored = load_file(folder / ARRAYS_FILE)
    predictor.scope, predictor.arrays = scope, {name: stored[name] for name in predictor.arrays}
    return PackagedModel(predictor, schema, graphs)


class PackagedJoint(JointModel):
    is_packaged = True


class _Packaged(Estimator):
    is_packaged = True
    learns_system = True

    def __init__(self, options: Any, schema: Schema, graphs: Graphs) -> None:
        super().__init__(options)
        self.schema, self._graphs, self.engine, self.tokenizer = schema, graphs, graphs.engine, graphs.tokenizer

    def fit(self, stage: Stage) -> None:
        raise InputError("A packaged model cannot be trained further. Load the run that it was made from.")


class PackagedProbe(_Packaged, LinearModel):
    """A probe's classifier, on the vectors that the graphs give."""

    def predict(self, examples: Sequence[Example], top: int) -> list[Record]:
        warn_of_unread(self.tokenizer, examples)
        return super().predict(examples, top)

    def _vectors(self, examples: Sequence[Example]) -> Vectors:
        sequences = self.tokenizer.sequences([row.text for row in examples])
        groups = self.engine.groups(list(map(len, sequences)))
        batches = [[sequences[index] for index in group] for group in groups]
        engines = self.engine.reading_ahead(batches)
        parts = [engine.classify(batch)[:2] for engine, batch in zip(engines, batches, strict=True)]
        order = np.argsort(np.concatenate(groups))
        final, middle = (np.concatenate(part)[order] for part in zip(*parts, strict=True))
        return Vectors(unit_rows(final), middle)

    def save(self, folder: Path) -> Record:
        return super().save(folder) | self._graphs.save(folder)


class PackagedModel(_Packaged):
    """A fine-tuned encoder, whose predictor is that of its run."""

    def __init__(self, predictor: Predictor[Any], schema: Schema, graphs: Graphs) -> None:
        super().__init__(predictor.options, schema, graphs)
        self.predictor = predictor

    def save(self, folder: Path) -> Record:
        predictor = self.predictor
        save_file(predictor.arrays, folder / ARRAYS_FILE)
        return (
            predictor.inventory | (predictor.scope.save(folder) if predictor.scope else {}) | self._graphs.save(folder)
        )

    def predict(self, examples: Sequence[Example], top: int) -> list[Record]:
        warn_of_unread(self.tokenizer, examples)
        items = self.predictor.items(examples)
        for warning in self.predictor.warnings(examples, items):
            warn(warning)
        if KINDS[self.schema.kind].dialogues:  # What a tracker reads depends on what it has predicted before.
            return self.predictor.predict(self.engine, items, top)
        return self._predict_in_batches(items, top)

    def _predict_in_batches(self, items: Sequence[Any], top: int) -> list[Record]:
        """Encode texts of one length together and ahead of their turn, also for a head that takes each alone."""
        sequences = list(map(self._sequence, items))
        groups = self.engine.groups(list(map(len, sequences)))
        engines = self.engine.reading_ahead([[sequences[index] for index in group] for group in groups])

        def predict(batch: list[Any]) -> list[Record]:
            engine = next(engines)
            parts = ([batch[index] for index in part] for part in engine.batches(list(map(len, batch))))
            return [one for part in parts for one in self.predictor.predict_batch(engine, part, top)]

        with closing(engines):
            return predict_in_groups(items, groups, predict)

    def _sequence(self, item: Any) -> Ids:
        if isinstance(item, MarkedItem):
            return item.passage.opening + item.passage.ids + self.tokenizer.closing
        return item.ids

    def advance(self, memory: Any, example: Example) -> tuple[Record, Any]:
        return self.predictor.advance(self.engine, memory, example)

    def memory_of(self, previous: Previous) -> Any:
        return self.predictor.memory_of(previous)

    def learnt_labels(self) -> Collection[str] | None:
        return self.predictor.learnt_labels()

    def add_examples(self, examples: Sequence[Example]) -> bool:
        return self.predictor.add_examples(self.engine, examples)

    def remove_label(self, label: str) -> bool:
        return self.predictor.remove_label(label)

    def text_vectors(self, examples: Sequence[Example]) -> Vectors | None:
        return self.predictor.vectors(self.engine, self.predictor.items(examples)) if self.predictor.scope else None

    def encode(self, examples: Sequence[Example]) -> Embeddings | None:
        if (vectors := self.text_vectors(examples)) is None:
            return None
        warn_of_unread(self.tokenizer, examples)
        return vectors.final


def _checksum(*graphs: bytes) -> list[int]:
    """Hash the graphs, since another package's, as after half a copy, would run and give nonsense."""
    return list(map(zlib.crc32, graphs))
