"""The options of the models that have an encoder.

Each field's docstring is its line in the manual's table of keys, which `python docs/recipe_keys.py` writes.
"""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from dialoglue.models.encoder.heads.table import check_head, head_of, heads_by_class
from dialoglue.models.encoder.hooks import base_of, hook_of, is_hook
from dialoglue.models.options import CHANGES_NO_OUTPUT, STORED, Options, TypedTextOptions
from dialoglue.support.errors import InputError, unknown
from dialoglue.types import Record

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
Share = Annotated[float, Field(ge=0, lt=1)]
_LEAST_BATCH = 4


class BackboneOptions(Options):
    """An encoder, and how masked language modelling treats it."""

    encoder: str
    """The encoder: a Hugging Face id or a folder."""
    max_tokens: Annotated[int, Field(ge=16)] = 128
    """The length of [a window](#long-texts-and-token-edges) in tokens, at most the encoder's own."""
    mask_rate: Annotated[float, Field(gt=0, lt=1)] = 0.15
    """The share of tokens to predict in masked language modelling (MLM)."""
    mlm_head_steps: PositiveInt = 100
    """The steps that a new head for MLM trains alone."""


class TrainingOptions(BackboneOptions):
    """What the training loop takes."""

    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """The arithmetic of training: `auto`, `bf16` or `fp32`."""
    freeze_embeddings: bool = False
    """Keep the word embeddings as they are."""
    frozen_layers: NonNegativeInt | Share = 0
    """Keep all embeddings and this many of the lowest layers, or below 1, this share of them. The top one always
    learns. For intents, the frozen layers then read each text only once."""
    dropout: Share = 0.1
    """Dropout on states."""
    attention_dropout: Share = 0.1
    """Dropout on attention weights."""

    batch_size: PositiveInt = 32
    """Rows in a step."""
    min_epoch_steps: PositiveInt = 1
    """Take smaller batches, down to four rows, where an epoch would have fewer steps than this."""
    epochs: PositiveInt = 5
    """Train for this many epochs, or for more to reach `min_steps`. For exactly so many, set `min_steps=0` too."""
    min_steps: NonNegativeInt = 0
    """Add epochs, up to `max_epochs`, until training has this many steps."""
    max_epochs: PositiveInt = 30
    """The most epochs that `min_steps` may ask for."""
    max_steps: NonNegativeInt = 0
    """Stop after this many steps, if the epochs have more (0 for no cap)."""
    learning_rate: PositiveFloat = 1e-4
    """AdamW's peak rate for the encoder's top layer."""
    head_learning_rate: PositiveFloat | None = None
    """The peak rate for the head (by default `learning_rate`)."""
    layer_decay: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Each layer's rate as a share of the rate of the layer above."""
    weight_decay: NonNegativeFloat = 0.0
    """AdamW's decay."""
    beta2: Share = 0.999
    """How much of its mean of squared gradients AdamW keeps in a step."""
    schedule: Literal["linear", "constant"] = "linear"
    """The rate after the warm-up: `linear` decay or `constant`."""
    warmup: Share = 0.0
    """The share of the steps in which the rate rises to its peak."""
    full_rate_steps: NonNegativeInt = 0
    """Lower the rates in proportion if training has fewer steps than this, since so few rows are soon learnt by
    heart."""
    clip_norm: NonNegativeFloat = 0.0
    """The largest gradient norm (0 for no clipping)."""
    validations: NonNegativeInt = 0
    """Validate this many times, evenly spaced (0 for every epoch). Fine-tuning keeps the best weights."""
    checkpoint_seconds: Annotated[NonNegativeFloat, CHANGES_NO_OUTPUT] = 120.0
    """Time between checkpoints."""

    def epoch_steps(self, rows: int) -> int:
        """Count the steps of one pass over so many rows."""
        return max(math.ceil(rows / self.batch_size), min(self.min_epoch_steps, rows // _LEAST_BATCH))


class PretrainingOptions(TrainingOptions):
    """The keys of `pretrain`. The defaults are the DialoGLUE paper's, on the encoder of the default recipe."""

    encoder: str = DEFAULT_ENCODER
    batch_size: PositiveInt = 64
    epochs: PositiveInt = 3
    learning_rate: PositiveFloat = 6e-5
    schedule: Literal["linear", "constant"] = "constant"


class AdaptiveOptions(BackboneOptions):
    """Masked language modelling on a task's text."""

    pre: bool = False
    """Train by [MLM](pretraining.md) before the task."""
    pre_epochs: PositiveInt = 3
    """The epochs of MLM before the task."""
    mlm_learning_rate: PositiveFloat = 6e-5
    """The peak rate of MLM."""

    @property
    def models_language(self) -> bool:
        return self.pre

    def for_language(self, epochs: int) -> PretrainingOptions:
        """Derive the options of so many epochs of masked language modelling."""
        shared = self.model_dump(include=set(PretrainingOptions.model_fields) - {"min_steps", "max_steps"})
        rates = {"learning_rate": self.mlm_learning_rate, "head_learning_rate": None}
        return PretrainingOptions.model_validate(shared | rates | {"epochs": epochs})


_SMALL_KEYS = (
    *(key for key in TrainingOptions.model_fields if key not in BackboneOptions.model_fields),
    *("word_dropout", "value_swap", "value_emphasis", "bracket_bonus"),
)


class EncoderOptions(AdaptiveOptions, TrainingOptions):
    """What fine-tuning takes for every kind of task."""

    kind: ClassVar[str]
    settled_by_training = ("encoder", "head", "max_tokens", "pre")

    multi: bool = False
    """Train by [MLM](pretraining.md) between the task's epochs."""
    word_dropout: Share = 0.0
    """The share of training tokens that are removed (intents) or masked (other kinds)."""
    patience: NonNegativeInt = 0
    """Stop after this many validations without a gain (0 for never), once the score is above 0 and `min_steps` are
    done."""
    max_validation_rows: NonNegativeInt = 0
    """During training, validate on a fixed sample of about this many rows (0 for all). `--split validation` still
    scores them all."""
    small_rows: NonNegativeInt = 0
    """The most training rows that count as [small data](#small-data) (0 for never)."""
    small: Record = {}
    """A table of the training keys that differ for small data."""
    source_max_steps: NonNegativeInt = 0
    """In transfer, `max_steps` for the source stage, unless it is 0."""
    source_learning_rate: NonNegativeFloat = 0.0
    """In transfer, `learning_rate` for the source stage, unless it is 0."""
    head: str
    """One of the kind's [heads](#heads), or [a subclass of one](python.md#your-own-loss-or-head)."""
    loss: str | None = None
    """[Your own loss](python.md#your-own-loss-or-head): a function, or its `module:name`."""

    @property
    def self_trains(self) -> bool:
        return False

    @property
    def chooses_by_validation(self) -> bool:
        return self.validations != 1

    @property
    def models_language(self) -> bool:
        return self.pre or self.multi

    def for_rows(self, rows: int) -> Self:
        """Put the keys of `small` in place, if so many training rows are small data."""
        return self.model_copy(update=self.small) if 0 < rows <= self.small_rows else self

    def for_source(self) -> Self:
        """Put each `source_` key in place of the key that it is named after."""
        changes = {key.removeprefix("source_"): value for key, value in self if key.startswith("source_") and value}
        small = {key: value for key, value in self.small.items() if key not in changes}
        return self.model_copy(update=changes | {"small": small})

    def for_control(self, steps: int) -> Self:
        """Make early stopping wait for as many steps."""
        return self.model_copy(update={"min_steps": max(self.min_steps, steps)}) if self.patience else self

    def for_refit(self, training: Record) -> Self:
        """Take the number of epochs that early stopping chose."""
        if self.patience and training.get("best_epoch"):
            return self.model_copy(update={"epochs": training["best_epoch"]})
        return self

    @field_validator("small")
    @classmethod
    def _training_keys(cls, small: Record) -> Record:
        """Check the values, and refuse a key that a stored model would read, as that does not count its rows."""
        known = [key for key in _SMALL_KEYS if key in cls.model_fields]
        checked = {}
        for key, value in small.items():
            if key not in known:
                raise unknown("key for small data", key, known)
            checked[key] = TypeAdapter(cls.model_fields[key].rebuild_annotation()).validate_python(value)
        return checked

    @field_validator("head", mode="before")
    @classmethod
    def _known_head(cls, head: Any, info: ValidationInfo) -> Any:
        is_stored = info.context == STORED
        is_code = isinstance(head, type) or (isinstance(head, str) and ":" in head and not is_hook(head))
        if is_code and not is_stored:
            return hook_of("head", head, heads_by_class(cls.kind))
        check_head(cls.kind, base_of(str(head)), is_stored=is_stored)
        return head

    @field_validator("loss", mode="before")
    @classmethod
    def _known_loss(cls, loss: Any, info: ValidationInfo) -> Any:
        if loss is None or is_hook(loss):
            return loss
        if info.context == STORED:
            raise InputError("A stored model cannot name code to import.")
        return hook_of("loss", loss)


ROUND_KEYS = ("self_training_epochs", "pseudo_label_share", "least_in_scope", "max_unlabelled")
"""The keys that have an effect only in a round of self-training."""


class SelfTrainingOptions(TypedTextOptions, EncoderOptions):
    """For the kinds whose texts or dialogues a model can label for itself."""

    self_training_rounds: NonNegativeInt = 0
    """How often the model labels the unlabelled text, in [self-training](self-training.md) (0 for never)."""
    self_training_epochs: PositiveFloat = 1.0
    """The passes over the text in each round of self-training."""
    pseudo_label_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of each label's texts that self-training keeps, surest first."""
    least_in_scope: Annotated[float, Field(ge=0, le=1)] | None = None
    """The `in_scope` that a text needs for self-training (by default from the validation rows)."""
    max_unlabelled: PositiveInt = 20_000
    """The most texts that self-training takes."""

    @property
    def self_trains(self) -> bool:
        return self.self_training_rounds > 0

    def for_source(self) -> Self:
        """Turn self-training off, since the unlabelled text is the target's, which the source's labels do not fit."""
        return super().for_source().model_copy(update={"self_training_rounds": 0})

    def for_refit(self, training: Record) -> Self:
        """Take the rounds that validation kept, and its bound on what is off topic."""
        record = training.get("self_training")
        if record is None:
            return super().for_refit(training)
        kept = sum(entry["kept"] for entry in record["rounds"])
        chosen = {"self_training_rounds": kept, "least_in_scope": record["rounds"][0]["least_in_scope"]}
        return super().for_refit(record["before"]).model_copy(update=chosen)


class IntentOptions(SelfTrainingOptions):
    kind = "intent"

    head: str = "cosine"
    observers: NonNegativeInt = 0
    """Take a text's vector from this many extra tokens, and not from its own."""
    label_names: bool = False
    """Train on each label's name too."""
    scale: PositiveFloat = 20.0
    """What cosines are multiplied by."""
    margin: Share = 0.0
    """How far the right label must lead, as a cosine."""


class MarkingOptions(SelfTrainingOptions):
    """For the kinds that label spans of a text."""

    head: str = "spans"
    value_swap: Share = 0.0
    """The chance of replacing a value by another of its slot or its [lookup list](assistants.md#lookup-lists), or by
    [a new one](recipes.md#values-that-training-never-shows)."""
    value_emphasis: Share = 0.0
    """The share of the draws that go by how many values a row has, so that rows without any take fewer steps."""
    misspelling_rate: Share = 0.0
    """The share of training words in Latin letters that get one wrong letter."""
    neighbour_swap: Share = 0.0
    """The share of tokens that are replaced by one of their 20 nearest, which in a multilingual encoder are often
    translations."""


class ParseOptions(MarkingOptions):
    kind = "parse"

    bracket_bonus: NonNegativeFloat = 0.0
    """What decoding adds to a bracket's log odds, times the square root of its words."""


class SpanOptions(MarkingOptions):
    """For the kinds that fill slots."""

    span_threshold: Share = 0.5
    """The probability of being a value that a span needs, before
    [its slot's usage](recipes.md#values-that-training-never-shows) counts for or against it."""
    whole_words: bool = False
    """Widen a predicted span to the edges of its words. Text without spaces between words, such as Chinese, is left
    alone."""
    shuffle_rate: Share = 0.0
    """The share of training texts that are cut into up to four parts, between values, and put in a random order."""


class SlotOptions(SpanOptions):
    kind = "slots"

    example_weight: NonNegativeFloat = 14.0
    """With the head `described`, the bonus for words that are like a description's examples."""
    intent_recipe: Literal["fast", "strong"] = "fast"
    """With the head `questions`, the recipe of the model that finds the intents."""

    @model_validator(mode="after")
    def _trains_on_slots_alone(self) -> Self:
        if head_of(self).answers_questions and (self.models_language or self.self_trains):
            raise InputError(
                "The head `questions` cannot be combined with masked language modelling or self-training. "
                "Use `options={'head': 'described'}`."
            )
        return self


class MultilabelOptions(SpanOptions):
    kind = "multilabel"

    head: str = "tokens"
    label_names: bool = False
    """Train on each label's name too."""
    label_threshold: Share = 0.5
    """The least probability that a label needs."""
    slot_weight: PositiveFloat = 1.0
    """What the slots' loss is multiplied by."""


ChangeSort = Literal["said", "unsaid", "dontcare", "removed"]
"""Of a slot's change. An unsaid value is one that the user's turn does not spell, such as the system's offer."""


class StateOptions(SelfTrainingOptions):
    kind = "state"
    settled_if_on = ("letter_case",)

    head: str = "described"
    value_swap: Share = 0.0
    """The chance of replacing a new value by another of its slot, or by an invented name."""
    value_emphasis: Share = 0.0
    """The share of the draws that go by how many slots a turn changes."""
    change_threshold: Share = 0.5
    """The share that a new value needs of its own and the current value's probability."""
    change_thresholds: dict[ChangeSort, Share] = {}
    """`change_threshold` for each sort of change. On large data, validation [chooses
    them](dialogue-state.md#thresholds) unless any is given."""
    domain_dropout: Share = 0.0
    """How often training hides a domain, to [prepare for new slots](transfer.md#slots-without-training-values)."""
    source_domain_dropout: Share = 0.0
    """In transfer, `domain_dropout` for the source stage, unless it is 0."""
    service_dropout: Share = 0.0
    """As `domain_dropout`, in a task with services."""
    unseen_slot_threshold: Share = 0.4
    """`change_threshold` for slots without training values."""
    letter_case: bool = False
    """Tell the head which words have a capital even where training has [many names](dialogue-state.md#new-names)."""

    def identity(self) -> Record:
        """Leave out the keys of self-training while it is off, so that a tracker keeps the hash it had without them."""
        identity = super().identity()
        if self.self_trains:
            return identity
        return {key: value for key, value in identity.items() if key not in ("self_training_rounds", *ROUND_KEYS)}

    def for_refit(self, training: Record) -> Self:
        """Take the thresholds that validation chose."""
        chosen = training.get("change_thresholds", self.change_thresholds)
        return super().for_refit(training).model_copy(update={"change_thresholds": chosen})


class PairOptions(EncoderOptions):
    """For the kinds that read two texts as one sequence."""

    head: str = "contrast"
    mark_shared: bool = False
    """Add a learnt vector to each token, for whether the other text has it too."""


class ClassificationOptions(PairOptions):
    kind = "classification"


class RegressionOptions(PairOptions):
    kind = "regression"


class ChoiceOptions(PairOptions):
    kind = "choice"


OPTIONS_BY_KIND: dict[str, type[EncoderOptions]] = {
    shape.kind: shape
    for shape in (
        IntentOptions,
        SlotOptions,
        ParseOptions,
        StateOptions,
        ClassificationOptions,
        RegressionOptions,
        ChoiceOptions,
        MultilabelOptions,
    )
}
