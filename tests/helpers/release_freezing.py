"""Freezes what a release stores and exposes, for test_released.py.

Run it once for each release, from the checkout's root, where that release is installed:
PYTHONPATH=tests python -m helpers.release_freezing NAME
"""

import inspect
import io
import json
import shlex
import sys
import tarfile
import tempfile
from contextlib import chdir, redirect_stdout, suppress
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import typer

import dialoglue
from benchmarks.mock_server import MODEL, MockServer
from dialoglue.cli import app, main
from helpers.hosting import Board
from helpers.tiny_encoders import THOROUGH, build_encoder
from helpers.toy_tasks import write_card, write_lines, write_parse_task

RELEASED = Path(__file__).parents[1] / "released"
TINY = "--encoder encoder --set epochs=1 --set min_steps=0"
VERBS = [
    "list --json",
    "list demo-state --json",
    "list demo-slots --json",
    "list demo --json",
    "list fast --json",
    "prepare demo --json",
    "check tickets.csv --json",
    "export demo-intents",
    "export demo-slots",
    "export demo-state",
    "run demo --model majority --json",
    "run demo-intents --model tfidf --shots 2 --seeds 2 --json",
    "run demo-intents --model tfidf --refit --json",
    f"run demo-intents --target all --shots 1 {TINY} --json",
    f"run demo-intents demo-slots --multitask {TINY} --json",
    "run cards/pairs.toml --model majority --json",
    "pretrain demo-intents --encoder encoder --set epochs=1 --set mlm_head_steps=2 --out pretrained --json",
    "predict runs/demo-intents/tfidf-shots-2/seed-0 hello --threshold 0.5",
    "predict runs/demo-slots/fast-full-multitask/seed-0 hello",
    "predict runs/demo-state/majority-full/seed-0 hello",
    "score demo-slots runs/demo-slots/majority-full/seed-0 --json",
    "score demo-state runs/demo-state/majority-full/seed-0 --normalize --json",
    "score demo-intents runs/demo-intents/majority-full/seed-0/predictions.jsonl --name theirs --json",
    "compare demo-intents runs/demo-intents/tfidf-shots-2 runs/demo-intents/majority-full --json",
    "run demo-intents --model tfidf --folds 2 --json",
    "run demo-intents --model tfidf --shots 3 --sweep inverse_penalty=1,30 --json",
    f"run cards/own-data.toml --shots 2 --source demo-intents {TINY} --json",
    "evaluate runs/demo-intents/tfidf-shots-2/seed-0 demo-intents --json",
    "audit demo-intents --model tfidf --json",
    "package runs/demo-slots/fast-full-multitask/seed-0 -o package --json",
    "report runs --json",
]
"""Commands whose JSON keys are public, in an order in which they can run."""
HEADS = {
    "demo-intents": ["cosine", "linear", "examples"],
    "demo-slots": ["spans", "described", "linear"],
    "cards/toy.toml": ["spans", "linear"],
    "demo-state": ["described"],
    "cards/topics.toml": ["tokens", "linear"],
    "cards/pairs.toml": ["contrast", "linear"],
    "cards/scores.toml": ["contrast", "linear"],
    "cards/choices.toml": ["contrast", "linear"],
}
PACKAGED = [
    "intent-fast-cosine",
    "slots-fast-spans",
    "parse-fast-spans",
    "multilabel-fast-tokens",
    "state-fast-described",
]
HOSTED = ["demo-intents", "cards/spans.toml"]
CARDS = {
    "own-data": """data = "../tickets.csv"
description = "Support tickets"
kind = "intent"
out_of_scope = "other"
options = { text = "Utterance", label = "Intent" }
""",
    "own-state": """kind = "state"
version = 2
description = "Rides"
licence = "Apache-2.0"
citation = "The demo data"
reader = "jsonl"
slots_file = "slots.toml"
variants_file = "variants.json"

[splits]
train.files = ["turns.jsonl"]
validation.files = ["turns.jsonl"]
test.files = ["turns.jsonl"]

[slots]
ride-start = "the station where the ride starts"

[slots.ride-electric]
description = "whether the bikes are electric"
values = ["true", "false"]
spoken = { true = ["yes", "electric"], false = ["no", "ordinary"] }
""",
    "diagnostic": """kind = "classification"
diagnostic = true
labels = ["other", "same"]
splits.test.files = ["pairs-test.jsonl"]
""",
}
RECIPE = """model = "encoder"
description = "Every key"

[options]
encoder = "encoder"
max_tokens = 48
mask_rate = 0.2
mlm_head_steps = 2
precision = "fp32"
batch_size = 8
epochs = 1
min_steps = 3
max_epochs = 2
max_steps = 4
learning_rate = 1e-3
head_learning_rate = 2e-3
layer_decay = 0.9
schedule = "constant"
warmup = 0.2
weight_decay = 0.02
clip_norm = 1.5
freeze_embeddings = true
dropout = 0.2
attention_dropout = 0.05
validations = 1
checkpoint_seconds = 60
patience = 2
word_dropout = 0.1
pre = true
pre_epochs = 1
multi = true
mlm_learning_rate = 1e-4
source_max_steps = 2

[kinds]
intent = { head = "examples", observers = 2, label_names = true, scale = 10, margin = 0.2 }
slots = { head = "described", value_swap = 0.1, span_threshold = 0.3, example_weight = 2 }
parse = { head = "linear" }
state = { domain_dropout = 0.1, source_domain_dropout = 0.2, unseen_slot_threshold = 0.3, change_threshold = 0.6 }
classification = { head = "contrast", mark_shared = true }

[transfer.intent]
source_max_steps = 3
"""


def printed(command):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as out, suppress(SystemExit):
        main(shlex.split(command))
    out.seek(0)
    text = out.read()
    return json.loads(text) if "--json" in command else json.loads(text.splitlines()[0])


def key_paths(value, prefix=""):
    if isinstance(value, list):
        return {path for entry in value for path in key_paths(entry, prefix)}
    if isinstance(value, dict):
        return {path for key, inner in value.items() for path in (prefix + key, *key_paths(inner, f"{prefix}{key}."))}
    return set()


def parameters(function):
    """Each as name, how it is passed, and its default."""
    return [
        [name, given.kind.name, "required" if given.default is given.empty else str(given.default)]
        for name, given in inspect.signature(function).parameters.items()
    ]


def python_names():
    names = {name: getattr(dialoglue, name) for name in dialoglue.__all__}
    model = dialoglue.fit("demo-intents", "majority")
    names |= {f"model.{name}": getattr(model, name) for name in ("predict", "save", "update", "reset", "add_examples")}
    names["task.split"] = dialoglue.load_task("demo-intents").split
    made_by_users = (dialoglue.Setting, dialoglue.Example, dialoglue.Schema)
    return {
        name: parameters(value) if inspect.isroutine(value) or value in made_by_users else []
        for name, value in names.items()
    }


def flags():
    return {
        verb: sorted(flag for parameter in command.params for flag in parameter.opts if flag.startswith("-"))
        for verb, command in typer.main.get_command(app).commands.items()
    }


def recipe_keys():
    """The keys that `--set` takes, for each family and kind."""
    families = {point.name: point.load() for point in entry_points(group="dialoglue.models")}
    return {
        f"{name} {kind}": sorted(options.model_fields)
        for name, family in families.items()
        for kind, options in family.options.items()
    }


def json_keys():
    """In a folder that `write_inputs` has filled."""
    return {command: sorted(key_paths(printed(command))) for command in VERBS}


def write_inputs():
    build_encoder("bert", "encoder")
    intents = dialoglue.export("demo-intents", "train")
    lines = [f'"{row["text"]}",{"other" if row["label"] == "find_dock" else row["label"]}\n' for row in intents]
    Path("tickets.csv").write_text("".join(["Utterance,Intent\n", *lines, lines[0]]), encoding="utf-8")
    Path("tickets.txt").write_text("".join(f"hello, {row['text']}\n" for row in intents), encoding="utf-8")
    (cards := Path("cards")).mkdir()
    write_parse_task(cards)
    pairs = [
        {"text": one["text"], "text_pair": other["text"], "label": "same" if one is other else "other"}
        for one in intents[:8]
        for other in (one, intents[-1])
    ]
    keys = """labels = ["other", "same"]
positive = "same"
metrics = ["f1", "accuracy"]
variants = { other = ["different"] }"""
    card = write_card(cards, "classification", pairs, extra=keys, name="pairs")
    card.write_text(card.read_text() + "test.hidden = true\n")
    write_card(cards, "regression", [row | {"score": len(row["label"])} for row in pairs], name="scores")
    choices = [{"text": row["text"], "choices": ["a bike", "a dock"], "answer": 0} for row in intents[:8]]
    write_card(cards, "choice", choices, name="choices")
    slots = dialoglue.export("demo-slots", "train")
    write_card(cards, "slots", slots[20:], slots[10:20], slots[:10], name="spans")
    topics = [{"text": row["text"], "labels": row["label"].split("_")} for row in intents]
    write_card(cards, "multilabel", topics, name="topics")
    write_lines(cards / "turns.jsonl", dialoglue.export("demo-state", "train"))
    (cards / "slots.toml").write_text('[slots]\nride-end = "where the ride ends"\n')
    (cards / "variants.json").write_text('{"label_maps": {"harbour": ["the harbor"]}}')
    for name, content in CARDS.items():
        (cards / f"{name}.toml").write_text(content)
    (recipes := Path("recipes")).mkdir()
    (recipes / "every-key.toml").write_text(RECIPE)
    (recipes / "based-on.toml").write_text('based_on = "tfidf"\n\n[options]\ninverse_penalty = 5\n')


def _make_compressible(folder):
    """Weights keep 8 bits of precision, and the tracker's large matrices repeat their first few thousand."""
    from safetensors.numpy import load_file, save_file

    for file in folder.rglob("*.safetensors"):
        weights = load_file(file)
        for name, weight in weights.items():
            if weight.dtype == np.float32:
                weight = np.resize(weight.ravel()[:1009], weight.shape) if weight.size > 30_000 else weight
                weights[name] = np.array(weight.view(np.uint32) & np.uint32(0xFFFF0000)).view(np.float32)
        save_file(weights, file, metadata={"format": "pt"})


def _frozen_models():
    """Each saved model's inputs and predictions."""
    learns = THOROUGH | {"epochs": 12}
    wanted = [(task, "fast", learns | {"head": head}) for task, heads in HEADS.items() for head in heads]
    wanted += [(task, "majority", None) for task in HEADS]
    wanted += [("cards/own-data.toml", "tfidf", None), ("demo-intents", "probe", None)]
    wanted += [("demo-intents", "bert-example", learns | {"observers": 2})]
    wanted += [("cards/topics.toml", "tfidf", None), ("cards/topics.toml", "probe", None)]
    wanted += [("demo-intents", "fast-self", learns)]
    models = {}
    for task, recipe, options in wanted:
        encoder = "encoder" if options or recipe == "probe" else None
        logs = {"unlabelled_file": "tickets.txt"} if recipe == "fast-self" else {}
        model = dialoglue.fit(task, recipe, options=options, encoder=encoder, **logs)
        models[f"models/{model.schema.kind}-{recipe}-{(options or {}).get('head', 'own')}"] = model, task
    unseen = dialoglue.Setting(target="repair")
    tracker = dialoglue.fit("demo-state", setting=unseen, encoder="encoder", options=learns)
    models["models/state-fast-zero-shot"] = tracker, "demo-state"
    expected = {}
    for folder, (model, task) in models.items():
        model.save(folder)
        _make_compressible(Path(folder))
        expected[folder] = _behaviour(folder, dialoglue.export(task)[:16])
    for name in PACKAGED:
        dialoglue.package(f"models/{name}", folder := f"packages/{name}")
        expected[folder] = _behaviour(folder, expected[f"models/{name}"]["inputs"])
    return expected


def _behaviour(folder, inputs):
    return {"inputs": inputs, "predictions": dialoglue.load(folder).predict(inputs)}


def language_model():
    return MockServer(lambda body: json.dumps({"label": "find_dock"}))


def _frozen_prompted_models():
    """The families that ask a server."""
    expected = {}
    with language_model() as server:
        for recipe, keys in {"prompted": {}, "cascade": THOROUGH | {"epochs": 12}}.items():
            options = keys | {"url": server.url, "name": MODEL, "examples": 2}
            model = dialoglue.fit("demo-intents", recipe, encoder="encoder", options=options)
            model.save(folder := f"models/intent-{recipe}")
            _make_compressible(Path(folder))
            expected[folder] = _behaviour(folder, dialoglue.export("demo-intents", labels=False)[:16])
    return {"url": server.url, "models": expected}


def _frozen_leaderboard():
    """A store in which two teams have sent predictions."""
    board = Board(Path("board"), *HOSTED)
    for name, task in zip(board.competition.tasks, HOSTED, strict=True):
        model = dialoglue.load("models/intent-probe-own" if task == "demo-intents" else "models/slots-fast-spans")
        for team in ("first", "second"):
            assert board.submit(model.predict(board.rows(name)), team, name, note=team).status_code == 200
    tokens = {team: board.token(team) for team in board.store.teams()}
    return {"tokens": tokens, "rows": board.rows(), "standings": board.standings}


def freeze(name):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_inputs()
        surface = {"names": python_names(), "flags": flags(), "keys": json_keys(), "options": recipe_keys()}
        documents = [*(f"cards/{card}.toml" for card in (*CARDS, "pairs")), *map(str, Path("recipes").iterdir())]
        expected = {
            "models": _frozen_models(),
            "prompted": _frozen_prompted_models(),
            "hosted": _frozen_leaderboard(),
            "leaderboard": dialoglue.leaderboard("runs"),
            "documents": {document: dialoglue.describe(document) for document in documents},
        }
        Path("expected.json").write_text(json.dumps(expected), encoding="utf-8")
        with tarfile.open(RELEASED / f"{name}.tar.xz", "w:xz") as archive:
            for path in sorted(path for path in Path().rglob("*") if path.is_file() and path.suffix != ".lock"):
                archive.add(path)
    (RELEASED / f"{name}.json").write_text(json.dumps(surface, indent=0) + "\n", encoding="utf-8")


if __name__ == "__main__":
    freeze(sys.argv[1])
