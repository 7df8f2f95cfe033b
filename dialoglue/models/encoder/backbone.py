"""A pretrained encoder that maps sequences of ids to token states, without computing on padding."""

import re
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from torch.utils.hooks import RemovableHandle
from transformers import AutoModel, AutoTokenizer

from dialoglue import migrations
from dialoglue.models.encoder.hardware import batch_tokens, is_cuda, is_onednn_faster, predict_with_onednn
from dialoglue.models.encoder.loading import LOCAL, opening, quiet_transformers, wrap_tokenizer
from dialoglue.models.encoder.options import TrainingOptions
from dialoglue.models.encoder.packing import SLACK, Indices, Layout, group_by_length, pack, pad
from dialoglue.models.encoder.passages import Window
from dialoglue.models.encoder.pooling import Pooling, Projection
from dialoglue.models.encoder.shortcuts import gives, run_layers, sample
from dialoglue.models.encoder.tokenizer import Ids
from dialoglue.models.encoder.training.dropout import ATTENTION, set_dropout
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.files import filling, read_json, write_json

_READING_FILE = "reading.json"
"""In a stored model's encoder folder. It says whether the model reads a text beyond its first window."""
_LEAST_WINDOW = 16
_MOST_TOKENS_KEPT = 16_384
"""For the backward pass of a step with long texts. Beyond that, each batch of windows is computed again for it."""
_PACKABLE = {"bert", "distilbert", "mpnet", "roberta", "xlm-roberta"}
"""Architectures tested to give the same states for packed sequences. Others get batches grouped by length."""
_BERT_LAYERS = {"bert", "roberta", "xlm-roberta"}
_LAYER = re.compile(r"\.layers?\.(\d+)\.")


class Backbone(nn.Module):
    def __init__(
        self, encoder: Any, pretrained_tokenizer: Any, max_tokens: int, pooling: Pooling, projection: Projection
    ) -> None:
        super().__init__()
        self.encoder, self.pooling, self.projection = encoder.eval(), pooling, projection
        if is_onednn_faster():
            predict_with_onednn(encoder)
        self.width: int = encoder.config.hidden_size
        self.vector_width = projection.width_after(self.width * len(pooling.modes))
        """Of a text's vector, as `pool` gives it without observers."""
        # RoBERTa and MPNet count positions from just after their padding index.
        padding_index = getattr(getattr(encoder, "embeddings", None), "padding_idx", None)
        self.first_position = 0 if padding_index is None else padding_index + 1
        positions = getattr(encoder.config, "max_position_embeddings", 0)
        self._positions = (positions if positions > 0 else sys.maxsize) - self.first_position
        self._pretrained_tokenizer = pretrained_tokenizer
        self.tokenizer = wrap_tokenizer(pretrained_tokenizer, min(max_tokens, self._positions), pooling.prompt)
        self.frozen_layers = 0
        """How many of the lowest layers do not train."""
        self._depth: int | None = None
        """How many layers `forward` runs, if a head runs the others."""
        self.packs = self.narrows = False
        """Whether sequences share rows, and whether the last layer can be cut down to the wanted tokens."""
        if encoder.config.model_type in _PACKABLE and not getattr(encoder.config, "is_decoder", False):
            self._try_shortcuts()

    @torch.no_grad()
    def _try_shortcuts(self) -> None:
        encoder, sequences = self.encoder, sample(self.tokenizer)
        expected, wanted = self(sequences), self.tensor([sum(map(len, sequences)) - 1, 0, 2])
        stock_attention = getattr(encoder.config, "_attn_implementation", "eager")

        def packed() -> Tensor:
            if encoder.config.model_type != "mpnet":  # MPNet has its own attention code.
                encoder.set_attn_implementation(ATTENTION)
            return self._packed(sequences, 0, (), (), None, narrows=False)

        self.packs = gives(packed, expected)
        if not self.packs:
            encoder.set_attn_implementation(stock_attention)  # Ours gets no mask for padding.
        elif encoder.config.model_type in _BERT_LAYERS:
            self.narrows = gives(lambda: self._packed(sequences, 0, (), (), wanted, narrows=True), expected[wanted])

    @classmethod
    def open(cls, source: str | Path, max_tokens: int, *, is_stored: bool = False) -> Self:
        """Load a Hub id or a folder, in fp32 and without running any code that comes with it."""
        with opening(source, is_stored=is_stored) as folder:
            tokenizer = AutoTokenizer.from_pretrained(folder, **LOCAL)
            encoder, loading = AutoModel.from_pretrained(folder, dtype=torch.float32, output_loading_info=True, **LOCAL)
            if missing := sorted(key for key in loading["missing_keys"] if not key.startswith("pooler.")):
                raise InputError(f"its checkpoint lacks the weights {first_few(missing)}")
            if loading["missing_keys"]:
                encoder.pooler = None  # It would be random, and different on each load.
            architecture = "".join(encoder.config.architectures or ())
            pooling = Pooling.read(folder, str(source), architecture)
            backbone = cls(encoder, tokenizer, max_tokens, pooling, Projection.read(folder, str(source)))
            if is_stored:
                path = folder / _READING_FILE
                reading = migrations.encoder_reading(read_json(path) if path.exists() else None)
                backbone.tokenizer.reads_whole = reading["whole_texts"]
            return backbone

    @property
    def word_width(self) -> int:
        """Give the width of the word embeddings, which in ALBERT and ELECTRA are narrower than the states."""
        return self.encoder.get_input_embeddings().weight.shape[1]

    def for_training(self, options: TrainingOptions) -> Self:
        self.tokenizer.reads_whole = True
        set_dropout(self.encoder, options.dropout, options.attention_dropout)
        self._freeze(options.frozen_layers)
        if options.freeze_embeddings:
            self.encoder.get_input_embeddings().requires_grad_(False)
        return self

    def _freeze(self, layers: float) -> None:
        """Freeze so many of the lowest layers, or that share of them, and let the others learn.

        The top one always does. With any layer go all of the embeddings, so that the backward pass ends above them.
        """
        depths = {weight: depth for name, weight in self.named_parameters() if (depth := depth_of(name)) is not None}
        # MPNet has one bias for all its layers, so the frozen ones would change with it.
        depths |= {weight: 0 for name, weight in self.named_parameters() if "encoder.relative_attention_bias" in name}
        top = max(depths.values(), default=0)
        self.frozen_layers = max(min(round(layers * top if layers < 1 else layers), top - 1), 0)
        for weight, depth in depths.items():
            weight.requires_grad_(depth > self.frozen_layers or not layers)

    def leave_room_for(self, observers: int) -> None:
        if self._positions - observers < _LEAST_WINDOW:
            raise InputError(f"The encoder has {self._positions} positions, too few for {observers} observers.")
        self.tokenizer.window = min(self.tokenizer.window, self._positions - observers)

    @property
    def layers(self) -> nn.ModuleList:
        return next(part for part in self.encoder.modules() if isinstance(part, nn.ModuleList))

    @torch.no_grad()
    def stop_after(self, depth: int) -> None:
        """Give the states after so many layers from now on, and leave the other layers to `rest`."""
        if self._depth is not None:
            return
        sequences = sample(self.eval().tokenizer)[:1]
        expected, self._depth = self(sequences), depth
        if not (self.packs and gives(lambda: self.rest(self(sequences)[None], None)[0], expected)):
            raise InputError(
                "This head runs an encoder's layers one by one, which this encoder does not allow. "
                "Choose an encoder such as BERT or RoBERTa."
            )

    @property
    def is_cut(self) -> bool:
        return self._depth is not None

    def rest(self, grid: Tensor, mask: Tensor | None) -> Tensor:
        """Run the layers that `stop_after` has left, on rows of states."""
        return run_layers(self.layers[self._depth :], grid, mask)

    def save(self, folder: Path, model: Any = None) -> None:
        """Write the encoder's folder. `model` is a transformers model around the encoder, to be saved in its place."""
        with filling(folder), quiet_transformers():
            (self.encoder if model is None else model).save_pretrained(folder)
            self._pretrained_tokenizer.save_pretrained(folder)
            self.pooling.save(folder, self.width, self.projection.save(folder))
            write_json(folder / _READING_FILE, {"whole_texts": self.tokenizer.reads_whole})

    @property
    def device(self) -> torch.device:
        return self.encoder.device

    def tensor(self, values: Indices | Sequence[int]) -> Tensor:
        return torch.as_tensor(values, dtype=torch.int64, device=self.device)

    def batches(self, lengths: Sequence[int], slack: float = SLACK) -> list[list[int]]:
        return group_by_length(lengths, batch_tokens(self.device), slack)

    def word_embeddings(self, ids: Tensor) -> Tensor:
        """Look up word embeddings, which no gradient reaches this way."""
        return nn.functional.embedding(ids, self.encoder.get_input_embeddings().weight.detach())

    def forward(
        self,
        sequences: Sequence[Ids],
        observers: int = 0,
        seconds: Sequence[int] = (),
        marks: Sequence[Tensor] = (),
        only: Tensor | None = None,
        *,
        middle: bool = False,
    ) -> Tensor:
        """Compute the states of all the tokens, sequence after sequence (tokens x width), in fp32.

        Each sequence is followed by its observers: tokens that attend to it, and that nothing attends to.
        `seconds` has the position at which the second text of each pair starts.
        `marks` has for each sequence the vectors to add to its word embeddings.
        `only` has the numbers of the tokens whose states are wanted, if not all are.
        `middle` doubles the width: each token's state in the middle layer follows its last.
        """
        if max(map(len, sequences)) > self.tokenizer.window:
            whole = self._in_windows(sequences, observers, seconds, marks, middle)
            return whole if only is None else whole.index_select(0, only)
        sequences = [ids + [self.tokenizer.pad_id] * observers for ids in sequences]
        if self.packs:
            # Not when predicting: the hook would reach the calls of other threads.
            narrows = self.narrows and only is not None and torch.is_grad_enabled()
            return self._packed(sequences, observers, seconds, marks, only, narrows=narrows, middle=middle).float()
        lengths = [len(ids) for ids in sequences]
        states: dict[int, Tensor] = {}
        for group in self.batches(lengths):
            group_seconds = [seconds[index] for index in group] if seconds else ()
            group_marks = [marks[index] for index in group] if marks else ()
            joined = self._padded([sequences[index] for index in group], observers, group_seconds, group_marks, middle)
            states.update(zip(group, joined.split([lengths[index] for index in group]), strict=True))
        joined = torch.cat([states[index] for index in range(len(sequences))]).float()
        return joined if only is None else joined.index_select(0, only)

    def _in_windows(
        self, sequences: Sequence[Ids], observers: int, seconds: Sequence[int], marks: Sequence[Tensor], middle: bool
    ) -> Tensor:
        """Read sequences of any length a few windows at a time, and give each token the mean of its states."""
        starts = [0, *accumulate(len(ids) + observers for ids in sequences)]
        windows = [
            (row, window)
            for row, ids in enumerate(sequences)
            for window in Window.covering(self.tokenizer, len(ids), seconds[row] if seconds else None)
        ]
        lengths = [len(window.positions) for _, window in windows]
        recomputes = torch.is_grad_enabled() and sum(lengths) > _MOST_TOKENS_KEPT
        parts, places = [], []
        for group in self.batches(lengths):
            members = [windows[index] for index in group]
            read = partial(
                self,
                [window.ids(sequences[row]) for row, window in members],
                observers,
                [window.second for _, window in members] if seconds else (),
                [marks[row][self.tensor(window.positions)] for row, window in members] if marks else (),
                middle=middle,
            )
            parts.append(checkpoint(read, use_reentrant=False) if recomputes else read())
            places += [starts[row] + window.places(len(sequences[row]), observers) for row, window in members]
        states, index = torch.cat(parts), np.concatenate(places)
        sums = states.new_zeros(starts[-1], states.shape[1]).index_add(0, self.tensor(index), states)
        return sums / self.tensor(np.bincount(index))[:, None]

    def _packed(
        self,
        sequences: Sequence[Ids],
        observers: int,
        seconds: Sequence[int],
        marks: Sequence[Tensor],
        only: Tensor | None,
        *,
        narrows: bool,
        middle: bool = False,
    ) -> Tensor:
        # A GPU predicts thousands of texts of like length at once, and would wait for Python to pack them.
        arrange = pad if is_cuda(self.device) and not torch.is_grad_enabled() else pack
        layout = arrange([len(ids) for ids in sequences])
        cells = self.tensor(layout.cells) if only is None else self.tensor(layout.cells)[only]
        with self._last_layer_at(cells) if narrows else nullcontext():
            states = self._states(
                middle,
                **self._words(layout, sequences, marks),
                position_ids=self.tensor(layout.fill(layout.positions, 0) + self.first_position),
                attention_mask=self.mask_of(layout, _attended(sequences, observers)),
                **self._token_types(layout, seconds),
            ).flatten(0, 1)
        return states if narrows else states.index_select(0, cells)

    def mask_of(self, layout: Layout, attended: Indices | bool = True) -> Tensor:
        """Make the mask that keeps a row's sequences apart. `attended` tells the tokens that others may attend to."""
        owners = self.tensor(layout.fill(layout.owners, -1))
        seen = self.tensor(layout.fill(np.where(attended, layout.owners, -2), -1))
        # Additive, which every attention backend reads the same way, and finite in bf16.
        return (owners[:, None, :, None] != seen[:, None, None, :]) * -1e30

    def _last_layer_at(self, cells: Tensor) -> RemovableHandle:
        """Compute the end of the last layer for the wanted tokens alone, as no token affects another by then."""
        return self.encoder.encoder.layer[-1].attention.output.register_forward_pre_hook(
            lambda _, inputs: tuple(states.flatten(0, 1).index_select(0, cells)[:, None] for states in inputs)
        )

    def _padded(
        self, sequences: Sequence[Ids], observers: int, seconds: Sequence[int], marks: Sequence[Tensor], middle: bool
    ) -> Tensor:
        layout = pad([len(ids) for ids in sequences])
        states = self._states(
            middle,
            **self._words(layout, sequences, marks),
            attention_mask=self.tensor(layout.fill(_attended(sequences, observers), 0)),
            **self._token_types(layout, seconds),
        )
        return states.flatten(0, 1).index_select(0, self.tensor(layout.cells))

    def of_equal_length(self, ids: Tensor, observers: int) -> Tensor:
        """Encode a grid without padding (sequences x tokens) as `forward` with `middle` does, in traceable steps."""
        attended = nn.functional.pad(torch.ones_like(ids), (0, observers))
        inputs = {
            "input_ids": nn.functional.pad(ids, (0, observers), value=self.tokenizer.pad_id) if observers else ids
        }
        if not self.packs:
            return self._states(True, **inputs, attention_mask=attended)
        positions = torch.arange(attended.shape[1], device=ids.device)[None] + self.first_position
        mask = {"attention_mask": (attended == 0)[:, None, None] * -1e30} if observers else {}
        return self._states(True, **inputs, position_ids=positions, **mask)

    def _states(self, middle: bool, **inputs: Tensor) -> Tensor:
        if self.is_cut:
            mask = inputs.pop("attention_mask", None)
            states = run_layers(self.layers[: self._depth], self.encoder.embeddings(**inputs), mask)
            return torch.cat([states, states], dim=-1) if middle else states
        if not middle:
            return self.encoder(**inputs).last_hidden_state
        output = self.encoder(**inputs, output_hidden_states=True)
        last, halfway = output.last_hidden_state, output.hidden_states[len(output.hidden_states) // 2]
        # A few architectures shorten or pad the sequence inside.
        return torch.cat([last, halfway if halfway.shape == last.shape else last], dim=-1)

    def _words(self, layout: Layout, sequences: Sequence[Ids], marks: Sequence[Tensor]) -> dict[str, Tensor]:
        ids = self.tensor(layout.fill(_joined(sequences), self.tokenizer.pad_id))
        if not marks:
            return {"input_ids": ids}
        words = self.encoder.get_input_embeddings()(ids.flatten())
        marked = words.index_add(0, self.tensor(layout.cells), torch.cat(list(marks)))
        return {"inputs_embeds": marked.unflatten(0, ids.shape)}

    def _token_types(self, layout: Layout, seconds: Sequence[int]) -> dict[str, Tensor]:
        if not (seconds and self.tokenizer.marks_second and getattr(self.encoder.config, "type_vocab_size", 0) > 1):
            return {}
        is_second = layout.positions >= np.array(seconds)[layout.owners]
        return {"token_type_ids": self.tensor(layout.fill(is_second.astype(np.int64), 0))}

    def mean_states(self, sequences: Sequence[Ids]) -> Tensor:
        """Average each sequence's states."""
        return torch.stack([states.mean(0) for states in self(sequences).split([len(ids) for ids in sequences])])

    def pooled(self, sequences: Sequence[Ids]) -> Tensor:
        """Make a vector of each sequence, by the encoder's pooling."""
        return self.pool_each(self(sequences).split([len(ids) for ids in sequences]))

    def pool_each(self, states: Sequence[Tensor], observers: int = 0) -> Tensor:
        """Make a vector of each sequence's states."""
        return torch.stack([self.pool(own, observers) for own in states])

    def pool(self, states: Tensor, observers: int = 0) -> Tensor:
        """Make a vector of the states of one sequence that starts with the prompt."""
        if observers:
            return states[-observers:].mean(0)
        return self.projection(self.pooling(states, self.tokenizer.prompt_tokens))

    def pool_as_state(self, states: Tensor) -> Tensor:
        """Pool in the encoder's first way and without its further layers, so that the vector compares with states."""
        return self.pooling(states, self.tokenizer.prompt_tokens)[: self.width]

    def pool_first(self, first_states: Tensor) -> Tensor:
        """Give BERT's pooled output from the first token's states, or those states if the encoder has no pooler."""
        pooler = getattr(self.encoder, "pooler", None)
        if isinstance(pooler, nn.Linear):  # ALBERT's is the bare layer, and its model adds the rest.
            return pooler(first_states).tanh().float()
        return first_states if pooler is None else pooler(first_states[:, None]).float()

    @torch.no_grad()
    def embed(self, sequences: Sequence[Ids]) -> Tensor:
        """Pool any number of sequences, a batch at a time."""
        return self._each(sequences, self.pool, self.vector_width)

    @torch.no_grad()
    def embed_as_states(self, texts: Sequence[str]) -> Tensor:
        """Embed wordings that are to be compared with tokens' states."""
        return self._each(self.tokenizer.sequences(texts), self.pool_as_state, self.width)

    def _each(self, sequences: Sequence[Ids], pool: Callable[[Tensor], Tensor], width: int) -> Tensor:
        vectors = torch.empty(len(sequences), width, device=self.device)
        lengths = [len(ids) for ids in sequences]
        for group in self.batches(lengths):
            states = self([sequences[index] for index in group])
            vectors[group] = torch.stack([pool(part) for part in states.split([lengths[index] for index in group])])
        return vectors


def depth_of(name: str) -> int | None:
    """Find the layer that a weight is in, counted from 1.

    The embeddings are at 0, and what follows the layers has none.
    """
    if match := _LAYER.search(name):
        return int(match[1]) + 1
    return 0 if "embeddings" in name else None


def _attended(sequences: Sequence[Ids], observers: int) -> Indices:
    return _joined([[1] * (len(ids) - observers) + [0] * observers for ids in sequences])


def _joined(sequences: Sequence[Ids]) -> Indices:
    return np.fromiter(chain.from_iterable(sequences), dtype=np.int64)
