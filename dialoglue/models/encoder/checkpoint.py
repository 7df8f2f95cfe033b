"""The state of an unfinished training, in one safetensors file that is replaced atomically and has a checksum."""

import json
import zlib
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from dialoglue.examples import Record
from dialoglue.support import processes
from dialoglue.support.errors import InputError
from dialoglue.support.files import atomic
from dialoglue.support.notices import warn
from dialoglue.support.scratch import remove_abandoned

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
        """False, with nothing changed, unless the file is as it was written and is of this network."""
        try:
            tensors = load_file(path)
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
        except SafetensorError:
            return False
        shapes = {key.removeprefix("weight/"): one.shape for key, one in tensors.items() if key.startswith("weight/")}
        is_own = shapes == {name: weight.shape for name, weight in self.weights.items()}
        if not is_own or metadata.get("checksum") != _checksum(tensors, metadata.get("position", "")):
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
    """safetensors checks only its header, and a crash or a bad disk can leave zeros behind a sound one."""
    running = zlib.crc32(position.encode())
    for name, tensor in sorted(tensors.items()):
        running = zlib.crc32(f"{name} {tensor.dtype} {tensor.shape}".encode(), running)
        running = zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, running)
    return f"{running:08x}"
