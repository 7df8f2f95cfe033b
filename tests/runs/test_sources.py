"""Sources from outside a task: beside a target, less some domains, and as stored models."""

import json
import shutil
from pathlib import Path

import pytest

import dialoglue
from dialoglue import InputError, Setting
from helpers import schema_guided
from helpers.tiny_encoders import QUICK
from helpers.toy_tasks import dialogue, parse_row, slot_row, write_card

SERVICES = ("Buses_1", "Buses_2", "Hotels_1", "Trips_1")


def service_rows(services=SERVICES):
    return [
        slot_row(f"{service} to the {place}", (f"{service}-to", place), domain=service)
        for service in services
        for place in ("museum", "park")
    ]


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Its last row is filed under one service, and has a value of another."""
    rows = [*service_rows(), slot_row("and a bus to the zoo", ("Buses_1-to", "zoo"), domain="Hotels_1")]
    return write_card(tmp_path_factory.mktemp("wide"), "slots", rows, name="wide")


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    rows = [
        slot_row(f"{domain} at {time}", ("time", time), domain=domain)
        for domain in ("hotel", "ferry")
        for time in ("noon", "two", "ten")
    ]
    return write_card(tmp_path_factory.mktemp("narrow"), "slots", rows, name="narrow")


@pytest.fixture(scope="module")
def tiny(tiny_encoder):
    return {"encoder": tiny_encoder(), "options": QUICK}


@pytest.fixture(scope="module")
def stored(tmp_path_factory, tiny, wide):
    """A run of `wide`, whose head can do zero-shot."""
    keys = tiny | {"options": QUICK | {"head": "described"}}
    return dialoglue.run(wide, out=tmp_path_factory.mktemp("runs"), **keys)["runs"][0]["dir"]


def test_another_task_comes_before_the_other_domains_and_is_trained_once(tiny, wide, narrow, tmp_path, fits):
    settings = [Setting(shots=shots, target="all", source=wide) for shots in (0, 2)]
    outcome = dialoglue.run(narrow, setting=settings, out=tmp_path, **tiny)
    assert fits[:3] == [(False, 9), (True, 3), (True, 0)] and (fits.count((False, 9)), fits.count((True, 3))) == (1, 2)
    by_target = {run["setting"]["target"]: run for run in outcome["runs"] if run["setting"]["shots"] == 0}
    assert "setting:source-wide-target-hotel-shots-0" in by_target["hotel"]["signature"]
    assert [any("has Hotels_1" in text for text in run["warnings"]) for run in by_target.values()] == [False, True]
    assert [row["setting"]["source"] for row in outcome["transfer"]] == ["wide", "wide"]

    fits.clear()
    dialoglue.run("demo-slots", setting=Setting(shots=2, source=wide), out=tmp_path, **tiny)
    assert fits == [(True, 2), (False, 2)]


def test_results_with_an_outside_source_are_reported_apart(cli, wide, narrow):
    for flags in ([], ["--source", wide], ["--source", wide, "--source-without", "hotels"]):
        assert cli("run", narrow, "--model", "majority", "--target", "all", *flags).code == 0
    board = dialoglue.leaderboard("runs")
    sources = [(row["setting"]["source"], row["setting"].get("source_without")) for row in board["transfer"]]
    assert sources == [(None, None), ("wide", None), ("wide", ["Hotels_1"])] and len(board["rows"]) == 6
    shown = " ".join(cli("report", "runs").out.split())
    assert "from wide without Hotels_1 and then from the other domains" in shown


def test_a_users_class_is_fitted_on_each_stage(wide, narrow, tmp_path):
    class Counting:
        def __init__(self):
            self.sizes = []

        def fit(self, train, validation, **others):
            self.sizes.append(len(train))
            fitted.append(tuple(self.sizes))

        def predict(self, examples):
            return [{"spans": []}] * len(examples)

    fitted = []
    dialoglue.run(narrow, Counting, setting=Setting(target="all", source=wide, source_without="Trips"), out=tmp_path)
    assert fitted == [(7,), *[(7, 3), (7, 3, 0)] * 2]


def test_left_out_services_take_every_row_that_touches_them(cli, wide, narrow):
    flags = ["--source", wide, "--source-without", "buses", "--target", "ferry"]
    outside, own = (cli("export", narrow, *flags, "--split", split).records for split in ("outside-source", "source"))
    assert [row["domain"] for row in outside] == ["Hotels_1"] * 2 + ["Trips_1"] * 2
    assert {row["domain"] for row in own} == {"hotel"}
    cli("export", narrow, *flags, "-o", "gold.jsonl")
    assert "|source-without:Buses_1+Buses_2|" in cli("score", narrow, "gold.jsonl", *flags, "--json").json["signature"]


def test_a_dialogue_that_touches_a_left_out_service_goes_whole(tmp_path):
    release = schema_guided.write_release(tmp_path / "release", trains_on_ferries=True)
    mixed = [schema_guided.dialogue("bikes"), schema_guided.dialogue("both", "Zoo", with_ferry=True)]
    schema_guided.write(release / "train", mixed)
    setting = Setting(source=release, source_without=["Ferries"])
    assert {row["dialogue"] for row in dialoglue.export("demo-state", "source", setting=setting)} == {"bikes"}


def test_a_card_keeps_its_own_services_out_of_any_source(tiny, wide, stored, make_card, tmp_path):
    assert dialoglue.load_task("dstc8").card.transfer.source_without == [
        "Buses_1",
        "Events_1",
        "Homes_1",
        "RentalCars_1",
    ]
    rows = [slot_row("a bus at noon", ("time", "noon"))]
    card = make_card("slots", rows, extra='transfer.source_without = ["Buses_1", "Homes_1"]')
    (run,) = dialoglue.run(card, setting=Setting(shots=0, source=wide), out=tmp_path, **tiny)["runs"]
    assert run["setting"]["source_without"] == ["Buses_1"] and run["source_stage"]["data"]["train"]["rows"] == 6
    with pytest.raises(InputError, match="has trained on Buses_1, which toy is from"):
        dialoglue.run(card, setting=Setting(source=stored), out=tmp_path)

    kept = Setting(shots=0, source=tmp_path / "wide" / "fast-without-Buses_1-source" / "seed-0")
    (again,) = dialoglue.run(card, setting=kept, out=tmp_path, options=QUICK)["runs"]
    assert "source-without:Buses_1" in again["signature"]
    texts = ["to the park at noon"]
    assert dialoglue.load(again["dir"]).predict(texts) == dialoglue.load(run["dir"]).predict(texts)


def test_a_stored_model_is_known_by_its_content(stored, narrow, tmp_path, fits):
    def run(source):
        setting = Setting(shots=1, target="ferry", source=source)
        return dialoglue.run(narrow, setting=setting, out=tmp_path, options=QUICK)["runs"][0]

    first, moved = run(stored), shutil.copytree(Path(stored, "model"), tmp_path / "moved")
    assert fits == [(True, 3), (True, 1), (False, 1)]
    assert first["setting"]["source"] == f"wide@{first['source_model']['sha256'][:8]}"
    assert [(one["task"], one["domains"]) for one in first["source_model"]["trained_on"]] == [("wide", list(SERVICES))]
    assert [(one.task, one.rows) for one in dialoglue.load(first["dir"]).history] == [
        ("wide", 9),
        ("narrow", 3),
        ("narrow", 1),
    ]
    assert run(moved)["dir"] == first["dir"] and len(fits) == 3
    setting = Setting(shots=1, target="ferry", source=moved)
    assert dialoglue.score(narrow, first["dir"], setting=setting)["metrics"] == first["metrics"]

    for name in ("trained-on.json", "seen-texts.safetensors"):
        (moved / name).unlink()
    unknown = run(moved)
    assert unknown["setting"]["source"].startswith("model@") and "no record" in " ".join(unknown["warnings"])


@pytest.mark.parametrize("kind", ["intent", "state", "parse", "multilabel"])
def test_a_stored_model_gives_what_its_task_does(kind, tiny, tree_card, make_card, tmp_path):
    rows = {
        "intent": [{"text": text, "label": text} for text in ("ride", "park")],
        "state": [*dialogue("a", {"bus-day": "hello"}), *dialogue("b", {"inn-day": "hello"})],
        "parse": [parse_row("[IN:ROUTE go to [SL:TO town ] ]"), parse_row("[IN:FIND where is it ]")],
        "multilabel": [{"text": "a ride", "labels": ["ride"]}, {"text": "ride and park", "labels": ["ride", "park"]}],
    }[kind]
    source = make_card(kind, rows, name="other")
    task = {"intent": "demo-intents", "state": "demo-state", "parse": tree_card}.get(kind) or make_card(
        kind, [row | {"text": f"now {row['text']}"} for row in rows[::-1]]
    )
    (direct,) = dialoglue.run(task, setting=Setting(shots=1, source=source), out=tmp_path, **tiny)["runs"]
    folder = tmp_path / "other" / "fast-source" / "seed-0"
    model = dialoglue.fit(task, setting=Setting(shots=1, source=folder), options=QUICK)
    inputs = dialoglue.export(task, labels=False)[:2]
    assert model.predict(inputs) == dialoglue.load(direct["dir"]).predict(inputs)


def test_what_a_stored_model_has_seen_is_left_out_or_refused(tiny, stored, wide, make_card, tmp_path):
    others = [slot_row(f"ride at {time}", ("time", time)) for time in ("noon", "two")]
    card = make_card("slots", others, test=[*service_rows(["Trips_1"]), *others])
    (run,) = dialoglue.run(card, setting=Setting(shots=0, source=stored), out=tmp_path)["runs"]
    assert (run["leaked_rows"], run["rows"], run["extra_text"]) == (2, 2, [])
    for task in (wide, make_card("slots", service_rows(), name="renamed")):
        with pytest.raises(InputError, match="would not be few-shot"):
            dialoglue.run(task, setting=Setting(shots=0, source=stored), out=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "demo-intents"], "is a model of kind slots, and demo-intents of kind intent"),
        (["run", "demo-slots", "--model", "majority"], "of the family encoder"),
        (["run", "demo-slots", "--set", "head=spans"], "trained with head=described"),
        (["run", "demo-slots", "--encoder", "another"], "which cannot change afterwards"),
        (["run", "demo-slots", "--source-without", "Trips"], "trained on Trips_1, which --source-without names"),
        (["run", "demo-slots", "--source-without", "Tirps_1"], "Did you mean 'Trips_1'"),
        (["run", "demo-slots", "--source-seed", 1], "is a stored model"),
        (["run", "demo-slots", "--shots", 0, "--sweep", "span_threshold=0.1,0.2"], "a stored model has none"),
        (["run", "WIDE", "--target", "Trips_1"], "so that domain is not held out"),
        (["export", "demo-slots", "--split", "source"], "has no rows"),
        (["pretrain", "demo-slots", "--out", "adapted"], "has no rows"),
    ],
)
def test_a_stored_model_that_cannot_serve_is_refused(cli, stored, wide, arguments, message):
    outcome = cli(*(wide if word == "WIDE" else word for word in arguments), "--source", stored)
    assert outcome.code == 2 and message in " ".join(outcome.err.split())
    assert not Path("runs").exists()


def test_other_folders_are_told_from_models(cli, tiny, stored, wide):
    dialoglue.fit("demo-intents", "tfidf").save("linear")
    dialoglue.fit(wide, **tiny).save("spans")
    for flags, message in [
        (["demo-intents", "--source", "linear", "--model", "tfidf"], "no weights to carry over"),
        (["demo-slots", "--source", "spans", "--shots", 0], "cannot do zero-shot"),
        (["demo-slots", "--source", Path(stored, "model", "encoder")], "Give it as --encoder"),
        (["demo-slots", "--source-without", "Trips"], "Name that task with --source"),
        (["demo-slots", "--source", wide, "--source-without", "Buses,Hotels,Trips"], "has no training rows"),
    ]:
        assert message in " ".join(cli("run", *flags).err.split())
    Path("data").mkdir()
    Path("data/model.json").write_text(json.dumps({"luis_schema_version": "7.0.0"}))
    assert str(Setting(source="data")) == "source-data-full"


def test_a_wide_source_teaches_that_a_request_names_the_slot(tiny_encoder, make_card):
    """Each step reads only some of its 66 descriptions. Nothing but the request tells the new slots apart."""

    def rows(slots):
        return [slot_row(word, (slot, word), requested=[slot]) for slot in slots for word in ("noon", "park")]

    source = make_card("slots", rows(f"Trips_{n}-{part}" for n in range(33) for part in ("ß", "ø")), name="trips")
    keys = {"epochs": 5, "min_steps": 0, "head_learning_rate": 0.02, "value_swap": 0, "word_dropout": 0}
    card = make_card("slots", rows(["å", "þ"]))
    model = dialoglue.fit(card, setting=Setting(shots=0, source=source), encoder=tiny_encoder(), options=keys)
    assert dialoglue.score(card, model.predict(dialoglue.export(card, labels=False)))["metrics"]["f1"] == 100


def test_the_plain_snips_descriptions_name_no_values():
    plain, examples = (dialoglue.load_task(name).card for name in ("snips", "snips-examples"))
    assert plain.slots.keys() == examples.slots.keys() and (plain.splits, plain.rule) == (
        examples.splits,
        examples.rule,
    )
    assert [sum("such as" in slot.description for slot in card.slots.values()) for card in (plain, examples)] == [0, 22]


def test_runs_under_other_descriptions_are_not_taken_for_seeds(narrow, make_card, tmp_path):
    rows = dialoglue.export(narrow)
    for seed, words in enumerate(("a time", "a time, such as noon")):
        card = make_card("slots", rows, extra=f'slots.time = "{words}"')
        dialoglue.run(card, "majority", setting=Setting(target="ferry"), seed=seed, out=tmp_path / "own")
    assert [row["seeds"] for row in dialoglue.leaderboard(tmp_path / "own")["rows"]] == [[0], [1]]

    stored = "benchmarks/results/snips/fast-source-sgd-spans-target-RateBook-shots-0-v2-seed0.json"
    earlier = json.loads((Path(__file__).parents[2] / stored).read_text().replace("|v:2|", "|v:1|"))
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "result.json").write_text(json.dumps(earlier | {"task_version": 1}))
    assert "v:1" in dialoglue.leaderboard(tmp_path / "old")["rows"][0]["notes"]
