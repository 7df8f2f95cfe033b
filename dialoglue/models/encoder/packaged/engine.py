"""Running a package's graphs with ONNX Runtime."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime

from dialoglue.models.encoder.decoding.engine import Array, Inputs, Outputs
from dialoglue.models.encoder.long_sequences import Window
from dialoglue.models.encoder.packaged.graphs import EMBEDDINGS, IDS, OWN_INPUT, PLACES, STATES
from dialoglue.models.encoder.packing import SLACK, group_by_length
from dialoglue.models.encoder.passages import Passage, Windows
from dialoglue.models.encoder.tokenizer import Ids, Tokenizer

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
        """Only a head that gives a sequence its logits outright leaves the predictor nothing to compute by batch."""
        is_outright = PLACES not in self._inputs and "intents" in self._outputs
        return group_by_length(lengths, _BATCH_TOKENS if is_outright else 0, slack=0)

    def classify(self, sequences: Sequence[Ids]) -> Outputs:
        if len(sequences[0]) > self._tokenizer.window:
            states = list(map(self._in_windows, sequences))
        else:
            (states,) = self._encoder.run([STATES], {IDS: np.array(sequences, dtype=np.int64)})
        rows = [self._run_head({STATES: own}) for own in states]
        return Outputs._make(None if parts[0] is None else np.concatenate(parts) for parts in zip(*rows, strict=True))

    def read(self, passages: Sequence[Passage], *, middle: bool) -> Callable[[Inputs], Outputs]:
        """Of one passage, whose windows all have one length."""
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
        return [np.concatenate(own).reshape(-1, own[0].shape[-1]) for own in zip(*parts, strict=True)]

    def _run_head(self, arrays: Mapping[str, Array]) -> Outputs:
        values = self._head.run(self._outputs, {name: arrays[name] for name in self._inputs})
        return Outputs(**dict(zip(self._outputs, values, strict=True)))


def named_inputs(inputs: Inputs) -> dict[str, Array]:
    own = inputs._asdict() if inputs else {}
    return {OWN_INPUT + name: array for name, array in own.items() if array is not None}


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
