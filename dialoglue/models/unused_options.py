"""The options that the others leave without effect, which get a warning under `--set` and are refused in a sweep."""

from dialoglue.models.encoder.heads.table import HEADS, head_of
from dialoglue.models.encoder.options import (
    ROUND_KEYS,
    AdaptiveOptions,
    EncoderOptions,
    MultilabelOptions,
    SelfTrainingOptions,
)
from dialoglue.models.options import Options
from dialoglue.models.prompted.options import PromptOptions


def unused_options(options: Options, *, rows: int, is_transfer: bool, has_slots: bool) -> dict[str, str]:
    """List the keys that have no effect on so many training rows, each with the reason."""
    unused: dict[str, str] = {}
    if isinstance(options, AdaptiveOptions):
        unused |= _without_pretraining(options)
    if isinstance(options, EncoderOptions):
        unused |= _of_other_heads(options)
        unused |= _of_brief_training(options.for_rows(rows))
        if not is_transfer:
            unused |= _without_transfer(options.for_rows(rows), rows)
    if isinstance(options, SelfTrainingOptions) and not options.self_trains:
        unused |= dict.fromkeys(ROUND_KEYS, "it needs `options={'self_training_rounds': 1}`")
    if isinstance(options, MultilabelOptions) and not has_slots and not is_transfer:  # A source may have slots.
        keys = ["slot_weight", "span_threshold", "whole_words", "value_swap", "value_emphasis"]
        unused |= dict.fromkeys(keys, "the task has no slots")
    if isinstance(options, PromptOptions):
        unused |= _of_other_language_models(options)
    return unused


def _without_pretraining(options: AdaptiveOptions) -> dict[str, str]:
    keys = []
    if not options.models_language:
        keys += ["mask_rate", "mlm_head_steps", "mlm_learning_rate"]
    if not options.pre:
        keys.append("pre_epochs")
    return dict.fromkeys(keys, "it needs `options={'pre': True}`")


def _of_other_heads(options: EncoderOptions) -> dict[str, str]:
    keys = [key for head in HEADS[options.kind].values() for key in head.reads if key not in head_of(options).reads]
    return dict.fromkeys(keys, f"the head {options.head} ignores it")


def _of_brief_training(options: EncoderOptions) -> dict[str, str]:
    unused = {}
    if options.frozen_layers and not options.freeze_embeddings:
        unused["freeze_embeddings"] = (
            "the embeddings are frozen with the lowest layers. Add `options={'frozen_layers': 0}`"
        )
    if not options.chooses_by_validation:
        unused |= dict.fromkeys(["patience", "max_validation_rows"], "it needs `options={'validations': 0}`")
    return unused


def _without_transfer(options: EncoderOptions, rows: int) -> dict[str, str]:
    unused = {
        key: "it applies only to the source stage of a transfer" for key, _ in options if key.startswith("source_")
    }
    epoch_steps = max(options.epoch_steps(rows), 1)
    if options.epochs < min(options.min_steps // epoch_steps, options.max_epochs):
        unused["epochs"] = (
            f"training takes at least {options.min_steps:,} steps, which are more epochs here. "
            "Add `options={'min_steps': 0}`"
        )
    return unused


def _of_other_language_models(options: PromptOptions) -> dict[str, str]:
    if options.is_local:
        return dict.fromkeys(
            ["timeout", "retries", "temperature", "extra_body", "omit"], "it applies only to a model on a server"
        )
    return {"context_tokens": "it applies only to a local model"}
