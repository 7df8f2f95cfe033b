"""One reader per file format. Each takes a path and a card's options, and yields rows."""

from collections.abc import Callable, Iterator
from pathlib import Path

from dialoglue.data.readers import (
    clinc,
    delimited,
    glue,
    json_lines,
    multiwoz,
    nlupp,
    polyai,
    seq,
    sgd,
    superglue,
    tagged,
    top,
    trade,
    woz,
    xsid,
)
from dialoglue.data.readers.row import Row

READERS: dict[str, Callable[..., Iterator[Row]]] = {
    "clinc": clinc.read,
    "conll": tagged.read_conll,
    "csv": delimited.read,
    "glue": glue.read,
    "glue-diagnostics": glue.read_diagnostics,
    "jsonl": json_lines.read,
    "mnli": glue.read_mnli,
    "mrpc": glue.read_mrpc,
    "multiwoz": multiwoz.read,
    "nlupp": nlupp.read,
    "polyai": polyai.read,
    "seq": seq.read,
    "sgd": sgd.read,
    "sgd-intents": sgd.read_intents,
    "sgd-spans": sgd.read_spans,
    "superglue": superglue.read,
    "tagged": tagged.read,
    "top": top.read_tsv,
    "top-flat": top.read_flat,
    "topv2": top.read_v2,
    "trade": trade.read,
    "woz": woz.read,
    "xsid": xsid.read,
}

RELEASES: dict[str, Callable[[Path], dict[str, list[Row]] | None]] = {"multiwoz": multiwoz.read_release}
"""Readers of a folder as a data set's makers publish it. Each gives the splits, or None for any other folder."""
