"""The scored rows that a stored model or encoder has seen, which are left out of its score."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from dialoglue.kinds import Kind
from dialoglue.leakage.screening import scored_rows, screening_of
from dialoglue.leakage.seen import Seen, SeenTexts
from dialoglue.registry.tasks import TASK_PACKAGE, Task
from dialoglue.splits import Selection
from dialoglue.splits.names import ALL, TRAINING_SPLITS, VALIDATION_SPLITS
from dialoglue.splits.perturbations.rows import perturbation_in
from dialoglue.support.documents import read_toml, shipped
from dialoglue.support.errors import InputError, counted
from dialoglue.support.notices import warn
from dialoglue.types import Example, text_key
from dialoglue.types.row_hashes import Trace, passages_of

Splits = Sequence[Sequence[Example]]
SEEN_KEY = "seen_in_training"
"""Of a prediction for a row that its model has trained on."""


@dataclass(frozen=True)
class SeenRows:
    """The ids of the scored rows that any of a system's seeds has met."""

    name: str
    trained: frozenset[str] = frozenset()
    """With their labels or as text alone."""
    validated: frozenset[str] = frozenset()
    """And not trained on."""
    is_known: bool = True

    @property
    def ids(self) -> frozenset[str]:
        return self.trained | self.validated

    def notes(self, rows: int, *, keep_seen: bool = False) -> list[str]:
        """Describe what is left out of so many scored rows, or with `keep_seen` what flatters their score."""
        notes = []
        if not self.is_known:
            notes.append(
                f"It is not known which rows {self.name} has seen, since it keeps no record of its training texts "
                "(models of version 0.1.0 keep none). Score it only on rows that are new to it."
            )
        for ids, how in ((self.trained, "has trained on"), (self.validated, "was validated on")):
            count = counted(len(ids), "row")
            if ids and keep_seen:
                notes.append(f"{self.name} {how} {count} of the {rows:,}, so its score is too high.")
            elif ids:
                notes.append(f"Left {count} of {rows:,} out of the score, which {self.name} {how}.")
        return notes

    def report(self, rows: int, *, keep_seen: bool = False) -> None:
        """Show its notes as warnings."""
        for note in self.notes(rows, keep_seen=keep_seen):
            warn(note)


def seen_by(selection: Selection, name: str, seeds: Iterable[Seen]) -> SeenRows:
    """Find the scored rows that a stored system has seen. Validation rows that are asked for are what they say."""
    screening = screening_of(selection)
    # The rows around a sample tell which turns are distinctive, and what a short reply follows.
    whole = scored_rows(replace(selection, limit=None)) if selection.limit else screening.scored
    seen = _find_seen_rows(name, selection.task, whole, seeds, screening.allowed)
    ids = {row.id for row in screening.scored}
    is_asked_for = selection.split in VALIDATION_SPLITS and not selection.task.card.hides("test")
    return replace(seen, trained=seen.trained & ids, validated=frozenset() if is_asked_for else seen.validated & ids)


def check_can_be_new(selection: Selection, seen: SeenRows) -> None:
    """Refuse to score rows that may be a model's training rows, where it cannot be known which of them it has seen."""
    if selection.perturbation is None and any(perturbation_in(row.id) for row in screening_of(selection).scored):
        raise InputError(
            f"The rows of {selection.task.name} are perturbed, so the rows that {seen.name} has trained on cannot be "
            "recognised among them. Give `evaluate` the clean rows, with `perturb=`. If all the rows are new to the "
            "model, give `keep_seen=True`."
        )
    if not seen.is_known and selection.split in (ALL, *TRAINING_SPLITS):
        raise InputError(
            f"It is not known which rows {seen.name} has trained on, and `split={selection.split!r}` may include them. "
            "If all the rows are new to the model, give `keep_seen=True`."
        )


def trained_or_read(kind: Kind, rows: Sequence[Example], seen: Seen) -> list[Example]:
    """Find the rows that a model has trained on, with their labels or as text, where no task says what is allowed."""
    if rows and perturbation_in(rows[-1].id):
        warn(
            "These rows are perturbed, so the rows that the model has trained on cannot be recognised among them. "
            "To leave such rows out, give `evaluate` the clean rows, with `perturb=`."
        )
    trained = seen.trained.rows_among(kind, rows) if seen.trained else []
    read = seen.unlabelled.rows_among(kind, rows, in_any_form=True) if seen.unlabelled else []
    found = set(map(id, trained + read))
    return [row for row in rows if id(row) in found]


def _find_seen_rows(
    name: str, task: Task, rows: Sequence[Example], seeds: Iterable[Seen], allowed: Callable[[], Splits]
) -> SeenRows:
    """Find the rows that a system has seen. `allowed` loads what the task itself gives a model that is scored on them.

    A text that is also there is no leak if it was only read, and a benchmark's own repeats never are.
    """
    records = list(seeds)
    beside = _dialogues(records)

    def among(texts: SeenTexts | None, *, in_any_form: bool = False) -> set[str]:
        found = texts.rows_among(task.kind, rows, in_any_form=in_any_form, beside=beside) if texts else []
        return {row.id for row in found}

    trained = set[str]().union(*(among(seen.trained) for seen in records))
    validated = set[str]().union(*(among(seen.validated) for seen in records))
    readers = (seen for seen in records if not (_is_one_benchmark(task, seen.benchmarks) and allowed()))
    read = set[str]().union(*(among(seen.unlabelled, in_any_form=True) for seen in readers))
    if read or ((trained or validated) and task.is_published):
        repeats = _repeats(task, rows, allowed(), records)
        read -= repeats
        # A model that has met other scored rows too did not keep to the splits, as one that was refitted did not.
        if task.is_published and repeats >= trained | validated:
            trained, validated = set(), set()
    is_known = all(seen.trained is not None for seen in records)
    return SeenRows(name, frozenset(trained | read), frozenset(validated - trained - read), is_known)


def _dialogues(records: Sequence[Seen]) -> set[Trace]:
    return {trace for seen in records if seen.trained for trace in seen.trained.dialogues}


def _repeats(task: Task, rows: Sequence[Example], allowed: Splits, records: Sequence[Seen]) -> set[str]:
    """Find the rows that the allowed splits copy, or have every text of."""
    kind = task.kind
    keys = {text_key(text) for split in allowed for row in split for text in kind.utterances(row)}
    repeats: set[str] = set()
    for passage in passages_of(kind, rows):
        if all(text_key(text) in keys for row in passage for text in kind.utterances(row)):
            repeats.update(row.id for row in passage)
    if not kind.dialogues:
        return repeats
    for seen in records:  # A dialogue is a copy before all of it is.
        for texts in filter(None, (seen.trained, seen.validated, seen.unlabelled)):
            repeats.update(
                row.id for row in texts.within(kind, allowed).rows_among(kind, rows, beside=_dialogues(records))
            )
    return repeats


def _is_one_benchmark(task: Task, names: frozenset[str] | None) -> bool:
    """Tell whether they and the task are all in one suite, on whose training text a paper pretrains one encoder."""
    return bool(names) and task.is_shipped and any(suite >= {task.name, *(names or ())} for suite in _suites())


@cache
def _suites() -> list[set[str]]:
    return [set(read_toml(path).get("tasks", ())) for path in shipped(TASK_PACKAGE).values()]


def in_one_suite(tasks: Sequence[Task]) -> bool:
    """Tell whether the tasks are all built in, and of one benchmark."""
    return all(task.is_shipped for task in tasks) and _is_one_benchmark(tasks[0], frozenset(t.name for t in tasks))
