"""NeMo's folder for intents and slots: SPLIT.tsv and SPLIT_slots.tsv hold numbers, which two dictionaries name."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dialoglue.data.formats.tagged import tagged_rows
from dialoglue.data.row import Row, split_named
from dialoglue.support.errors import InputError, counted
from dialoglue.support.files import numbered_lines, read_text
from dialoglue.support.notices import inform

INTENTS_FILE, _SLOTS_FILE = "dict.intents.csv", "dict.slots.csv"


def is_part(path: Path) -> bool:
    """Tell whether a file is a split of such a folder."""
    return path.suffix == ".tsv" and split_named(path.stem) is not None and path.with_name(INTENTS_FILE).is_file()


def read_folder(folder: Path) -> list[Row]:
    if not (parts := list(filter(is_part, sorted(folder.iterdir())))):
        raise InputError(f"{folder} has NeMo's {INTENTS_FILE}, but no train.tsv, dev.tsv or test.tsv beside it.")
    inform(f"{folder}: reading NeMo's format for intents and slots.")
    return [Row(row.where, row.record | {"split": path.stem}) for path in parts for row in read(path)]


def read(path: Path) -> Iterator[Row]:
    """Read one split. Under its header, a line has a text, a tab, and the numbers of its intents between commas."""
    intents, rows = _names(path.with_name(INTENTS_FILE)), list[Row]()
    for number, line in numbered_lines(read_text(path)):
        where, (text, _, cell) = f"{path}, line {number}", line.strip().rpartition("\t")
        if rows or cell.strip().lower() != "label":
            labels = _named(where, cell.split(","), intents, INTENTS_FILE)
            rows.append(Row(where, {"text": " ".join(text.split()), "label": labels}))
    slots_path = path.with_name(f"{path.stem}_slots.tsv")
    if not slots_path.is_file() and not path.with_name(_SLOTS_FILE).is_file():
        return iter(rows)
    slots = _names(path.with_name(_SLOTS_FILE))
    lines = numbered_lines(read_text(slots_path))
    tags = [_named(f"{slots_path}, line {number}", line.split(), slots, _SLOTS_FILE) for number, line in lines]
    if len(tags) != len(rows):
        raise InputError(
            f"{slots_path} has {counted(len(tags), 'line')} for {counted(len(rows), 'text')}. Give each text one line."
        )
    return tagged_rows(list(zip(rows, tags, strict=True)))


def _names(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).rstrip().split("\n")]


def _named(where: str, numbers: Sequence[str], names: Sequence[str], dictionary: str) -> list[str]:
    for number in numbers:
        if not number.strip().isdecimal() or int(number) >= len(names):
            raise InputError(
                f"{where}: {number!r:.60} is not the number of a line of {dictionary}, from 0 to {len(names) - 1}."
            )
    return [names[int(number)] for number in numbers]
