"""Problems in a task's rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain
from typing import NamedTuple

from dialoglue.data.row import Fault, Row
from dialoglue.data.scripts import LATIN, encoder_advice, main_scripts, sampled, script_of, told_by_emoji
from dialoglue.kinds import Kind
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
    with_empty_fields,
)
from dialoglue.registry.schema_faults import schema_faults
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.support.documents import Result
from dialoglue.support.errors import InputError, counted
from dialoglue.support.garbage import collector_paused
from dialoglue.types import Example, Record, Schema, plain_words
from dialoglue.types.row_hashes import Trace, copy_marks, dialogue_trace, replies_in, turn_key, units_of
from dialoglue.types.same_text import may_repeat, text_keys
from dialoglue.types.spellings import label_key

_RARE_BELOW = 5
_LOOSE_MARKUP = re.compile(r"""\[[^\[\]]+\] +(\(\S+\)|\{\s*"entity")""")
PROBLEMS = {
    "invalid": ("error", "invalid row"),
    "empty_text": ("error", "empty text"),
    "conflict": ("error", "conflicting label"),
    "label_spelling": ("error", "inconsistent label spelling"),
    "schema": ("error", "schema fault"),
    "unknown_script": ("warning", "unreadable script"),
    "overlap": ("warning", "overlap"),
    "duplicate": ("warning", "duplicate"),
    "unseen_label": ("warning", "unseen label"),
    "undeclared": ("warning", "undeclared name"),
    "rare_label": ("warning", "rare label"),
    "label_spaces": ("warning", "padded label"),
    "span_spaces": ("warning", "padded span"),
    "markup": ("warning", "broken annotation"),
}
"""Each one's severity, and what a summary calls it. A run mends or refuses each error."""
_KEPT_AS: dict[str, Fault] = {"empty_text": "empty_texts", "conflict": "conflicts", "label_spelling": "spellings"}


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


@dataclass(frozen=True)
class _Split:
    """A split's valid rows, each with its place for messages."""

    places: list[str]
    rows: list[Example]
    edges: Sequence[int] = ()
    """Once they are `in_units`, where each unit begins, and where the last ends."""

    @classmethod
    def by_id(cls, rows: list[Example]) -> "_Split":
        return cls([row.id for row in rows], rows)

    def in_units(self, kind: Kind) -> "_Split":
        if all(kind.unit(row) == row.id for row in self.rows):
            return _Split(self.places, self.rows, range(len(self.rows) + 1))
        places, units = dict(zip(map(id, self.rows), self.places, strict=True)), units_of(kind, self.rows)
        rows = list(chain.from_iterable(units))
        return _Split([places[id(row)] for row in rows], rows, [0, *accumulate(map(len, units))])

    @property
    def starts(self) -> Sequence[int]:
        return self.edges[:-1]

    def units(self, name: str, numbers: Iterable[int] | None = None) -> Iterator[_Seen]:
        """Yield these units, or all, if they are labelled. `name` is the split's."""
        for number in range(len(self.starts)) if numbers is None else numbers:
            start, end = self.edges[number], self.edges[number + 1]
            if self.rows[start].target is not None:
                yield _Seen(name, self.places[start], self.rows[start:end])


_Firsts = dict[tuple[str | None, str], _Seen]
"""The first copy of each text, by its language, if that is a target, and its key."""


@collector_paused()
def check(task: TaskLike) -> Record:
    """Find every problem in a task's data, by file and row.

    Args:
        task: A task's name, the path of its card or its data, the data itself, or a `Task`.

    Returns:
        What `dialoglue check` prints as JSON, with the counts `errors` and `warnings`, and `problems`. Each has its
        `problem`, `severity`, `where` and `detail`.

    Examples:
        >>> dialoglue.check("demo-intents")["errors"]
        0
    """
    return check_files(load_task(task)).to_json()


def check_files(task: Task) -> CheckReport:
    if task.user_copy is not None:
        splits = {split: _Split.by_id(task.split(split)) for split in task.card.main_splits}
        return _Checker(task, checks_scripts=True).report(splits)
    checker, card = _Checker(task, checks_scripts=True), task.card
    checker.check_schema()
    files = task.loader.unchecked_rows([*card.main_splits, *(split for split in card.splits if split not in SPLITS)])
    return checker.report({split: checker.valid(split, rows) for split, rows in files.items()})


@collector_paused()
def check_examples(task: Task, splits: Iterable[str] = SPLITS) -> CheckReport:
    """Check the rows that a run reads, which are known by their ids. Refuse the errors that reading has not mended."""
    rows = {split: task.split(split) for split in splits}
    report = _Checker(task).report({split: _Split.by_id(examples) for split, examples in rows.items()})
    if report.errors:
        for split in rows:
            task.refuse_conflicts(split)
    return report


class _Checker:
    def __init__(self, task: Task, *, checks_scripts: bool = False) -> None:
        """Start with no problems found. A run leaves the scripts to its own encoder."""
        self._checks_scripts = checks_scripts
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
        self._conflicts: list[Problem] = []
        """Those within the split that is being read."""

    @cached_property
    def _bare_schema(self) -> Schema | None:
        """Give the card's schema, if that is all which a model can learn from."""
        task = self._task
        if task.has_training_rows or task.card.diagnostic or not task.card.declares_schema:
            return None
        return declared_schema(task.loader, Schema(task.kind.name))

    def check_schema(self) -> None:
        for fault in schema_faults(self._bare_schema) if self._bare_schema else ():
            self._note("schema", self._task.location.name, fault)

    def valid(self, split: str, rows: list[Row]) -> _Split:
        """Read the rows, and note those that cannot be."""
        valid, read = _Split([], []), self._task.loader.reader(split)
        for row, record in zip(rows, self._kind.numbered((row.record for row in rows), f"{split}-"), strict=True):
            if isinstance(label := record.get("label"), str) and label.strip() not in (label, ""):
                self._note("label_spaces", row.where, f"{label!r} is read as {label.strip()!r}")
            try:
                valid.rows.append(read(record))
                valid.places.append(row.where)
            except InputError as error:
                self._note("invalid", row.where, str(error))
                self._rows[split] += 1
        return valid

    def report(self, given: Mapping[str, _Split]) -> CheckReport:
        """Check the splits, and gather their problems. The usual three splits come first."""
        splits = {name: split.in_units(self._kind) for name, split in given.items()}
        for name, split in splits.items():
            self._rows[name] += len(split.rows)
            self._check_rows(split)
            self._count_labels(name, split)
        self._check_copies(splits)
        self._check_dialogues(splits)
        self._check_labels()
        self._check_in_schema()
        self._check_scripts(splits.values() if self._checks_scripts else ())
        problems = list(chain.from_iterable(self._found.values()))
        errors = sum(problem.severity == "error" for problem in problems)
        counts = {name: self._rows[name] for name in splits}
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

    def _check_rows(self, split: _Split) -> None:
        empty = {row.id for row in with_empty_fields(split.rows)}
        for where, row in zip(split.places, split.rows, strict=True):
            if empty and row.id in empty:
                for field in empty_fields(row):
                    self._note("empty_text", where, f"the {field} is empty", is_meant=self._kind.dialogues is not None)
            for slot, start, end in getattr(row.target, "spans", ()):
                if (value := row.text[start:end]) != value.strip():
                    self._note("span_spaces", where, f"{slot} {value!r} has white space at an edge")
            if "] " in row.text and hasattr(row.target, "spans") and (loose := _LOOSE_MARKUP.search(row.text)):
                self._note(
                    "markup", where, f"{loose[0]!r:.60} stays in the text. If it marks a slot, remove the space after ]"
                )
            if self._declared is not None and row.target is not None:
                self._check_declared(where, row, self._declared)

    def _count_labels(self, name: str, split: _Split) -> None:
        """Count the rows that use each label, and find the first use of each new one."""
        kind, targets = self._kind, [row.target for row in split.rows if row.target is not None]
        if kind.intents and kind.name != "intent":  # Only those beside slots.
            self._intents.update(chain.from_iterable(map(kind.intents.of, targets)))
        self._uses[name] = Counter(chain.from_iterable(map(set, map(kind.labels, targets))))
        total = len(self._uses[name].keys() | self._first_use)
        for where, row in zip(split.places, split.rows, strict=True):
            if len(self._first_use) == total:
                break
            for label in () if row.target is None else kind.labels(row.target):
                self._first_use.setdefault(label, where)

    def _check_copies(self, splits: Mapping[str, _Split]) -> None:
        """Compare rows, or whole dialogues: single turns such as "thanks" are bound to repeat.

        Copies begin with the same text, so only units that do are looked at.
        """
        places = may_repeat(text_keys([split.rows[start].text for split in splits.values() for start in split.starts]))
        end, replies = 0, replies_in(self._kind, splits["train"].rows if "train" in splits else ())
        for name, split in splits.items():
            first, end, self._conflicts = end, end + len(split.starts), []
            for seen in split.units(name, [place - first for place in places if first <= place < end]):
                if key := input_key(self._kind, seen.unit, replies):
                    self._compare(key, seen)
            if self._conflicts and not conflicts_beyond_noise(self._kind, split.rows):
                self._conflicts = [one.model_copy(update={"severity": "warning"}) for one in self._conflicts]
            self._found["conflict"] += self._conflicts

    def _check_declared(self, where: str, row: Example, declared: Schema) -> None:
        """Note the first use of each name that the services' schema lacks."""
        for name in outside_schema(row.target, declared):
            if name not in self._undeclared:
                self._undeclared.add(name)
                self._note("undeclared", where, f"the services' schema does not have {name}")

    def _check_dialogues(self, given: Mapping[str, _Split]) -> None:
        """Note the dialogues that copy one of an earlier split without being wholly the same."""
        if not self._kind.dialogues or self._task.is_shipped:
            return
        units = (seen for name, split in given.items() if name in SPLITS for seen in split.units(name))
        dialogues = [(dialogue_trace(one.unit), key, one) for one in units if (key := input_key(self._kind, one.unit))]
        marks, earlier = copy_marks([trace for trace, _, _ in dialogues]), dict[Trace, _Seen]()
        splits: dict[str, str] = {}
        for trace, key, seen in dialogues:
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
        words = _quoted(plain_words(" ".join(text for row in seen.unit for text in kind.utterances(row))))
        if turn := turn_key(kind, seen.unit[0]):
            words += f" after {_quoted(seen.unit[0].system or '')}"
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
        elif self._are_alike(repeated := twin or first, seen) and turn_key(kind, repeated.unit[0]) == turn:
            self._note("duplicate", seen.where, f"{words} repeats {repeated.where}")

    def _are_alike(self, one: _Seen, other: _Seen) -> bool:
        kind = self._kind
        if list(map(kind.meaning, one.unit)) == list(map(kind.meaning, other.unit)):
            return True
        return labelling(kind, one.unit) == labelling(kind, other.unit)

    def _is_left_out(self, one: _Seen, other: _Seen) -> bool:
        is_published = self._task.is_shipped or self._task.card.published
        return not is_published and {one.split, other.split} == {"train", "test"}

    def _check_scripts(self, splits: Collection[_Split]) -> None:
        """Note a script that the default encoder cannot read.

        The recipes' encoders share BERT's English vocabulary, so this needs neither them nor a network.
        """
        said = self._kind.utterances
        samples = [sampled(list(chain.from_iterable(map(said, split.rows)))) for split in splits]
        found = dict.fromkeys(chain.from_iterable(map(main_scripts, samples)))
        if scripts := [script for script in found if script != LATIN]:
            rows = (placed for split in splits for placed in zip(split.places, split.rows, strict=True))
            where = next(where for where, row in rows if scripts[0] in map(script_of, "".join(said(row))))
            detail = f"the default encoder has an English vocabulary, and cannot read {' or '.join(scripts)} texts."
            self._note("unknown_script", where, f"{detail} {encoder_advice(scripts)}")
        elif lost := told_by_emoji(list(chain.from_iterable(samples))):
            rows = (placed for split in splits for placed in zip(split.places, split.rows, strict=True))
            where = next(where for where, row in rows if any(text.startswith(lost[0]) for text in said(row)))
            detail = (
                f"many texts differ only in emoji, such as {lost[0]!r:.60}, and the default encoder cannot read emoji."
            )
            self._note(
                "unknown_script", where, f"{detail} `run` switches to an encoder that can, or else stops with an error."
            )

    def _check_in_schema(self) -> None:
        """Note the rows' names that a model from the schema cannot predict. Those of services are noted by row."""
        if (schema := self._bare_schema) is None or self._declared is not None or self._kind.name == "calls":
            return
        known = set(map(label_key, (*schema.labels, *schema.slots, schema.out_of_scope or "")))
        for label, where in self._first_use.items():
            if label_key(label) not in known:
                self._note("undeclared", where, f"the schema does not have {label!r}, so it is never predicted")

    def _check_labels(self) -> None:
        spellings: dict[tuple[bool, str], str] = {}
        is_mended = "spellings" not in self._task.kept
        names = {label: label_key(label) if is_mended else label for label in self._first_use}
        uses: Counter[str] = Counter()
        for label, count in self._uses["train"].items():
            uses[names[label]] += count
        for label, where in self._first_use.items():
            first, trained = spellings.setdefault((label in self._intents, label_key(label)), label), uses[names[label]]
            if label[:1] in "\"'" and label[:1] == label[-1:] and self._kind.name in ("slots", "multilabel"):
                self._note("markup", where, f"the quotes are part of the name {label}. Remove them")
            if first != label:
                self._note("label_spelling", where, f"{label!r} differs from {first!r} only in its spelling")
                if is_mended:
                    continue
            if not trained and self._rows["train"] and label != self._task.card.out_of_scope:
                self._note("unseen_label", where, f"{label!r} is in no training row")
            elif 0 < trained < _RARE_BELOW:
                self._note("rare_label", where, f"{label!r} is in only {counted(trained, 'training row')}")


def _quoted(text: str) -> str:
    """Quote a text, or only the start of a long one."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
