"""One reader per file format. Each takes a path and a card's options, and yields rows."""

from collections.abc import Callable, Iterator

from dialoglue.data.readers import clinc, delimited, json_lines, polyai, tagged, top
from dialoglue.data.readers.row import Row

READERS: dict[str, Callable[..., Iterator[Row]]] = {
    "clinc": clinc.read,
    "csv": delimited.read,
    "jsonl": json_lines.read,
    "polyai": polyai.read,
    "tagged": tagged.read,
    "top": top.read_tsv,
    "top-flat": top.read_flat,
}
