"""The rows behind a path or a Hub id, and which files of a user's folder hold which split."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from dialoglue.data.assistants import detection as exports
from dialoglue.data.datasets import sgd
from dialoglue.data.files import SUFFIXES, read_file
from dialoglue.data.formats import nemo, tagged
from dialoglue.data.formats.columns import Columns, NoColumns
from dialoglue.data.formats.hub import HUB_ID, read_hub, read_saved
from dialoglue.data.formats.label_sheets import is_sheet
from dialoglue.data.formats.marks import with_split
from dialoglue.data.formats.unread import is_unread, refuse_unread
from dialoglue.data.row import Row, split_named
from dialoglue.data.schema_files import schema_in
from dialoglue.data.tables import format_of, is_binary_table, suffix_of
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.files import read_text
from dialoglue.support.limits import LONGEST_TEXT
from dialoglue.support.model_folders import holds_runs
from dialoglue.support.notices import inform, silenced, warn
from dialoglue.types.spans import OUTSIDE

_SAVED_DATASET = ("dataset_dict.json", "state.json")
_HASH = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{16,}")
_VARIANT = re.compile(r"(.*[\W_])?(v|version|rev|round|seed|fold|run|epoch|model|annotator)[\W_]?")
_SPLIT_HINTS = {
    "train": re.compile(r"trn|train(ing)?(set|data|\d+)"),
    "validation": re.compile(r"(dev|val|valid|eval)(set|data|[ab]|\d+)|validate|evaluation|tune|tuning"),
    "test": re.compile(r"test(set|data|[abs]|\d+)|tst|h[oe]ld(out)?|blind|unseen"),
}
"""The words of a file's name that only suggest a split."""
_LONGEST_HEADER = 1_000
_OUTPUT = re.compile(r"pred[a-z]*|answers?|outputs?|results?|hyps?|unlabell?ed")
_HAS_SLOTS = re.compile(r"\bB[-_]\w|\bspans\b|\bentities\b")
_SLOT_WORD = re.compile(r"slot|entit(y|ies)|span|mention|annotation")


def is_hub_id(name: str) -> bool:
    if not (parts := HUB_ID.fullmatch(name)):
        return False
    path = Path(parts["repository"])
    return not path.parent.exists() and suffix_of(path) not in SUFFIXES


def read_location(path: Path, columns: Columns) -> Iterable[Row]:
    if not path.exists() and is_hub_id(path.as_posix()):
        return read_hub(path.as_posix(), columns)
    if not path.is_dir():
        return read_file(path, columns)
    if (path / tagged.WORDS_FILE).is_file():
        columns.refuse_named(path, f"a folder with {tagged.WORDS_FILE}")
        if not (path / "seq.out").is_file():
            _refuse_other_tags(path, columns)
        return tagged.read_folder(path)
    if (path / nemo.INTENTS_FILE).is_file():
        columns.refuse_named(path, "NeMo's folder")
        return nemo.read_folder(path)
    if sgd.is_folder(path):
        return sgd.read_folder(path)
    if any((path / name).is_file() for name in _SAVED_DATASET):
        return read_saved(path, columns)
    inner = task_folders(path)
    rows = None if len(inner) > 1 or any(map(exports.is_project, inner)) else exports.read_folder(path, columns)
    return _from_folder(path, columns) if rows is None else rows


def task_folders(folder: Path) -> list[Path]:
    """List the folders inside that each hold a task, if this one holds none. DialoGLUE's download script makes such."""
    if not folder.is_dir() or split_files(folder) or exports.is_project(folder):
        return []
    inner = [entry for entry in data_entries(folder) if entry.is_dir()]
    return [entry for entry in inner if split_files(entry) or exports.is_project(entry) or task_folders(entry)]


def data_entries(folder: Path) -> list[Path]:
    """List what may hold a task's own rows."""
    sheets = sheets_in(folder)
    return [entry for entry in _entries(folder) if entry not in sheets]


def sheets_in(folder: Path) -> list[Path]:
    """List the sheets of `discover` that lie beside a task's rows. One that is named as a split is that split."""
    entries = _entries(folder)
    sheets = [entry for entry in entries if not split_named(entry.stem) and is_sheet(entry)]
    return sheets if len(sheets) < len(entries) else sheets[1:]


def _entries(folder: Path) -> list[Path]:
    """List what may hold rows: no hidden file, no lock file of a spreadsheet program and no folder of runs."""
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$")))
    return [entry for entry in entries if (not holds_runs(entry) if entry.is_dir() else suffix_of(entry) in SUFFIXES)]


def split_files(folder: Path) -> dict[str, list[Path]]:
    """Find each split's files in a folder.

    A name that is a split's wins over names that only hold one, such as train_0 or snips-train.
    """
    exact, loose = defaultdict(list), defaultdict(list)
    for entry in sorted(
        data_entries(folder), key=lambda path: -1 if path.is_dir() else SUFFIXES.index(suffix_of(path))
    ):
        stem = entry.name.partition(".")[0]
        if split := split_named(stem):
            exact[split].append(entry)
        elif len(found := splits_in_name(entry)) == 1:
            loose[found.pop()].append(entry)
    return {**loose, **{split: entries[:1] for split, entries in exact.items()}}


def splits_in_name(path: Path) -> set[str]:
    return set(filter(None, map(split_named, re.split(r"[\W_]+", path.name))))


def _from_folder(folder: Path, columns: Columns) -> Iterator[Row]:
    if len(inner := task_folders(folder)) == 1:
        if beside := [entry.name for entry in data_entries(folder) if entry != inner[0]]:
            inform(f"{folder}: reading {inner[0].name}, and not using {first_few(beside, 12)}.")
        yield from read_location(inner[0], columns)
        return
    if inner:
        raise InputError(f"{folder} holds several tasks. Name one: {first_few(inner, 10)}.")
    entries, splits = sgd.without_schema(data_entries(folder)), split_files(folder)
    if splits and "train" not in splits and (schema := schema_in(folder)):
        entries = [entry for entry in entries if entry != schema]
    _check_unread(folder, splits, columns)
    files = splits or {"": [entry for entry in entries if entry.is_file()]}
    for group in files.values():
        if not group:
            raise InputError(f"{folder} has no data files ({', '.join(SUFFIXES)}).")
        if len(group) > 1 and {suffix_of(path) for path in group} - {".yml", ".yaml"} and not _are_shards(group):
            raise InputError(
                f"{folder}: it is not clear which of these files to read: {first_few([path.name for path in group])}. "
                "Name one file, or call the files train, validation and test."
            )
    if unused := [entry.name for entry in entries if not any(entry in group for group in files.values())]:
        inform(f"{folder}: not using {first_few(unused, 12)}.")
    _refuse_dropped(folder, files, columns)
    without_columns = 0
    for split, group in files.items():
        for path in group:
            try:
                rows = list(read_location(path, columns))
            except NoColumns:  # The names may be meant for a file beside it.
                without_columns += 1
                if without_columns == sum(map(len, files.values())):
                    raise
                unnamed = Columns(
                    labelled=columns.labelled, unused=columns.unused, has_slots=columns.has_slots, keep=columns.keep
                )
                rows = list(read_location(path, unnamed))
            name = {"few": "train_10", "few5": "train_5"}.get(split, split)
            yield from with_split(rows, name, splits) if split else rows


def _are_shards(files: Sequence[Path]) -> bool:
    """Tell whether these are the Parquet files of one table.

    Their names differ only in hashes and one number, which is padded or counts from 0 or 1.
    """
    names = [re.split(r"(\d+)", _HASH.sub("", file.name.lower())) for file in files]
    if not all(map(_has_records, files)) or len({tuple(name[::2]) for name in names}) > 1:
        return False
    match [place for place, parts in enumerate(zip(*names, strict=True)) if len(set(parts)) > 1]:
        case []:
            return True
        case [place] if not _VARIANT.fullmatch(names[0][place - 1]):
            numbers = sorted(int(name[place]) for name in names)
            is_padded = all(len(name[place]) > 2 and name[place][0] == "0" for name in names)
            return is_padded or (numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(files))))
    return False


def _has_records(file: Path) -> bool:
    form = format_of(file)
    return form is not None and form.read_records is not None


def _check_unread(folder: Path, splits: Collection[str], columns: Columns) -> None:
    """Refuse or warn of a split's file that is not read. It must not go unnoticed for its format."""
    for entry in sorted(set(folder.iterdir()) - set(_entries(folder))):
        if entry.name.startswith((".", "~$")) or entry.is_dir():
            continue
        missing = splits_in_name(entry).difference(splits)
        if is_unread(entry) and (missing or not data_entries(folder)):
            refuse_unread(entry)
        if missing and _holds_rows(entry, columns):
            raise InputError(
                f"{entry} holds rows, but is not read without its format's ending. "
                "Give it one, such as .csv or .jsonl, or move it out of the folder."
            )
        if missing:
            warn(f"{folder}: not using {entry.name}. If it holds rows, give it its format's ending, such as .csv.")


def _refuse_dropped(folder: Path, used: Mapping[str, Sequence[Path]], columns: Columns) -> None:
    """Refuse an unused file that has the rows of a missing split, or the slots of the rows beside it."""
    read = {path for group in (*used.values(), sheets_in(folder)) for path in group}
    faults = {}
    for entry in sorted(set(folder.iterdir()) - read):
        if not entry.is_file() or entry.name.startswith((".", "~$")) or entry.name in columns.unused:
            continue
        words = re.split(r"[\W_]+", entry.name.lower())
        hinted = {split for split, hint in _SPLIT_HINTS.items() if any(map(hint.fullmatch, words))}.difference(used)
        if any(map(_OUTPUT.fullmatch, words)):
            continue
        if hinted and suffix_of(entry) in SUFFIXES and _holds_rows(entry, columns):
            fault = f"seems to hold the {min(hinted)} rows, and is not read. Call it {min(hinted)}{suffix_of(entry)}"
        elif columns.has_slots and _has_tags_for(entry, read):
            fault = (
                "has a line of tags for each text, and is not read. Put the tags in a column `tags` beside the texts"
            )
        elif columns.has_slots and _has_spans_for(entry, read):
            fault = "seems to hold the spans of the texts, and is not read. Make them a column `spans` beside the texts"
        else:
            continue
        faults[entry.name] = f"{entry} {fault}"
    if faults:
        names = ", ".join(f'"{name}"' for name in faults)
        raise InputError(f"{next(iter(faults.values()))}, or write a card with options = {{ unused = [{names}] }}.")


def _has_spans_for(file: Path, read: Collection[Path]) -> bool:
    """Tell whether a table's first line names a start, an end and a slot, and no file that is read has slots."""
    if suffix_of(file) not in SUFFIXES or not all(
        path.is_file() and not is_binary_table(path) for path in [file, *read]
    ):
        return False
    header = _opening(file).partition("\n")[0].lower()
    words = set(re.findall("[a-z]+", header)) if len(header) < _LONGEST_HEADER else set()
    is_named = bool(_SLOT_WORD.search(f"{file.name.lower()} {header}"))
    return is_named and {"start", "end"} <= words and not any(map(_has_own_slots, read))


def _has_own_slots(file: Path) -> bool:
    return bool(_HAS_SLOTS.search(_opening(file)))


def _has_tags_for(file: Path, read: Collection[Path]) -> bool:
    """Tell whether a file of a split has lines of tags, and the one that is read for that split has none."""
    beside = [path for path in read if path.is_file() and splits_in_name(path) & splits_in_name(file)]
    if not beside or any(map(is_binary_table, [file, *beside])) or is_unread(file):
        return False
    return _has_tag_lines(file) and not any(map(_has_own_slots, beside))


def _refuse_other_tags(folder: Path, columns: Columns) -> None:
    """Refuse a file of tags beside seq.in that has another name than seq.out."""
    for entry in sorted(folder.iterdir()) if columns.has_slots else ():
        if entry.is_file() and entry.name not in columns.unused and _has_tag_lines(entry):
            raise InputError(
                f"{entry} has a line of tags for each text, and is not read. Call it seq.out, or write a card with "
                f'options = {{ unused = ["{entry.name}"] }}.'
            )


def _has_tag_lines(file: Path) -> bool:
    lines = [line.split() for line in _opening(file).split("\n")[:-1]]
    are_tags = all(tag == OUTSIDE or tagged.has_prefix(tag) for tags in lines for tag in tags)
    return are_tags and any(len(tags) > 1 for tags in lines)


def _opening(file: Path) -> str:
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        return lines.read(LONGEST_TEXT)


def _holds_rows(file: Path, columns: Columns) -> bool:
    """Tell a split's file from a script or a log that is named after one."""
    try:
        with silenced():
            is_json = suffix_of(file) not in SUFFIXES and read_text(file).lstrip().startswith(('{"', '[{"'))
            return is_json or any(read_file(file, columns))
    except InputError:
        return False
