"""Azure CLU, Dialogflow CX, ConvLab, NeMo, AutoIntent, ATIS and MixATIS are read, and four platforms are refused."""

import json
import shutil
import subprocess
import zipfile

import pytest

import dialoglue
from dialoglue import InputError
from helpers.data_files import TRIPS, annotated, rows_of, tags_of, written


def tree(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        written(folder / name, content)
    return folder


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, json.dumps(content))
    return path


@pytest.mark.parametrize("is_project", [False, True])
def test_azure_clu(tmp_path, is_project):
    city = {"category": "city", "offset": 6, "length": 4}  # The emoji counts as two.
    utterances = [
        {"text": "\U0001f686 to Genf", "intent": "book", "language": "en", "dataset": "Test", "entities": [city]},
        {"text": "go to Genf", "intent": "book", "language": "en", "dataset": "Train", "entities": [city]},
        {"text": "sing for me", "intent": "None", "language": "en"},
    ]
    entry = {"listKey": "Geneva", "synonyms": [{"language": "en", "values": ["Genf"]}]}
    assets = {"entities": [{"category": "city", "list": {"sublists": [entry]}}], "utterances": utterances}
    content = {"projectFileVersion": "2023-04-01", "assets": assets} if is_project else utterances
    path = written(tmp_path / "a.json", content)
    value = {"value": "Geneva"} if is_project else {}
    assert [row["spans"] for row in rows_of(path, "test")] == [[{"slot": "city", "start": 5, "end": 9, **value}]]
    assert len(rows_of(path, "train")) == 2 and dialoglue.load_task(path).schema.out_of_scope == "None"


CX_ROWS = [("go to Genf (GE)", "book", {"to": "Genf (GE)"}), ("one ticket", "book", {}), ("sing", "No", {})]
CX_PARTS = [{"text": "go to "}, {"text": "Genf (GE)", "parameterId": "to"}]
CX_BOOK = {"displayName": "book", "parameters": [{"id": "to", "entityType": "@city"}]}
CX_PHRASES = [{"parts": CX_PARTS, "languageCode": "en"}, {"parts": [{"text": "one ticket"}], "languageCode": "en"}]
CX_GERMAN = [{"parts": [{"text": "ein Billett"}], "languageCode": "de"}]
CX_SING = {"trainingPhrases": [{"parts": [{"text": "sing"}], "languageCode": "en"}]}


@pytest.mark.parametrize("form", ["csv", "json", "folder", "zip"])
def test_dialogflow_cx(tmp_path, form):
    files = {
        "agent.json": {"defaultLanguageCode": "en"},
        "flows/Start/Start.json": {},
        "intents/book/book.json": CX_BOOK,
        "intents/book/trainingPhrases/de.json": {"trainingPhrases": CX_GERMAN},
        "intents/book/trainingPhrases/en.json": {"trainingPhrases": CX_PHRASES},
        "intents/No/No.json": {"displayName": "No", "isFallback": True},
        "intents/No/trainingPhrases/en.json": CX_SING,
        "entityTypes/city/city.json": {"displayName": "city", "kind": "KIND_MAP"},
        "entityTypes/city/entities/en.json": {"entities": [{"value": "Geneva", "synonyms": ["Genf (GE)"]}]},
    }
    if form == "csv":
        lines = ['book,en,"go to (Genf (GE))[@city, to]"', ",,one ticket", ",de,ein Billett", "No,en,sing"]
        path = written(tmp_path / "a.csv", "\n".join(["Intent Display Name,Language,Phrase", *lines]))
    elif form == "json":
        intents = [CX_BOOK | {"trainingPhrases": CX_PHRASES + CX_GERMAN}, {"displayName": "No", **CX_SING}]
        path = written(tmp_path / "a.json", {"intents": intents})
    else:
        path = tree(tmp_path / "agent", files) if form == "folder" else zipped(tmp_path / "a.zip", files)
        schema = dialoglue.load_task(path).schema
        assert (schema.out_of_scope, schema.synonyms["to"]["genf (ge)"]) == ("No", "Geneva")
    assert sorted(annotated(path)) == sorted(CX_ROWS)
    german = written(tmp_path / "de.toml", f'data = "{path.name}"\noptions.language = "de"')
    assert annotated(german) == [("ein Billett", "book", {})]


def convlab(states):
    act = {"intent": "inform", "domain": "rail", "slot": "to", "value": "Chur", "start": 3, "end": 7}
    acts = {"categorical": [], "non-categorical": [act], "binary": [{"intent": "greet", "domain": "", "slot": ""}]}
    turns = [
        {"speaker": "user", "utterance": "to Chur", "dialogue_acts": acts, "state": states[0]},
        {"speaker": "system", "utterance": "When?"},
        {"speaker": "user", "utterance": "at noon", "state": states[1]},
    ]
    return [{"dataset": "rail", "data_split": "test", "dialogue_id": "rail-test-0", "turns": turns}]


@pytest.mark.parametrize("is_zipped", [False, True])
def test_convlab_states(tmp_path, is_zipped):
    dialogues = convlab([{"rail": {"to": "Chur", "time": ""}}, {"rail": {"to": "Chur", "time": "noon|12:00"}}])
    files = {"data/dialogues.json": dialogues, "data/ontology.json": {}}
    path = zipped(tmp_path / "data.zip", files) if is_zipped else written(tmp_path / "a.json", dialogues)
    assert [(row["id"], row["system"], row["state"]) for row in rows_of(path, "test")] == [
        ("rail-test-0:0", "", {"rail-to": "Chur"}),
        ("rail-test-0:1", "When?", {"rail-to": "Chur", "rail-time": ["noon", "12:00"]}),
    ]


def test_convlab_without_states_gives_the_acts(tmp_path):
    rows = rows_of(written(tmp_path / "a.json", convlab([{}, {}])), "test")
    assert [(set(row["labels"]), row["spans"]) for row in rows] == [
        ({"rail-inform", "greet"}, [{"slot": "rail-to", "start": 3, "end": 7}]),
        (set(), []),
    ]


@pytest.mark.parametrize("slots", [["B-city", "I-city", "B-day", "O"], ["city", "day", "O"]])
def test_nemo(tmp_path, slots):
    intents = ["cancel", "book"]
    tags = [[tag if tag in slots else tag[2:] for tag in tags_of(text, values)] for text, _, values in TRIPS]
    files = {
        "dict.intents.csv": "\n".join(intents),
        "dict.slots.csv": "\n".join(slots),
        "test.tsv": "sentence\tlabel\n" + "".join(f"{text}\t{intents.index(intent)}\n" for text, intent, _ in TRIPS),
        "test_slots.tsv": "".join(" ".join(str(slots.index(tag)) for tag in own) + "\n" for own in tags),
    }
    assert annotated(tree(tmp_path, files)) == TRIPS
    assert sorted(annotated(tmp_path / "test.tsv"), key=str) == sorted(TRIPS, key=str)
    with pytest.raises(InputError, match=r"'1' is not the number of a line of dict\.intents\.csv"):
        rows_of(tree(tmp_path, {"dict.intents.csv": "cancel"}))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [([1, 0, None], ["cancel", "book", "oos"]), ([[0, 1], [1, 1], None], [["cancel"], ["book", "cancel"], []])],
)
def test_autointent(tmp_path, labels, expected):
    samples = [{"utterance": text, "label": label} for (text, *_), label in zip(TRIPS, labels, strict=False)]
    intents = [{"id": 1, "name": "cancel"}, {"id": 0, "name": "book", "description": "reserve a seat"}]
    path = written(tmp_path / "a.json", {"train_0": samples[:1], "train_1": samples[1:], "intents": intents})
    assert [row.get("label", row.get("labels")) for row in rows_of(path, "train")] == expected
    assert dialoglue.load_task(path).schema.out_of_scope == ("oos" if "oos" in expected else None)
    assert dialoglue.load_task(path).schema.descriptions == {"book": "reserve a seat"}


LAYOUTS = {
    "atis": lambda words, tags, intent: f"BOS {' '.join(words)} EOS\tO {' '.join(tags)} {intent}\n",
    "intent last": lambda words, tags, intent: "".join(map("{} {}\n".format, words, tags)) + f"{intent}\n\n",
    "tag first": lambda words, tags, intent: (
        f"# intent = {intent}\n" + "".join(map("{}\t{}\n".format, tags, words)) + "\n"
    ),
    "empty word": lambda words, tags, intent: (
        f"# intent = {intent}\n" + "".join(map("{}\t{}\t{}\n".format, range(1, 20), [*words, ""], [*tags, "O"])) + "\n"
    ),
}


@pytest.mark.parametrize("suffix", ["txt", "iob"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_of_words_and_tags(tmp_path, layout, suffix):
    lines = (LAYOUTS[layout](text.split(), tags_of(text, values), intent) for text, intent, values in TRIPS)
    assert annotated(tree(tmp_path, {f"test.{suffix}": "".join(lines)})) == TRIPS


@pytest.mark.parametrize(("singles", "kind"), [(1, "multilabel"), (20, "slots")])
def test_intents_between_hashes_are_several_where_many_rows_have_them(tmp_path, singles, kind):
    texts = ["to O\nChur B-city\nbook#cancel\n\n", *(f"stop O\n{n} O\ncancel\n\n" for n in range(singles))]
    folder = tree(tmp_path, {"test.txt": "".join(texts)})
    first = rows_of(folder)[0]
    assert dialoglue.load_task(folder).kind.name == kind and len(first["spans"]) == 1
    assert first.get("labels") == ["book", "cancel"] if kind == "multilabel" else first["label"] == "book#cancel"


SAID = ["one ticket", "a seat please"]
LEX_INTENT = {"name": "book", "sampleUtterances": [{"utterance": text} for text in SAID]}
ALEXA = {"interactionModel": {"languageModel": {"intents": [{"name": "book", "samples": SAID}, {"name": "Stop"}]}}}
WATSONX = {"intents": [{"intent": "book", "examples": [{"text": text} for text in SAID]}], "dialog_nodes": []}
BOTPRESS = {"name": "book", "contexts": ["global"], "slots": [], "utterances": {"de": SAID}}


PLATFORMS = pytest.mark.parametrize(
    ("platform", "files"),
    [
        ("Amazon Lex", {"a.json": {"resource": {"intents": [{"name": "book", "sampleUtterances": SAID}]}}}),
        ("Amazon Lex", {"Manifest.json": {}, "Rail/BotLocales/en_GB/Intents/book/Intent.json": LEX_INTENT}),
        ("Alexa", {"a.json": ALEXA}),
        ("Alexa", {"skill.json": {}, "interactionModels/custom/en-GB.json": ALEXA}),
        ("watsonx", {"a.json": WATSONX}),
        ("watsonx", {"a.json": {"workspace": WATSONX}}),
        ("Botpress", {"a.json": {"intents": [BOTPRESS | {"utterances": SAID}]}}),
        ("Botpress", {"bot.config.json": {}, "intents/book.json": BOTPRESS}),
    ],
)


def refusal(cli, tmp_path, files):
    folder = tree(tmp_path / "my $bot's", files)
    return cli("check", folder / "a.json" if "a.json" in files else folder)


@PLATFORMS
def test_a_platform_is_refused_by_name(cli, tmp_path, platform, files):
    outcome = refusal(cli, tmp_path, files)
    assert outcome.code == 2 and platform in outcome.err


@PLATFORMS
@pytest.mark.skipif(shutil.which("jq") is None, reason="The command needs jq.")
def test_the_command_in_a_platforms_refusal_converts_it(cli, tmp_path, platform, files):
    subprocess.run(refusal(cli, tmp_path, files).err.partition("run: ")[2], shell=True, cwd=tmp_path, check=True)
    assert annotated(tmp_path / "rows.jsonl") == [(text, "book", {}) for text in SAID]
