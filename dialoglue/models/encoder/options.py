"""The options of the models that have an encoder.

Each field's docstring is its line in docs/reference/keys.md, which `make reference` writes.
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
    """The pretrained encoder: a Hugging Face id or a folder."""
    max_tokens: Annotated[int, Field(ge=16)] = 128
    """How many tokens the encoder reads at once, up to its own limit. A longer text is read in
    [windows](models.md#encoders)."""
    mask_rate: Annotated[float, Field(gt=0, lt=1)] = 0.15
    """The share of tokens to predict in masked language modelling (MLM)."""
    mlm_head_steps: PositiveInt = 100
    """If the encoder has no MLM head, how many steps a new one trains before the encoder joins in."""


class TrainingOptions(BackboneOptions):
    """What the training loop takes."""

    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """The number format in training: `bf16`, `fp32`, or `auto` for bf16 where that is faster."""
    freeze_embeddings: bool = False
    """Do not train the word embeddings."""
    frozen_layers: NonNegativeInt | Share = 0
    """How many of the lowest layers are not trained, along with the embeddings. A value below 1 is a share of the
    layers. The top layer always trains."""
    dropout: Share = 0.1
    """Dropout on hidden states."""
    attention_dropout: Share = 0.1
    """Dropout on attention weights."""

    batch_size: PositiveInt = 32
    """The number of rows in a training step."""
    min_epoch_steps: PositiveInt = 1
    """If an epoch would have fewer steps than this, use smaller batches, down to four rows."""
    epochs: PositiveInt = 5
    """The number of epochs. `min_steps` can add more, so set `min_steps=0` too for an exact number."""
    min_steps: NonNegativeInt = 0
    """Add epochs, up to `max_epochs`, until training has this many steps."""
    max_epochs: PositiveInt = 30
    """The most epochs that `min_steps` can lead to."""
    max_steps: NonNegativeInt = 0
    """Stop after this many steps, even if epochs remain (0 for no limit)."""
    learning_rate: PositiveFloat = 1e-4
    """AdamW's peak learning rate for the encoder's top layer."""
    head_learning_rate: PositiveFloat | None = None
    """The peak learning rate for the head. If unset, `learning_rate` applies."""
    layer_decay: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Each layer's learning rate is that of the layer above, times this."""
    weight_decay: NonNegativeFloat = 0.0
    """AdamW's weight decay."""
    beta2: Share = 0.999
    """AdamW's second beta, the decay of its mean of squared gradients."""
    schedule: Literal["linear", "constant"] = "linear"
    """The learning rate after the warm-up: `linear` decay or `constant`."""
    warmup: Share = 0.0
    """The share of the steps in which the learning rate rises to its peak."""
    full_rate_steps: NonNegativeInt = 0
    """If training has fewer steps than this, lower the learning rates in proportion, so that a few rows are not
    memorised."""
    clip_norm: NonNegativeFloat = 0.0
    """The largest gradient norm (0 for no clipping)."""
    validations: NonNegativeInt = 0
    """How often to validate, at even intervals (0 for every epoch). Fine-tuning keeps the best weights, and with 1 the
    last."""
    checkpoint_seconds: Annotated[NonNegativeFloat, CHANGES_NO_OUTPUT] = 120.0
    """The seconds between the checkpoints from which an interrupted run resumes."""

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
    """[Pretrain](../guides/learn-from-unlabelled-text.md#pretrain) by MLM on the task's text before fine-tuning."""
    pre_epochs: PositiveInt = 3
    """The epochs of MLM under `pre`."""
    mlm_learning_rate: PositiveFloat = 6e-5
    """The peak learning rate of MLM."""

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
    """Alternate the epochs of fine-tuning with epochs of MLM."""
    word_dropout: Share = 0.0
    """The share of training tokens that are removed (intents) or masked (other kinds)."""
    patience: NonNegativeInt = 0
    """Stop after this many validations without a gain (0 for never), once the score is above 0 and `min_steps` are
    done."""
    max_validation_rows: NonNegativeInt = 0
    """During training, validate on a fixed sample of about this many rows (0 for all). `--split validation` still
    scores them all."""
    small_rows: NonNegativeInt = 0
    """With up to this many training rows, the keys in `small` apply (0 for never)."""
    small: Record = {}
    """A table of training keys that replace the others on small data."""
    source_max_steps: NonNegativeInt = 0
    """In transfer, `max_steps` for training on the source (0 for the same as on the target)."""
    source_learning_rate: NonNegativeFloat = 0.0
    """In transfer, `learning_rate` for training on the source (0 for the same as on the target)."""
    head: str
    """One of the kind's [heads](#heads), or [your subclass](api.md#your-own-loss-or-head) as `module:Class`."""
    loss: str | None = None
    """[Your loss function](api.md#your-own-loss-or-head), as `module:function`."""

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
    """The rounds of [self-training](../guides/learn-from-unlabelled-text.md#self-train), in each of which the model
    labels the unlabelled text and trains on it."""
    self_training_epochs: PositiveFloat = 1.0
    """The epochs in each round of self-training."""
    pseudo_label_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of each predicted label's texts that self-training keeps, most confident first."""
    least_in_scope: Annotated[float, Field(ge=0, le=1)] | None = None
    """Self-training skips texts whose `in_scope` score is lower. If unset, the validation rows decide."""
    max_unlabelled: PositiveInt = 20_000
    """The most unlabelled texts that self-training uses."""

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
    """Add this many [observer tokens](models.md#the-papers-baselines), whose mean becomes the text's vector."""
    label_names: bool = False
    """Use each label's name as one more training example."""
    scale: PositiveFloat = 20.0
    """The factor that turns cosine similarities into logits."""
    margin: Share = 0.0
    """In training, how far the right label's cosine similarity must lead the others."""


class MarkingOptions(SelfTrainingOptions):
    """For the kinds that label spans of a text."""

    head: str = "spans"
    value_swap: Share = 0.0
    """The chance that training replaces a slot's value by another of that slot, by an entry of its lookup list, or by
    [a made-up one](models.md#slots)."""
    value_emphasis: Share = 0.0
    """The share of training rows that are sampled in proportion to their number of slot values."""
    misspelling_rate: Share = 0.0
    """The share of training words in Latin letters that get one wrong letter."""
    neighbour_swap: Share = 0.0
    """The share of training tokens that are replaced by one of the 20 nearest in the vocabulary. In a multilingual
    encoder, those are often translations."""


class ParseOptions(MarkingOptions):
    kind = "parse"

    bracket_bonus: NonNegativeFloat = 0.0
    """A bonus for each bracket in decoding, so that fewer are missed. It is added to the log odds, times the square
    root of the bracket's length in words."""


class SpanOptions(MarkingOptions):
    """For the kinds that fill slots."""

    span_threshold: Share = 0.5
    """The probability that a span needs to be predicted as a value. The model [adjusts it](models.md#slots) by how the
    slot is used in training."""
    whole_words: bool = False
    """Widen a predicted span to the edges of its words. Text without spaces between words, such as Chinese, is left
    alone."""
    shuffle_rate: Share = 0.0
    """The share of training texts that are cut into up to four parts, between values, and put in a random order."""


class SlotOptions(SpanOptions):
    kind = "slots"

    example_weight: NonNegativeFloat = 14.0
    """With the head `described`, a bonus for words that resemble the example values in a slot's description."""
    intent_recipe: Literal["fast", "strong"] = "fast"
    """With the head `questions`, the recipe of the second model, which predicts the intents."""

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
    """Use each label's name as one more training example."""
    label_threshold: Share = 0.5
    """The probability that a label needs to be predicted."""
    slot_weight: PositiveFloat = 1.0
    """The weight of the slots' loss, beside that of the labels."""


ChangeSort = Literal["said", "unsaid", "dontcare", "removed"]
"""Of a slot's change. An unsaid value is one that the user's turn does not spell, such as the system's offer."""


class StateOptions(SelfTrainingOptions):
    kind = "state"
    settled_if_on = ("letter_case",)

    head: str = "described"
    value_swap: Share = 0.0
    """The chance that training replaces a newly mentioned value by another of its slot, or by a made-up name."""
    value_emphasis: Share = 0.0
    """The share of training turns that are sampled in proportion to the number of slots that they change."""
    change_threshold: Share = 0.5
    """A slot takes a new value if p(new) / (p(new) + p(current)) is above this."""
    change_thresholds: dict[ChangeSort, Share] = {}
    """A table of `change_threshold` for values that the user has `said` or left `unsaid`, for `dontcare`, and for
    `removed` ones. If it is empty and the data is large, the validation rows choose them."""
    domain_dropout: Share = 0.0
    """How often training treats a domain's slots as unseen, to [prepare for new slots](models.md#unseen-slots)."""
    source_domain_dropout: Share = 0.0
    """In transfer, `domain_dropout` for training on the source (0 for the same as on the target)."""
    service_dropout: Share = 0.0
    """The least `domain_dropout` on a schema-guided task."""
    unseen_slot_threshold: Share = 0.4
    """`change_threshold` for slots that have no value in the training rows."""
    letter_case: bool = False
    """Always tell the tracker which words are capitalised. By default it is told only if the training rows have few
    names."""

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
    """Mark each token with a learnt vector that says whether the other text has it too."""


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
