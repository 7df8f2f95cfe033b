"""The keys that a recipe and `--set` can give to each type of model. docs/recipes.md explains them."""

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
    """What fine-tuning takes for every kind of task."""

    encoder: str
    max_tokens: Window = 128
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    freeze_embeddings: bool = False
    dropout: Share = 0.1
    attention_dropout: Share = 0.1
    word_dropout: Share = 0.0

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


class IntentOptions(EncoderOptions):
    head: Literal["cosine", "linear"] = "cosine"
    label_names: bool = False
    scale: PositiveFloat = 20.0
    margin: Share = 0.0


class MarkingOptions(EncoderOptions):
    head: Literal["spans", "linear"] = "spans"
    value_swap: Share = 0.0


class SlotOptions(MarkingOptions):
    span_threshold: Share = 0.5


class StateOptions(EncoderOptions):
    head: Literal["tracker"] = "tracker"
    change_threshold: Share = 0.5


OPTIONS: dict[str, dict[str, type[Document]]] = {
    "majority": dict.fromkeys(("intent", "slots", "parse", "state"), MajorityOptions),
    "tfidf": {"intent": TfidfOptions},
    "probe": {"intent": ProbeOptions},
    "encoder": {"intent": IntentOptions, "slots": SlotOptions, "parse": MarkingOptions, "state": StateOptions},
}
"""By type of model, then by the kinds of task that it serves."""
