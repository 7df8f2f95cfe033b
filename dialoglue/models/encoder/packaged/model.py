"""A packaged model as an estimator."""

import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Self

import tokenizers
from safetensors.numpy import load_file, save_file

from dialoglue.examples import Example, Record, Schema
from dialoglue.models.encoder.coverage import warn_of_unread
from dialoglue.models.encoder.decoding.base import Predictor
from dialoglue.models.encoder.packaged.engine import OnnxEngine
from dialoglue.models.encoder.packaged.graphs import ENCODER_FILE, HEAD_FILE
from dialoglue.models.encoder.tokenizer import SpecialIds, Tokenizer
from dialoglue.models.estimator import Estimator, Previous
from dialoglue.models.in_scope import Scope
from dialoglue.settings import Stage
from dialoglue.support.errors import InputError
from dialoglue.support.results import Result

TOKENIZER_FILE = "tokenizer.json"
ARRAYS_FILE = "arrays.safetensors"
_TOKENIZER_KEY, _GRAPHS_KEY = "tokenizer", "graphs_crc32"


class _TokenizerSettings(Result):
    special: SpecialIds
    window: int
    prompt: str
    reads_whole: bool = False


class PackagedModel(Estimator):
    is_packaged = True

    def __init__(self, predictor: Predictor[Any], schema: Schema, encoder: bytes, head: bytes) -> None:
        super().__init__(predictor.options)
        self.predictor, self.schema, self._graphs = predictor, schema, {ENCODER_FILE: encoder, HEAD_FILE: head}
        self.engine = OnnxEngine(encoder, head, predictor.tokenizer)

    @classmethod
    def open(cls, options: Any, schema: Schema, folder: Path, state: Record) -> Self:
        settings = _TokenizerSettings.model_validate(state.pop(_TOKENIZER_KEY))
        scope = Scope.load(folder, state, schema.out_of_scope)
        words, encoder, head = ((folder / name).read_bytes() for name in (TOKENIZER_FILE, ENCODER_FILE, HEAD_FILE))
        if state.pop(_GRAPHS_KEY) != _checksum(encoder, head):
            raise ValueError(f"{ENCODER_FILE} or {HEAD_FILE} is not this model's")
        tokenizer = Tokenizer(
            tokenizers.Tokenizer.from_buffer(words),
            settings.special,
            settings.window,
            settings.prompt,
            reads_whole=settings.reads_whole,
        )
        predictor = options.predictor(tokenizer, options, state)
        stored = load_file(folder / ARRAYS_FILE)
        predictor.scope, predictor.arrays = scope, {name: stored[name] for name in predictor.arrays}
        return cls(predictor, schema, encoder, head)

    def save(self, folder: Path) -> Record:
        predictor, tokenizer = self.predictor, self.predictor.tokenizer
        for name, graph in self._graphs.items():
            (folder / name).write_bytes(graph)
        tokenizer.backend.save(str(folder / TOKENIZER_FILE), pretty=False)
        save_file(predictor.arrays, folder / ARRAYS_FILE)
        settings = _TokenizerSettings(
            special=tokenizer.special,
            window=tokenizer.window,
            prompt=tokenizer.prompt,
            reads_whole=tokenizer.reads_whole,
        )
        scope = predictor.scope.save(folder) if predictor.scope else {}
        return (
            predictor.inventory
            | scope
            | {_TOKENIZER_KEY: settings.to_json(), _GRAPHS_KEY: _checksum(*self._graphs.values())}
        )

    def fit(self, stage: Stage) -> None:
        raise InputError("A packaged model cannot be trained further. Load the run that it was made from.")

    @property
    def tokenizer(self) -> Tokenizer:
        return self.predictor.tokenizer

    def predict(self, examples: Sequence[Example], top: int) -> list[Record]:
        warn_of_unread(self.tokenizer, examples)
        return self.predictor.predict(self.engine, self.predictor.items(examples), top)

    def advance(self, memory: Any, example: Example) -> tuple[Record, Any]:
        return self.predictor.advance(self.engine, memory, example)

    def memory_of(self, previous: Previous) -> Any:
        return self.predictor.memory_of(previous)

    def learnt_labels(self) -> Collection[str] | None:
        return self.predictor.learnt_labels()

    def add_examples(self, examples: Sequence[Example]) -> bool:
        return self.predictor.add_examples(self.engine, examples)


def _checksum(*graphs: bytes) -> list[int]:
    """Another package's graph, as after half a copy, would run and give nonsense."""
    return list(map(zlib.crc32, graphs))
