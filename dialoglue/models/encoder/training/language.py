"""Masked language modelling as phases of the training loop."""

import math
import sqlite3
import weakref
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import partial
from itertools import chain, islice
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from transformers import AutoModelForMaskedLM
from transformers.modeling_outputs import BaseModelOutputWithPoolingAndCrossAttentions

from dialoglue.kinds import KINDS
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.hardware import choose_device
from dialoglue.models.encoder.loading import LOCAL, opening
from dialoglue.models.encoder.options import BackboneOptions, EncoderOptions, PretrainingOptions
from dialoglue.models.encoder.shortcuts import gives, sample
from dialoglue.models.encoder.tokenizer import Ids, Tokenizer
from dialoglue.models.encoder.training.loop import Training
from dialoglue.models.encoder.training.plan import Phase, StreamedPlan, derive_seed
from dialoglue.splits import Stage
from dialoglue.support.errors import InputError, counted
from dialoglue.support.notices import warn
from dialoglue.types import Record

Texts = Iterable[Sequence[str]]
"""Each is the utterances of one row or dialogue."""
HEAD, PRE, MULTI = "mlm-head", "pre", "multi"
_HEAD_LEARNING_RATE = 2e-3
_TEXTS_AT_ONCE = 64
_SEQUENCES_AT_ONCE = 32
_MASKED_SHARE, _RANDOM_SHARE = 0.8, 0.1


def mask(sequences: Sequence[Ids], tokenizer: Tokenizer, rate: float, random: Random) -> tuple[list[Ids], list[int]]:
    """Hide some tokens, and give their places in the joined sequences: at least one, or the loss would be NaN."""
    ids = list(chain.from_iterable(sequences))
    special = {*tokenizer.opening, *tokenizer.closing}
    plain = [place for place, token in enumerate(ids) if token not in special] or range(len(ids))
    places = sorted(random.sample(plain, max(1, round(rate * len(plain)))))
    for place in places:
        draw = random.random()
        if draw < _MASKED_SHARE:
            ids[place] = tokenizer.blank_id
        elif draw < _MASKED_SHARE + _RANDOM_SHARE:
            ids[place] = random.randrange(tokenizer.size)
    changed = iter(ids)
    return [[next(changed) for _ in sequence] for sequence in sequences], places


def _given_states(*_: Any, inputs_embeds: Tensor, **__: Any) -> Any:
    return BaseModelOutputWithPoolingAndCrossAttentions(last_hidden_state=inputs_embeds)


def _passing(encoder: Any) -> Any:
    """Copy an encoder so that it passes states on as they are, which makes the stock model around it a bare head.

    Each architecture names and chains its head's layers differently. The copy shares the encoder's weights, so it saves
    them too.
    """
    passing = copy(encoder)
    passing.forward = _given_states
    return passing


@torch.no_grad()
def _runs_head_alone(stock: Any, backbone: Backbone) -> bool:
    """Tell whether a few tokens' states are enough for the head to give their logits."""
    ids, base, wanted = torch.tensor(sample(backbone.tokenizer)[:1]), stock.base_model, [3, 1]
    expected = stock(input_ids=ids).logits[:, wanted]
    states = base(input_ids=ids).last_hidden_state[:, wanted]
    setattr(stock, stock.base_model_prefix, _passing(base))
    return gives(lambda: stock(inputs_embeds=states).logits, expected)


class MaskedLanguageModel(nn.Module):
    def __init__(self, backbone: Backbone, options: BackboneOptions) -> None:
        super().__init__()
        self.backbone, self._rate = backbone, options.mask_rate
        with opening(options.encoder) as folder:
            if backbone.tokenizer.mask_id is None:
                raise InputError("its tokenizer has no mask token, which masked language modelling needs")
            stock, loading = AutoModelForMaskedLM.from_pretrained(
                folder, dtype=torch.float32, output_loading_info=True, **LOCAL
            )
        self.has_trained_head = not loading["missing_keys"]
        self.runs_head_alone = _runs_head_alone(stock, backbone)
        output = stock.get_output_embeddings()
        if output is not None and output.weight is stock.get_input_embeddings().weight:
            output.weight = backbone.encoder.get_input_embeddings().weight
        encoder = _passing(backbone.encoder) if self.runs_head_alone else backbone.encoder
        setattr(stock, stock.base_model_prefix, encoder)
        self.head = stock
        self._classes: Tensor | None = None
        """Each token's place among the head's outputs, if those are not the whole vocabulary."""
        self.to(backbone.device)

    @torch.no_grad()
    def start_from_frequencies(self, token_counts: ArrayLike) -> None:
        """Set the biases by how common each token is, which a new head would spend thousands of steps on learning."""
        if (bias := getattr(self.head.get_output_embeddings(), "bias", None)) is not None:
            counts = torch.as_tensor(token_counts)[: len(bias)] + 0.1
            bias[: len(counts)] = (counts / counts.min()).log()

    @torch.no_grad()
    def choose_among(self, token_counts: ArrayLike) -> None:
        """Let a new head choose only among the tokens that occur, which saves scoring the whole vocabulary.

        Such a head cannot be saved. One whose word embeddings learn stays whole, as it shares them with the encoder.
        """
        output = self.head.get_output_embeddings()
        if self.has_trained_head or not self.backbone.packs or output.weight.requires_grad:
            return
        occurs = torch.as_tensor(token_counts, device=self.backbone.device) > 0
        tokens, self._classes = occurs.nonzero()[:, 0], occurs.cumsum(0) - 1
        output.weight = nn.Parameter(output.weight[tokens], requires_grad=False)
        if output.bias is not None:
            output.bias = nn.Parameter(output.bias[tokens])

    def loss(self, batch: Sequence[Ids], random: Random, *, moves_encoder: bool = True) -> Tensor:
        return self._surprises(batch, random, moves_encoder=moves_encoder).mean()

    @torch.no_grad()
    def perplexity(self, sequences: Sequence[Ids]) -> float:
        """Measure the perplexity of masked tokens, with the same masks and arithmetic on every call."""
        batches = (sequences[at : at + _SEQUENCES_AT_ONCE] for at in range(0, len(sequences), _SEQUENCES_AT_ONCE))
        random = Random(0)
        with torch.autocast(self.backbone.device.type, enabled=False):
            surprises = torch.cat([self._surprises(batch, random, moves_encoder=False) for batch in batches])
        return math.exp(surprises.mean().item())

    def save(self, folder: Path) -> None:
        self.backbone.save(folder, self.head)

    def _surprises(self, batch: Sequence[Ids], random: Random, *, moves_encoder: bool) -> Tensor:
        changed, places = mask(batch, self.backbone.tokenizer, self._rate, random)
        chosen = self.backbone.tensor(places)
        if self.runs_head_alone:
            with torch.set_grad_enabled(moves_encoder):
                states = self.backbone(changed, only=chosen)
            logits = self.head(inputs_embeds=states[None]).logits[0]
        else:
            rows = [self.head(input_ids=self.backbone.tensor(ids)[None]).logits[0] for ids in changed]
            logits = torch.cat(rows).index_select(0, chosen)
        targets = self.backbone.tensor(list(chain.from_iterable(batch))).index_select(0, chosen)
        if self._classes is not None:
            targets = self._classes[targets]
        return cross_entropy(logits.float(), targets, reduction="none")


class Corpus:
    """Its items are sequences that fit the encoder's window."""

    def __init__(self, tokenizer: Tokenizer, texts: Iterable[Sequence[str]]) -> None:
        self._store = sqlite3.connect("")  # On disk, and gone when the process ends, however it does.
        weakref.finalize(self, self._store.close)
        self._size = 0
        self.token_counts = np.zeros(tokenizer.size, dtype=np.int64)
        remaining = iter(texts)
        try:
            self._store.execute("CREATE TABLE sequences (ids BLOB)")
            while part := list(islice(remaining, _TEXTS_AT_ONCE)):
                for ids in tokenizer.windows(part):
                    self._store.execute("INSERT INTO sequences VALUES (?)", [np.array(ids, dtype=np.int32).tobytes()])
                    np.add.at(self.token_counts, ids, 1)
                    self._size += 1
        except sqlite3.OperationalError as error:
            raise InputError(f"Cannot store the tokenised text ({error}). Set TMPDIR to a larger disk.") from None
        if not self._size:
            raise InputError("There is no text to pretrain on.")

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int) -> Ids:
        (ids,) = self._store.execute("SELECT ids FROM sequences WHERE rowid = ?", [index + 1]).fetchone()
        return np.frombuffer(ids, dtype=np.int32).tolist()


class LanguageModelling:
    def __init__(self, backbone: Backbone, options: BackboneOptions, texts: Texts, seed: int) -> None:
        torch.manual_seed(derive_seed(seed, HEAD))
        self.network, self._seed = MaskedLanguageModel(backbone, options).eval(), seed
        self.corpus = Corpus(backbone.tokenizer, texts)
        self.validate: Callable[[], float] | None = None
        if not self.network.has_trained_head:
            warn(
                f"{options.encoder} has no head for masked language modelling. A new one is trained first, for "
                f"{counted(options.mlm_head_steps, 'step')}, while the encoder stays as it is."
            )
            self.network.start_from_frequencies(self.corpus.token_counts)

    def phase(self, name: str, options: PretrainingOptions) -> Phase:
        plan = StreamedPlan(len(self.corpus), options, derive_seed(self._seed, name))
        loss = partial(self.network.loss, moves_encoder=name != HEAD)
        return Phase(name, self.network, plan, self.corpus, loss, self.validate, moves_encoder=name != HEAD)

    def warm_up(self, options: PretrainingOptions) -> list[Phase]:
        """List the epochs that a new head needs first, since a random one would send noise into the encoder."""
        if self.network.has_trained_head:
            return []
        changes = dict.fromkeys(("min_steps", "max_steps", "max_epochs"), options.mlm_head_steps) | {
            "head_learning_rate": _HEAD_LEARNING_RATE,
            "schedule": "linear",
            "validations": 1,
        }
        return self.phase(HEAD, options.model_copy(update=changes)).epochs

    def pretraining(self, options: PretrainingOptions) -> list[Phase]:
        return self.warm_up(options) + self.phase(PRE, options).epochs


def with_language(
    task: list[Phase],
    backbone: Backbone,
    options: EncoderOptions,
    texts: Sequence[Sequence[str]],
    seed: int,
    *,
    pre: bool,
) -> list[Phase]:
    """Put epochs of masked language modelling before and between the task's."""
    if not texts or not (pre or (options.multi and task)):
        return task
    language = LanguageModelling(backbone, options, texts, seed)
    language.network.choose_among(language.corpus.token_counts)
    first = options.for_language(options.pre_epochs)
    epochs = language.pretraining(first) if pre else language.warm_up(first)
    if not (options.multi and task):
        return epochs + task
    multi = language.phase(MULTI, options.for_language(max(len(task) - 1, 1)))
    # An epoch after the last validation would change nothing that is kept, so a single one goes in front.
    if len(task) > 1:
        epochs = [*epochs, task[0]]
    return epochs + [multi, task[0]] * multi.plan.epochs


def pretrain_encoder(
    options: PretrainingOptions, texts: Texts, held_out: Sequence[Sequence[str]], seed: int, scratch: Path | None
) -> tuple[MaskedLanguageModel, Record]:
    """Pretrain an encoder, and say how it went. With a new head, perplexity before is measured once that is warm."""
    backbone = Backbone.open(options.encoder, options.max_tokens).for_training(options).to(choose_device())
    language = LanguageModelling(backbone, options, texts, seed)
    before = None
    if held_out and (sequences := backbone.tokenizer.windows(held_out)):
        language.validate = partial(language.network.perplexity, sequences)
        before = language.validate() if language.network.has_trained_head else None
    training = Training(language.pretraining(options)).run(scratch)
    measured = {entry["phase"]: entry["validation"] for entry in training["mlm_curve"]}
    return language.network, {
        "sequences": len(language.corpus),
        "new_head": not language.network.has_trained_head,
        "perplexity": {"before": measured.get(HEAD, before), "after": measured[PRE], "texts": len(held_out)},
        "training": {key: value for key, value in training.items() if key not in ("curve", "best_epoch")},
    }


def texts_of(stage: Stage) -> list[Sequence[str]]:
    """List the texts that masked language modelling may read."""
    return list(map(KINDS[stage.schema.kind].exchange, (*stage.train, *stage.unlabelled)))
