"""Slots under any name and in any form are read, and no structure passes for a text or a label."""

import csv
import json

import pytest

import dialoglue
from dialoglue import InputError
from helpers.data_files import TRIPS, annotated, rows_of, save, tags_of, written


def table(folder, rows, container="csv"):
    """Save rows as the test split. In CSV, a list or an object is as Python prints it."""
    path = folder / "trips" / f"test.{container}"
    if path.suffix != ".csv":
        return save(path, rows).parent
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path.parent


def trips(**columns):
    return [
        {"text": text, "intent": intent} | {name: cell(text, values) for name, cell in columns.items()}
        for text, intent, values in TRIPS
    ]


def placed(text, values):
    return [(slot, text.index(value), text.index(value) + len(value)) for slot, value in values.items()]


def marked(template):
    def mark(text, values):
        for slot, value in values.items():
            text = text.replace(value, template.format(slot=slot, value=value))
        return text

    return mark


def card(folder, content):
    return written(folder.parent / "card.toml", f'data = "{folder.name}"\n{content}')


FORMS = {
    "tags": lambda text, values: " ".join(tags_of(text, values)),
    "list of tags": tags_of,
    "underscores": lambda text, values: [tag.replace("-", "_") for tag in tags_of(text, values)],
    "suffixes": lambda text, values: ",".join("-".join(tag.split("-")[::-1]) for tag in tags_of(text, values)),
    "no prefixes": lambda text, values: " ".join(tag.split("-")[-1] for tag in tags_of(text, values)),
    "lower case": lambda *row: " ".join(tags_of(*row)).lower(),
    "with words": lambda text, values: " ".join(map("{}:{}".format, text.split(), tags_of(text, values))),
    "pairs": lambda text, values: list(zip(text.split(), tags_of(text, values), strict=True)),
    "objects": lambda *row: [{"type": slot, "start": a, "end": b} for slot, a, b in placed(*row)],
    "lengths": lambda *row: [{"name": slot, "offset": a, "length": b - a} for slot, a, b in placed(*row)],
    "inclusive": lambda *row: [{"type": slot, "start": a, "end": b - 1} for slot, a, b in placed(*row)],
    "leading space": lambda *row: [{"type": slot, "start": a - 1, "end": b} for slot, a, b in placed(*row)],
    "triples": lambda *row: [[a, b, slot] for slot, a, b in placed(*row)],
    "by slot": lambda *row: {slot: {"span": [a, b]} for slot, a, b in placed(*row)},
    "by key": lambda *row: {key: [one[n] for one in placed(*row)] for n, key in enumerate(("slot", "start", "end"))},
    "colons": lambda *row: ",".join(f"{a}:{b}:{slot}" for slot, a, b in placed(*row)),
    "markup": marked("[{slot} : {value}]"),
}
VALUES = {
    "object": lambda _, values: dict(reversed(values.items())),
    "lower case": lambda _, values: {slot: [value.lower()] for slot, value in values.items()},
    "list": lambda _, values: [{"entity": slot, "value": value} for slot, value in values.items()],
    "texts": lambda _, values: [f"{slot}: {value}" for slot, value in values.items()],
    "words first": lambda _, values: [[value, slot] for slot, value in values.items()],
    "text": lambda _, values: "; ".join(f"{slot}={value}" for slot, value in values.items()),
}


@pytest.mark.parametrize("container", ["csv", "jsonl"])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["gold", "label"])
def test_slots_are_read_beside_the_intents_whatever_their_column_is_called(tmp_path, container, form, name):
    assert annotated(table(tmp_path, trips(**{name: FORMS[form]}), container)) == TRIPS


@pytest.mark.parametrize("container", ["csv", "json"])
@pytest.mark.parametrize("form", VALUES)
def test_values_are_found_in_the_text(tmp_path, container, form):
    assert annotated(table(tmp_path, trips(slotValues=VALUES[form]), container)) == TRIPS


@pytest.mark.parametrize(
    "template",
    ["[{slot} : {value}]", "<{slot}>{value}</{slot}>", "{{@{slot}={value}}}", '<NE TYPE="{slot}">{value}</NE>'],
)
def test_markup_leaves_the_texts(tmp_path, template):
    folder = table(tmp_path, trips(text=marked(template)))
    assert annotated(folder) == TRIPS
    assert [row["text"] for row in rows_of(card(folder, 'kind = "intent"'))] == [text for text, *_ in TRIPS]
    assert rows_of(card(folder, "options.markup = false"))[0]["text"] != TRIPS[0][0]


def test_a_row_may_end_before_its_empty_cell_of_slots(tmp_path):
    lines = [";".join(filter(None, row.values())) for row in trips(gold=FORMS["markup"])]
    lines[3] = "never mind;cancel"
    assert sorted(annotated(written(tmp_path / "a.csv", "\n".join(["text;intent;gold", *lines])))) == sorted(TRIPS)


def test_tags_follow_the_tokens_where_those_are_not_the_words(tmp_path):
    tokens = ["to", "Lu", "##gano", "?"]
    row = {"text": "To Lugano?", "tokens": tokens, "pos": "P N N X", "ner": ["O", "B-city", "I-city", "O"]}
    assert annotated(table(tmp_path, [row])) == [("To Lugano?", None, {"city": "Lugano"})]


@pytest.mark.parametrize(
    ("columns", "message", "remedy"),
    [
        ({"extra": VALUES["object"]}, "'extra' seems to hold the values of slots", 'slots = ["extra"]'),
        (
            {"city": lambda _, values: values.get("city"), "day": lambda _, values: values.get("day")},
            "'city' seems to hold the values of a slot",
            'slots = ["city", "day"]',
        ),
        (
            {"first": FORMS["tags"], "second": lambda text, _: tags_of(text, {})},
            "'first' and 'second' both hold slots",
            'slots = "first"',
        ),
        ({"text": marked("({value})[{slot}]")}, "may be slot markup", "markup = true"),
        ({"more": VALUES["texts"]}, "'more' seems to hold the values of slots", 'slots = ["more"]'),
        ({"text": marked("[{slot}: {value}]")}, "may be slot markup", "markup = true"),
    ],
)
def test_a_doubt_is_refused_with_the_option_that_settles_it(tmp_path, columns, message, remedy):
    folder = table(tmp_path, trips(**columns))
    with pytest.raises(InputError, match=message) as refusal:
        rows_of(folder)
    assert remedy in str(refusal.value)
    assert annotated(card(folder, f"options.{remedy}")) == TRIPS


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (lambda text, values: [int(tag != "O") for tag in tags_of(text, values)], "the tags are numbers"),
        (lambda text, values: [tag.replace("O", "none")[-3:] for tag in tags_of(text, values)], "but no O"),
        (lambda _, values: {"city": "Zermatt"}, "'Zermatt' of the slot 'city' is not in the text"),
        (lambda _, values: [{"kind": "city", "from": 3}], "in a form that cannot be read"),
        (lambda _, values: list(values.values()), "in a form that cannot be read"),
        (lambda text, _: f"[IN:GO {text} ]", "holds trees"),
    ],
)
def test_slots_that_cannot_be_read_are_refused_unless_a_card_goes_without(tmp_path, cell, message):
    folder = table(tmp_path, trips(slots=cell))
    with pytest.raises(InputError, match=message):
        rows_of(folder)
    for content in ('options.unused = ["slots"]', 'kind = "intent"'):
        assert annotated(card(folder, content)) == [(text, intent, {}) for text, intent, _ in TRIPS]


@pytest.mark.parametrize("container", ["csv", "jsonl"])
def test_ordinary_columns_are_no_slots(tmp_path, caplog, container):
    rows = trips(
        tags=lambda text, _: ["urgent", text.split()[0]],
        meta=lambda text, _: {"channel": "web", "original": text},
        annotations=lambda *_: {"checked_by": "QA", "round": 2},
        entities=lambda *_: [],
        slots=lambda _, values: len(values),
        seats=lambda *_: "B-12 B-13",
        blood=lambda text, _: "O" if len(text) % 2 else "A",
        pos_tags=lambda text, _: [3] * len(text.split()),
        pred_tags=tags_of,
        subject=lambda text, _: " ".join(text.split()[:2]),
        portuguese=lambda text, _: "O " + text.partition(" ")[2],
        timings=lambda text, _: [{"word": word, "start": 0, "end": 900} for word in text.split()],
        note=lambda *_: "status: open",
        input_ids=lambda text, _: list(range(len(text) % 4, 40)),
        offset_mapping=lambda text, _: [[text.index(word), text.index(word) + len(word)] for word in text.split()],
        counts=lambda text, _: {"retries": 0, "characters": len(text)},
    )
    folder = table(tmp_path, rows, container)
    assert dialoglue.load_task(folder).kind.name == "intent"
    assert not caplog.text


@pytest.mark.parametrize(
    "columns",
    [
        {"nlu": lambda *row: {"by": "QA", "tags": tags_of(*row)}},
        {"entity": lambda *_: "city", "start": lambda *_: 0, "end": lambda *_: 3},
    ],
)
def test_slots_within_an_object_or_across_columns_are_not_dropped(tmp_path, columns):
    with pytest.raises(InputError, match="Give each row's slots one column"):
        rows_of(table(tmp_path, trips(**columns)))


def test_a_card_of_intents_reads_no_column_of_slots(tmp_path):
    table(tmp_path, trips(first=tags_of, second=lambda text, _: tags_of(text, {})))
    splits = "".join(f'splits.{split}.files = ["trips/test.csv"]\n' for split in ("train", "validation", "test"))
    path = written(tmp_path / "a.toml", f'kind = "intent"\nreader = "csv"\n{splits}')
    assert [row["label"] for row in rows_of(path, "test")] == [intent for _, intent, _ in TRIPS]


def test_what_people_write_stays_in_the_texts(tmp_path):
    texts = ["<b>help</b> me", "<p>my <i>ticket</i></p>", "see [note : x]", "[1, 2]", "/greet", "open a/b.txt", "{a}"]
    rows = [{"text": text, "label": "C#" if place % 2 else "order#2"} for place, text in enumerate(texts)]
    assert annotated(table(tmp_path, rows)) == [(row["text"], row["label"], {}) for row in rows]


@pytest.mark.parametrize("container", ["csv", "jsonl", "xlsx"])
@pytest.mark.parametrize("is_filled_down", [False, True])
def test_a_word_in_each_row(tmp_path, container, is_filled_down):
    rows = [
        {"Sentence #": f"s{number}" if is_filled_down or not place else "", "Word": word, "Tag": tag, "Intent": intent}
        for number, (text, intent, values) in enumerate(TRIPS)
        for place, (word, tag) in enumerate(zip(text.split(), tags_of(text, values), strict=True))
    ]
    assert annotated(table(tmp_path, rows, container)) == TRIPS


def test_lists_of_words_are_joined_and_a_labels_texts_are_rows(tmp_path):
    assert annotated(table(tmp_path, trips(text=lambda text, _: text.split(), ner=tags_of))) == TRIPS
    lists = [{"intent": "yes", "text": ["sure", "yep"]}, {"intent": "no", "text": ["nope", "not now"]}]
    rows = rows_of(written(tmp_path / "a.json", {"intents": lists}))
    assert {row["text"]: row["label"] for row in rows} == {"sure": "yes", "yep": "yes", "nope": "no", "not now": "no"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (trips(text=lambda text, _: f"s3://calls/{len(text)}"), "are paths"),
        (trips(text=lambda text, _: f"C:\\My calls\\{len(text)}.wav"), "are paths"),
        (trips(text=lambda text, own: " ".join(map("{}/{}".format, text.split(), tags_of(text, own)))), "words with"),
        (trips(text=lambda text, values: str(text.split())[: None if values else -1]), "cannot be read as a list"),
        (trips(text=lambda text, _: json.dumps({"body": text})), "texts, such as .* are objects"),
        (trips(intent=lambda *_: {"code": "x1", "confidence": 0.9}), "labels, such as .* are objects"),
        (trips(intent=lambda text, _: f"inform(count={len(text)})"), "are dialogue acts with slot values"),
        (trips(fold=lambda _, values: "tr" if values else "te"), "seems to mark held-out rows"),
        (trips(usage=lambda _, values: "Training" if values else "PublicTest"), "seems to mark held-out rows"),
        (trips(text=lambda text, _: ["good morning", text]), "'text' is a list of 2 texts"),
        ([{"text": "to", "label": "O"}, {"text": "Bern", "label": "B-city"}], "one word in each row"),
        (trips(**{"responses.status": lambda _, values: ["submitted" if values else "discarded"]}), "as discarded"),
    ],
)
def test_what_only_stands_for_a_text_or_a_label_is_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        rows_of(table(tmp_path, rows))


def test_a_card_keeps_addresses_as_texts(tmp_path):
    folder = table(tmp_path, [{"text": "https://example.org/pay", "label": "shop"}])
    assert rows_of(card(folder, 'options.keep = ["structures"]'))[0]["text"] == "https://example.org/pay"


def test_a_full_stop_or_full_width_letters_make_no_other_label(tmp_path):
    rows = [row | {"intent": intent} for row, intent in zip(trips(), ["go", "go", "go.", "\uff47\uff4f"], strict=False)]
    assert {row["label"] for row in rows_of(table(tmp_path, rows))} == {"go"}


def test_a_table_without_a_header_loses_no_row(tmp_path):
    path = written(tmp_path / "a.csv", "".join(f"{text},{intent}\n" for text, intent, _ in TRIPS))
    assert sorted(annotated(path)) == sorted((text, intent, {}) for text, intent, _ in TRIPS)
    with pytest.raises(InputError, match="would be lost"):
        dialoglue.load_task(path, text_column=TRIPS[0][0], label_column=TRIPS[0][1])
    with pytest.raises(InputError, match="no header has"):
        rows_of(written(path, f"Frage,Absicht\n{path.read_text()}"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("marks.csv", "id,start,end,entity\n0,10,22,city\n", "seems to hold the spans"),
        ("holdout.csv", "text,label\nto Sion,book\n", "seems to hold the test rows"),
        ("train.tags", "".join(" ".join(tags_of(text, values)) + "\n" for text, _, values in TRIPS), "line of tags"),
    ],
)
def test_no_file_of_a_folder_is_dropped(tmp_path, name, content, message):
    folder = save(tmp_path / "trips" / "train.csv", trips()).parent
    save(folder / "devel.csv", [{"text": "to Chur", "intent": "book"}])
    written(folder / name, content)
    with pytest.raises(InputError, match=message):
        rows_of(folder)
    assert [row["text"] for row in rows_of(card(folder, f'options.unused = ["{name}"]'), "validation")] == ["to Chur"]


def test_check_names_broken_markup_and_texts_of_emoji(tmp_path):
    def problems(path):
        return [found["problem"] for found in dialoglue.check(path)["problems"] if found["problem"] != "rare_label"]

    rasa = 'nlu:\n- intent: book\n  examples: |\n    - to [Chur]("city")\n    - to [Sion] (city)\n'
    assert problems(written(tmp_path / "a.yml", rasa)) == ["markup", "markup"]
    replies = {"\U0001f642": "good", "\U0001f641": "bad", "\U0001f620": "bad"}
    assert problems(table(tmp_path, [{"text": text, "label": replies[text]} for text in replies])) == ["unknown_script"]
    assert problems(table(tmp_path, trips(text=lambda text, _: f"{text} \U0001f642"))) == []


def test_tags_beside_seq_in_are_not_dropped_for_their_files_name(tmp_path):
    for name, content in {"seq.in": "to Chur\n", "label": "book\n", "slots": "O B-city\n"}.items():
        written(tmp_path / name, content)
    with pytest.raises(InputError, match=r"Call it seq\.out"):
        rows_of(tmp_path)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (lambda *row: [{"from": a, "to": b, "kind": slot} for slot, a, b in placed(*row)], "cannot be read"),
        (lambda *row: {slot: {row[0][a:b]: [[a, b - 1]]} for slot, a, b in placed(*row)}, "cannot be read"),
        (lambda *row: " ".join(str(int(tag != "O")) for tag in tags_of(*row)), "the tags are numbers"),
        (lambda *_: [{"start": 3, "end": 4, "label": "speech"}], "may hold spans, though their offsets miss the edges"),
    ],
)
def test_a_column_of_any_name_that_may_hold_slots_is_neither_dropped_nor_guessed(tmp_path, cell, message):
    folder = table(tmp_path, trips(y=cell), "jsonl")
    with pytest.raises(InputError, match=message):
        rows_of(folder)
    assert annotated(card(folder, 'options.unused = ["y"]')) == [(text, intent, {}) for text, intent, _ in TRIPS]


def test_a_label_with_a_colon_stays_one_though_its_word_is_in_the_text(tmp_path):
    rows = [{"text": f"{word} it {n} times", "label": f"topic:{word}"} for word in ("book", "drop") for n in range(3)]
    assert annotated(table(tmp_path, rows)) == [(row["text"], row["label"], {}) for row in rows]


def test_markup_is_read_where_the_spans_beside_it_list_their_tokens(tmp_path):
    def listed(text, values):
        tags = tags_of(text, values)
        return [{"type": slot, "span": [n for n, tag in enumerate(tags) if tag[2:] == slot]} for slot in values]

    assert annotated(table(tmp_path, trips(entities=listed, sentence_annotation=FORMS["markup"]), "jsonl")) == TRIPS


def test_the_refusal_of_files_names_them_all(tmp_path):
    for split in ("train", "test"):
        folder = save(tmp_path / "trips" / f"{split}.csv", trips()).parent
        written(folder / f"{split}.tags", "O B-city\n")
    with pytest.raises(InputError, match=r'unused = \["test.tags", "train.tags"\]'):
        rows_of(folder)


def test_the_addresses_in_a_text_are_no_slot(tmp_path):
    rows = [{"text": f"see https://x.org/{n}", "label": "ab"[n % 2], "urls": [f"https://x.org/{n}"]} for n in range(6)]
    assert annotated(table(tmp_path, rows)) == [(row["text"], row["label"], {}) for row in rows]


@pytest.mark.parametrize(
    ("gold", "starts", "f1"),
    [
        ({"n": 2}, [0], 100),
        ({"n": 2}, [13], 100),
        ({"n": 2}, [0, 13], 200 / 3),
        ({"n": 2}, [2], 0),
        ([{"slot": "n", "start": 0, "end": 1}], [13], 0),
    ],
)
def test_a_gold_value_without_offsets_is_right_at_any_of_its_places(gold, starts, f1):
    spans = [{"slot": "n", "start": start, "end": start + 1} for start in starts]
    score = dialoglue.score([{"text": "2 adults and 2 kids", "slots": gold}], [{"spans": spans}])
    assert score["metrics"]["f1"] == pytest.approx(f1)


def test_an_export_keeps_that_a_value_has_several_places(cli, tmp_path):
    rows = [{"text": f"{n} adults and {n} kids", "slots": {"kids": n}} for n in range(10, 40)]
    cli("export", table(tmp_path, rows), "-o", "again.jsonl")
    assert all(
        row["spans"][0]["anywhere"] for row in map(json.loads, (tmp_path / "again.jsonl").read_text().splitlines())
    )


def test_noise_keeps_that_a_value_has_several_places(tmp_path):
    rows = [{"text": f"{n} adults and {n} kids", "slots": {"kids": n}} for n in range(10, 40)]
    noisy = dialoglue.export(table(tmp_path, rows), perturb="case")
    assert [row["spans"][0].get("anywhere") for row in noisy] == [True] * len(rows)
