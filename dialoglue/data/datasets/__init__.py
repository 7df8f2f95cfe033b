"""One reader per file format. Each takes a path and a card's options, and yields rows."""

from collections.abc import Callable, Iterator
from pathlib import Path

from dialoglue.data.datasets import glue, intents_and_slots, multiwoz, sgd
from dialoglue.data.formats import delimited, json_lines, tagged
from dialoglue.data.row import Row

READERS: dict[str, Callable[..., Iterator[Row]]] = {
    "clinc": intents_and_slots.read_clinc,
    "conll": tagged.read_conll,
    "csv": delimited.read,
    "glue": glue.read_glue,
    "glue-diagnostics": glue.read_diagnostics,
    "jsonl": json_lines.read,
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
