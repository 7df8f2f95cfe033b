"""The layers that follow a sentence encoder's pooling, in the files of sentence-transformers."""

from pathlib import Path
from pickle import UnpicklingError
from typing import Literal, Self

import torch
from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from dialoglue.models.encoder.pooling import modules_in
from dialoglue.support.errors import InputError
from dialoglue.support.files import read_json, write_json
from dialoglue.support.hub import MODULE_WEIGHTS, module_file

_CONFIG_FILE = "config.json"
_ACTIVATIONS = {
    f"{layer.__module__}.{layer.__name__}": layer
    for layer in (nn.Identity, nn.Tanh, nn.ReLU, nn.GELU, nn.Sigmoid, nn.SiLU, nn.LeakyReLU, nn.ELU, nn.Mish)
}
"""By the names in the files, of which none is imported."""


class _DenseFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    in_features: PositiveInt
    out_features: PositiveInt
    bias: bool = True
    activation_function: str = "torch.nn.modules.activation.Tanh"
    use_residual: Literal[False] = False
    module_input_name: Literal["sentence_embedding"] = "sentence_embedding"
    module_output_name: Literal["sentence_embedding"] | None = None


class _LayerNormFile(BaseModel):
    dimension: PositiveInt


class Dense(nn.Module):
    def __init__(self, stored: object) -> None:
        super().__init__()
        self.config = config = _DenseFile.model_validate(stored)
        if config.activation_function not in _ACTIVATIONS:
            raise InputError(f"its Dense layer has the activation {config.activation_function}, which dialoglue lacks")
        self.widths = config.in_features, config.out_features
        self.linear = nn.Linear(*self.widths, bias=config.bias)
        self.activation = _ACTIVATIONS[config.activation_function]()

    def forward(self, vector: Tensor) -> Tensor:
        return self.activation(self.linear(vector)).float()


class LayerNorm(nn.Module):
    def __init__(self, stored: object) -> None:
        super().__init__()
        self.config = _LayerNormFile.model_validate(stored)
        self.widths = self.config.dimension, self.config.dimension
        self.norm = nn.LayerNorm(self.config.dimension)

    def forward(self, vector: Tensor) -> Tensor:
        return self.norm(vector)


class Normalize(nn.Module):
    def forward(self, vector: Tensor) -> Tensor:
        return nn.functional.normalize(vector, dim=-1)


_WITH_WEIGHTS: dict[str, type[Dense | LayerNorm]] = {"Dense": Dense, "LayerNorm": LayerNorm}


class Projection(nn.Sequential):
    """They train with the encoder. A last `Normalize` is left out, since each head scales the vector its own way."""

    @classmethod
    def read(cls, folder: Path, name: str) -> Self:
        """Load the layers of the Hub id or folder `name`, and refuse any that cannot be applied."""
        layers: list[nn.Module] = []
        is_pooled = False
        for kind, path in modules_in(folder):
            if kind in _WITH_WEIGHTS and is_pooled:
                layers.append(_read_layer(kind, folder, name, path))
            elif kind == "Normalize":
                layers.append(Normalize())
            elif kind not in ("Transformer", "Pooling", "Dropout"):
                place = "" if is_pooled else " on its tokens"
                raise InputError(f"it has a {kind} layer{place}, which dialoglue cannot apply. Choose another encoder")
            is_pooled = is_pooled or kind == "Pooling"
        while layers and isinstance(layers[-1], Normalize):
            layers.pop()
        return cls(*layers)

    def width_after(self, width: int) -> int:
        """Follow a vector's width through the layers."""
        for layer in self:
            if isinstance(layer, Dense | LayerNorm):
                if layer.widths[0] != width:
                    raise InputError(f"its {type(layer).__name__} layer takes {layer.widths[0]} numbers, not {width}")
                width = layer.widths[1]
        return width

    def save(self, folder: Path) -> list[tuple[str, str]]:
        """Write each layer's folder, and return the layers' kinds and paths."""
        modules = []
        for number, layer in enumerate(self, 2):
            kind = type(layer).__name__
            modules.append((kind, path := f"{number}_{kind}"))
            if isinstance(layer, Dense | LayerNorm):
                write_json(folder / path / _CONFIG_FILE, layer.config.model_dump(exclude_unset=True))
                weights = {key: value.cpu().contiguous() for key, value in layer.state_dict().items()}
                save_file(weights, folder / path / MODULE_WEIGHTS[0])
        return modules


def _read_layer(kind: str, folder: Path, name: str, path: str) -> nn.Module:
    try:
        layer = _WITH_WEIGHTS[kind](read_json(module_file(name, folder, path, [_CONFIG_FILE])))
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"dialoglue cannot apply its {kind} layer ({key}: {error.errors()[0]['msg']})") from None
    file = module_file(name, folder, path, MODULE_WEIGHTS)
    try:
        layer.load_state_dict(
            load_file(file) if file.suffix == ".safetensors" else torch.load(file, "cpu", weights_only=True)
        )
    except (EOFError, RuntimeError, UnpicklingError):
        raise InputError(f"{path}/{file.name} does not hold the weights of its {kind} layer") from None
    return layer
