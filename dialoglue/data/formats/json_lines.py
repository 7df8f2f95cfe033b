"""Our own records, one JSON object a line."""

from collections.abc import Collection, Iterator
from pathlib import Path

from dialoglue.data.formats.annotations import settled
from dialoglue.data.formats.marks import VERDICTS, count_marks, split_columns
from dialoglue.data.row import Fault, Row, plain_name
from dialoglue.support.files import read_json_lines

_OUR_FIELDS = (
    *("id", "text", "text_pair", "question", "system", "dialogue", "domain", "group", "subset", "split", "verdict"),
    *("label", "labels", "spans", "parse", "state", "answer", "score"),
)


def read(path: Path, *, unused: Collection[str] = (), keep: Collection[Fault] = ()) -> Iterator[Row]:
    rows = [Row(where, record) for where, record in read_json_lines(path)]
    records = [row.record for row in rows]
    for record in records:
        if "choices" not in record and plain_name(record.get("answer")) in VERDICTS:
            record["verdict"] = record.pop("answer")
        record.pop("label_text", None)  # A card's labels are as they are written.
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
    return iter(settled(path, rows, keep))
