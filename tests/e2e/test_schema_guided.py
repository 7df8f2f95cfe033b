import gzip
import json
from statistics import fmean, stdev

import pytest

import dialoglue
from dialoglue.data.unlabelled import read_with_columns
from dialoglue.kinds import KINDS
from dialoglue.kinds.state import with_one_variant
from dialoglue.metrics.frames import likeness
from helpers.schema_guided import BIKES, FERRIES, dialogue, frame, user, write, write_release
from helpers.toy_tasks import write_lines

JOINT = "joint_goal_accuracy"


@pytest.fixture
def release(tmp_path):
    return write_release(tmp_path / "trips")


def perfect(task, split="test", **setting):
    return [
        {"id": row["id"], "state": {slot: forms[0] for slot, forms in row["state"].items()}}
        | {"intents": row["intents"], "requested": row["requested"]}
        for row in dialoglue.export(task, split=split, **setting)
    ]


def card(folder, kind, reader, extra=""):
    splits = {"train": "train", "validation": "dev", "test": "test"}
    lines = [f'kind = "{kind}"', f'reader = "{reader}"']
    lines += [f'splits.{split}.files = ["{name}/dialogues_001.json"]' for split, name in splits.items()]
    (path := folder / "card.toml").write_text("\n".join([*lines, extra]))
    return path


def test_a_turn_has_its_own_services(release):
    rows = dialoglue.export(release, split="test")
    assert rows[1] == {
        "id": "1_0:1",
        "dialogue": "1_0",
        "turn": 1,
        "system": "Which dock?",
        "text": "Old Mill. How much?",
        "services": ["Bikes_1"],
        "state": {"Bikes_1-count": ["2"], "Bikes_1-dock": ["Old Mill", "the Old Mill dock"]},
        "intents": {"Bikes_1": "RentBike"},
        "requested": ["Bikes_1-price"],
    }
    assert rows[3]["state"] == {"Ferries_1-pier": ["North Pier"]}


def test_rows_without_labels_keep_only_the_services(release):
    assert dialoglue.export(release, split="test", labels=False)[2].keys() == {
        *("id", "dialogue", "turn", "system", "text", "services")
    }


def test_the_schema_has_unseen_services(release):
    described = dialoglue.describe(str(release))
    assert {name: one["is_seen"] for name, one in described["services"].items()} == {
        "Bikes_1": True,
        "Ferries_1": False,
    }
    assert described["services"]["Ferries_1"]["intents"] == {"FindFerry": "To FindFerry"}
    assert {slot["name"]: slot["values"] for slot in described["slots"] if slot["values"]} == {
        "Bikes_1-count": ["1", "2"]
    }


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_an_export_is_perfect(cli, release, suffix):
    assert cli("export", release, "--split", "test", "-o", "gold.jsonl").code == 0
    if suffix == "csv":
        import pandas as pd

        pd.read_json("gold.jsonl", lines=True, dtype=False).to_csv("gold.csv", index=False)
    metrics = cli("score", release, f"gold.{suffix}", "--json").json["metrics"]
    assert set(metrics.values()) == {100}
    assert {"seen_active_intent_accuracy", "unseen_requested_slots_f1", "unseen_average_goal_accuracy"} <= set(metrics)


@pytest.mark.parametrize(
    ("gold", "given", "score"),
    [("Old Mill", "mill, OLD", 1), ("Old Mill", "Old Mil", 0.93), ("Café", "Caf", 1), ("abc", "xyz", 0)],
)
def test_likeness(gold, given, score):
    assert likeness(gold, given) == score


def test_metrics_are_means_over_frames(release):
    predictions = perfect(release)
    predictions[1]["state"]["Bikes_1-dock"] = "Old Mil"
    predictions[1]["requested"] += ["Bikes_1-dock"]
    predictions[2]["state"]["Bikes_1-count"] = "2 "
    predictions[3]["intents"] = {"Ferries_1": "NONE"}
    predictions[3]["state"]["Bikes_1-dock"] = "ignored, as the turn has no such frame"
    expected = {
        JOINT: (1 + 0.93 + 0 + 1 + 1) / 5,
        f"strict_{JOINT}": 3 / 5,
        f"turn_{JOINT}": (1 + 0.93 + 0 + 1) / 4,
        f"seen_{JOINT}": 1.93 / 3,
        f"unseen_{JOINT}": 1,
        "average_goal_accuracy": (1 + 1.93 / 2 + 1 / 2 + 1 + 1) / 5,
        "unseen_active_intent_accuracy": 1 / 2,
        "requested_slots_f1": (4 + 2 / 3) / 5,
    }
    metrics = dialoglue.score(release, predictions)["metrics"]
    assert {name: metrics[name] / 100 for name in expected} == pytest.approx(expected)


def test_parts_that_are_not_predicted_are_not_scored(release):
    metrics = dialoglue.score(release, [{"id": one["id"], "state": one["state"]} for one in perfect(release)])[
        "metrics"
    ]
    assert metrics[JOINT] == 100
    assert not {"active_intent_accuracy", "requested_slots_f1"} & metrics.keys()


def test_an_invented_slot_makes_its_frame_wrong_and_is_named(release):
    predictions = perfect(release)
    predictions[0]["state"]["Bikes_1-colour"] = "red"
    score = dialoglue.score(release, predictions)
    assert (score["metrics"][JOINT], "Bikes_1-colour" in str(score["warnings"])) == (80, True)


def test_a_missing_turn_is_wrong_on_every_metric(release):
    metrics = dialoglue.score(release, perfect(release)[1:], allow_missing=True)["metrics"]
    assert [metrics[name] for name in (JOINT, "active_intent_accuracy", "requested_slots_f1")] == [80] * 3


def test_normalize_reads_bare_names(release):
    predictions = perfect(release)
    predictions[1] |= {"intents": "rent_bike", "requested": ["Price"]}
    assert dialoglue.score(release, predictions)["metrics"]["active_intent_accuracy"] == 80
    assert set(dialoglue.score(release, predictions, normalize=True)["metrics"].values()) == {100}


def test_a_service_outside_the_schema_is_refused(cli, release):
    (release / "test" / "schema.json").write_text(json.dumps([BIKES]))
    (release / "dev" / "schema.json").write_text(json.dumps([BIKES]))
    outcome = cli("export", release, "--split", "test")
    assert (outcome.code, "Ferries_1" in outcome.err, "dialogue 1_0" in outcome.err) == (2, True, True), outcome.err


def test_a_service_with_two_definitions_is_refused(release):
    (release / "test" / "schema.json").write_text(json.dumps([BIKES | {"description": "Other"}, FERRIES]))
    with pytest.raises(dialoglue.InputError, match="Bikes_1 is defined twice"):
        _ = dialoglue.load_task(release).schema


def test_frames_for_every_service_are_scored_by_turn(tmp_path):
    """As MultiWOZ 2.2 has them, with the service in each slot's name and one schema for all splits."""
    for split in ("train", "dev", "test"):
        frames = frame("Bikes_1", "RentBike", {"Bikes_1-dock": [split]}), frame("Ferries_1", "NONE", {})
        write(tmp_path / split, [{"dialogue_id": "A.json", "turns": [user(f"At {split}", *frames)]}])
    (tmp_path / "schema.json").write_text(json.dumps([BIKES, FERRIES]))
    score = dialoglue.score(tmp_path, [{"id": "A.json:0", "state": {}}])
    assert (score["main_metric"], score["floor"]) == (f"turn_{JOINT}", 0)
    assert [score["metrics"][name] for name in (f"turn_{JOINT}", JOINT, f"unseen_{JOINT}")] == [0, 50, 100]


def test_one_file_is_split_and_warns_without_a_schema(tmp_path):
    path = write(tmp_path / "inner", [dialogue(f"d{n}", f"Dock {n}") for n in range(20)]) / "dialogues_001.json"
    assert "categorical" in dialoglue.score(path, perfect(path))["warnings"][0]
    (path.parent / "schema.json").write_text(json.dumps([BIKES]))
    assert dialoglue.score(path, perfect(path))["warnings"] == []


def test_a_plain_state_beside_services_is_scored_as_ever(tmp_path):
    for split in ("train", "validation", "test"):
        turn = {"dialogue": split, "text": split, "services": ["hotel"], "state": {"area": "north side"}}
        (tmp_path / f"{split}.jsonl").write_text(json.dumps(turn))
    assert dialoglue.score(tmp_path, [{"id": "test:0", "state": {"area": "side north"}}])["metrics"][JOINT] == 0


def test_a_held_out_service_is_scored_on_its_own_frames(tmp_path):
    release = write_release(tmp_path, trains_on_ferries=True)
    setting = dialoglue.Setting(target="Ferries_1", shots=1)
    predictions = perfect(release)
    predictions[0]["state"], predictions[3]["intents"] = {}, {"Ferries_1": "NONE"}
    metrics = dialoglue.score(release, predictions, setting=setting)["metrics"]
    assert (metrics[JOINT], metrics["active_intent_accuracy"], f"seen_{JOINT}" in metrics) == (100, 50, False)


def test_a_service_that_training_lacks_cannot_be_held_out(tmp_path):
    release = write_release(tmp_path, trains_on_ferries=True)
    for split in ("dev", "test"):
        for path in (release / split).glob("*.json"):
            path.write_text(path.read_text().replace("Ferries_1", "Ferries_2"))
    with pytest.raises(dialoglue.InputError, match=r"no training rows of Ferries_2.*without `target=`"):
        dialoglue.export(release, setting=dialoglue.Setting(target="Ferries_2"))


def test_training_keeps_a_service_while_another_is_spoken_of(release):
    last = with_one_variant(dialoglue.load_task(release).split("test"))[-1].target
    assert last == {"Bikes_1-count": "2", "Bikes_1-dock": "Old Mill", "Ferries_1-pier": "North Pier"}


def test_a_tracker_trains_is_stored_and_is_reported(cli, release, tiny_encoder):
    brief = ["--encoder", tiny_encoder(), "--set", "min_steps=0"]
    run = cli("run", release, *brief, "--json").json["runs"][0]
    assert dialoglue.load(run["dir"]).schema.services["Ferries_1"].is_seen is False
    assert cli("evaluate", run["dir"], release, "--keep-seen", "--json").json["metrics"] == run["metrics"]
    assert cli("run", release, "--model", "majority", "--folds", 2).code == 0
    assert cli("report", "runs", "--html", "report.html").code == 0


def test_rewordings_are_matched_by_position(release):
    swapped = BIKES | {
        "service_name": "Bikes_11",
        "slots": [BIKES["slots"][at] | {"name": name} for at, name in enumerate(["price", "number", "dock"])],
    }
    (release / "v1.json").write_text(json.dumps([swapped, FERRIES | {"service_name": "Ferries_11"}]))
    (release / "v2.json").write_text(
        json.dumps([one | {"service_name": one["service_name"] + "2"} for one in (BIKES, FERRIES)])
    )
    options = 'splits.test.options = { schema_file = "test/schema.json", wording_files = ["v1.json", "v2.json"] }'
    task = card(release, "state", "sgd", f'{options}\nservices.files = ["dev/schema.json", "v1.json", "v2.json"]')
    predictions = perfect(task)
    assert predictions[1] == {
        "id": "1_0@v1:1",
        "state": {"Bikes_11-number": "2", "Bikes_11-price": "Old Mill"},
        "intents": {"Bikes_11": "RentBike"},
        "requested": ["Bikes_11-dock"],
    }
    predictions[0]["state"] = predictions[4]["state"] = predictions[3]["state"] = {}
    metrics = dialoglue.score(task, predictions)["metrics"]
    assert [metrics[name] for name in (JOINT, f"v1_{JOINT}", f"v2_{JOINT}")] == [70, 60, 80]
    assert metrics["schema_sensitivity"] == pytest.approx(100 * stdev([0, 1]) / fmean([0, 1]) / 4)


def test_turns_as_spans(release):
    task = dialoglue.load_task(card(release, "slots", "sgd-spans", 'services.files = ["dev/schema.json"]'))
    rows = dialoglue.export(task, split="test")
    assert (rows[1]["spans"], rows[1]["requested"]) == (
        [{"slot": "Bikes_1-dock", "start": 0, "end": 8}],
        ["Bikes_1-dock"],
    )
    assert (rows[2]["domain"], task.schema.slots) == ("Ferries_1", {"Bikes_1-dock": "the dock"})


def test_turns_as_intents(release):
    task = dialoglue.load_task(card(release, "intent", "sgd-intents", 'services.files = ["dev/schema.json"]'))
    assert [(row.id, row.target) for row in task.split("test")] == [("1_0:0", "RentBike"), ("1_0:2", "FindFerry")]
    assert task.schema.descriptions == {"RentBike": "To RentBike"}


def test_the_official_scorer_is_matched(oracle, mirror, tmp_path):
    expected = json.loads((oracle / "sgd" / "expected.json").read_text())
    sgd = dialoglue.load_task("sgd").card
    files = json.dumps([f"*/{name}" for name in expected["files"]])
    splits = "".join(f"splits.{split}.files = {files}\n" for split in ("train", "validation", "test"))
    services = "".join(f"services.{key} = {json.dumps(names)}\n" for key, names in sgd.services)
    (tmp_path / "part.toml").write_text(f'kind = "state"\nfiles_of = "sgd"\nreader = "sgd"\n{splits}{services}')
    (tmp_path / "noisy.jsonl").write_bytes(gzip.decompress((oracle / "sgd" / "predictions.jsonl.gz").read_bytes()))
    score = dialoglue.score(tmp_path / "part.toml", tmp_path / "noisy.jsonl")
    assert score["rows"] == expected["turns"]
    for part, prefix in (("all", ""), ("seen", "seen_"), ("unseen", "unseen_")):
        official = expected["fuzzy"][part] | {f"strict_{JOINT}": expected["exact"][part][JOINT]}
        assert {name: score["metrics"][prefix + name] for name in official} == pytest.approx(official, abs=1e-4)


@pytest.fixture
def exported(release, tmp_path):
    (folder := tmp_path / "turns").mkdir()
    for split in ("train", "validation", "test"):
        write_lines(folder / f"{split}.jsonl", dialoglue.export(release, split))
    (folder / "schema.json").write_text(json.dumps([BIKES, FERRIES]))
    return folder


def test_exported_turns_with_their_schema_score_as_the_dialogues_do(release, exported, tmp_path):
    (own := tmp_path / "own.toml").write_text('data = "turns"\nservices.files = ["turns/schema.json"]')
    predictions = perfect(release)
    predictions[1]["state"] |= {"Bikes_1-dock": "Old", "Bikes_1-count": "2 2"}
    rows = dialoglue.export(release, "train")
    write_lines(exported / "train.jsonl", [{key: row[key] for key in row if key != "intents"} for row in rows])
    assert dialoglue.export(own) == dialoglue.export(release)
    assert dialoglue.score(own, predictions)["metrics"] == dialoglue.score(release, predictions)["metrics"]


def test_without_a_card_such_records_are_plain_states_and_that_is_said(cli, exported):
    assert "services" not in dialoglue.export(exported)[0]
    said = cli("check", exported).err
    assert "not using schema.json" in said and "`services` in a card" in said


def test_a_schema_above_the_dialogues_is_not_called_unused(cli, tmp_path):
    write(tmp_path / "own" / "test", [dialogue("1_0") | {"services": None}])
    (tmp_path / "own" / "schema.json").write_text(json.dumps([BIKES]))
    assert "not using" not in cli("check", tmp_path / "own").err


def test_inputs_keep_their_services_in_json_too(release, tmp_path):
    (path := tmp_path / "turns.json").write_text(json.dumps(dialoglue.export(release, labels=False)))
    assert read_with_columns(path, KINDS["state"])[0][0].context["services"] == ("Bikes_1",)


def test_a_schema_is_found_in_any_letter_case(release):
    for path in release.glob("*/schema.json"):
        path.rename(path.with_name("Schema.json"))
    assert dialoglue.load_task(release).schema.values == {"Bikes_1-count": ["1", "2"]}


def test_gold_intents_and_requests_beside_a_predicted_state_are_not_the_models(release):
    rows = [row | {"prediction": {"Bikes_1-count": "2"}} for row in dialoglue.export(release)]
    score = dialoglue.score(release, rows)
    assert score["metrics"].keys().isdisjoint({"active_intent_accuracy", "requested_slots_f1"})
    assert sum("looks like the gold" in warning for warning in score["warnings"]) == 2
    overwritten = [row | {"state": {"Bikes_1-count": "2"}} for row in dialoglue.export(release)]
    with pytest.raises(dialoglue.InputError, match="'intents' equals the gold in every row"):
        dialoglue.score(release, overwritten)


def test_intents_under_misspelt_services_are_warned_of(release):
    rows = [row | {"intents": {key.lower(): one for key, one in row["intents"].items()}} for row in perfect(release)]
    assert "are ignored: 'bikes_1', 'ferries_1'" in dialoglue.score(release, rows)["warnings"][0]
    assert dialoglue.score(release, rows, normalize=True)["metrics"]["active_intent_accuracy"] == 100


def test_check_holds_the_dialogues_to_their_schema(release):
    odd = {"dialogue_id": "odd", "turns": [user("Seven", frame("Bikes_1", "Steal", {"count": ["7"]}, ["colour"]))]}
    write(release / "test", [odd, odd, dialogue("listing") | {"services": ["Bikes_1", "Trams_1"]}])
    found = [(one["problem"], one["detail"]) for one in dialoglue.check(release)["problems"]]
    repeated, unknown = (detail for problem, detail in found if problem == "invalid")
    assert "'odd:0' is repeated" in repeated and "'Trams_1'" in unknown
    assert [detail.split("'")[2] for problem, detail in found if problem == "undeclared"] == [
        "Bikes_1-colour",
        "Steal",
        "7",
    ]


def test_evaluate_compare_and_score_go_by_the_services_that_a_model_met(release, tmp_path):
    wider = write_release(tmp_path / "wider", trains_on_ferries=True)
    for trained, scored in ((release, wider), (wider, release)):
        model = dialoglue.fit(trained, "majority")
        metrics = dialoglue.evaluate(model, scored, keep_seen=True)["metrics"]
        assert (f"unseen_{JOINT}" in metrics) == (trained is release)
        compared = dialoglue.compare(scored, model, model, metric=f"seen_{JOINT}", keep_seen=True)
        assert compared["a"]["mean"] == metrics[f"seen_{JOINT}"]
        assert not any("metrics count" in warning for warning in compared["warnings"])
    (run,) = dialoglue.run(release, "majority", out=tmp_path / "runs")["runs"]
    assert dialoglue.score(release, run["dir"])["metrics"] == run["metrics"]
    assert not any("metrics count" in warning for warning in run["warnings"])
