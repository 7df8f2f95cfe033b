"""The keys that a recipe and `--set` can give to each type of model. docs/recipes.md explains them."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from dialoglue.kinds import KINDS
from dialoglue.registry.documents import Document

Share = Annotated[float, Field(ge=0, lt=1)]
Window = Annotated[int, Field(ge=16)]


class Options(Document):
    @property
    def is_zero_shot(self) -> bool:
        """Whether the model can answer with labels or slots that it knows only from a schema."""
        return False


class NoOptions(Options):
    @property
    def is_zero_shot(self) -> bool:
        return True


class TfidfOptions(Options):
    inverse_penalty: PositiveFloat = 30.0


class BackboneOptions(Options):
    """An encoder, and how masked language modelling treats it."""

    encoder: str
    max_tokens: Window = 128
    mask_rate: Annotated[float, Field(gt=0, lt=1)] = 0.15
    mlm_head_steps: PositiveInt = 100


class TrainingOptions(BackboneOptions):
    """What the training loop takes."""

    precision: Literal["auto", "bf16", "fp32"] = "auto"
    freeze_embeddings: bool = False
    dropout: Share = 0.1
    attention_dropout: Share = 0.1

    batch_size: PositiveInt = 32
    epochs: PositiveInt = 5
    min_steps: NonNegativeInt = 0
    max_epochs: PositiveInt = 30
    max_steps: NonNegativeInt = 0
    learning_rate: PositiveFloat = 1e-4
    head_learning_rate: PositiveFloat | None = None
    layer_decay: Annotated[float, Field(gt=0, le=1)] = 1.0
    weight_decay: NonNegativeFloat = 0.0
    schedule: Literal["linear", "constant"] = "linear"
    warmup: Share = 0.0
    clip_norm: NonNegativeFloat = 0.0
    validations: NonNegativeInt = 0
    checkpoint_seconds: NonNegativeFloat = 120.0


class PretrainingOptions(TrainingOptions):
    """The keys of `pretrain`. The defaults are the DialoGLUE paper's, on the encoder of the default recipe."""

    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    batch_size: PositiveInt = 64
    epochs: PositiveInt = 3
    learning_rate: PositiveFloat = 6e-5
    schedule: Literal["linear", "constant"] = "constant"


class AdaptiveOptions(BackboneOptions):
    """Masked language modelling on a task's own text."""

    pre: bool = False
    pre_epochs: PositiveInt = 3
    mlm_learning_rate: PositiveFloat = 6e-5

    def for_language(self, epochs: int) -> PretrainingOptions:
        own = self.model_dump(include=set(PretrainingOptions.model_fields) - {"min_steps", "max_steps"})
        rates = {"learning_rate": self.mlm_learning_rate, "head_learning_rate": None}
        return PretrainingOptions.model_validate(own | rates | {"epochs": epochs})


class ProbeOptions(AdaptiveOptions):
    inverse_penalty: PositiveFloat = 30.0


class EncoderOptions(AdaptiveOptions, TrainingOptions):
    """What fine-tuning takes for every kind of task."""

    multi: bool = False
    word_dropout: Share = 0.0
    patience: NonNegativeInt = 0
    source_max_steps: NonNegativeInt = 0

    def in_source(self) -> dict[str, Any]:
        """The keys that a `source_` key replaces in the source stage of a transfer."""
        return {key.removeprefix("source_"): value for key, value in self if key.startswith("source_") and value}


class IntentOptions(EncoderOptions):
    head: Literal["cosine", "linear", "examples"] = "cosine"
    observers: NonNegativeInt = 0
    label_names: bool = False
    scale: PositiveFloat = 20.0
    margin: Share = 0.0

    @property
    def is_zero_shot(self) -> bool:
        return self.head != "linear"


class MarkingOptions(EncoderOptions):
    value_swap: Share = 0.0


class ParseOptions(MarkingOptions):
    head: Literal["spans", "linear"] = "spans"


class SlotOptions(MarkingOptions):
    head: Literal["spans", "described", "linear"] = "spans"
    span_threshold: Share = 0.5
    example_weight: NonNegativeFloat = 14.0

    @property
    def is_zero_shot(self) -> bool:
        return self.head == "described"


class StateOptions(EncoderOptions):
    head: Literal["tracker"] = "tracker"
    change_threshold: Share = 0.5
    stranger_rate: Share = 0.0
    source_stranger_rate: Share = 0.0
    stranger_threshold: Share = 0.4

    @property
    def is_zero_shot(self) -> bool:
        return True


class PairOptions(EncoderOptions):
    head: Literal["contrast", "linear"] = "contrast"
    mark_shared: bool = False


OPTIONS: dict[str, dict[str, type[Options]]] = {
    "majority": dict.fromkeys(KINDS, NoOptions),
    "tfidf": {"intent": TfidfOptions},
    "probe": {"intent": ProbeOptions},
    "encoder": {
        "intent": IntentOptions,
        "slots": SlotOptions,
        "parse": ParseOptions,
        "state": StateOptions,
        **dict.fromkeys(("classification", "regression", "choice"), PairOptions),
    },
}
"""By type of model, then by the kinds of task that it serves."""
