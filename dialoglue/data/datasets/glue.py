"""GLUE's tab-separated files, whose quotes are not escaped, and SuperGLUE's JSON Lines."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from dialoglue.data.row import Row
from dialoglue.support.errors import InputError, first_few, unknown
from dialoglue.support.files import numbered_lines, read_json_lines, read_text
from dialoglue.types import Record

CATEGORIES = ("Lexical Semantics", "Predicate-Argument Structure", "Logic", "Knowledge")
_MRPC_IDS = ("#1 ID", "#2 ID")


def read_glue(path: Path, *, fields: Mapping[str, str], header: Sequence[str] = ()) -> Iterator[Row]:
    """Read a file of GLUE. `fields` gives each field's column. `header` names the columns of a file that does not."""
    return (Row(where, _record(where, cells, fields)) for where, cells in _table(path, header))


def read_mnli(path: Path, *, fields: Mapping[str, str]) -> Iterator[Row]:
    subset = "mismatched" if "mismatched" in path.name else "matched"
    for position, row in enumerate(read_glue(path, fields=fields)):
        yield Row(row.where, row.record | {"idx": f"{subset}-{position}", "subset": subset})


def read_mrpc(path: Path, *, fields: Mapping[str, str], dev_file: Path, dev: bool) -> Iterator[Row]:
    """Read the rows whose pair of ids is in the list of validation rows, or the others."""
    listed = {tuple(cells.values()) for _, cells in _table(dev_file, _MRPC_IDS)}
    for where, cells in _table(path):
        if (tuple(map(cells.get, _MRPC_IDS)) in listed) == dev:
            yield Row(where, _record(where, cells, fields))


def read_diagnostics(path: Path, *, fields: Mapping[str, str]) -> Iterator[Row]:
    for where, cells in _table(path):
        categories = categories_of(cells.get(name, "") for name in CATEGORIES)
        yield Row(where, _record(where, cells, fields) | {"categories": categories})


def categories_of(cells: Iterable[str]) -> list[str]:
    """Name a row's categories, from a cell for each of `CATEGORIES`.

    They are that one if the cell names anything, and each finer one named.
    """
    return [
        name
        for coarse, cell in zip(CATEGORIES, cells, strict=True)
        if cell
        for name in (coarse, *(f"{coarse}: {fine.strip()}" for fine in cell.split(";")))
    ]


def _table(path: Path, header: Sequence[str] = ()) -> Iterator[tuple[str, dict[str, str]]]:
    lines = ((f"{path}, line {number}", line.split("\t")) for number, line in numbered_lines(read_text(path)))
    header = header or next(lines, ("", []))[1]
    for where, cells in lines:
        if len(cells) != len(header):
            raise InputError(
                f"{where}: {len(cells)} cells under a header of {len(header)}. "
                "Use the file as the archive has it, and for QQP use the release QQP-clean."
            )
        yield where, dict(zip(header, cells, strict=True))


def _record(where: str, cells: Mapping[str, str], fields: Mapping[str, str]) -> Record:
    """Take the fields from a row's cells.

    A test file has no column for its labels, which the kind notices where it needs them.
    """
    if fields["text"] not in cells:
        raise InputError(f"{where}: no column is called {fields['text']!r} (found: {first_few(list(cells))}).")
    return {field: cells[column].strip() for field, column in fields.items() if column in cells}


_QUESTIONS = {"cause": "What was the cause?", "effect": "What happened as a result?"}


def read_superglue(path: Path, *, shape: str) -> Iterator[Row]:
    if shape not in _SHAPES:
        raise unknown("shape", shape, _SHAPES)
    for where, given in read_json_lines(path):
        try:
            yield from (Row(where, record) for record in _SHAPES[shape](given))
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{where}: this is not a {shape} record ({error!r}). Use the file as the archive has it."
            ) from None


def _pair(given: Record, text: str, second: str) -> Record:
    return {"text": text, "text_pair": second, **{key: given[key] for key in ("idx", "label") if key in given}}


def _inference(given: Record) -> Iterator[Record]:
    yield _pair(given, given["premise"], given["hypothesis"])


def _boolq(given: Record) -> Iterator[Record]:
    yield _pair(given, given["passage"], given["question"])


def _broad_diagnostics(given: Record) -> Iterator[Record]:
    categories = categories_of(given.get(name.lower().replace(" ", "-"), "") for name in CATEGORIES)
    yield _pair(given, given["sentence1"], given["sentence2"]) | {"categories": categories}


def _gender_diagnostics(given: Record) -> Iterator[Record]:
    """Yield a pair with its group.

    Neighbours differ in a pronoun alone. The file's `pair_id` is different on every row.
    """
    yield _pair(given, given["premise"], given["hypothesis"]) | {"group": str(given["idx"] // 2)}


def _wic(given: Record) -> Iterator[Record]:
    yield _pair(given, *(_starred(given[f"sentence{n}"], given[f"start{n}"], given[f"end{n}"]) for n in (1, 2)))


def _wsc(given: Record) -> Iterator[Record]:
    """Yield a text with its pronoun starred, and what it is said to mean.

    A few indices miss their pronoun, so the nearest one is taken. The noun is not always in the text.
    """
    text, target = given["text"], given["target"]
    start = list(re.finditer(r"\S+", text))[target["span2_index"]].start()
    found = re.finditer(rf"(?<!\w){re.escape(target['span2_text'])}(?!\w)", text, re.IGNORECASE)
    pronoun = sorted(found, key=lambda match: abs(match.start() - start))[0]
    yield _pair(given, _starred(text, *pronoun.span()), f"*{pronoun[0]}* means {target['span1_text']}")


def _multirc(given: Record) -> Iterator[Record]:
    for question in given["passage"]["questions"]:
        group = f"{given['idx']}-{question['idx']}"
        for answer in question["answers"]:
            record = _pair(answer, given["passage"]["text"], f"{question['question']} Answer: {answer['text']}")
            yield record | {"idx": f"{group}-{answer['idx']}", "group": group}


def _copa(given: Record) -> Iterator[Record]:
    choices = [given["choice1"], given["choice2"]]
    record = {"idx": given["idx"], "text": given["premise"], "question": _QUESTIONS[given["question"]]}
    yield record | {"choices": choices} | ({"answer": given["label"]} if "label" in given else {})


def _superglue_record(given: Record) -> Iterator[Record]:
    text = given["passage"]["text"]
    # Their `end` is the last character, and not the one after it.
    choices = list(dict.fromkeys(text[entity["start"] : entity["end"] + 1] for entity in given["passage"]["entities"]))
    for query in given["qas"]:
        answers = [answer["text"] for answer in query.get("answers", ())]
        record = {"idx": query["idx"], "text": text, "question": query["query"], "choices": choices}
        yield record | ({"answer": answers[0], "other_answers": answers[1:]} if answers else {})


def _starred(text: str, start: int, end: int) -> str:
    return f"{text[:start]}*{text[start:end]}*{text[end:]}"


_SHAPES: dict[str, Callable[[Record], Iterator[Record]]] = {
    "ax-b": _broad_diagnostics,
    "ax-g": _gender_diagnostics,
    "boolq": _boolq,
    "copa": _copa,
    "inference": _inference,
    "multirc": _multirc,
    "record": _superglue_record,
    "wic": _wic,
    "wsc": _wsc,
}
