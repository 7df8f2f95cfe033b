"""The heads that a recipe can name, by kind of task. It imports none of them, so reading a recipe needs no torch."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from dialoglue.kinds.intent import INTENTS_ALONE
from dialoglue.models.encoder.hooks import base_of, given_code, is_hook
from dialoglue.support.errors import InputError, unknown


class Head(NamedTuple):
    description: str
    """Its line in the manual."""
    network: str
    """Its `Network`, as "module:Class" under `dialoglue.models.encoder`."""
    predictor: str | None = None
    """Its `Predictor`, the part that needs no torch. Without one, it cannot be packaged."""
    is_zero_shot: bool = False
    """Whether it predicts labels that it knows only from the schema."""
    reads: tuple[str, ...] = ()
    """The options that it reads and that some other head of its kind ignores."""
    is_trainable: bool = True
    """If not, only stored models have it."""
    answers_questions: bool = False
    """Whether it needs an encoder that was trained to. That serves no other purpose, so intents get a second model."""

    def network_class(self) -> Any:
        return resolve_name(f"dialoglue.models.encoder.{self.network}")

    def predictor_class(self) -> Any:
        return resolve_name(f"dialoglue.models.encoder.{self.predictor}")


_SPAN_OPTIONS = ("span_threshold", "whole_words", "shuffle_rate")


def _pair_heads(network: str) -> dict[str, Head]:
    return {
        "contrast": Head("A linear layer on the mean state, and on the two texts' difference and product", network),
        "linear": Head("A linear layer on the pair's pooled output", network),
    }


HEADS: dict[str, dict[str, Head]] = {
    "intent": {
        "kernel": Head(
            "Trains as `cosine`, and predicts by [kernel ridge regression](models.md#intents) on the training rows",
            "heads.intent:KernelClassifier",
            "decoding.intents:KernelPredictor",
            is_zero_shot=True,
            reads=("scale", "margin"),
        ),
        "cosine": Head(
            "Cosine similarity to a learnt vector for each label",
            "heads.intent:CosineClassifier",
            "decoding.intents:IntentPredictor",
            is_zero_shot=True,
            reads=("scale", "margin"),
        ),
        "linear": Head(
            "A linear layer on the pooled output, as in the paper",
            "heads.intent:LinearClassifier",
            "decoding.intents:IntentPredictor",
            reads=("scale", "margin"),
        ),
        "examples": Head(
            "[Similarity to the training examples](models.md#the-papers-baselines)",
            "heads.intent:ExampleClassifier",
            "decoding.intents:ExamplePredictor",
            is_zero_shot=True,
        ),
    },
    "slots": {
        "spans": Head(
            "Classifies every span of tokens",
            "heads.spans:SlotFiller",
            "decoding.spans:SlotPredictor",
            reads=_SPAN_OPTIONS,
        ),
        "described": Head(
            "Scores spans against [the slots' descriptions](models.md#unseen-slots)",
            "heads.described:DescribedSlotFiller",
            "decoding.spans:SlotPredictor",
            is_zero_shot=True,
            reads=("example_weight", *_SPAN_OPTIONS),
        ),
        "questions": Head(
            "Asks a question-answering encoder [for each slot](models.md#unseen-slots)",
            "heads.questions:QuestionAnswerer",
            "decoding.questions:QuestionPredictor",
            is_zero_shot=True,
            reads=("span_threshold", "intent_recipe"),
            answers_questions=True,
        ),
        "linear": Head("BIO tagging, as in the paper", "heads.taggers:SlotTagger", "decoding.tags:SlotTagPredictor"),
    },
    "parse": {
        "spans": Head(
            "Scores spans of words, and finds the best tree",
            "heads.spans:TreeParser",
            "decoding.spans:TreePredictor",
            reads=("bracket_bonus",),
        ),
        "linear": Head(
            "Tags each token with its path in the tree, as in the paper",
            "heads.taggers:TreeTagger",
            "decoding.tags:TreeTagPredictor",
        ),
    },
    "state": {
        "described": Head(
            "[Predicts each turn's changes](models.md#dialogue-state) from the slots' descriptions",
            "tracker.head:DescribedTracker",
            "tracker.predictor:DescribedPredictor",
            is_zero_shot=True,
        ),
        "tracker": Head(
            "The first tracker",
            "first_tracker.network:FirstTracker",
            "first_tracker.predictor:FirstPredictor",
            is_zero_shot=True,
            is_trainable=False,
        ),
    },
    "classification": _pair_heads("heads.pairs:PairClassifier"),
    "regression": _pair_heads("heads.pairs:Regressor"),
    "choice": _pair_heads("heads.pairs:Chooser"),
    "multilabel": {
        "tokens": Head(
            "Scores each label by the token that matches it best",
            "heads.multilabel:TokenMatcher",
            "decoding.label_sets:LabelsAndSpans",
            is_zero_shot=True,
            reads=_SPAN_OPTIONS,
        ),
        "linear": Head(
            "A linear layer on the pooled output, and a tagger",
            "heads.multilabel:LinearLabeller",
            "decoding.label_sets:LabelsAndTags",
        ),
    },
}


def head_of(options: Any) -> Head:
    """Look up the head that some `EncoderOptions` name, or that the user's own extends."""
    return HEADS[options.kind][base_of(options.head)]


def network_of(options: Any) -> Any:
    """Give the class of the head that some `EncoderOptions` name, which may be a user's."""
    return given_code("head", options.head) if is_hook(options.head) else head_of(options).network_class()


def trainable_heads(kind: str) -> list[str]:
    return [name for name, head in HEADS[kind].items() if head.is_trainable]


def heads_by_class(kind: str) -> dict[type, str]:
    """Name the heads that a user's may extend. Of two with one class, the first counts."""
    return {HEADS[kind][name].network_class(): name for name in reversed(trainable_heads(kind))}


def check_head(kind: str, name: str, *, is_stored: bool) -> None:
    """Refuse a head that the kind lacks, or one that only stored models have."""
    choices = trainable_heads(kind)
    if name in choices or (is_stored and name in HEADS[kind]):
        return
    if name in HEADS[kind]:
        raise InputError(
            f"The head {name} can no longer be trained, though its stored models still predict. "
            f"Train a new model with the head {choices[0]}, which is the default."
        )
    if kind == "slots" and name in HEADS["intent"]:
        raise InputError(f"The head {name} cannot predict slots. Choose from: {', '.join(choices)}. {INTENTS_ALONE}")
    raise unknown("head", name, choices)
