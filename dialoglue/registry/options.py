"""The keys that a recipe and `--set` can give to each type of model."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from dialoglue.registry.documents import Document

Share = Annotated[float, Field(ge=0, lt=1)]
Window = Annotated[int, Field(ge=16)]


class MajorityOptions(Document):
    pass


class TfidfOptions(Document):
    inverse_penalty: PositiveFloat = 30.0


class ProbeOptions(Document):
    encoder: str
    max_tokens: Window = 128
    inverse_penalty: PositiveFloat = 30.0


class EncoderOptions(Document):
    encoder: str
    head: str
    max_tokens: Window = 128
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    freeze_embeddings: bool = False
    dropout: Share = 0.1
    attention_dropout: Share = 0.1

    batch_size: PositiveInt = 32
    epochs: PositiveInt = 5
    min_steps: NonNegativeInt = 0
    max_epochs: PositiveInt = 30
    learning_rate: PositiveFloat = 1e-4
    head_learning_rate: PositiveFloat | None = None
    layer_decay: Annotated[float, Field(gt=0, le=1)] = 1.0
    weight_decay: NonNegativeFloat = 0.0
    schedule: Literal["linear", "constant"] = "linear"
    warmup: Share = 0.0
    clip_norm: NonNegativeFloat = 0.0
    validations: NonNegativeInt = 0
    patience: NonNegativeInt = 0
    checkpoint_seconds: NonNegativeFloat = 120.0

    word_dropout: Share = 0.0
    label_smoothing: Share = 0.0
    label_names: bool = False
    scale: PositiveFloat = 20.0
    margin: Share = 0.0
    contrastive: NonNegativeFloat = 0.0
    neighbours: NonNegativeFloat = 0.0
    noise: NonNegativeFloat = 0.0


OPTIONS: dict[str, type[Document]] = {
    "majority": MajorityOptions,
    "tfidf": TfidfOptions,
    "probe": ProbeOptions,
    "encoder": EncoderOptions,
}
