"""Telling exports from other data. Each function gives None for what is no export."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import Any

from dialoglue.data import tables
from dialoglue.data.archives import open_archive
from dialoglue.data.assistants import (
    autointent,
    azure_clu,
    convlab,
    dialogflow,
    dialogflow_cx,
    doccano,
    label_studio,
    luis,
    prodigy,
    rasa,
    snips,
    unread,
)
from dialoglue.data.assistants.files import Files
from dialoglue.data.assistants.rasa import JSON_KEY, MARKDOWN_SECTION, RasaData, fits_examples
from dialoglue.data.formats.columns import Columns
from dialoglue.data.row import Located, Row, numbered, split_named
from dialoglue.support.errors import InputError
from dialoglue.support.files import JSON_LINES, parse_json_lines, read_text

_RECORDS_SAMPLED = 200
_BARE_EXAMPLE = {"text", "intent", "entities"}
_RASA_FILE = "Rasa NLU file"
_EXPORT = "an assistant's export"


def is_project(folder: Path) -> bool:
    """Tell whether the folders inside are parts of one assistant, whatever their names."""
    is_agent = (folder / "intents").is_dir() and (folder / dialogflow.AGENT).is_file()
    return is_agent or rasa.is_project(Files.of_folder(folder, deep=False))


def read_folder(folder: Path, columns: Columns) -> list[Row] | None:
    return _read_files(Files.of_folder(folder), columns)


def read_archive(path: Path, columns: Columns) -> list[Row]:
    with open_archive(path) as archive:
        files = Files.of_archive(path, archive)
        rows = _read_files(files, columns)
        while rows is None and (inner := files.unwrapped()):
            files = inner
        if rows is None and len(files.names) == 1:
            rows = _read_only_member(files, columns)
    if rows is None:
        raise InputError(
            f"{path} cannot be read as it is: it is a zip archive, but not the export of an assistant or an annotation "
            "tool. Unpack it, and name the file or folder inside. A workbook ends in .xlsx."
        )
    return rows


def _read_only_member(files: Files, columns: Columns) -> list[Row] | None:
    (name,) = files.names
    where, rows = files.where(name), None
    if name.suffix == ".json":
        rows = read_json(where, files.json(name), columns)
    elif name.suffix in JSON_LINES:
        rows = read_records(where, _records(files, name), columns)[0]
    elif name.suffix in tables.DELIMITED.suffixes:
        rows = read_table(where, files.text(name), columns)
    return _read_annotators(files, columns, least=1) if rows is None else rows


def read_yaml(path: Path) -> list[Row]:
    if snips.YAML_DOCUMENT.search(content := read_text(path)):
        return snips.read_yaml(path, {str(path): content})
    data = RasaData(path, _RASA_FILE)
    data.read_yaml(str(path), content)
    return data.finish()


def read_markdown(path: Path) -> list[Row] | None:
    if not MARKDOWN_SECTION.search(content := read_text(path)):
        return None
    data = RasaData(path, _RASA_FILE)
    data.read_markdown(str(path), content)
    return data.finish()


def read_table(file_name: object, content: str, columns: Columns) -> list[Row] | None:
    """Read the table of Label Studio, Dialogflow CX or doccano, or give None for any other.

    Label Studio's CSV and TSV hold the same as its JSON-MIN.
    """
    if records := _table_records(file_name, content, label_studio.fits_table, label_studio.column_as_exported):
        return label_studio.read(file_name, records, columns)
    if records := _table_records(file_name, content, dialogflow_cx.fits_table):
        return dialogflow_cx.read_table(file_name, records, columns.language)
    if not columns.labelled or columns.label:
        return None
    if (records := _table_records(file_name, content, doccano.fits_table)) is not None:
        return doccano.read(file_name, [[(where, doccano.from_table(record)) for where, record in records]], columns)
    return None


def read_json(file_name: str, content: Any, columns: Columns) -> list[Row] | None:
    if isinstance(content, dict) and isinstance(content.get("data"), dict) and "annotations" in content:
        content = [content]
    if convlab.fits(content):
        columns.refuse_named(file_name, "ConvLab's JSON")
        return convlab.read(file_name, content)
    if isinstance(content, list):
        return read_records(file_name, numbered(file_name, content), columns)[0]
    if not isinstance(content, dict):
        return None
    if JSON_KEY in content or any(platform.fits(content) for platform in (luis, snips, azure_clu, dialogflow_cx)):
        columns.refuse_named(file_name, _EXPORT)
    if azure_clu.fits(content):
        return azure_clu.read(file_name, content["assets"], columns.keep)
    if dialogflow_cx.fits(content):
        return dialogflow_cx.read_intents(file_name, content, columns.language)
    if columns.labelled and autointent.fits(content):
        return autointent.read(file_name, content)
    if not columns.text:
        unread.refuse_json(file_name, content)
    if JSON_KEY in content:
        data = RasaData(file_name, _RASA_FILE)
        data.read_json(file_name, content, columns.keep)
        return data.finish()
    if luis.fits(content):
        return luis.read(file_name, content, columns.keep)
    return snips.read(file_name, content) if snips.fits(content) else None


def read_records(
    file_name: object, records: Iterable[Located], columns: Columns
) -> tuple[list[Row] | None, Iterator[Located]]:
    """Read an annotation tool's export, or give None. Also give all the records, for another reader."""
    sample, records = _sampled(records)
    if not columns.labelled and not (sample and isinstance(sample[0].get("data"), dict)):
        return None, records
    if sample and label_studio.fits(sample):
        return label_studio.read(file_name, records, columns), records
    if sample and not columns.label and prodigy.fits(sample):
        return prodigy.read(file_name, records, columns), records
    if sample and not columns.label and doccano.fits(sample):
        return doccano.read(file_name, [records], columns), records
    if not (columns.text or columns.label) and azure_clu.fits_utterances(sample):
        return azure_clu.read(str(file_name), {"utterances": [record for _, record in records]}, columns.keep), records
    if not (columns.text or columns.label) and all(record.keys() <= _BARE_EXAMPLE for record in sample):
        if luis.fits_batch(sample):
            return luis.read(str(file_name), {"utterances": [record for _, record in records]}, columns.keep), records
        if fits_examples(sample):
            content = {JSON_KEY: {"common_examples": [record for _, record in records]}}
            return read_json(str(file_name), content, columns), records
    return None, records


def _read_files(files: Files, columns: Columns) -> list[Row] | None:
    while (rows := _read_tree(files, columns.language)) is None and (inner := files.unwrapped()):
        if split_named(inner.top.name):
            break
        files = inner
    if rows is None:
        rows = _read_snips(files)
    if rows is None:
        rows = rasa.read(files, columns.keep)
    if rows is None:
        if not any(len(name.parts) == 1 and _names_split(name) for name in files.names):
            unread.refuse_files(files)
        return _read_annotators(files, columns)
    columns.refuse_named(files.path, _EXPORT)
    return rows


def _read_tree(files: Files, language: str) -> list[Row] | None:
    """Read an export that is known by the folders at its top."""
    rows = dialogflow_cx.read(files, language)
    if rows is None:
        rows = dialogflow.read(files, language)
    return convlab.read_files(files) if rows is None else rows


def _read_snips(files: Files) -> list[Row] | None:
    names = [name for name in files.names if name.suffix.lower() != ".md"]
    if not names or any(name.suffix.lower() not in (".yml", ".yaml") or split_named(name.stem) for name in names):
        return None
    if not all(snips.YAML_DOCUMENT.search(files.text(name)) for name in names):
        return None
    return snips.read_yaml(files.path, {files.where(name): files.text(name) for name in names})


def _read_annotators(files: Files, columns: Columns, least: int = 2) -> list[Row] | None:
    """Read the files of a doccano project, which has one for each annotator, or give None for other files."""
    names = [name for name in files.names if name.suffix in (".json", *JSON_LINES, ".csv")]
    if len(names) < least or any(len(name.parts) > 1 or _names_split(name) for name in names):
        return None
    parts = []
    for name in names:
        if files.text(name).strip() in ("", "[]"):  # Of someone who has confirmed no text.
            continue
        sample, records = _sampled(_records(files, name))
        if not sample or "id" not in sample[0] or not doccano.fits(sample, alone=False):
            return None
        parts.append(records)
    return doccano.read(files.path, parts, columns) if parts else None


def _names_split(name: PurePosixPath) -> bool:
    return any(map(split_named, [name.stem, *re.split(r"[\W_]+", name.stem)]))


def _records(files: Files, name: PurePosixPath) -> Iterable[Located]:
    if name.suffix == ".csv":
        fits = partial(doccano.fits_table, alone=not files.path.is_file())
        records = _table_records(files.where(name), files.text(name), fits) or []
        return [(where, doccano.from_table(record)) for where, record in records]
    if name.suffix in JSON_LINES:
        return parse_json_lines(files.text(name), files.where(name))
    if not files.text(name).lstrip().startswith("["):
        return []
    return numbered(files.where(name), files.json(name))


def _table_records(
    file_name: object, content: str, fits: Callable[[Sequence[str]], bool], respell: Callable[[str], str] = str
) -> list[Located] | None:
    """Read a table whose header `fits` a tool's, or give None. A spreadsheet may have saved it again."""

    def names(cells: Sequence[str]) -> list[str]:
        return [respell(cell.strip().strip('"').strip()) for cell in cells]

    def rate(cells: Sequence[str], _above: object) -> tables.Rating:
        return (1,) if fits([name for name in names(cells) if name]) else ()

    if (table := tables.parse_exported_table(file_name, content, rate)) is None:
        return None
    header = names(table.header)
    return [
        (where, {name: cell for name, cell in zip(header, cells, strict=True) if name})
        for where, cells in table.rows(len(header))
    ]


def _sampled(records: Iterable[Located]) -> tuple[list[Any], Iterator[Located]]:
    records = iter(records)
    first = list(islice(records, _RECORDS_SAMPLED))
    return [record for _, record in first if isinstance(record, dict)], chain(first, records)
