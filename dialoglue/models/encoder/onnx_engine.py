"""The engine of a package, which runs its two graphs with ONNX Runtime."""

import os
from collections import ChainMap, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from copy import copy
from functools import cached_property
from itertools import chain, islice
from typing import Any, Self

import numpy as np
import onnxruntime

from dialoglue.models.encoder.decoding.base import Array, Inputs, Outputs
from dialoglue.models.encoder.packing import SLACK, group_by_length
from dialoglue.models.encoder.passages import Passage, Window, Windows
from dialoglue.models.encoder.tokenizer import Ids, Tokenizer
from dialoglue.support import processes

IDS = "input_ids"
STATES = "states"
"""Each token's state in the last layer, followed by that in the middle one."""
EMBEDDINGS = "embeddings"
PLACES = "window_places"
HEAD_INPUT = "of_"
"""In front of the names of a head's own inputs, since an output may have the same."""

_BATCH_TOKENS = 384
"""The encoder is fastest while its states stay in the cache."""
_GROUP_TOKENS = 4_096
"""A predictor is fastest with many texts at once."""
_AHEAD = 4
"""The batches that each thread may have encoded before they are asked for."""
Batch = Sequence[tuple[int, ...]]
Encoded = dict[tuple[int, ...], Sequence[Array]]
"""The encoder's outputs for each of some sequences."""


class OnnxEngine:
    """A text's outputs are the same in any company: only sequences of one length share a batch, and the head runs
    on each text alone.
    """

    def __init__(self, encoder: bytes, head: bytes, tokenizer: Tokenizer) -> None:
        self._threads, self._graph, self._tokenizer = processes.threads(), encoder, tokenizer
        self._encoder, self._head = open_session(encoder, self._threads), open_session(head, self._threads)
        self._inputs = {one.name for one in self._head.get_inputs()}
        self._outputs = [one.name for one in self._head.get_outputs()]
        self._reads_passages = PLACES in self._inputs
        self._encoder_outputs = [STATES, EMBEDDINGS] if self._reads_passages else [STATES]
        self._ready: Encoded = {}

    def batches(self, lengths: Sequence[int], slack: float = SLACK) -> list[list[int]]:
        """Take each passage alone, since its head's inputs are for one, and other texts in large groups."""
        return [[at] for at in range(len(lengths))] if self._reads_passages else self.groups(lengths)

    @staticmethod
    def groups(lengths: Sequence[int]) -> list[list[int]]:
        return group_by_length(lengths, _GROUP_TOKENS, slack=1)

    def reading_ahead(self, groups: Sequence[Sequence[Ids]]) -> Generator[Self]:
        """Yield for each group of sequences an engine that has their states already, but for those in windows."""
        batches = [_of_one_length(ids for ids in group if len(ids) <= self._tokenizer.window) for group in groups]
        with closing(self._in_order(list(chain.from_iterable(batches)))) as encoded:
            for own in batches:
                engine = copy(self)
                engine._ready = {ids: outputs for part in islice(encoded, len(own)) for ids, outputs in part.items()}
                yield engine

    def _in_order(self, batches: Sequence[Batch]) -> Generator[Encoded]:
        """Encode batches. Where there are many, each thread takes whole ones while the caller decodes.

        That keeps the cores busier than sharing each small product among them.
        """
        if self._threads == 1 or len(batches) < _AHEAD * self._threads:
            yield from (self._run(self._encoder, batch) for batch in batches)
            return
        with ThreadPoolExecutor(self._threads) as pool:
            waiting: deque[Future[Encoded]] = deque()
            for batch in batches:
                waiting.append(pool.submit(self._run, self._one_thread_encoder, batch))
                if len(waiting) > _AHEAD * self._threads:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()

    @cached_property
    def _one_thread_encoder(self) -> Any:
        return open_session(self._graph, 1)

    def classify(self, sequences: Sequence[Ids]) -> Outputs:
        window = self._tokenizer.window
        short = iter(self._encoded([ids for ids in sequences if len(ids) <= window]))
        states = (next(short)[0] if len(ids) <= window else self._in_windows(ids) for ids in sequences)
        rows = [self._head.run(self._outputs, {STATES: text_states}) for text_states in states]
        return self._named(map(np.concatenate, zip(*rows, strict=True)))

    def read(self, passages: Sequence[Passage], *, middle: bool) -> Callable[[Inputs], Outputs]:
        """Encode one passage, and give the head to run on its states."""
        windows = Windows.of(self._tokenizer, passages)
        states, embeddings = map(np.concatenate, zip(*self._encoded(windows.sequences), strict=True))
        windows.share(states)
        reading = {STATES: states, EMBEDDINGS: embeddings, PLACES: windows.places}

        def head(inputs: Inputs) -> Outputs:
            arrays = reading | named_inputs(inputs)
            return self._named(self._head.run(self._outputs, {name: arrays[name] for name in self._inputs}))

        return head

    def _in_windows(self, sequence: Ids) -> Array:
        """Give each token of a long sequence the mean of its states, as `Backbone` does."""
        windows = Window.covering(self._tokenizer, len(sequence))
        states = np.concatenate([own[0] for own in self._encoded([window.ids(sequence) for window in windows])])
        observers = len(states) // len(windows) - self._tokenizer.window
        places = np.concatenate([window.places(len(sequence), observers) for window in windows])
        sums = np.zeros((len(sequence) + observers, states.shape[1]), np.float32)
        np.add.at(sums, places, states)
        return sums / np.bincount(places).astype(np.float32)[:, None]

    def _encoded(self, sequences: Sequence[Ids]) -> list[Sequence[Array]]:
        """Give the encoder's outputs for each sequence."""
        found = ChainMap({}, self._ready)
        for batch in _of_one_length(ids for ids in sequences if tuple(ids) not in self._ready):
            found.update(self._run(self._encoder, batch))
        return [found[tuple(ids)] for ids in sequences]

    def _run(self, encoder: Any, batch: Batch) -> Encoded:
        outputs = encoder.run(self._encoder_outputs, {IDS: np.array(batch, dtype=np.int64)})
        return dict(zip(batch, zip(*outputs, strict=True), strict=True))

    def _named(self, values: Iterable[Array]) -> Outputs:
        return Outputs(**dict(zip(self._outputs, values, strict=True)))


def _of_one_length(sequences: Iterable[Ids]) -> list[Batch]:
    """Make batches without padding of the distinct sequences."""
    distinct = list(dict.fromkeys(map(tuple, sequences)))
    batches = group_by_length(list(map(len, distinct)), _BATCH_TOKENS, slack=0)
    return [[distinct[index] for index in batch] for batch in batches]


def named_inputs(inputs: Inputs) -> dict[str, Array]:
    arrays = inputs._asdict() if inputs else {}
    return {HEAD_INPUT + name: array for name, array in arrays.items() if array is not None}


def open_session(graph: bytes, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # Errors only.
    # At 0, ONNX Runtime binds a thread to each physical core of the machine, whichever the process may use.
    options.intra_op_num_threads = 0 if threads == os.cpu_count() else threads
    # Otherwise its threads keep the cores busy while Python decodes, or while the other graph runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # A plan of memory is kept for each shape of input, and a server meets ever new ones.
    options.enable_mem_pattern = False
    # On a CPU, that fused operator takes six times as long as its parts.
    return onnxruntime.InferenceSession(
        graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )
