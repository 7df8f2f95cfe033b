"""The one training loop, with its checkpoints and its optimizer."""

import json
import math
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from dialoglue.models.encoder.backbone import depth_of
from dialoglue.models.encoder.hardware import describe_hardware, deterministic, trains_in_bf16
from dialoglue.models.encoder.options import TrainingOptions
from dialoglue.models.encoder.training.plan import TASK, Phase, derive_seed
from dialoglue.support import processes
from dialoglue.support.errors import Diverged, InputError
from dialoglue.support.files import atomic, remove_abandoned
from dialoglue.support.notices import inform, track, warn
from dialoglue.types import Record

CHECKPOINT_FILE = "checkpoint.safetensors"


@dataclass
class Position:
    """How far training has come."""

    steps: dict[str, int] = field(default_factory=dict)
    """By phase."""
    seconds: float = 0.0
    epoch_loss: float = 0.0
    best_score: float | None = None
    best_epoch: int | None = None
    validations_without_gain: int = 0
    curve: list[Record] = field(default_factory=list)
    """An entry for each finished epoch, of any phase."""

    @property
    def step(self) -> int:
        return sum(self.steps.values())


@dataclass
class TrainingState:
    weights: dict[str, nn.Parameter]
    """Only those that train: the frozen ones come from the encoder again."""
    optimizers: dict[str, torch.optim.Optimizer]
    """By phase."""
    position: Position = field(default_factory=Position)
    best: dict[str, Tensor] = field(default_factory=dict)

    def keep_as_best(self) -> None:
        self.best = {name: weight.detach().to("cpu", copy=True) for name, weight in self.weights.items()}

    @torch.no_grad()
    def set_weights(self, values: dict[str, Tensor]) -> None:
        for name, weight in self.weights.items():
            weight.copy_(values[name])

    @processes.main_only
    def save(self, folder: Path) -> None:
        tensors = {f"best/{name}": value for name, value in self.best.items()}
        for name, weight in self.weights.items():
            parts: dict[str, Tensor] = {"weight": weight}
            for phase, optimizer in self.optimizers.items():
                parts |= {f"{phase}:{part}": value for part, value in optimizer.state.get(weight, {}).items()}
            tensors |= {f"{part}/{name}": value.detach().cpu().contiguous() for part, value in parts.items()}
        position = json.dumps(asdict(self.position))
        with atomic(folder / CHECKPOINT_FILE) as partial:
            save_file(tensors, partial, metadata={"position": position, "checksum": _checksum(tensors, position)})

    def resume(self, folder: Path) -> None:
        """Take up the folder's checkpoint, if it has one."""
        if processes.is_main():
            remove_abandoned(folder)
        if (path := folder / CHECKPOINT_FILE).exists() and not self._load(path):
            warn(f"The checkpoint {path} is damaged, so training starts again from the beginning.")
        if len(set(processes.gather(self.position.step))) > 1:
            raise InputError(f"Not every process sees the checkpoint in {folder}. Put `out=` on a shared file system.")

    def _load(self, path: Path) -> bool:
        """Load a checkpoint, and say whether it could. One that is damaged or of another network changes nothing."""
        try:
            tensors = load_file(path)
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
        except SafetensorError:
            return False
        shapes = {key.removeprefix("weight/"): one.shape for key, one in tensors.items() if key.startswith("weight/")}
        fits = shapes == {name: weight.shape for name, weight in self.weights.items()}
        if not fits or metadata.get("checksum") != _checksum(tensors, metadata.get("position", "")):
            return False
        self.position = Position(**json.loads(metadata["position"]))
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, value in tensors.items():
            part, _, name = key.partition("/")
            parts[part][name] = value.clone()  # Detached from the file, which will be replaced.
        self.set_weights(parts.pop("weight"))
        self.best = parts.pop("best", {})
        for key, values in parts.items():
            phase, _, part = key.partition(":")
            for name, value in values.items():
                self.optimizers[phase].state[self.weights[name]][part] = value.to(self.weights[name].device)
        return True


def _checksum(tensors: dict[str, Tensor], position: str) -> str:
    """Hash a checkpoint, since safetensors checks only its header, and a crash can leave zeros behind a sound one."""
    running = zlib.crc32(position.encode())
    for name, tensor in sorted(tensors.items()):
        running = zlib.crc32(f"{name} {tensor.dtype} {tensor.shape}".encode(), running)
        running = zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, running)
    return f"{running:08x}"


class _AllHeads(nn.Module):
    """One module for every phase, since only one wrapper can average the shared encoder's gradients."""

    def __init__(self, phases: Iterable[Phase]) -> None:
        super().__init__()
        self.parts = nn.ModuleList(phase.module for phase in phases)

    def forward(self, phase: Phase, indices: list[int], seed: int) -> Tensor:
        return phase.loss_of(indices, seed)


class Training:
    """Runs epochs in the given order, and ends with the weights that scored best on the task's validation."""

    def __init__(self, epochs: Sequence[Phase], patience: int = 0) -> None:
        self._epochs, self._patience, self._options = epochs, patience, epochs[-1].plan.options
        phases = list(dict.fromkeys(epochs))
        self._model = _AllHeads(phases)
        self._device = next(self._model.parameters()).device
        self._bf16 = trains_in_bf16(self._options.precision, self._device)
        self._total = sum(min(phase.plan.steps, epochs.count(phase) * phase.plan.epoch_steps) for phase in phases)
        self._state = TrainingState(
            {name: weight for name, weight in self._model.named_parameters() if weight.requires_grad},
            {phase.name: make_optimizer(phase.weights, phase.plan.options) for phase in phases},
        )

    def run(self, scratch: Path | None, *, is_continued: bool = False) -> Record:
        """Resume from `scratch` if it holds a checkpoint. Returns the learning curves and what ran them.

        If another training goes on from this one, its end is a checkpoint too. A checkpoint can be resumed on another
        number of processes, which changes the noise of dropout.
        """
        state = self._state
        if scratch is not None:
            state.resume(scratch)
        position, model = state.position, self._across_processes()
        if position.step:
            inform(f"Resuming from step {position.step:,} of {self._total:,}.")
        earlier_seconds = position.seconds
        started = saved = time.monotonic()
        with deterministic(), processes.in_step(), track("Training", self._total) as update:
            while not self._is_finished():
                phase = self._epochs[len(position.curve)]
                self._step(model, phase)
                if position.steps[phase.name] % phase.plan.epoch_steps == 0 or self._is_spent(phase):
                    self._end_epoch(phase)
                update(position.step, self._status(phase))
                if scratch is not None and time.monotonic() - saved >= self._options.checkpoint_seconds:
                    position.seconds = earlier_seconds + time.monotonic() - started
                    state.save(scratch)
                    saved = time.monotonic()
        if scratch is not None and is_continued:
            position.seconds = earlier_seconds + time.monotonic() - started
            state.save(scratch)
        if state.best:
            state.set_weights(state.best)
        self._model.eval()
        return {
            **describe_hardware(self._device, bf16=self._bf16),
            "steps": position.steps.get(TASK, position.step),
            "best_epoch": position.best_epoch,
            "resumed_seconds": round(earlier_seconds, 1),
            "curve": [entry for entry in position.curve if entry["phase"] == TASK],
            "mlm_curve": [entry for entry in position.curve if entry["phase"] != TASK],
        }

    def _across_processes(self) -> nn.Module:
        if processes.count() == 1:
            return self._model
        return DistributedDataParallel(self._model, find_unused_parameters=True)

    def _is_finished(self) -> bool:
        position = self._state.position
        is_stalled = 0 < self._patience <= position.validations_without_gain
        return len(position.curve) == len(self._epochs) or (
            is_stalled and position.steps[TASK] >= self._options.min_steps
        )

    def _is_spent(self, phase: Phase) -> bool:
        return self._state.position.steps[phase.name] == phase.plan.steps

    def _epoch_of(self, phase: Phase) -> int:
        return math.ceil(self._state.position.steps[phase.name] / phase.plan.epoch_steps)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, enabled=self._bf16)

    def _step(self, model: nn.Module, phase: Phase) -> None:
        position, optimizer, plan = self._state.position, self._state.optimizers[phase.name], phase.plan
        step = position.steps.get(phase.name, 0)
        if step == 0 < position.step:
            self._model.eval()
            phase.begin()
        seed = derive_seed(plan.seed, "step", step) + processes.rank()
        batch = plan.batch(step)
        share = batch[processes.rank() :: processes.count()]
        torch.manual_seed(seed)
        self._model.train()
        with self._autocast():
            # A process without rows still has to join in the averaging, so it adds a gradient of zero.
            loss = model(phase, share or batch[:1], seed) * (len(share) / len(batch))
        if not math.isfinite(value := sum(processes.gather(loss.item()))):
            raise Diverged(f"Training diverged at step {position.step + 1}. Try a lower `options['learning_rate']`.")
        (loss * processes.count()).backward()
        if plan.options.clip_norm:
            torch.nn.utils.clip_grad_norm_(phase.weights.values(), plan.options.clip_norm)
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * plan.rate(step)
        optimizer.step()
        self._model.zero_grad()
        position.steps[phase.name] = step + 1
        position.epoch_loss += value

    def _end_epoch(self, phase: Phase) -> None:
        position, epoch = self._state.position, self._epoch_of(phase)
        step, score = position.steps[phase.name], None
        if phase.validate is not None and phase.plan.validates_after(epoch):
            self._model.eval()
            with self._autocast():
                score = phase.validate()
            if phase.name == TASK:
                self._keep_if_best(score, epoch)
        loss = round(position.epoch_loss / (step - (epoch - 1) * phase.plan.epoch_steps), 5)
        position.curve.append({"phase": phase.name, "epoch": epoch, "step": step, "loss": loss, "validation": score})
        position.epoch_loss = 0.0
        if self._is_spent(phase):
            self._state.optimizers[phase.name].state.clear()  # Twice the size of the weights.

    def _keep_if_best(self, score: float, epoch: int) -> None:
        position = self._state.position
        gained = position.best_score is None or score > position.best_score
        # A tagger scores 0 until it marks its first span, which is a start and not a plateau.
        stalled = not gained and position.best_score != 0
        position.validations_without_gain = position.validations_without_gain + 1 if stalled else 0
        if gained or score == position.best_score:  # A tie goes to the model that has trained longer.
            position.best_score, position.best_epoch = score, epoch
            self._state.keep_as_best()

    def _status(self, phase: Phase) -> str:
        best = self._state.position.best_score
        epoch = f"{phase.name} epoch {self._epoch_of(phase)}/{phase.plan.epochs}".removeprefix(f"{TASK} ")
        return epoch if best is None else f"{epoch}, best validation {best:.1f}"


def make_optimizer(weights: Mapping[str, nn.Parameter], options: TrainingOptions) -> torch.optim.AdamW:
    """Make a fused AdamW with a rate for each depth, which each group keeps under "peak" for the schedule to scale."""
    depths = {name: depth for name in weights if (depth := depth_of(name)) is not None}
    top = max(depths.values(), default=0)
    groups = defaultdict(list)
    for name, weight in weights.items():
        if name.startswith("backbone."):
            depth = depths.get(name, top)
            rate = options.learning_rate * options.layer_decay ** (top - depth)
        else:
            rate = options.head_learning_rate or options.learning_rate
        groups[rate, options.weight_decay if weight.dim() > 1 else 0.0].append(weight)
    return torch.optim.AdamW(
        [{"params": members, "peak": rate, "weight_decay": decay} for (rate, decay), members in groups.items()],
        betas=(0.9, options.beta2),
        fused=True,
    )
