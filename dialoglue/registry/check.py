"""Problems in a task's rows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from dialoglue.data.row import Fault, Row
from dialoglue.data.scripts import LATIN, encoder_advice, main_scripts, sampled, script_of
from dialoglue.kinds.frames import outside_schema
from dialoglue.registry.cards import COACH_SPLIT, FEW, SPLITS
from dialoglue.registry.loader import declared_schema
from dialoglue.registry.names import load_task
from dialoglue.registry.repairs import (
    conflict_key,
    conflicts_beyond_noise,
    empty_fields,
    input_key,
    labelling,
)
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.support.documents import Result
from dialoglue.support.errors import InputError, counted
from dialoglue.types import Example, Record, Schema, plain_words
from dialoglue.types.row_hashes import Trace, copy_marks, trace_of, units_of
from dialoglue.types.spellings import label_key

_RARE_BELOW = 5
PROBLEMS = {
    "invalid": ("error", "invalid row"),
    "empty_text": ("error", "empty text"),
    "conflict": ("error", "conflicting label"),
    "label_spelling": ("error", "label respelling"),
    "unknown_script": ("warning", "unreadable script"),
    "overlap": ("warning", "overlap"),
    "duplicate": ("warning", "duplicate"),
    "unseen_label": ("warning", "unseen label"),
    "undeclared": ("warning", "undeclared name"),
    "rare_label": ("warning", "rare label"),
    "label_spaces": ("warning", "padded label"),
    "span_spaces": ("warning", "padded span"),
}
"""Each one's severity, and what a summary calls it. A run mends or refuses each error."""
_KEPT_AS: dict[str, Fault] = {"empty_text": "empty_texts", "conflict": "conflicts", "label_spelling": "spellings"}
Placed = tuple[str, Example]


class Problem(Result):
    problem: str
    severity: str
    where: str
    detail: str


class CheckReport(Result):
    task: str
    rows: dict[str, int]
    errors: int
    warnings: int
    problems: list[Problem]

    @property
    def summary(self) -> str:
        counts = Counter(found.problem for found in self.problems)
        return ", ".join(counted(count, PROBLEMS[name][1]) for name, count in counts.items()) or "no problems"


class _Seen(NamedTuple):
    split: str
    where: str
    unit: list[Example]


_Firsts = dict[tuple[str | None, str], _Seen]
"""The first copy of each text, by its language, if that is a target, and its key."""


def check(task: TaskLike) -> Record:
    """Find every problem in a task's data, by file and row.

    Args:
        task: A task's name, the path of its card or its data, or a `Task`.

    Returns:
        What `dialoglue check` prints as JSON, with the counts `errors` and `warnings`, and `problems`.

    Examples:
        >>> dialoglue.check("demo-intents")["errors"]
        0
    """
    return check_files(load_task(task)).to_json()


def check_files(task: Task) -> CheckReport:
    if task.user_copy is not None:
        splits = {split: ((row.id, row) for row in task.split(split)) for split in task.card.main_splits}
        return _Checker(task, checks_scripts=True).report(splits)
    checker, card = _Checker(task, checks_scripts=True), task.card
    files = task.loader.unchecked_rows([*card.main_splits, *(split for split in card.splits if split not in SPLITS)])
    return checker.report({split: checker.valid(split, rows) for split, rows in files.items()})


def check_examples(task: Task, splits: Iterable[str] = SPLITS) -> CheckReport:
    """Check the rows that a run reads, which are known by their ids. Refuse the errors that reading has not mended."""
    rows = {split: task.split(split) for split in splits}
    report = _Checker(task).report({split: ((row.id, row) for row in examples) for split, examples in rows.items()})
    if report.errors:
        for split in rows:
            task.refuse_conflicts(split)
    return report


class _Checker:
    def __init__(self, task: Task, *, checks_scripts: bool = False) -> None:
        """Start with no problems found. A run leaves the scripts to its own encoder."""
        self._checks_scripts = checks_scripts
        self._said: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._task, self._kind = task, task.kind
        self._found: dict[str, list[Problem]] = {name: [] for name in PROBLEMS}
        self._texts: _Firsts = {}
        self._punctuated_texts: _Firsts = {}
        self._declared = declared_schema(task.loader, Schema(task.kind.name)) if task.card.services else None
        self._undeclared: set[str] = set()
        self._intents: set[str] = set()
        """Of a slot task, where one may be spelt like a slot."""
        self._first_use: dict[str, str] = {}
        self._uses: dict[str, Counter[str]] = defaultdict(Counter)
        self._rows: Counter[str] = Counter()
        self._dialogues: list[tuple[Trace, str, _Seen]] = []
        self._conflicts: list[Problem] = []
        """Those within the split that is being read."""

    def valid(self, split: str, rows: list[Row]) -> Iterator[Placed]:
        ids: set[str] = set()
        for row, record in zip(rows, self._kind.numbered((row.record for row in rows), f"{split}-"), strict=True):
            if isinstance(label := record.get("label"), str) and label.strip() not in ("", label):
                self._note("label_spaces", row.where, f"{label!r} is read as {label.strip()!r}")
            try:
                yield row.where, self._task.loader.read_once(split, record, ids)
            except InputError as error:
                self._note("invalid", row.where, str(error))
                self._rows[split] += 1

    def report(self, splits: Mapping[str, Iterable[Placed]]) -> CheckReport:
        """Check the splits, and gather their problems. The usual three splits come first."""
        for split, rows in splits.items():
            placed, self._conflicts = list(rows), []
            places = {row.id: where for where, row in placed}
            for unit in units_of(self._kind, (row for _, row in placed)):
                self._check_unit(split, [(places[row.id], row) for row in unit])
            if self._conflicts and not conflicts_beyond_noise(self._kind, [row for _, row in placed]):
                self._conflicts = [one.model_copy(update={"severity": "warning"}) for one in self._conflicts]
            self._found["conflict"] += self._conflicts
        self._check_dialogues()
        self._check_labels()
        self._check_scripts()
        problems = list(chain.from_iterable(self._found.values()))
        errors = sum(problem.severity == "error" for problem in problems)
        counts = {split: self._rows[split] for split in splits}
        warnings = len(problems) - errors
        return CheckReport(task=self._task.name, rows=counts, errors=errors, warnings=warnings, problems=problems)

    def _problem(self, problem: str, where: str, detail: str, *, is_meant: bool = False) -> Problem:
        """Make a problem with its severity.

        What a card vouches for is no error, and a benchmark's rows are as they are published.
        """
        is_meant = is_meant or _KEPT_AS.get(problem) in self._task.kept
        severity = "warning" if is_meant else PROBLEMS[problem][0]
        return Problem(problem=problem, severity=severity, where=where, detail=detail)

    def _note(self, problem: str, where: str, detail: str, *, is_meant: bool = False) -> None:
        self._found[problem].append(self._problem(problem, where, detail, is_meant=is_meant))

    def _check_unit(self, split: str, rows: list[Placed]) -> None:
        """Check a row, or a whole dialogue: single turns such as "thanks" are bound to repeat."""
        kind = self._kind
        self._rows[split] += len(rows)
        for where, row in rows:
            if self._checks_scripts:
                self._said[split] += ((where, text) for text in kind.utterances(row))
            for field in empty_fields(row):
                self._note("empty_text", where, f"the {field} is empty", is_meant=kind.dialogues is not None)
            if row.target is None:
                continue
            for flaw in _padded_spans(row):
                self._note("span_spaces", where, f"{flaw} has white space at an edge")
            self._check_declared(where, row)
            if kind.intents and kind.name != "intent":  # Only those beside slots.
                self._intents.update(kind.intents.of(row.target))
            for label in dict.fromkeys(kind.labels(row.target)):
                self._first_use.setdefault(label, where)
                self._uses[split][label] += 1
        unit = [row for _, row in rows]
        if unit[0].target is not None and (key := input_key(kind, unit)):
            self._compare(key, seen := _Seen(split, rows[0][0], unit))
            if kind.dialogues and split in SPLITS and not self._task.is_shipped:
                self._dialogues.append((trace_of((row.context["system"], row.text) for row in unit), key, seen))

    def _check_declared(self, where: str, row: Example) -> None:
        """Note the first use of each name that the services' schema lacks."""
        if self._declared is None:
            return
        for name in outside_schema(row.target, self._declared):
            if name not in self._undeclared:
                self._undeclared.add(name)
                self._note("undeclared", where, f"the services' schema does not have {name}")

    def _check_dialogues(self) -> None:
        """Note the dialogues that copy one of an earlier split without being wholly the same."""
        marks, earlier = copy_marks([trace for trace, _, _ in self._dialogues]), dict[Trace, _Seen]()
        splits: dict[str, str] = {}
        for trace, key, seen in self._dialogues:
            is_noted = splits.setdefault(key, seen.split) != seen.split
            copies = (earlier[mark] for mark in marks[trace] if mark in earlier)
            first = next((one for one in copies if one.split != seen.split), None)
            if first and not is_noted:
                self._note("overlap", seen.where, f"this dialogue copies that in {first.split} at {first.where}")
            earlier.setdefault(marks[trace][0], seen)

    def _earlier(self, firsts: _Firsts, key: str, seen: _Seen) -> _Seen | None:
        """Find where the text should not have been already.

        Languages may share texts, and few-shot rows repeat train's.
        """
        split, language = seen.split, self._task.card.language_of(seen.split)
        if (split in SPLITS or language) and (first := firsts.setdefault((language, key), seen)) is not seen:
            return first
        if split in (*SPLITS, COACH_SPLIT) or (usual := firsts.get((None, key))) is None:
            return None
        return usual if usual.split == ("test" if split.startswith((FEW, "train")) else "train") else None

    def _compare(self, key: str, seen: _Seen) -> None:
        kind = self._kind
        twin = self._earlier(self._punctuated_texts, conflict_key(kind, seen.unit), seen)
        if (first := self._earlier(self._texts, key, seen)) is None:
            return
        words = f"{plain_words(' '.join(text for row in seen.unit for text in kind.utterances(row)))!r:.60}"
        if twin and not self._are_alike(twin, seen):
            # Across splits it is mended with the overlap, or else it changes no test score.
            detail, is_within = f"{words} is labelled differently at {twin.where}", twin.split == seen.split
            is_meant = not (is_within or self._is_left_out(twin, seen))
            conflict = self._problem("conflict", seen.where, detail, is_meant=is_meant)
            (self._conflicts if is_within else self._found["conflict"]).append(conflict)
        if first.split != seen.split:
            detail = f"{words} is in {seen.split}, and in {first.split} at {first.where}"
            may_be_stock = seen.unit[0].conversation is not None  # A log's stock phrase stays in training.
            outcome = "; training leaves its copy out" if self._is_left_out(first, seen) and not may_be_stock else ""
            self._note("overlap", seen.where, detail + outcome)
        elif self._are_alike(repeated := twin or first, seen):
            self._note("duplicate", seen.where, f"{words} repeats {repeated.where}")

    def _are_alike(self, one: _Seen, other: _Seen) -> bool:
        kind = self._kind
        if list(map(kind.meaning, one.unit)) == list(map(kind.meaning, other.unit)):
            return True
        return labelling(kind, one.unit) == labelling(kind, other.unit)

    def _is_left_out(self, one: _Seen, other: _Seen) -> bool:
        is_published = self._task.is_shipped or self._task.card.published
        return not is_published and {one.split, other.split} == {"train", "test"}

    def _check_scripts(self) -> None:
        """Note a script that the default encoder cannot read.

        The recipes' encoders share BERT's English vocabulary, so this needs neither them nor a network.
        """
        parts = (main_scripts(sampled([text for _, text in said])) for said in self._said.values())
        if scripts := [script for script in dict.fromkeys(chain.from_iterable(parts)) if script != LATIN]:
            said = chain.from_iterable(self._said.values())
            where = next(where for where, text in said if scripts[0] in map(script_of, text))
            detail = f"the default encoder has an English vocabulary, and cannot read {' or '.join(scripts)} texts."
            self._note("unknown_script", where, f"{detail} {encoder_advice(scripts)}")

    def _check_labels(self) -> None:
        spellings: dict[tuple[bool, str], str] = {}
        is_mended = "spellings" not in self._task.kept
        names = {label: label_key(label) if is_mended else label for label in self._first_use}
        uses = Counter(names[label] for label in self._uses["train"].elements())
        for label, where in self._first_use.items():
            first, trained = spellings.setdefault((label in self._intents, label_key(label)), label), uses[names[label]]
            if first != label:
                self._note("label_spelling", where, f"{label!r} differs from {first!r} only in its spelling")
                if is_mended:
                    continue
            if not trained and self._rows["train"] and label != self._task.card.out_of_scope:
                self._note("unseen_label", where, f"{label!r} is in no training row")
            elif 0 < trained < _RARE_BELOW:
                self._note("rare_label", where, f"{label!r} is in only {counted(trained, 'training row')}")


def _padded_spans(row: Example) -> list[str]:
    """Describe each of a row's spans that has white space at an edge."""
    values = ((slot, row.text[start:end]) for slot, start, end in getattr(row.target, "spans", ()))
    return [f"{slot} {value!r}" for slot, value in values if value != value.strip()]
