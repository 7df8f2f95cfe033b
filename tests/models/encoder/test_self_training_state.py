"""Self-training of a state tracker, on a tiny encoder."""

import csv
from dataclasses import replace
from pathlib import Path

import pytest

import dialoglue
from dialoglue import Setting
from dialoglue.kinds import KINDS
from dialoglue.leakage.logs import screened
from dialoglue.models.encoder.model import EncoderModel
from dialoglue.models.encoder.training import self_training
from dialoglue.models.encoder.training.pseudo_labels import PseudoLabel, surest
from dialoglue.models.recipes import resolve_recipe
from dialoglue.types.row_hashes import units_of
from helpers import schema_guided
from helpers.interruptions import interrupt_after
from helpers.toy_tasks import write_lines

STATE = KINDS["state"]
BRIEF = {"max_steps": 2}


@pytest.fixture
def taught(monkeypatch):
    """The pseudo-labelled turns of each round, which is always kept."""
    rounds, phase = [], self_training.SelfTraining._phase

    def watched(training, pseudo, number):
        rounds.append(pseudo)
        return phase(training, pseudo, number)

    monkeypatch.setattr(self_training.SelfTraining, "_phase", watched)
    monkeypatch.setattr(self_training.SelfTraining, "_standing", lambda _: self_training._Standing())
    return rounds


def turns(name, *texts):
    return [
        STATE.read({"dialogue": name, "turn": turn, "text": text, "state": {"end": "pier"}})
        for turn, text in enumerate(texts)
    ]


def texts_by_dialogue(rows):
    return [[row.text for row in unit] for unit in units_of(STATE, rows)]


def test_whole_dialogues_get_the_trackers_states_and_never_the_gold(tiny_encoder, taught):
    task = dialoglue.load_task("demo-state")
    dialogues = units_of(STATE, task.split("train"))
    labelled, rest = ([row for unit in part for row in unit] for part in (dialogues[:3], dialogues[3:]))
    recipe = resolve_recipe("fast-self", "state", tiny_encoder(), BRIEF | {"max_unlabelled": 20})
    for unlabelled in (rest, [replace(row, target={"ride-end": "gold"}) for row in rest]):
        model = EncoderModel(recipe.options)
        model.schema = task.schema
        model.fit(dialoglue.Stage(labelled, [], unlabelled, task.schema, 0))
    assert taught[0] == taught[1] and 0 < len(taught[0]) < len(rest)
    assert all(texts in texts_by_dialogue(rest) for texts in texts_by_dialogue(taught[0]))
    assert model.training["steps"] == 4


def test_labelled_turns_are_half_of_a_round_and_alone_fill_the_lexicon(tiny_encoder, taught, monkeypatch):
    def mistaken(kind, found, *_):
        return [replace(one.row, target={"ride-end": "sock"}) for one in found]

    monkeypatch.setattr(self_training, "surest", mistaken)
    phases, tracker_phase = [], self_training.SelfTraining._tracker_phase
    monkeypatch.setattr(
        self_training.SelfTraining, "_tracker_phase", lambda *given: phases.append(tracker_phase(*given)) or phases[0]
    )
    chosen = {"encoder": tiny_encoder(), "options": BRIEF, "setting": Setting(shots=2), "unlabelled": True}
    network = dialoglue.fit("demo-state", "fast-self", **chosen).estimator.network
    is_pseudo = [turn.target == {"ride-end": "sock"} for turn in phases[0].items]
    assert 0.5 <= sum(is_pseudo) / len(is_pseudo) < 0.6
    assert "sock" not in network.inventory["slots"]["ride-end"]["seen"]


def test_a_dialogue_is_as_sure_as_its_least_sure_turn():
    rows = turns("slips", "a", "b", "c") + turns("steady", "d", "e")
    found = [PseudoLabel(row, (chance,)) for row, chance in zip(rows, (1, 0.5, 1, 0.6, 0.6), strict=True)]
    assert surest(STATE, found, [], 0.5) == rows[3:]


def test_copies_of_dialogues_are_left_out_whole_and_a_common_turn_makes_no_copy():
    def ride(name, place):
        return turns(name, f"i need a bike to the {place}", f"is the {place} open on sunday", "thank you")

    logs = [row for number, place in enumerate(["pier", "zoo", "mall", "park", "park"]) for row in ride(number, place)]
    found = screened(STATE, logs, ride("a", "pier"), ride("a", "zoo") * 2, ride("a", "mall")[:2])
    assert found.rows == [row.without_answers() for row in logs[9:12]]
    assert (found.validation, found.test, found.repeats) == (logs[3:6], logs[6:9], 6)


def test_a_copy_without_the_systems_turns_is_left_out_too():
    tested = [replace(row, context={**row.context, "system": "And?"}) for row in turns("a", "a bike", "the zoo")]
    logs = turns("copy", "a bike", "the zoo") + turns("new", "a bike", "the pier")
    found = screened(STATE, logs, [], [], tested)
    assert found.test == logs[:2] and texts_by_dialogue(found.rows) == [["a bike", "the pier"]]


def test_files_of_dialogues_are_read_without_their_states_and_the_test_dialogues(tiny_encoder, taught, tmp_path):
    tested = [row | {"system": ""} for row in dialoglue.export("demo-state", "test")]
    new = [{"dialogue": "d1", "system": "Where to?", "text": text, "state": {"gold": "x"}} for text in ("zoo", "pier")]
    write_lines(tmp_path / "logs.jsonl", [*new, *tested])
    with (tmp_path / "logs.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("dialogue", "system", "text"), ("d1", "", "mall"), ("d1", "When?", "noon")])
    logs = [tmp_path / "logs.jsonl", tmp_path / "logs.csv"]
    chosen = {"encoder": tiny_encoder(), "options": BRIEF, "unlabelled_file": logs, "out": tmp_path}
    (run,) = dialoglue.run("demo-state", "fast-self", **chosen)["runs"]
    assert texts_by_dialogue(taught[0]) == [["zoo", "pier"], ["mall", "noon"]] and taught[0][-1].system == "When?"
    assert not any("gold" in row.target for row in taught[0])
    assert run["left_out_of_training"] == len(tested) and run["extra_text"] == ["unlabelled", "file"]
    assert "state" in dialoglue.load(run["dir"]).predict("to the zoo")[0]


def test_turns_with_services_get_intents_too(tiny_encoder, taught, tmp_path):
    chosen = {"encoder": tiny_encoder(), "options": BRIEF, "setting": Setting(shots=2), "unlabelled": True}
    dialoglue.fit(schema_guided.write_release(tmp_path / "data"), "fast-self", **chosen)
    assert taught[0] and all(row.target.intents.keys() == {"Bikes_1"} for row in taught[0])


@pytest.mark.parametrize("shots", [0, 1])
def test_the_target_of_a_transfer_self_trains_on_its_slots_alone(tiny_encoder, taught, shots):
    options = BRIEF | {"source_max_steps": 2, "change_threshold": 0.01, "unseen_slot_threshold": 0.01}
    setting = Setting(target="repair", shots=shots)
    dialoglue.fit("demo-state", "fast-self", setting=setting, unlabelled=True, encoder=tiny_encoder(), options=options)
    (rows,) = taught
    assert {slot.partition("-")[0] for row in rows for slot in row.target} == {"repair"}


def test_a_run_that_is_interrupted_in_its_round_ends_as_an_unbroken_one(tiny_encoder, taught, monkeypatch, tmp_path):
    def run(out):
        chosen = {"encoder": tiny_encoder(), "options": BRIEF | {"checkpoint_seconds": 0}, "out": tmp_path / out}
        (result,) = dialoglue.run("demo-state", "fast-self", setting=Setting(shots=3), unlabelled=True, **chosen)[
            "runs"
        ]
        return Path(result["dir"])

    taken = interrupt_after(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt):
        run("broken")
    resumed = run("broken")
    assert len(taken) == 4 and taught[0] == taught[1]
    unbroken = run("unbroken")
    for name in ("predictions.jsonl", "model/head.safetensors", "model/encoder/model.safetensors"):
        assert (resumed / name).read_bytes() == (unbroken / name).read_bytes()


def test_the_keys_of_self_training_enter_a_trackers_hash_only_when_it_is_on():
    def identity(**changes):
        return resolve_recipe("fast", "state", overrides=changes).options.identity()

    assert identity() == identity(max_unlabelled=5) and "self_training_rounds" not in identity()
    assert identity(self_training_rounds=1) != identity(self_training_rounds=1, max_unlabelled=5)
