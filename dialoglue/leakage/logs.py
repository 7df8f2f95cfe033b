"""Unlabelled text without its leaks: logs, and the lines of files that an encoder is pretrained on."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from dialoglue.kinds import Kind
from dialoglue.leakage.held_out import HeldOut, Leak
from dialoglue.leakage.screening import Screening
from dialoglue.splits import ALL, Stage
from dialoglue.support.errors import counted, first_few
from dialoglue.types import Example, text_key
from dialoglue.types.example import is_blank
from dialoglue.types.row_hashes import Trace, copied, dialogue_trace, is_telling, text_hash, turn_key, units_of


class Screened(NamedTuple):
    """Unlabelled rows, sorted into those that a model may read and the others."""

    rows: list[Example]
    """Without any answers."""
    test: list[Example]
    """Those that were left out for having the text of a test row."""
    validation: list[Example]
    repeats: int
    """Of a labelled row, or of an earlier text."""
    blanks: int

    @property
    def summary(self) -> str:
        """Say how many texts are taken, and how many are of no use. Copies of scored rows have a note of their own."""
        counts = {"validation text": len(self.validation), "repeat": self.repeats, "blank": self.blanks}
        others = ", ".join(counted(count, name) for name, count in counts.items() if count)
        taken = f"Taking {counted(len(self.rows), 'unlabelled text')}"
        return f"{taken}, and leaving out {others}." if others else f"{taken}."


def screened(
    kind: Kind,
    rows: Iterable[Example],
    labelled: Sequence[Example],
    validation: Sequence[Example],
    test: Sequence[Example] = (),
) -> Screened:
    """Sort out unlabelled rows. A dialogue is kept or left out whole."""
    keyed = _keyed_dialogues if kind.dialogues else _keyed_texts
    passages, known, validated, tested = keyed(kind, rows, labelled, validation, test)
    kept, in_test, in_validation, repeats, blanks = list[Example](), list[Example](), list[Example](), 0, 0
    for key, passage in passages:
        if all(is_blank(row.text) for row in passage):
            blanks += len(passage)
        elif key in tested:
            in_test += passage
        elif key in validated:
            in_validation += passage
        elif key in known:
            repeats += len(passage)
        else:
            known.add(key)
            kept += [row.without_answers() for row in passage]
    return Screened(kept, in_test, in_validation, repeats, blanks)


class _Keyed(NamedTuple):
    """Each unlabelled text or dialogue under a key, and the keys that copy a row of each split."""

    passages: Sequence[tuple[Hashable, list[Example]]]
    labelled: set[Hashable]
    validation: set[Hashable]
    test: set[Hashable]


def _keyed_texts(
    kind: Kind,
    rows: Iterable[Example],
    labelled: Sequence[Example],
    validation: Sequence[Example],
    test: Sequence[Example],
) -> _Keyed:
    """Key single texts.

    Context tells short replies apart. Logs may lack it, so a reply without any is held out in any context.
    """

    def asked(row: Example) -> tuple[int, str]:
        context = () if is_telling(row.text) else (*sorted(row.context.get("requested", ())), turn_key(kind, row))
        return said(kind, row), " ".join(filter(None, context))

    def keys(part: Sequence[Example]) -> set[Hashable]:
        return {key for text, context in map(asked, part) for key in ((text, context), (text, ""))}

    return _Keyed([(asked(row), [row]) for row in rows], set(map(asked, labelled)), keys(validation), keys(test))


def _keyed_dialogues(kind: Kind, rows: Iterable[Example], *splits: Sequence[Example]) -> _Keyed:
    """Key dialogues by their traces. Turns such as "thank you" recur everywhere, and make no dialogue a copy.

    Logs may lack the system's turns, so a dialogue without any is also compared with the users' side of each split.
    """

    def traces_in(part: Iterable[Example]) -> set[Trace]:
        distinct = {row.id: row for row in part}.values()  # A sample of a split may be listed beside the whole.
        return set(map(dialogue_trace, units_of(kind, distinct)))

    passages = [(dialogue_trace(turns), turns) for turns in units_of(kind, rows)]
    traces, copies = {trace for trace, _ in passages}, list[set[Hashable]]()
    one_sided = {trace for trace, turns in passages if len(turns) > 1 and not any(row.system for row in turns)}
    for split in splits:
        copies.append(set(copied(traces, traces_in(split))))
        if one_sided:
            copies[-1].update(copied(one_sided, traces_in(_users_side(split))))
    return _Keyed(passages, *copies)


def _users_side(turns: Iterable[Example]) -> list[Example]:
    return [replace(row, context={**row.context, "system": ""}) for row in turns]


def screened_for(screening: Screening, rows: Sequence[Example], stage: Stage) -> Screened:
    """Screen text for a stage. All validation and test rows are held out, whichever of them a run samples or scores."""
    selection = screening.selection
    kind, protocol = selection.task.kind, selection.protocol
    if protocol.scores_every_row:
        return screened(kind, rows, stage.train, [], protocol.rows(ALL))
    if selection.transfer:
        whole = selection.transfer.target("validation")
    else:
        whole = protocol.pools().get("validation_pool") or protocol.rows("validation")
    validation = [*whole, *stage.validation]
    if selection.split != "test":
        validation += screening.scored
    return screened(kind, rows, stage.train, validation, protocol.rows("test"))


def leaks_in_text(screening: Screening, found: Screened) -> list[Leak]:
    """Describe the texts that were left out and would have flattered the score, if there are any."""
    kind = screening.selection.task.kind
    splits = [screening.scored] if screening.selection.protocol.scores_every_row else screening.held_out.splits
    if kind.dialogues:  # A copy is of a whole dialogue, and not of every one that shares a turn with it.
        copies = [*found.test, *found.validation]
        place = f"the unlabelled text ({first_few([row.id for row in copies], 3)})"
        return HeldOut(kind, list(map(_users_side, splits))).leaks_in(place, [_users_side(copies)])
    held_out = {said(kind, row) for rows in splits for row in rows}
    copies = [row for row in (*found.test, *found.validation) if said(kind, row) in held_out]
    if not copies:
        return []
    texts = {said(kind, row) for row in copies}
    originals = [row for rows in splits for row in rows if said(kind, row) in texts]
    return [Leak(f"the unlabelled text ({first_few([row.id for row in copies], 3)})", len(copies), originals)]


def numbered(rows: Sequence[Example]) -> list[Example]:
    """Name the rows or dialogues of logs by their places, so that a run is the same wherever its file lies."""
    renamed, names = [], dict[str, str]()
    for number, row in enumerate(rows):
        if "dialogue" in row.context:
            name = names.setdefault(row.context["dialogue"], f"unlabelled-{len(names)}")
            renamed.append(replace(row, id=f"{name}:{row.context['turn']}", context={**row.context, "dialogue": name}))
        else:
            renamed.append(replace(row, id=f"unlabelled-{number}"))
    return renamed


def said(kind: Kind, row: Example) -> int:
    """Hash a row's texts without their context."""
    return text_hash(*kind.utterances(row))


def line_screen(held_out: Iterable[Example]) -> Callable[[str], bool]:
    """Make the test of whether a line of a text file is a held-out text, or has one as a turn that is not short."""
    keys = {text_key(row.text) for row in held_out}

    def is_held_out(line: str) -> bool:
        return any(text_key(text) in keys for text in (line, *filter(is_telling, line.split("\t"))))

    return is_held_out
