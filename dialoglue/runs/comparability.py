"""The one rule for which runs compare, and the notes that say why some do not.

Runs can be alike in five ways:

- the same scoring: the task, the split, the scored rows and the metric;
- the same data: the training, validation and source rows as well;
- the same conditions: the fields of the signature that change the rules, as a setting does;
- the same model: a recipe's name and its encoder, with any options;
- the same system: a model with the same options, on the same revision of its encoder.

Each use takes what it needs of these, in a function whose name ends in `_key`. Two runs go together if their keys are
equal. This lies in `runs` and not in `results`, because the runner returns means too.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

from dialoglue.data.datasets.split_rules import REGIMES
from dialoglue.metrics.frames import BY_TURN
from dialoglue.registry.tasks import TASK_PACKAGE
from dialoglue.runs.job import LOGS
from dialoglue.runs.result import RunResult
from dialoglue.scoring.score import METRICS_VERSION, key_in_signature
from dialoglue.support.documents import read_toml, shipped
from dialoglue.support.files import digest

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
Group = list[RunResult]
"""Runs that differ only in their seed."""

CONDITIONS = {
    "limit": (
        "At most this many rows or dialogues were scored. A larger split is sampled, in the same way for every run."
    ),
    "perturb": "This noise was added to the rows before they were predicted.",
    "normalize": "The predictions were normalised, so that differences such as letter case do not count.",
    "multitask": "The model was trained on these tasks together.",
    "extra_text": "The model also learnt from unlabelled text. The note says by which route.",
    "folds": "Cross-validation: each row was predicted by a model that had not trained on it.",
}
"""The fields of a signature that change the rules. Only runs under the same are averaged or ranked together."""
FLATTERING = {
    "own_copy": "The data is a local copy that differs from the published files.",
    "matched_to_gold": "This many spans were given as a value that recurs in the text, and took the gold's offsets.",
    "labels": "The model chose only among the labels and slots that occur in the test rows.",
    "leaked": "The encoder or the source model had trained on this many of the scored rows.",
    "swept": "Each fold chose its options among this many trials, without the rows that it is scored on.",
    "best_of": "The score is the best of this many trials on these same rows, so it is too high.",
    "left_out": "This many rows are not scored, since a stored model or encoder had seen them.",
    "seen": "The model had trained on this many of the scored rows.",
}
"""Those that may flatter one score. It is ranked only among those with the same, and an average carries the note."""
REMARKS = {
    "missing": "This many rows had no prediction, and count as wrong.",
    "source_seed": "All seeds started from one source model, which was trained with this seed.",
    "descriptions": "The model was given a description of each intent, which the task's other settings lack.",
}
"""Those that are noted, and flatter no score."""
_NOTED_FIELDS = CONDITIONS | FLATTERING | REMARKS
_VARY_BY_SEED = ("missing", "leaked")

NOTES = {key_in_signature(field): meaning for field, meaning in _NOTED_FIELDS.items()} | {
    "v": "The run used this version of the task, which had other rows or descriptions than today's.",
    "metrics": "The run was scored by earlier rules, which did not count some false or unreadable predictions.",
    "fold": "Only these of the published folds were run.",
    "data": "Other runs of this task were scored on other rows. This is the fingerprint of this run's rows.",
    "train": "Other runs in this setting had other training rows.",
    "validation": "Other runs in this setting had other validation rows.",
    "source": "Other runs in this setting had other source rows.",
}
"""What each note means, by the key before its colon."""


class DataDigests(NamedTuple):
    """The rows that were scored, and those that training drew on. Samples of one pool differ by seed on purpose."""

    data: str
    train: str | None
    validation: str | None
    source: str | None


TRAINING_DATA = ("train", "validation", "source")


def data_of(run: RunResult) -> DataDigests:
    """Give the digests of a run's data that all its seeds share."""
    data = {name: part.sha256 for name, part in run.data.items()}
    sources = [stage.data["train"].sha256 for stage in (run.outside_stage, run.source_stage) if stage]
    source = digest(sources) if len(sources) > 1 else next(iter(sources), None)
    if "fold_pool" in data:  # Each setting tests on its own share of the pool, and each seed on its own rows.
        return DataDigests(digest([data["fold_pool"], run.setting.name]), None, None, source)
    is_sample = "validation_pool" in data and run.split == "validation" and run.limit is None
    return DataDigests(
        data["validation_pool"] if is_sample else data["scored"],
        data.get("train_pool") or data.get("train"),
        data.get("validation_pool") or data.get("validation"),
        source,
    )


def scoring_of(run: RunResult) -> tuple[str, ...]:
    """Tell what a run's score measures. Scores can share an axis or a ranking only if this is the same."""
    scoring = run.task, run.split, data_of(run).data, run.main_metric
    return (*scoring, f"ways:{run.setting.ways}") if run.setting.ways else scoring


def conditions_of(run: RunResult) -> tuple[str, ...]:
    """List the conditions that a run was under, each as `key:value`."""
    return tuple(run.signature.parts(CONDITIONS))


def model_of(run: RunResult) -> tuple[str, str]:
    """Name a run's recipe and its encoder. Other options may differ by task, as a sweep's winners do."""
    return run.model, str(run.recipe.options.get("encoder"))


def system_of(run: RunResult) -> tuple[str | None, ...]:
    """Identify a run's model with every option that changes its output."""
    return run.model, run.recipe_key, run.encoder_revision


def seeds_key(run: RunResult) -> str:
    """Tell which runs are seeds of one another, and so have a mean and a spread. All but the seed must be the same."""
    logs = run.data[LOGS].sha256 if LOGS in run.data else None
    # At zero shots, a schema's wording is all that a model learns of the target.
    wording = run.task_version, run.schema_digest if run.setting.shots == 0 else None
    scoring = scoring_of(run), _has_earlier_metrics(run)
    training = run.setting.to_json(), data_of(run), logs, wording
    return digest([scoring, training, signature_notes(run, without=_VARY_BY_SEED), system_of(run)])


def attempt_key(run: RunResult) -> Hashable:
    """Tell which runs were meant as seeds of one another, though the task's data may have changed between them."""
    return run.task, run.split, run.setting, conditions_of(run), system_of(run)


def folds_key(run: RunResult) -> Hashable:
    """Tell which runs are one model's published folds. A sweep may give each its own options, even its encoder."""
    return run.task, run.split, run.setting, conditions_of(run), run.model


def average_key(run: RunResult) -> Hashable:
    """Tell which runs may be averaged over a suite's tasks or a task's target domains."""
    budget = run.setting.model_copy(update={"unit": None, "target": None})  # What a shot is depends on the task.
    return run.split, budget, conditions_of(run), model_of(run)


def contest_key(group: Group, other_data: Sequence[str]) -> str:
    """Tell which groups may be ranked against each other. `other_data` has the group's `data_notes` among the rest."""
    first = group[0]
    return digest(
        [scoring_of(first), first.setting.to_json(), other_data, conditions_of(first), flattering_notes(group)]
    )


def share_shots(one: Sequence[RunResult], other: Sequence[RunResult]) -> bool:
    """Tell whether each seed drew training rows of its own, and the same ones for both systems."""
    first, second = ([(run.seed, run.data.get("train")) for run in runs] for runs in (one, other))
    return first == second and len({rows for _, rows in first}) > 1


def episodes_key(run: RunResult) -> Hashable:
    """Tell which runs met the same episodes, with a source or without."""
    setting = run.setting
    return scoring_of(run), run.seed, setting.shots, setting.episodes, run.data.get("train"), data_of(run).train


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Gather the items by their keys, in the order in which they come."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def notes_of(group: Group) -> list[str]:
    """List all that keeps a group's score from being a plain recipe's on the plain benchmark.

    Every run is asked, since the folds of one sweep may each have their own changes.
    """
    changes = [change for run in group for change in run.changes]
    return list(dict.fromkeys([*_notes(group, _NOTED_FIELDS), *changes]))


def flattering_notes(group: Group) -> list[str]:
    """List the notes that may flatter a group's score."""
    return _notes(group, FLATTERING)


def signature_notes(run: RunResult, *, without: Collection[str] = ()) -> list[str]:
    """List the conditions, flattering fields and remarks in a run's signature, `without` some fields."""
    return run.signature.parts([field for field in _NOTED_FIELDS if field not in without])


def data_notes(run: RunResult, others: Iterable[RunResult], parts: Sequence[str] = DataDigests._fields) -> list[str]:
    """Note each of the `parts` of a run's data for which another run had other rows.

    A part that a run does not record, such as the training rows of another system, differs from none.
    """
    own, theirs = data_of(run), list(map(data_of, others))
    notes = []
    for part in parts:
        rows = getattr(own, part)
        if rows and any(getattr(other, part) not in (None, rows) for other in theirs):
            notes.append(f"{part}:{rows[:8]}")
    return notes


def training_notes(run: RunResult, others: Iterable[RunResult]) -> list[str]:
    """Note where another run of the same task and setting was trained on other data."""
    place = run.task, run.split, run.setting
    rivals = [other for other in others if (other.task, other.split, other.setting) == place]
    return data_notes(run, rivals, TRAINING_DATA)


def earlier_metrics(group: Group) -> list[str]:
    """Note runs whose stored scores may have let predictions go free that today's metrics charge for.

    A positive label's F1 and a plain state's did so only with missing or faulty predictions, which were warned of.
    """
    first = group[0]
    if not _has_earlier_metrics(first):
        return []
    had_faults = any(run.missing or run.warnings for run in group)
    if had_faults or "micro_f1" in first.metrics or BY_TURN in first.metrics:
        return [f"metrics:{first.metrics_version}"]
    return []


def _notes(group: Group, fields: Collection[str]) -> list[str]:
    in_signatures = [part for run in group for part in run.signature.parts(fields)]
    notes = [*_other_version(group[0]), *earlier_metrics(group), *in_signatures, *_some_folds(group)]
    return list(dict.fromkeys(notes))


def _other_version(run: RunResult) -> list[str]:
    """Note a run whose task had other rows or descriptions than it has today."""
    if run.registered and _todays_version(run.task) not in (None, run.task_version):
        return [f"v:{run.task_version}"]
    return []


def _has_earlier_metrics(run: RunResult) -> bool:
    is_built_in = run.registered and _todays_version(run.task) is not None
    if is_built_in or run.metrics_version == METRICS_VERSION or run.leads_with_intents:
        return False
    return any(name in run.metrics for name in ("f1", "micro_f1", "slot_f1", BY_TURN))


@cache
def _todays_version(task: str) -> int | None:
    path = shipped(TASK_PACKAGE).get(task)
    return read_toml(path).get("version", 1) if path else None


def _some_folds(group: Group) -> list[str]:
    """Note a mean over only some published folds, which is on other rows than one over all.

    Its key is `fold:`, since `folds:` is the count of a cross-validation.
    """
    folds = [str(run.signature.fold) for run in group if run.signature.fold is not None]
    if folds and len(folds) < REGIMES[group[0].setting.name].runs:
        return [f"fold:{'+'.join(folds)}"]
    return []
