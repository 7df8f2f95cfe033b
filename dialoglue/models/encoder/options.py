"""The keys of the models that have an encoder, and the heads that they can name. docs/recipes.md explains them."""

import math
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from dialoglue.kinds.intent import INTENTS_ALONE
from dialoglue.models.options import Options
from dialoglue.support.errors import InputError, unknown
from dialoglue.types import Record

if TYPE_CHECKING:
    from dialoglue.models.encoder.decoding.base import Predictor
    from dialoglue.models.encoder.heads.base import Network

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
Share = Annotated[float, Field(ge=0, lt=1)]
Window = Annotated[int, Field(ge=16)]
_SIGNED_IF_ON = (
    "frozen_layers",
    "max_validation_rows",
    "service_dropout",
    "misspelling_rate",
    "neighbour_swap",
    "source_learning_rate",
    "letter_case",
)
"""While they are 0, a recipe keeps the signature that it had without them."""


class Head(NamedTuple):
    """Each is a "module:Class", which is imported only to train or predict."""

    network: str
    predictor: str | None = None
    """Its part that needs no torch. Without one, it cannot be packaged."""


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
    frozen_layers: NonNegativeInt = 0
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

    def identity(self) -> Record:
        """How often checkpoints are written changes nothing in the output."""
        unsigned = {"checkpoint_seconds", *(key for key in _SIGNED_IF_ON if not getattr(self, key, 0))}
        return {key: value for key, value in super().identity().items() if key not in unsigned}


class PretrainingOptions(TrainingOptions):
    """The keys of `pretrain`. The defaults are the DialoGLUE paper's, on the encoder of the default recipe."""

    encoder: str = DEFAULT_ENCODER
    batch_size: PositiveInt = 64
    epochs: PositiveInt = 3
    learning_rate: PositiveFloat = 6e-5
    schedule: Literal["linear", "constant"] = "constant"


class AdaptiveOptions(BackboneOptions):
    """Masked language modelling on a task's own text."""

    pre: bool = False
    pre_epochs: PositiveInt = 3
    mlm_learning_rate: PositiveFloat = 6e-5

    @property
    def models_language(self) -> bool:
        return self.pre

    def idle_keys(self, *, rows: int, is_transfer: bool, has_slots: bool) -> dict[str, str]:
        idle = [] if self.models_language else ["mask_rate", "mlm_head_steps", "mlm_learning_rate"]
        return dict.fromkeys(idle + ([] if self.pre else ["pre_epochs"]), "it needs `options={'pre': True}`")

    def for_language(self, epochs: int) -> PretrainingOptions:
        own = self.model_dump(include=set(PretrainingOptions.model_fields) - {"min_steps", "max_steps"})
        rates = {"learning_rate": self.mlm_learning_rate, "head_learning_rate": None}
        return PretrainingOptions.model_validate(own | rates | {"epochs": epochs})


class EncoderOptions(AdaptiveOptions, TrainingOptions):
    """What fine-tuning takes for every kind of task."""

    heads: ClassVar[Mapping[str, Head]]
    zero_shot_heads: ClassVar[tuple[str, ...]] = ()
    read_only_by: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """The keys that not every head reads, with the heads that do."""
    settled_by_training = ("encoder", "head", "max_tokens", "pre")

    multi: bool = False
    word_dropout: Share = 0.0
    patience: NonNegativeInt = 0
    max_validation_rows: NonNegativeInt = 0
    source_max_steps: NonNegativeInt = 0
    source_learning_rate: NonNegativeFloat = 0.0
    head: str

    @property
    def network(self) -> "type[Network[Any]]":
        return resolve_name(f"dialoglue.models.encoder.{self.heads[self.head].network}")

    @property
    def predictor(self) -> "type[Predictor[Any]]":
        return resolve_name(f"dialoglue.models.encoder.{self.heads[self.head].predictor}")

    @property
    def is_zero_shot(self) -> bool:
        return self.head in self.zero_shot_heads

    @property
    def self_trains(self) -> bool:
        return False

    @property
    def chooses_by_validation(self) -> bool:
        return self.validations != 1

    @property
    def models_language(self) -> bool:
        return self.pre or self.multi

    def idle_keys(self, *, rows: int, is_transfer: bool, has_slots: bool) -> dict[str, str]:
        idle = super().idle_keys(rows=rows, is_transfer=is_transfer, has_slots=has_slots)
        idle |= {
            key: f"the head {self.head} ignores it"
            for key, heads in self.read_only_by.items()
            if self.head not in heads
        }
        if is_transfer:
            return idle
        least = min(self.min_steps // max(math.ceil(rows / self.batch_size), 1), self.max_epochs)
        if self.epochs < least:
            idle["epochs"] = f"{self.min_steps:,} steps take more epochs here. Add `options={{'min_steps': 0}}`"
        return idle | {key: "it is for transfer" for key, _ in self if key.startswith("source_")}

    def for_source(self) -> Self:
        """A `source_` key replaces the key that it is named after."""
        changes = {key.removeprefix("source_"): value for key, value in self if key.startswith("source_") and value}
        return self.model_copy(update=changes)

    def for_control(self, steps: int) -> Self:
        """Early stopping waits for as many steps."""
        return self.model_copy(update={"min_steps": max(self.min_steps, steps)}) if self.patience else self

    def for_refit(self, training: Record) -> Self:
        """It takes the number of epochs that early stopping chose."""
        epochs = self.patience and training.get("best_epoch")
        return self.model_copy(update={"epochs": epochs}) if epochs else self

    @field_validator("head")
    @classmethod
    def _known_head(cls, head: str) -> str:
        if head not in cls.heads:
            raise unknown("head", head, cls.heads)
        return head


class SelfTrainingOptions(EncoderOptions):
    """For the kinds whose rows are single texts, which a model can label for itself."""

    self_training_rounds: NonNegativeInt = 0
    self_training_epochs: PositiveFloat = 1.0
    pseudo_label_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    least_in_scope: Annotated[float, Field(ge=0, le=1)] | None = None
    max_unlabelled: PositiveInt = 20_000

    @property
    def self_trains(self) -> bool:
        return self.self_training_rounds > 0

    def idle_keys(self, *, rows: int, is_transfer: bool, has_slots: bool) -> dict[str, str]:
        idle = super().idle_keys(rows=rows, is_transfer=is_transfer, has_slots=has_slots)
        own = (
            ()
            if self.self_trains
            else ("self_training_epochs", "pseudo_label_share", "least_in_scope", "max_unlabelled")
        )
        return idle | dict.fromkeys(own, "it needs `options={'self_training_rounds': 1}`")

    def for_source(self) -> Self:
        """The unlabelled text is the target's, which the source's labels do not fit."""
        return super().for_source().model_copy(update={"self_training_rounds": 0})

    def for_refit(self, training: Record) -> Self:
        """It takes the rounds that validation kept, and its bound on what is off topic."""
        if (own := training.get("self_training")) is None:
            return super().for_refit(training)
        kept = sum(entry["kept"] for entry in own["rounds"])
        chosen = {"self_training_rounds": kept, "least_in_scope": own["rounds"][0]["least_in_scope"]}
        return super().for_refit(own["before"]).model_copy(update=chosen)


class IntentOptions(SelfTrainingOptions):
    heads = {
        "cosine": Head("heads.intent:CosineClassifier", "decoding.intents:IntentPredictor"),
        "linear": Head("heads.intent:LinearClassifier", "decoding.intents:IntentPredictor"),
        "examples": Head("heads.intent:ExampleClassifier", "decoding.intents:ExamplePredictor"),
    }
    zero_shot_heads = ("cosine", "examples")
    read_only_by = dict.fromkeys(("scale", "margin"), ("cosine", "linear"))

    head: str = "cosine"
    observers: NonNegativeInt = 0
    label_names: bool = False
    scale: PositiveFloat = 20.0
    margin: Share = 0.0


class MarkingOptions(SelfTrainingOptions):
    head: str = "spans"
    value_swap: Share = 0.0
    misspelling_rate: Share = 0.0
    neighbour_swap: Share = 0.0


class ParseOptions(MarkingOptions):
    heads = {
        "spans": Head("heads.spans:TreeParser", "decoding.trees:TreePredictor"),
        "linear": Head("heads.taggers:TreeTagger", "decoding.tags:TreeTagPredictor"),
    }


_OF_SPAN_SCORERS = ("span_threshold", "whole_words", "shuffle_rate")


class SpanOptions(MarkingOptions):
    span_threshold: Share = 0.5
    whole_words: bool = False
    shuffle_rate: Share = 0.0


class SlotOptions(SpanOptions):
    heads = {
        "spans": Head("heads.spans:SlotFiller", "decoding.spans:SlotPredictor"),
        "described": Head("heads.described:DescribedSlotFiller", "decoding.spans:SlotPredictor"),
        "linear": Head("heads.taggers:SlotTagger", "decoding.tags:SlotTagPredictor"),
    }
    zero_shot_heads = ("described",)
    read_only_by = {"example_weight": ("described",)} | dict.fromkeys(_OF_SPAN_SCORERS, ("spans", "described"))

    example_weight: NonNegativeFloat = 14.0

    @field_validator("head", mode="before")
    @classmethod
    def _finds_spans(cls, head: object) -> object:
        if isinstance(head, str) and head in IntentOptions.heads.keys() - cls.heads.keys():
            raise InputError(f"The head {head} finds no spans. Choose from: {', '.join(cls.heads)}. {INTENTS_ALONE}")
        return head


class MultilabelOptions(SpanOptions):
    heads = {
        "tokens": Head("heads.multilabel:TokenMatcher", "decoding.label_sets:LabelsAndSpans"),
        "linear": Head("heads.multilabel:LinearLabeller", "decoding.label_sets:LabelsAndTags"),
    }
    zero_shot_heads = ("tokens",)
    read_only_by = dict.fromkeys(_OF_SPAN_SCORERS, ("tokens",))

    head: str = "tokens"
    label_names: bool = False
    label_threshold: Share = 0.5
    slot_weight: PositiveFloat = 1.0

    def idle_keys(self, *, rows: int, is_transfer: bool, has_slots: bool) -> dict[str, str]:
        idle = super().idle_keys(rows=rows, is_transfer=is_transfer, has_slots=has_slots)
        if has_slots or is_transfer:  # A source may have some.
            return idle
        return idle | dict.fromkeys(
            ("slot_weight", "span_threshold", "whole_words", "value_swap"), "the task has no slots"
        )


class StateOptions(EncoderOptions):
    heads = {
        "described": Head("tracker.head:DescribedTracker", "tracker.predictor:DescribedPredictor"),
        "tracker": Head("first_tracker.tracker:Tracker", "first_tracker.predictor:ReleasedPredictor"),
    }
    zero_shot_heads = ("described", "tracker")
    settled_if_on = ("letter_case",)
    read_only_by = dict.fromkeys(("value_swap", "service_dropout", "letter_case"), ("described",))
    former_names = {
        "domain_dropout": "stranger_rate",
        "source_domain_dropout": "source_stranger_rate",
        "unseen_slot_threshold": "stranger_threshold",
    }

    head: str = "described"
    value_swap: Share = 0.0
    change_threshold: Share = 0.5
    domain_dropout: Share = 0.0
    source_domain_dropout: Share = 0.0
    service_dropout: Share = 0.0
    unseen_slot_threshold: Share = 0.4
    letter_case: bool = False

    def identity(self) -> Record:
        """Runs of the head `tracker` keep the identity that they had in release 0.1.0."""
        idle = self.read_only_by if self.head == "tracker" else ()
        return {key: value for key, value in super().identity().items() if key not in idle}


class PairOptions(EncoderOptions):
    head: str = "contrast"
    mark_shared: bool = False


class ClassificationOptions(PairOptions):
    heads = dict.fromkeys(("contrast", "linear"), Head("heads.pairs:PairClassifier"))


class RegressionOptions(PairOptions):
    heads = dict.fromkeys(("contrast", "linear"), Head("heads.pairs:Regressor"))


class ChoiceOptions(PairOptions):
    heads = dict.fromkeys(("contrast", "linear"), Head("heads.pairs:Chooser"))


OPTIONS_BY_KIND: dict[str, type[EncoderOptions]] = {
    "intent": IntentOptions,
    "slots": SlotOptions,
    "parse": ParseOptions,
    "state": StateOptions,
    "classification": ClassificationOptions,
    "regression": RegressionOptions,
    "choice": ChoiceOptions,
    "multilabel": MultilabelOptions,
}
