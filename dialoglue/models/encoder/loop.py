"""The one training loop."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import Any

import torch

from dialoglue.errors import InputError
from dialoglue.examples import Record
from dialoglue.models.encoder.checkpoint import TrainingState
from dialoglue.models.encoder.hardware import describe_hardware, deterministic, trains_in_bf16
from dialoglue.models.encoder.heads.base import Network
from dialoglue.models.encoder.optimizer import make_optimizer
from dialoglue.models.encoder.plan import Plan, derive_seed
from dialoglue.notices import inform
from dialoglue.progress import track


class Training:
    """Trains a network on its items, and leaves it with the weights that scored best on validation."""

    def __init__(self, network: Network[Any], items: Sequence[Any], seed: int) -> None:
        self._network, self._items, self._options = network, items, network.options
        self._plan = Plan(len(items), network.options, seed)
        self._device = network.backbone.device
        self._bf16 = trains_in_bf16(network.options.precision, self._device)
        weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        self._state = TrainingState(weights, make_optimizer(weights, network.options))

    def run(self, validate: Callable[[], float] | None, scratch: Path | None) -> Record:
        """Resume from `scratch` if it holds a checkpoint. Returns the learning curve and what ran it."""
        state, plan = self._state, self._plan
        if scratch is not None:
            state.resume(scratch)
        position = state.position
        if position.step:
            inform(f"Resuming from step {position.step:,} of {plan.steps:,}.")
        earlier_seconds = position.seconds
        started = saved = time.monotonic()
        with deterministic(), track("Training", plan.steps) as update:
            while not self._is_finished():
                self._step()
                if position.step % plan.epoch_steps == 0:
                    self._end_epoch(validate)
                update(position.step, self._status())
                if scratch is not None and time.monotonic() - saved >= self._options.checkpoint_seconds:
                    position.seconds = earlier_seconds + time.monotonic() - started
                    state.save(scratch)
                    saved = time.monotonic()
        if state.best:
            state.set_weights(state.best)
        self._network.eval()
        return {
            **describe_hardware(self._device, bf16=self._bf16),
            "steps": position.step,
            "best_epoch": position.best_epoch,
            "resumed_seconds": round(earlier_seconds, 1),
            "curve": position.curve,
        }

    def _is_finished(self) -> bool:
        position = self._state.position
        return position.step >= self._plan.steps or 0 < self._options.patience <= position.validations_without_gain

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, enabled=self._bf16)

    def _step(self) -> None:
        position, optimizer = self._state.position, self._state.optimizer
        seed = derive_seed(self._plan.seed, "step", position.step)
        torch.manual_seed(seed)
        self._network.train()
        with self._autocast():
            loss = self._network.loss([self._items[index] for index in self._plan.batch(position.step)], Random(seed))
        if not math.isfinite(value := loss.item()):
            raise InputError(f"Training diverged at step {position.step + 1}. Try a lower --set learning_rate.")
        loss.backward()
        if self._options.clip_norm:
            torch.nn.utils.clip_grad_norm_(self._state.weights.values(), self._options.clip_norm)
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * self._plan.rate(position.step)
        optimizer.step()
        optimizer.zero_grad()
        position.step += 1
        position.epoch_loss += value / self._plan.epoch_steps

    def _end_epoch(self, validate: Callable[[], float] | None) -> None:
        position = self._state.position
        epoch = position.step // self._plan.epoch_steps
        score = None
        if validate is not None and self._plan.validates_after(epoch):
            self._network.eval()
            with self._autocast():
                score = validate()
            gained = position.best_score is None or score > position.best_score
            # A tagger scores 0 until it marks its first span, which is a start and not a plateau.
            stalled = not gained and position.best_score != 0
            position.validations_without_gain = position.validations_without_gain + 1 if stalled else 0
            if gained or score == position.best_score:  # A tie goes to the model that has trained longer.
                position.best_score, position.best_epoch = score, epoch
                self._state.keep_as_best()
        position.curve.append(
            {"epoch": epoch, "step": position.step, "loss": round(position.epoch_loss, 5), "validation": score}
        )
        position.epoch_loss = 0.0

    def _status(self) -> str:
        position = self._state.position
        epoch = f"epoch {math.ceil(position.step / self._plan.epoch_steps)}/{self._plan.epochs}"
        return epoch if position.best_score is None else f"{epoch}, best validation {position.best_score:.1f}"
