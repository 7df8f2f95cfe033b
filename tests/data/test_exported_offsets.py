"""Offsets that count in another way are converted or refused, whichever tool's layout a file has."""

import csv
import json

import pytest

import dialoglue
from dialoglue import InputError
from helpers.toy_tasks import write_lines

CITIES = ["Rome", "Oslo", "Madrid", "Lisbon", "Vienna", "Prague", "Dublin", "Athens", "Bergen", "Porto"]
TEXTS = {f"a {'very ' * number}long trip to {city} please": city for number, city in enumerate(CITIES)}


def rasa(text, start, end, **more):
    return {"text": text, "intent": "go", "entities": [{"entity": "city", "start": start, "end": end, **more}]}


def prodigy(text, start, end, quoted=None):
    spans = [{"start": start, "end": end, "label": "city", "text": quoted}]
    return {"text": text, "answer": "accept", "_view_id": "ner_manual", "spans": spans}


def label_studio(text, start, end):
    result = {"type": "labels", "value": {"start": start, "end": end, "labels": ["city"]}}
    return {"data": {"text": text}, "annotations": [{"result": [result]}]}


def doccano(text, start, end):
    return {"text": text, "entities": [{"label": "city", "start_offset": start, "end_offset": end}], "relations": []}


LAYOUTS = {
    "rasa": rasa,
    "rasa with values": lambda text, *offsets: rasa(text, *offsets, value=TEXTS[text]),
    "prodigy": prodigy,
    "prodigy with texts": lambda text, *offsets: prodigy(text, *offsets, TEXTS[text]),
    "label studio": label_studio,
    "doccano": doccano,
    "triples": lambda text, start, end: {"text": text, "entities": [[start, end, "city"]]},
    "luis": lambda text, start, end: {
        "text": text,
        "intent": "go",
        "entities": [{"entity": "city", "startPos": start, "endPos": end - 1}],
    },
}
COUNTINGS = {
    "ours": lambda text, start, end: (start, end),
    "inclusive": lambda text, start, end: (start, end - 1),
    "from 1": lambda text, start, end: (start + 1, end + 1),
    "words": lambda text, start, end: (len(text[:start].split()), len(text[:end].split())),
}


def offsets(text, counting="ours"):
    start = text.index(TEXTS[text])
    return COUNTINGS[counting](text, start, start + len(TEXTS[text]))


def values(task):
    rows = dialoglue.export(task, "all")
    return {row["text"]: row["text"][span["start"] : span["end"]] for row in rows for span in row["spans"]}


@pytest.mark.parametrize("counting", ["ours", "inclusive", "from 1"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_converts_its_offsets(tmp_path, layout, counting):
    path = write_lines(tmp_path / "data.jsonl", [LAYOUTS[layout](text, *offsets(text, counting)) for text in TEXTS])
    assert values(path) == TEXTS
    assert not any("value" in span for row in dialoglue.export(path, "all") for span in row["spans"])


@pytest.mark.parametrize("layout", ["rasa", "prodigy", "label studio", "doccano", "triples", "luis"])
def test_mixed_offsets_are_refused_unless_a_card_keeps_them(tmp_path, layout):
    rows = [LAYOUTS[layout](text, *offsets(text, "inclusive" if n % 3 else "ours")) for n, text in enumerate(TEXTS)]
    with pytest.raises(InputError, match="miss the edges of words"):
        values(write_lines(tmp_path / "data.jsonl", rows))
    (card := tmp_path / "kept.toml").write_text('data = "data.jsonl"\noptions.keep = ["offsets"]')
    assert {"Rome", "Osl"} <= set(values(card).values())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_offsets_by_words_need_the_spans_own_texts(tmp_path, layout):
    path = write_lines(tmp_path / "data.jsonl", [LAYOUTS[layout](text, *offsets(text, "words")) for text in TEXTS])
    if layout in ("rasa with values", "prodigy with texts"):
        assert values(path) == TEXTS
    else:
        with pytest.raises(InputError, match="if the offsets counted words"):
            values(path)


@pytest.mark.parametrize("counting", ["ours", "inclusive"])
@pytest.mark.parametrize("written", [json.dumps, repr])
def test_a_tables_label_column_may_hold_spans(tmp_path, written, counting):
    rows = [[text, written([(*offsets(text, counting), "city")])] for text in TEXTS]
    with (path := tmp_path / "data.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["text", "label"], *rows, ["hello", "[]"], ["thanks", ""]])
    assert values(path) == TEXTS
    assert dialoglue.load_task(path).kind.name == "slots" and len(dialoglue.export(path, "all")) == 12
