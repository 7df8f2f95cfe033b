"""How a sentence encoder makes one vector of a text: its pooling and later layers, in sentence-transformers' files."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError
from typing import Literal, Self

import torch
from pydantic import BaseModel, ConfigDict, PositiveInt, TypeAdapter, ValidationError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from dialoglue.support.errors import InputError
from dialoglue.support.files import read_json, write_json
from dialoglue.support.hub import (
    MODULE_WEIGHTS,
    MODULES_FILE,
    POOLING_FILE,
    PROMPTS_FILE,
    fetch_modules,
    may_lack_modules,
    module_file,
)
from dialoglue.types import Record


def _weighted_mean(states: Tensor, skipped: int) -> Tensor:
    weights = torch.arange(skipped + 1, skipped + states.shape[0] + 1, device=states.device)[:, None]
    return (states * weights).sum(0) / weights.sum()


def _sum_over_root(states: Tensor, skipped: int) -> Tensor:
    return states.sum(0) / torch.ones_like(states[:, 0]).sum().sqrt()


_MODES: dict[str, tuple[str, Callable[[Tensor, int], Tensor]]] = {
    "cls": ("pooling_mode_cls_token", lambda states, _: states[0]),
    "max": ("pooling_mode_max_tokens", lambda states, _: states.amax(0)),
    "mean": ("pooling_mode_mean_tokens", lambda states, _: states.mean(0)),
    "mean_sqrt_len_tokens": ("pooling_mode_mean_sqrt_len_tokens", _sum_over_root),
    "weightedmean": ("pooling_mode_weightedmean_tokens", _weighted_mean),
    "lasttoken": ("pooling_mode_lasttoken", lambda states, _: states[-1]),
}
"""By its name in newer files: its key in older ones, and the vector of some states that follow some skipped ones.

Those of an older file are joined in this order.
"""
_E5 = re.compile(r"intfloat/(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?")
"""These give their prompt only in their model cards."""
_KNOWN_MEAN = re.compile(rf"sentence-transformers/(all|paraphrase)-.*|{_E5.pattern}")


class _Module(BaseModel):
    type: str
    path: str = ""


class _PoolingFile(BaseModel):
    model_config = ConfigDict(extra="allow")

    pooling_mode: str | list[str] | None = None
    include_prompt: bool = True

    @property
    def modes(self) -> list[str]:
        given = [self.pooling_mode] if isinstance(self.pooling_mode, str) else self.pooling_mode
        return given or [mode for mode, (key, _) in _MODES.items() if getattr(self, key, False)] or ["mean"]


class _PromptsFile(BaseModel):
    prompts: dict[str, str | None] | None = None
    default_prompt_name: str | None = None

    @property
    def prompt(self) -> str:
        """Choose the prompt.

        A query's counts only if documents have one too: then the encoder has never seen a bare text.
        """
        prompts = {name.lower(): text for name, text in (self.prompts or {}).items() if text}
        if self.default_prompt_name is not None:
            return prompts.get(self.default_prompt_name.lower(), "")
        is_always_prompted = "document" in prompts or "passage" in prompts
        return prompts.get("classification") or (prompts.get("query", "") if is_always_prompted else "")


@dataclass(frozen=True)
class Pooling:
    modes: tuple[str, ...] = ("mean",)
    """Their vectors are joined end to end."""
    prompt: str = ""
    includes_prompt: bool = True
    is_declared: bool = False
    """Whether this is a sentence encoder. Any other is pooled by the mean, or in the linear heads as BERT is."""

    @property
    def is_plain_mean(self) -> bool:
        return self.modes == ("mean",) and not self.prompt

    def __call__(self, states: Tensor, prompt_tokens: int) -> Tensor:
        """Pool one text's states. It is traced for packages, where `len` would fix the number of states."""
        skipped = 0 if self.includes_prompt else torch.sym_min(prompt_tokens, states.shape[0] - 1)
        return torch.cat([_MODES[mode][1](states[skipped:], skipped) for mode in self.modes])

    @classmethod
    def read(cls, folder: Path, name: str, architecture: str) -> Self:
        """Read an encoder's pooling and prompt. `name` is the Hub id or the folder that the user gave."""
        is_sentence_encoder = name.startswith("sentence-transformers/") or architecture.endswith("Model")
        if (
            Path(name) != folder
            and is_sentence_encoder
            and may_lack_modules(name, folder)
            and not _KNOWN_MEAN.match(name)
        ):
            fetch_modules(name, folder)
        try:
            pooling = _pooling_file(folder, name)
            stored = read_json(folder / PROMPTS_FILE) if (folder / PROMPTS_FILE).exists() else {}
            prompt = _PromptsFile.model_validate(stored).prompt
        except ValidationError as error:
            raise InputError(f"its sentence-transformers files are damaged ({error.errors()[0]['msg']})") from None
        is_declared = bool(pooling or prompt or _KNOWN_MEAN.fullmatch(name))
        pooling = pooling or _PoolingFile()
        if strange := [mode for mode in pooling.modes if mode not in _MODES]:
            raise InputError(f"its pooling is {strange[0]!r}, and dialoglue knows {', '.join(_MODES)}")
        prompt = prompt or ("query: " if _E5.fullmatch(name) else "")
        return cls(tuple(pooling.modes), prompt, pooling.include_prompt, is_declared)

    def save(self, folder: Path, width: int, later_modules: Sequence[tuple[str, str]]) -> None:
        """Write the older keys, which every version of sentence-transformers reads. A plain encoder gets no file."""
        if self == Pooling():
            return
        paths = [("Transformer", ""), ("Pooling", Path(POOLING_FILE).parent.name), *later_modules]
        modules = [
            {"idx": number, "name": str(number), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for number, (kind, path) in enumerate(paths)
        ]
        keys: Record = {key: mode in self.modes for mode, (key, _) in _MODES.items()}
        if self.modes != tuple(mode for mode in _MODES if mode in self.modes):  # The older keys have one order.
            keys = {"pooling_mode": self.modes}
        keys |= {"word_embedding_dimension": width, "include_prompt": self.includes_prompt}
        write_json(folder / MODULES_FILE, modules)
        write_json(folder / POOLING_FILE, keys)
        write_json(folder / PROMPTS_FILE, {"prompts": {"query": self.prompt}, "default_prompt_name": "query"})


def modules_in(folder: Path) -> list[tuple[str, str]]:
    """List the kinds and paths of a sentence encoder's modules, in their order."""
    if not (folder / MODULES_FILE).exists():
        return []
    modules = TypeAdapter(list[_Module]).validate_python(read_json(folder / MODULES_FILE))
    return [(module.type.rpartition(".")[2], module.path) for module in modules]


def _pooling_file(folder: Path, name: str) -> _PoolingFile | None:
    if not (folder / MODULES_FILE).exists():
        path = folder / POOLING_FILE
        return _PoolingFile.model_validate(read_json(path)) if path.exists() else None
    paths = dict(modules_in(folder))
    if "Pooling" not in paths:
        return None
    return _PoolingFile.model_validate(read_json(module_file(name, folder, paths["Pooling"], ["config.json"])))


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


def last_and_middle(states: Sequence[Tensor], observers: int = 0) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    """Part states of double width into each text's in the last layer, and the mean of its tokens' in the middle one."""
    lasts, middles = zip(*(own.chunk(2, dim=1) for own in states), strict=True)
    return lasts, [own[: -observers or None].mean(0) for own in middles]
