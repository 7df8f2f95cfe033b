"""The readers that a card can name. Each takes a path and the card's options, and gives rows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

from dialoglue.data.datasets import glue, intents_and_slots, multiwoz, sgd
from dialoglue.data.formats import table_rows, tagged
from dialoglue.data.formats.annotations import parse_annotations
from dialoglue.data.formats.columns import Columns
from dialoglue.data.formats.marks import VERDICTS, count_marks, split_columns
from dialoglue.data.row import Fault, Row, plain_name
from dialoglue.support.files import read_json_lines

_OUR_FIELDS = (
    *("id", "text", "text_pair", "question", "system", "dialogue", "domain", "group", "subset", "split", "verdict"),
    *("label", "labels", "spans", "parse", "state", "answer", "score"),
)


def read_records(path: Path, *, unused: Collection[str] = (), keep: Collection[Fault] = ()) -> Iterator[Row]:
    """Read our own records, one JSON object a line."""
    rows = [Row(where, record) for where, record in read_json_lines(path)]
    records = [row.record for row in rows]
    for record in records:
        if "choices" not in record and plain_name(record.get("answer")) in VERDICTS:
            record["verdict"] = record.pop("answer")
        record.pop("label_text", None)  # A card's labels are as they are written.
        if "system" in unused:
            record.pop("system", None)
    keys = {plain_name(key): key for key in dict.fromkeys(key for record in records for key in record)}
    others = {
        name: count_marks(record.get(key) for record in records)
        for name, key in keys.items()
        if key not in _OUR_FIELDS and name not in map(plain_name, unused)
    }
    for field, name in split_columns(path, others, has_split="split" in keys.values()).items():
        for record in records:
            if record.get(keys[name]) is not None:
                record[field] = record[keys[name]]
    return iter(parse_annotations(path, rows, keep))


def read_table(
    path: Path,
    *,
    text: str = "",
    label: str | Sequence[str] = "",
    domain: str = "",
    slots: str | Sequence[str] = (),
    has_slots: bool = True,
    unused: Collection[str] = (),
    keep: Collection[Fault] = (),
) -> Iterable[Row]:
    """Read a table with a header, in any format of tables."""
    return table_rows.read_table(
        path, Columns(text, label, domain, unused=unused, slots=slots, has_slots=has_slots, keep=keep)
    )


READERS: dict[str, Callable[..., Iterable[Row]]] = {
    "clinc": intents_and_slots.read_clinc,
    "conll": tagged.read_conll,
    "csv": read_table,
    "glue": glue.read_glue,
    "glue-diagnostics": glue.read_diagnostics,
    "jsonl": read_records,
    "mnli": glue.read_mnli,
    "mrpc": glue.read_mrpc,
    "multiwoz": multiwoz.read_multiwoz,
    "nlupp": intents_and_slots.read_nlupp,
    "polyai": intents_and_slots.read_polyai,
    "seq": intents_and_slots.read_seq,
    "sgd": sgd.read,
    "sgd-intents": sgd.read_intents,
    "sgd-spans": sgd.read_spans,
    "superglue": glue.read_superglue,
    "tagged": tagged.read,
    "top": intents_and_slots.read_tsv,
    "top-flat": intents_and_slots.read_flat,
    "topv2": intents_and_slots.read_v2,
    "trade": multiwoz.read_trade,
    "woz": multiwoz.read_woz,
    "xsid": intents_and_slots.read_xsid,
}

RELEASES: dict[str, Callable[[Path], dict[str, list[Row]] | None]] = {"multiwoz": multiwoz.read_release}
"""Readers of a folder as a data set's makers publish it. Each gives the splits, or None for any other folder."""
