"""Models read through typing errors, and leave names and strange texts alone."""

import pytest

import dialoglue
from dialoglue.kinds import KINDS
from dialoglue.models.recipes import resolve_recipe
from dialoglue.models.spelling.corrector import Corrector
from dialoglue.models.spelling.counts import WORDS_FILE, Counts, name_hash
from dialoglue.models.spelling.slips import slip_chance
from dialoglue.models.spelling.vocabulary import Vocabulary
from dialoglue.support.errors import InputError
from dialoglue.support.files import read_json
from dialoglue.types import Example, Schema
from helpers.tiny_encoders import QUICK
from helpers.toy_tasks import slot_row

NAMES = ["Maria", "Okafor", "Lindqvist", "Haruki", "Bernadette", "Tobias"]
REQUESTS = ("please cancel my table", "i lost my card", "where is the cart")
OPENINGS = ("", "so", "hi")
BOOKINGS = [
    *(slot_row(f"my name is {name}", ("name", name)) for name in NAMES),
    *(slot_row(f"{word} please book a table for tomorrow", ("day", "tomorrow")) for word in (*OPENINGS, "yes")),
    *(slot_row(f"{word} {text}") for text in REQUESTS for word in OPENINGS),
    *(slot_row(f"{word} {letter}") for word in ("the", "my", "a") for letter in "bcdefgh"),
]
VOCABULARY = Vocabulary(["the", "is", "for", "my", *(f"{a}{b}x" for a in "qzjvk" for b in "qzjvk"), "terrace", "cable"])


def corrector_of(records, vocabulary=VOCABULARY, kind="slots", **schema):
    schema = Schema(kind, **schema)
    return Corrector(Counts(), vocabulary, schema).extended(list(map(KINDS[kind].read, records)), schema)


@pytest.fixture(scope="module")
def read():
    corrector = corrector_of(BOOKINGS, lookups={"name": ["Tabel"]})
    return lambda text, **context: corrector.corrected(Example("", text, context)).text


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("plaese book a table for tomorow", "please book a table for tomorrow"),
        ("Plesae cancell my table!", "Please cancel my table!"),
        ("PLEASE CANCLE MY TABLE", "PLEASE CANCEL MY TABLE"),
        ("book a trerace for tomorrow", "book a terrace for tomorrow"),
        ("i lost my carf", "i lost my card"),
        ("where is the carf", "where is the cart"),
    ],
)
def test_a_slip_is_read_as_the_word_that_fits(read, typed, meant):
    assert read(typed) == meant


@pytest.mark.parametrize(
    "text",
    [
        "my name is marla",
        "my name is okafro",
        "my name is Cancell",
        "please book a tabel",
        "my card is PLESAE",
        "my name is cancell@example.org or plaese.txt or tomorow7",
        "bitte einen tisch fuer morgen cancell",
        "please book a täble",
        "我想订一张桌子",
        "",
    ],
)
def test_names_codes_and_other_languages_stay_as_typed(read, text):
    assert read(text) == text


def test_a_word_that_the_system_has_said_is_no_slip(read):
    assert read("please book tomorow", system="Shall I book the Tomorow?") == "please book tomorow"


def test_the_stored_words_show_no_name_and_no_single_text(tmp_path):
    private = ["ask john smith about the zorblax merger", "so ask john smith", "my tabel is at okonkwo's"]
    vocabulary = Vocabulary([*VOCABULARY.ranks, "ask", "john", "smith", "about", "merger", "maria"])
    corrector = corrector_of([*BOOKINGS, *map(slot_row, private * 5)], vocabulary)
    corrector.counts.save(tmp_path)
    stored, written = read_json(tmp_path / WORDS_FILE), (tmp_path / WORDS_FILE).read_text()
    assert {"my card", "the cart", "is *"} <= stored["pairs"].keys()
    for secret in (*map(str.lower, NAMES), "zorblax", "okonkwo", "tabel", "john smith", "about the"):
        assert secret not in written
    assert all(list(stored[part]) == sorted(stored[part]) for part in ("words", "pairs"))
    assert set(stored["names"]) == {name_hash("maria"), name_hash("tabel")}
    assert corrector.rewrite(Example("", "please cancel my tabel")) is None
    assert corrector_of(BOOKINGS).rewrite(Example("", "please cancel my tabel")).new == "please cancel my table"


def test_a_neighbouring_key_is_a_likelier_slip_than_a_distant_one():
    assert slip_chance("tabke", "table") > slip_chance("tabze", "table") > slip_chance("tbake", "table") == 0


@pytest.fixture(scope="module")
def tfidf():
    return dialoglue.fit("demo-intents", "tfidf")


def test_a_stored_model_predicts_a_mistyped_text_as_the_meant_one(tfidf, tmp_path):
    tfidf.save(tmp_path / "model")
    for model in (tfidf, dialoglue.load(tmp_path / "model")):
        typed, meant = model.predict(["Where is the clsoest staiton to me?", "Where is the closest station to me?"])
        assert typed["text"] == "Where is the clsoest staiton to me?"
        assert (typed["ranking"], typed["in_scope"]) == (meant["ranking"], meant["in_scope"])
    (tmp_path / "model" / WORDS_FILE).unlink()
    with pytest.raises(InputError, match=WORDS_FILE):
        dialoglue.load(tmp_path / "model")


def test_it_can_be_turned_off_and_is_off_in_the_papers_recipes():
    model = dialoglue.fit("demo-intents", "tfidf", options={"correct_typos": False})
    typed, meant = model.predict(["Where is the clsoest staiton?", "Where is the closest station?"])
    assert typed["ranking"] != meant["ranking"]
    for kind in ("intent", "slots", "multilabel", "parse", "state"):
        assert resolve_recipe("fast", kind).corrects_typos
        assert not resolve_recipe("bert-pre", kind).corrects_typos
    assert not resolve_recipe("fast", "classification").corrects_typos


def test_the_words_of_added_examples_are_no_slips(tiny_encoder):
    model = dialoglue.fit("demo-intents", "probe", encoder=tiny_encoder())
    row = Example("", "where is the staiton")
    assert model.pipeline.corrector.corrected(row).text == "where is the station"
    model.add_examples([{"text": "staiton", "label": "brand"}])
    assert model.pipeline.corrector.corrected(row) == row


def test_predictions_are_put_back_on_the_typed_text():
    corrector = corrector_of(BOOKINGS)
    answer = slot_row("please book for tomorrow", ("day", "tomorrow"), parse="[IN:BOOK please book for [D tomorrow ] ]")
    (found,) = corrector.predict([Example("", "pleasse  book for tomorow")], lambda rows: [answer | _shifted(answer)])
    assert found["spans"] == [{"slot": "day", "start": 18, "end": 25, "text": "tomorow"}]
    assert found["parse"] == "[IN:BOOK pleasse book for [D tomorow ] ]"


def _shifted(answer):
    return {"spans": [span | {"start": span["start"] + 1, "end": span["end"] + 1} for span in answer["spans"]]}


def test_a_tracker_encodes_the_corrected_words_and_copies_the_typed_ones(tiny_encoder):
    model = dialoglue.fit("demo-state", "fast", encoder=tiny_encoder(), options=QUICK | {"max_steps": 1})
    context = {"dialogue": "0", "turn": 0, "system": ""}
    rows = [
        Example("0:0", text, context) for text in ("I need a bkie from the sttation", "I need a bike from the station")
    ]
    typed, meant = model.estimator.network.items(list(map(model.pipeline.corrector.corrected, rows)))
    assert typed.ids == meant.ids
    assert (typed.words[:, 2:] == meant.words[:, 2:]).all()
    assert typed.text_of(3, 6) == "bkie from the sttation"


@pytest.mark.parametrize("architecture", ["bert", "roberta"])
def test_an_encoders_vocabulary_has_its_whole_words(tiny_encoder, architecture):
    from dialoglue.models.encoder.backbone import Backbone

    words = Backbone.open(tiny_encoder(architecture), 32).tokenizer.vocabulary.ranks
    assert {"the", "bike"} <= words.keys()
    assert all(word.isascii() and word.isalpha() for word in words)
