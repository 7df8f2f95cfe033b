"""A packaged model: its two graphs, the engine that runs them with ONNX Runtime, and the estimator around it."""

import os
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnxruntime
import tokenizers
from safetensors.numpy import load_file, save_file

from dialoglue import migrations
from dialoglue.models.encoder.coverage import warn_of_unread
from dialoglue.models.encoder.decoding.base import Array, Inputs, Outputs, Predictor
from dialoglue.models.encoder.heads.table import head_of
from dialoglue.models.encoder.packing import SLACK, group_by_length
from dialoglue.models.encoder.passages import Passage, Window, Windows
from dialoglue.models.encoder.tokenizer import Ids, SpecialIds, Tokenizer
from dialoglue.models.estimator import Estimator, Previous
from dialoglue.models.in_scope import Scope
from dialoglue.splits import Stage
from dialoglue.support.documents import Result
from dialoglue.support.errors import InputError
from dialoglue.support.notices import warn
from dialoglue.types import Example, Record, Schema

ENCODER_FILE = "encoder.onnx"
"""From `IDS` (sequences x tokens, without padding) to `STATES` and `EMBEDDINGS`."""
HEAD_FILE = "head.onnx"
"""For one text: from its `STATES`, or also its `EMBEDDINGS`, `PLACES` and the head's inputs, to some of `Outputs`."""

IDS = "input_ids"
STATES = "states"
"""Each token's state in the last layer, followed by that in the middle one."""
EMBEDDINGS = "embeddings"
PLACES = "window_places"
HEAD_INPUT = "of_"
"""In front of the names of a head's own inputs, since an output may have the same."""


TOKENIZER_FILE = "tokenizer.json"
ARRAYS_FILE = "arrays.safetensors"
_TOKENIZER_KEY, _GRAPHS_KEY = "tokenizer", "graphs_crc32"
_BATCH_TOKENS = 256


class OnnxEngine:
    """A text's outputs are the same in any company: only sequences of one length share a batch, and the head runs
    on each text alone.
    """

    def __init__(self, encoder: bytes, head: bytes, tokenizer: Tokenizer) -> None:
        self._encoder, self._head, self._tokenizer = _session(encoder), _session(head), tokenizer
        self._inputs = {one.name for one in self._head.get_inputs()}
        self._outputs = [one.name for one in self._head.get_outputs()]

    def batches(self, lengths: Sequence[int], slack: float = SLACK) -> list[list[int]]:
        """Batch sequences of one length if the head gives their logits outright, and else take each alone.

        Any other head leaves the predictor something to compute by batch.
        """
        is_outright = PLACES not in self._inputs and "intents" in self._outputs
        return group_by_length(lengths, _BATCH_TOKENS if is_outright else 0, slack=0)

    def classify(self, sequences: Sequence[Ids]) -> Outputs:
        if len(sequences[0]) > self._tokenizer.window:
            states = list(map(self._in_windows, sequences))
        else:
            (states,) = self._encoder.run([STATES], {IDS: np.array(sequences, dtype=np.int64)})
        rows = [self._run_head({STATES: text_states}) for text_states in states]
        return Outputs._make(None if parts[0] is None else np.concatenate(parts) for parts in zip(*rows, strict=True))

    def read(self, passages: Sequence[Passage], *, middle: bool) -> Callable[[Inputs], Outputs]:
        """Encode one passage, whose windows all have one length, and give the head to run on its states."""
        windows = Windows.of(self._tokenizer, passages)
        states, embeddings = self._encoded(windows.sequences, [STATES, EMBEDDINGS])
        windows.share(states)
        reading = {STATES: states, EMBEDDINGS: embeddings, PLACES: windows.places}
        return lambda inputs: self._run_head(reading | named_inputs(inputs))

    def _in_windows(self, sequence: Ids) -> Array:
        """Give each token of a long sequence the mean of its states, as `Backbone` does."""
        windows = Window.covering(self._tokenizer, len(sequence))
        (states,) = self._encoded([window.ids(sequence) for window in windows], [STATES])
        observers = len(states) // len(windows) - self._tokenizer.window
        places = np.concatenate([window.places(len(sequence), observers) for window in windows])
        sums = np.zeros((len(sequence) + observers, states.shape[1]), np.float32)
        np.add.at(sums, places, states)
        return sums / np.bincount(places).astype(np.float32)[:, None]

    def _encoded(self, windows: Sequence[Ids], names: list[str]) -> list[Array]:
        """Run the encoder on windows of one length, a few at a time. Each output has a row for each token."""
        ids = np.array(windows, dtype=np.int64)
        step = max(_BATCH_TOKENS // ids.shape[1], 1)
        parts = [self._encoder.run(names, {IDS: ids[at : at + step]}) for at in range(0, len(ids), step)]
        return [np.concatenate(output).reshape(-1, output[0].shape[-1]) for output in zip(*parts, strict=True)]

    def _run_head(self, arrays: Mapping[str, Array]) -> Outputs:
        values = self._head.run(self._outputs, {name: arrays[name] for name in self._inputs})
        return Outputs(**dict(zip(self._outputs, values, strict=True)))


def named_inputs(inputs: Inputs) -> dict[str, Array]:
    arrays = inputs._asdict() if inputs else {}
    return {HEAD_INPUT + name: array for name, array in arrays.items() if array is not None}


def _session(graph: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # Errors only.
    # ONNX Runtime does not read the variable that limits torch and NumPy. 0 is a thread for each core.
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
    # Otherwise its threads keep the cores busy while Python decodes, or while the other graph runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # A plan of memory is kept for each shape of input, and a server meets ever new ones.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class _TokenizerSettings(Result):
    special: SpecialIds
    window: int
    prompt: str
    reads_whole: bool


class PackagedModel(Estimator):
    is_packaged = True

    def __init__(self, predictor: Predictor[Any], schema: Schema, encoder: bytes, head: bytes) -> None:
        super().__init__(predictor.options)
        self.predictor, self.schema, self._graphs = predictor, schema, {ENCODER_FILE: encoder, HEAD_FILE: head}
        self.engine = OnnxEngine(encoder, head, predictor.tokenizer)

    @classmethod
    def open(cls, options: Any, schema: Schema, folder: Path, state: Record) -> Self:
        settings = _TokenizerSettings.model_validate(migrations.package_tokenizer(state.pop(_TOKENIZER_KEY)))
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
        predictor = head_of(options).predictor_class()(tokenizer, options, state)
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
        items = self.predictor.items(examples)
        for warning in self.predictor.warnings(examples, items):
            warn(warning)
        return self.predictor.predict(self.engine, items, top)

    def advance(self, memory: Any, example: Example) -> tuple[Record, Any]:
        return self.predictor.advance(self.engine, memory, example)

    def memory_of(self, previous: Previous) -> Any:
        return self.predictor.memory_of(previous)

    def learnt_labels(self) -> Collection[str] | None:
        return self.predictor.learnt_labels()

    def add_examples(self, examples: Sequence[Example]) -> bool:
        return self.predictor.add_examples(self.engine, examples)


def _checksum(*graphs: bytes) -> list[int]:
    """Hash the graphs, since another package's, as after half a copy, would run and give nonsense."""
    return list(map(zlib.crc32, graphs))
