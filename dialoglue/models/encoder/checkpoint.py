"""The state of an unfinished training, in one safetensors file that is replaced atomically."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from dialoglue.examples import Record
from dialoglue.files import atomic
from dialoglue.notices import warn

CHECKPOINT_FILE = "checkpoint.safetensors"


@dataclass
class Position:
    """How far training has come."""

    step: int = 0
    seconds: float = 0.0
    epoch_loss: float = 0.0
    best_score: float | None = None
    best_epoch: int | None = None
    validations_without_gain: int = 0
    curve: list[Record] = field(default_factory=list)


@dataclass
class TrainingState:
    weights: dict[str, nn.Parameter]
    """Only those that train: the frozen ones come from the encoder again."""
    optimizer: torch.optim.Optimizer
    position: Position = field(default_factory=Position)
    best: dict[str, Tensor] = field(default_factory=dict)

    def keep_as_best(self) -> None:
        self.best = {name: weight.detach().to("cpu", copy=True) for name, weight in self.weights.items()}

    @torch.no_grad()
    def set_weights(self, values: dict[str, Tensor]) -> None:
        for name, weight in self.weights.items():
            weight.copy_(values[name])

    def save(self, folder: Path) -> None:
        tensors = {f"best/{name}": value for name, value in self.best.items()}
        for name, weight in self.weights.items():
            parts = {"weight": weight, **self.optimizer.state.get(weight, {})}
            tensors |= {f"{part}/{name}": value.detach().cpu().contiguous() for part, value in parts.items()}
        with atomic(folder / CHECKPOINT_FILE) as partial:
            save_file(tensors, partial, metadata={"position": json.dumps(asdict(self.position))})

    def resume(self, folder: Path) -> None:
        """Take up the folder's checkpoint, if it has one."""
        for leftover in folder.glob(".*"):  # Half-written by a killed process.
            leftover.unlink()
        path = folder / CHECKPOINT_FILE
        if not path.exists():
            return
        try:
            tensors = load_file(path)
            with safe_open(path, "pt") as file:
                self.position = Position(**json.loads(file.metadata()["position"]))
        except SafetensorError:
            warn("The checkpoint is damaged, so training starts again from the beginning.")
            return
        parts: dict[str, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = value.clone()  # Detached from the file, which will be replaced.
        self.set_weights(parts.pop("weight"))
        self.best = parts.pop("best", {})
        for part, values in parts.items():
            for name, value in values.items():
                self.optimizer.state[self.weights[name]][part] = value.to(self.weights[name].device)
