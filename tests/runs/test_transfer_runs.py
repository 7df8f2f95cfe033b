import sys
from itertools import permutations, product

import pytest
import torch

import dialoglue
from dialoglue import InputError, Setting
from dialoglue.models.recipes import resolve_recipe
from dialoglue.models.trained import TrainedModel
from dialoglue.splits import Selection
from helpers.tiny_encoders import QUICK, THOROUGH
from helpers.toy_tasks import slot_row, write_card, write_lines

OWN_MODEL = """
class Remembering:
    fits = []

    def __init__(self):
        self.stages = 0

    def fit(self, train, validation, *, schema, unlabelled, seed):
        assert all(row.domain is None for row in (*train, *validation))
        self.stages, self.label = self.stages + 1, schema.labels[0]
        self.fits.append((self.stages, len(train), len(validation), len(schema.labels), seed))

    def predict(self, examples):
        assert all(row.target is None and row.domain is None for row in examples)
        return [{"label": self.label} for _ in examples]
"""


@pytest.fixture(scope="module")
def slot_card(tmp_path_factory):
    rows = [
        slot_row(f"{verb} the {place} at {time}", (slot, place), ("time", time), domain=domain, label=domain)
        for domain, verb, slot in (("trips", "ride to", "destination"), ("repairs", "fix it at", "workshop"))
        for place in ("museum", "park", "harbour")
        for time in ("noon", "two")
    ]
    return write_card(tmp_path_factory.mktemp("slots"), "slots", rows, extra='slots.workshop = "where it is mended"')


def test_one_source_model_serves_every_budget_and_each_has_its_controls(cli, tiny_encoder, fits):
    keys = [f"--set={key}={value}" for key, value in QUICK.items()]
    arguments = ["run", "demo-intents", "--target", "all", "--encoder", tiny_encoder(), *keys]
    outcome = cli(*arguments, "--shots", "0,2", "--json").json
    assert fits == [(False, 40), (True, 0), (False, 0), (True, 8), (False, 8)] * 2
    for run in outcome["runs"]:
        assert run["floor"] == 25 and run["rows"] == 20
        assert run["target_only"]["steps"] == run["training"]["steps"] == run["setting"]["shots"]
        setting = Setting(shots=run["setting"]["shots"], target=run["setting"]["target"])
        assert dialoglue.score("demo-intents", run["dir"], setting=setting)["metrics"] == run["metrics"]
    means = [sum(row["mean"] for row in outcome["summary"][start::2]) / 2 for start in (0, 1)]
    assert [row["mean"] for row in outcome["transfer"]] == pytest.approx(means)

    fits.clear()
    shown = cli(*arguments, "--shots", "0,2,3").out
    assert fits == [(True, 12), (False, 12)] * 2
    assert all(word in shown for word in ("trivial baseline", "0 shots", "3 shots", "target only", "mean of 2"))
    for row in (*outcome["summary"], *outcome["transfer"]):
        low, high = row["gain_interval"]
        assert row["source_used"] and low < row["gain"] == pytest.approx(row["mean"] - row["target_only"])
        assert f"{row['gain']:+z.2f} ({low:+z.2f} to {high:+z.2f})" in shown
    widths = [row["gain_interval"][1] - row["gain_interval"][0] for row in outcome["summary"][1::2]]
    low, high = outcome["transfer"][1]["gain_interval"]
    assert max(widths) / 2 <= high - low < sum(widths) / 2, "the luck of two targets' rows partly cancels"

    run = outcome["runs"][1]
    setting = Setting(shots=2, target=run["setting"]["target"])
    paired = dialoglue.compare("demo-intents", f"{run['dir']}/target-only.jsonl", run["dir"], setting=setting)
    assert run["target_only"]["gain_interval"] == pytest.approx(paired["gain_interval"])


def test_a_model_that_never_trains_on_the_source_has_no_gain(cli):
    arguments = ["run", "demo-intents", "--model", "tfidf", "--target", "all", "--shots", "0,2"]
    outcome, shown = cli(*arguments, "--json").json, cli(*arguments).out
    assert all(not run["target_only"]["source_used"] for run in outcome["runs"])
    assert all(not row["source_used"] and "gain" not in row for row in (*outcome["summary"], *outcome["transfer"]))
    assert "source not used" in shown and "target only" not in shown and "gain" not in shown


def test_descriptions_for_transfer_reach_only_a_held_out_domain_and_are_noted(make_card, tmp_path):
    said = {"a": "flat tyre", "b": "park it", "c": "refund me", "d": "pay now"}
    rows = [{"text": text, "label": label, "domain": "x" if label < "c" else "y"} for label, text in said.items()]
    described = "".join(f'transfer.descriptions.{label} = "{text}"\n' for label, text in said.items())
    card = make_card("intent", rows, extra=described)
    held_out, plain, episodes = (
        dialoglue.run(card, "tfidf", setting=setting, out=tmp_path / "runs")["runs"][0]
        for setting in (Setting(shots=0, target="x"), Setting(), Setting(shots=1, target="x", ways=2, episodes=2))
    )
    assert held_out["metrics"]["accuracy"] == 100 and "descriptions:yes" in held_out["signature"]
    assert dialoglue.load(held_out["dir"]).schema.descriptions == {"a": "flat tyre", "b": "park it"}
    assert not dialoglue.load(plain["dir"]).schema.descriptions
    assert "descriptions" not in plain["signature"] + episodes["signature"]
    with pytest.raises(InputError, match=r"transfer.descriptions .*'e'"):
        misspelt = make_card("intent", rows, extra='transfer.descriptions.e = "else"', name="misspelt")
        dialoglue.fit(misspelt, "tfidf", setting=Setting(shots=0, target="x"))


def test_the_source_stage_has_a_learning_rate_of_its_own(tiny_encoder):
    def zero_shot(**rates):
        chosen = {"setting": Setting(shots=0, target="riding"), "encoder": tiny_encoder(), "options": QUICK | rates}
        return dialoglue.fit("demo-intents", **chosen).predict("flat tyre")

    own_rate = zero_shot(learning_rate=1e-4, source_learning_rate=1e-2)
    assert own_rate == zero_shot(learning_rate=1e-2, source_learning_rate=0)
    assert own_rate != zero_shot(learning_rate=1e-4, source_learning_rate=0)


def test_a_short_source_stage_takes_the_rows_of_rare_labels_and_the_target_can_add_intents(tiny_encoder, make_card):
    rows = [{"text": f"ride {number}", "label": "ride", "domain": "x"} for number in range(200)]
    rows += [{"text": f"{label} it", "label": label, "domain": "x"} for label in ("fix", "pump", "lock")]
    rows += [{"text": f"{label} it", "label": label, "domain": "y"} for label in ("pay", "refund")]
    card = make_card("intent", rows)
    source = Selection(dialoglue.load_task(card), Setting(shots=1, target="y")).protocol.source_stage(lambda _, r: r)
    recipe = resolve_recipe("fast", "intent", tiny_encoder(), {"max_steps": 2, "label_names": False})
    kept = TrainedModel.fitted(recipe, source).estimator.network.scope.references[1]
    assert len(kept) == 64 and {*kept} == {"ride", "fix", "pump", "lock"}

    model = dialoglue.fit(card, setting=Setting(shots=1, target="y"), encoder=tiny_encoder(), options=QUICK)
    model.add_examples([{"text": "lost my helmet", "label": "helmet"}])
    assert model.predict("lost my helmet")[0]["label"] == "helmet"


def test_a_stored_source_gives_what_one_in_memory_does(tiny_encoder, tmp_path):
    chosen = {"setting": Setting(shots=2, target="riding"), "encoder": tiny_encoder(), "options": QUICK}
    stored = dialoglue.load(dialoglue.run("demo-intents", out=tmp_path, **chosen)["runs"][0]["dir"])
    assert stored.predict("flat tyre") == dialoglue.fit("demo-intents", **chosen).predict("flat tyre")


def test_seeds_can_share_a_source_and_shards_never_split_one(cli, tiny_encoder, fits):
    keys = ["--set=epochs=1", "--set=min_steps=0", "--encoder", tiny_encoder(), "--json"]
    grid = ["run", "demo-intents", "--target", "all", "--shots", 1, "--seeds", 2, "--source-seed", 0, *keys]
    runs = cli(*grid, "--shard", "1/2").json["runs"]
    assert fits.count((False, 40)) == 1 and len({run["setting"]["target"] for run in runs}) == 1
    assert [run["seed"] for run in runs] == [0, 1] and all("source-seed:0" in run["signature"] for run in runs)


def test_the_control_trains_for_at_least_as_many_steps(tiny_encoder, tmp_path):
    keys = {"patience": 1, "epochs": 30, "learning_rate": 3e-3}
    setting = Setting(shots=3, target="riding")
    outcome = dialoglue.run(
        "demo-intents", "bert", setting=setting, encoder=tiny_encoder(), options=keys, seeds=3, out=tmp_path
    )
    assert all(run["target_only"]["steps"] >= run["training"]["steps"] for run in outcome["runs"])


def test_zero_shot_slots_are_known_by_their_wording(tiny_encoder, make_card, tmp_path):
    """A random encoder knows no synonyms, so the new slots' names are the old ones in other letters."""
    rows = [
        slot_row(f"ride to the {place} at {time}", (case("place"), place), (case("time"), time), domain=domain)
        for domain, case in (("old", str.lower), ("new", str.upper))
        for place in ("museum", "park", "harbour")
        for time in ("noon", "two")
    ]
    chosen = {"setting": Setting(target="new"), "encoder": tiny_encoder(), "options": THOROUGH}
    (run,) = dialoglue.run(make_card("slots", rows), out=tmp_path, **chosen)["runs"]
    assert run["metrics"]["unseen_micro_f1"] > 90 and "seen_micro_f1" not in run["metrics"]
    assert run["target_only"]["metrics"]["f1"] == run["floor"] == 0
    assert [span["slot"] for span in dialoglue.load(run["dir"]).predict(rows[0])[0]["spans"]] == ["PLACE", "TIME"]


def test_seen_and_unseen_labels_are_scored_apart(slot_card, tree_card):
    setting = Setting(target="repairs")
    only_times = [row | {"spans": row["spans"][1:]} for row in dialoglue.export(slot_card, setting=setting)]
    metrics = dialoglue.score(slot_card, only_times, setting=setting, prediction_column="spans")["metrics"]
    assert (metrics["seen_micro_f1"], metrics["unseen_micro_f1"]) == (100, 0)
    setting = Setting(shots=1, target="repair")
    roots = [row | {"parse": f"[IN:REPAIR {row['text']} ]"} for row in dialoglue.export(tree_card, setting=setting)]
    metrics = dialoglue.score(tree_card, roots, setting=setting)["metrics"]
    assert (metrics["seen_bracket_f1"], metrics["unseen_bracket_f1"]) == (0, 100)


@pytest.mark.parametrize("recipe", ["fast", "bert"])
def test_a_head_keeps_the_weights_of_the_labels_that_it_shares(tiny_encoder, tree_card, recipe):
    source = dialoglue.fit(tree_card, recipe, encoder=tiny_encoder(), options=QUICK)
    before = source.estimator.network
    rows = [row for row in dialoglue.load_task(tree_card).split("train") if row.domain == "ride"]
    frozen = source.recipe.options.model_copy(update={"learning_rate": 1e-12, "head_learning_rate": 1e-12})
    source.recipe = source.recipe.with_options(frozen)
    source.fit(rows, [], schema=source.schema)
    assert source.estimator.network.inventory["labels"] == ["IN:RIDE"]
    torch.testing.assert_close(source.estimator.network.intents.weight[0], before.intents.weight[1])


@pytest.mark.parametrize("shots", [0, 2])
def test_a_tracker_answers_with_the_targets_slots_only(tiny_encoder, tmp_path, shots):
    setting = Setting(shots=shots, target="repair")
    keys = QUICK | {"change_threshold": 0.001}
    (run,) = dialoglue.run("demo-state", setting=setting, encoder=tiny_encoder(), options=keys, out=tmp_path)["runs"]
    answers = dialoglue.load(run["dir"]).predict(dialoglue.export("demo-state", labels=False))
    assert {slot for answer in answers for slot in answer["state"]} == {"repair-part", "repair-station"}


def test_other_domains_slots_are_not_scored_but_invented_ones_are():
    setting = Setting(target="repair")
    rows = dialoglue.export("demo-state", setting=setting)
    for slot, expected in (("ride-end", 100), ("repair-colour", 0)):
        answers = [row | {"state": row["state"] | {slot: "x"}} for row in rows]
        assert dialoglue.score("demo-state", answers, setting=setting)["metrics"]["joint_goal_accuracy"] == expected


def test_transfer_between_tasks_and_pretraining_on_the_targets_text(tiny_encoder, slot_card, tmp_path, fits):
    keys = QUICK | {"pre": True, "pre_epochs": 1, "mlm_head_steps": 1}
    setting = Setting(shots=4, source="demo-slots")
    chosen = {"setting": setting, "encoder": tiny_encoder(), "options": keys, "unlabelled": True}
    (run,) = dialoglue.run(slot_card, out=tmp_path, **chosen)["runs"]
    assert fits == [(False, 60), (True, 4), (False, 4)]
    assert run["setting"]["source"] == "demo-slots" and run["source_stage"]["data"]["unlabelled"]["rows"] == 12
    assert run["extra_text"] == ["unlabelled"] and "extra-text:unlabelled" in run["signature"]


def test_a_source_that_holds_the_tasks_own_rows_loses_them(make_card, tmp_path):
    card = make_card("intent", dialoglue.export("demo-intents", "train"))
    (run,) = dialoglue.run("demo-intents", "majority", setting=Setting(shots=1, source=card), out=tmp_path)["runs"]
    assert (run["source_stage"], run["data"]["train"]["rows"]) == (None, 8)


def test_a_users_class_runs_through_the_whole_grid(cli, tmp_path, monkeypatch):
    (tmp_path / "own_model.py").write_text(OWN_MODEL)
    monkeypatch.setattr(sys, "path", list(sys.path))
    flags = ["--model", "own_model:Remembering", "--target", "all", "--shots", "0,2", "--seeds", 2, "--json"]
    outcome = cli("run", "demo-intents", *flags).json
    assert len(outcome["runs"]) == 8 and {run["metrics"]["accuracy"] for run in outcome["runs"]} == {25}
    for_seed = [(1, 40, 12, 4), (2, 0, 0, 4), (2, 8, 8, 4), (1, 8, 8, 4)]
    fits = sys.modules.pop("own_model").Remembering.fits
    assert fits == [(*fit, seed) for seed in (0, 1) for fit in for_seed] * 2


def test_export_and_score_take_the_same_options(cli, tmp_path):
    options = ["--target", "Riding", "--shots", 2, "--seed", 3]
    sizes = {
        split: len(cli("export", "demo-intents", "--split", split, *options).records) for split in ("source", "train")
    }
    write_lines(tmp_path / "answers.jsonl", cli("export", "demo-intents", *options).records)
    result = cli("score", "demo-intents", "answers.jsonl", *options, "--json").json
    assert sizes == {"source": 40, "train": 8} and (result["rows"], result["metrics"]["accuracy"]) == (20, 100)
    assert "20 missing ids" in cli("score", "demo-intents", "answers.jsonl").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["demo-intents", "--target", "cooking"], "Choose from: billing, riding"),
        (["demo-intents", "demo-slots", "--target", "all"], "demo-slots has no domains"),
        (["demo-intents", "--source", "demo-slots"], "source of the same kind"),
        (["demo-intents", "--source", "demo-intents"], "its own source"),
        (["demo-intents", "--target", "all", "--shots", "5,0", "--model", "bert"], "cannot do zero-shot"),
        (["demo-intents", "--shots", "-1"], "must be 0 or more"),
        (["demo-intents", "--shots", "1,x"], "several between commas"),
        (["demo-intents", "--model", "nowhere:Model"], "Cannot import"),
    ],
)
def test_bad_input_is_refused_before_any_training(cli, tmp_path, arguments, message):
    outcome = cli("run", *arguments)
    assert outcome.code == 2 and message in outcome.err
    assert not (tmp_path / "runs").exists()


def test_only_run_takes_every_target():
    with pytest.raises(InputError, match="Name one of: billing, riding"):
        dialoglue.export("demo-intents", setting=Setting(target="all"))


def test_a_descriptions_examples_are_values_of_its_slot(tiny_encoder, make_card):
    rows = [slot_row(f"ride to the {p}", ("place", p), domain="old") for p in ("museum", "park", "harbour")]
    rows += [slot_row("my helmet is broken", ("part", "helmet"), domain="new")]
    card = make_card("slots", rows, extra='slots.part = "a thing, such as lock or helmet"')
    found = {}
    for weight in (0, 30):
        options = THOROUGH | {"epochs": 5, "example_weight": weight}
        model = dialoglue.fit(card, setting=Setting(target="new"), encoder=tiny_encoder(), options=options)
        found[weight] = [span["text"] for span in model.predict("my helmet is broken")[0]["spans"]]
    assert "helmet" in found[30] and "helmet" not in found[0]


def test_a_new_domains_slot_is_filled_where_no_known_domain_is(tiny_encoder, make_card, tmp_path):
    days, rows = ["monday", "friday", "sunday"], []
    for (one, other), (day, later) in product(permutations(["ride", "bike", "lock"], 2), permutations(days, 2)):
        state = {f"{one}-day": day}
        rows.append({"dialogue": str(len(rows)), "turn": 0, "text": f"a {one} on {day}", "state": state})
        rows.append(rows[-1] | {"turn": 1, "text": f"a {other} on {later}", "state": state | {f"{other}-day": later}})
    slots = "".join(f"slots.{domain}-day.values = {days}\n" for domain in ("ride", "bike", "lock"))
    options = THOROUGH | {"epochs": 25, "head_learning_rate": 1e-3, "word_dropout": 0}
    chosen = {"setting": Setting(target="lock"), "encoder": tiny_encoder(), "options": options}
    (run,) = dialoglue.run(make_card("state", rows, extra=slots), out=tmp_path, **chosen)["runs"]
    assert run["floor"] == run["target_only"]["metrics"]["joint_goal_accuracy"] == 25
    assert run["metrics"]["joint_goal_accuracy"] > 90


def test_a_key_that_the_source_replaces_is_idle_at_zero_shots(tiny_encoder):
    with pytest.raises(InputError, match="only the source is trained, with source_learning_rate"):
        setting, sweep = Setting(shots=0, target="riding"), {"learning_rate": [1e-4, 1e-3]}
        dialoglue.run("demo-intents", setting=setting, encoder=tiny_encoder(), sweep=sweep)
