"""The words of reports: settings in short, and what the names in a result mean."""

import re

from dialoglue.runs.result import EpisodeScores
from dialoglue.scoring.score import Interval
from dialoglue.splits import DescribedSetting
from dialoglue.support.errors import counted

_HOW_TO_CHOOSE = "Choose a threshold on validation rows, not on test rows."
THRESHOLD_TABLES = {
    "coverage": (
        f"Coverage is the share of rows with at least this confidence, and accuracy is of those rows. {_HOW_TO_CHOOSE}"
    ),
    "rejection": f"The scores if every row below the threshold were rejected as out of scope. {_HOW_TO_CHOOSE}",
}
"""The captions of a score's tables."""


def budget_name(setting: DescribedSetting) -> str:
    if setting.episodes:
        return f"{setting.ways}-way {setting.shots}-shot ({counted(setting.episodes, 'episode')})"
    if setting.shots is not None:
        return counted(setting.shots, "shot")
    return setting.name if setting.fraction is None else f"{100 * setting.fraction:g}%"


def source_name(setting: DescribedSetting) -> str:
    """Name a setting's source from outside the task, or give an empty text if it has none."""
    without = f" without {' + '.join(setting.source_without)}" if setting.source_without else ""
    return f"from {setting.source}{without}" if setting.source else ""


def episodes_source(episodes: EpisodeScores) -> str:
    """Say whether a run's episodes started from a source, and on which tasks and domains that had trained."""
    if not episodes.source_used:
        return "no source"
    stages = [f"{one.task} ({', '.join(one.domains)})" if one.domains else str(one.task) for one in episodes.source]
    return f"a source trained on {' and then '.join(stages) or 'unknown data'}"


def gain_in_figures(gain: float | None, interval: Interval | None) -> str:
    """Write a gain from the source with any interval. A model that never trained on the source has none."""
    if gain is None:
        return "source not used"
    return f"{gain:+z.2f} ({interval[0]:+z.2f} to {interval[1]:+z.2f})" if interval else f"{gain:+z.2f}"


def setting_name(setting: DescribedSetting) -> str:
    target = f"{setting.name} to {setting.target}".removeprefix("full ") if setting.target else ""
    return ", ".join(filter(None, [source_name(setting), target, budget_name(setting)]))


_METRICS = {
    "accuracy": "The share of rows whose label or choice is right.",
    "f1": "For slots, the mean of each slot's F1. For two labels, the F1 of the positive label.",
    "micro_f1": "F1 over all labels or spans together, so that frequent ones count most.",
    "macro_f1": "The mean of each label's F1, so that rare ones count as much as frequent ones.",
    "intent_macro_f1": "The mean of each intent's F1.",
    "slot_f1": "F1 over all slot values together.",
    "bracket_f1": "F1 over brackets, each of which needs the right name and words.",
    "call_f1": "F1 over calls, each of which needs the right tool and all its arguments.",
    "tool_f1": "F1 over the tools that are called, whatever their arguments.",
    "argument_f1": "F1 over arguments, each of which needs the right tool, name and value.",
    "token_f1": "How far the words of the prediction and of the gold overlap.",
    "requested_slots_f1": "F1 over the slots whose values the user asks for.",
    "exact_match": "The share of rows, or of groups of rows, that are wholly right.",
    "frame_accuracy": "The share of rows whose intent and spans are all right.",
    "intent_accuracy": "The share of trees whose outermost intent is right.",
    "active_intent_accuracy": "How often a service's current intent is right.",
    "joint_goal_accuracy": "The share of turns after which every slot's value is right.",
    "turn_joint_goal_accuracy": "Joint goal accuracy, with all the services of a turn judged as one.",
    "average_goal_accuracy": "The share of the gold's slot values that are predicted.",
    "schema_sensitivity": "How much the score varies with the schema's wording. Lower is better.",
    "mcc": "Matthews correlation of the labels with the gold. Chance is 0.",
    "matthews": "The correlation of the labels with the gold. Chance is 0.",
    "best_mcc_in_hindsight": "Matthews correlation under the best threshold, chosen on these very rows.",
    "pearson": "The correlation of the numbers with the gold. Chance is 0.",
    "spearman": "The correlation of the numbers' ranks with the gold's. Chance is 0.",
    "gender_parity": "How often the prediction stays the same when only a pronoun's gender changes.",
    "calibration_error": "How far confidence is from accuracy, on average. Lower is better.",
    "in_scope_accuracy": "Accuracy on the rows that have one of the known intents.",
    "out_of_scope_recall": "The share of off-topic rows that are rejected.",
    "out_of_scope_auroc": "How often a row in scope is ranked above an off-topic one. Chance is 50.",
}
_PREFIXES = {
    "official_": "As the benchmark's official script counts it.",
    "strict_": "A value must be spelt exactly as in the gold.",
    "seen_": "Only for the services that occur in the training or source rows.",
    "unseen_": "Only for the services that occur in no training or source row.",
}
_TITLES = {"floor": "Trivial baseline", "matthews": "Matthews correlation", "pearson": "Pearson correlation"}


def title_of(name: str) -> str:
    """Give the title of a metric or of a table's column."""
    words = re.sub(r"\b(f1|mcc|auroc)\b", lambda match: match[0].upper(), name.replace("_", " "))
    return _TITLES.get(name, words[:1].upper() + words[1:])


def meaning_of(metric: str) -> str:
    """Explain a metric, or give an empty text for one that a card or its data named."""
    for prefix, meaning in _PREFIXES.items():
        if metric.startswith(prefix):
            return f"{meaning_of(metric.removeprefix(prefix))} {meaning}".strip()
    return _METRICS.get(metric, "")
