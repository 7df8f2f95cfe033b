"""Lists of models and of seeds, and `fresh=True`."""

from pathlib import Path

import pytest

import dialoglue
from dialoglue import InputError, Setting

pytestmark = pytest.mark.usefixtures("cli")


class Recorder:
    stages: list[str]

    def __init__(self, label="find_dock"):
        self.label = label

    def fit(self, train, validation, *, schema, unlabelled, seed, stage):
        self.stages.append(stage)

    def predict(self, examples):
        return [{"label": self.label} for _ in examples]


@pytest.fixture
def recorder(monkeypatch):
    monkeypatch.setattr(Recorder, "stages", [], raising=False)
    return Recorder


def test_each_model_runs_with_each_seed(cli):
    outcome = cli("run", "demo-intents", "--model", "majority,tfidf", "--shots", 2, "--seeds", "7,3", "--json").json
    assert [(row["model"], row["seeds"]) for row in outcome["summary"]] == [("majority", [3, 7]), ("tfidf", [3, 7])]
    again = dialoglue.run("demo-intents", ["majority", "tfidf"], setting=Setting(shots=2), seeds=[3, 7])
    assert again["runs"] == outcome["runs"]


def test_a_model_runs_as_it_would_without_the_others_arguments(recorder):
    setting, options = Setting(shots=2), {"inverse_penalty": 3, "label": "x"}
    runs = dialoglue.run(
        "demo-intents", ["majority", "tfidf", recorder], setting=setting, options=options, unlabelled=True
    )
    majority, tfidf, own = runs["runs"]
    assert majority == dialoglue.run("demo-intents", "majority", setting=setting)["runs"][0]
    assert tfidf == dialoglue.run("demo-intents", "tfidf", setting=setting, options={"inverse_penalty": 3})["runs"][0]
    assert (tfidf["extra_text"], own["extra_text"], own["changes"]) == ([], ["unlabelled"], ["label=x"])


def test_only_the_models_with_a_swept_key_are_swept():
    outcome = dialoglue.run("demo-intents", ["majority", "tfidf"], sweep={"inverse_penalty": [1, 30]})
    assert [row["model"] for row in outcome["sweep"]] == ["tfidf", "tfidf"]
    assert [run["model"] for run in outcome["runs"]] == ["majority", "tfidf"]


@pytest.mark.parametrize(
    ("models", "arguments", "cause"),
    [
        (["majority", "tfidf"], {"options": {"inverse_penalti": 1}}, "inverse_penalti"),
        (["majority", "tfidf"], {"encoder": "some-encoder"}, "encoder"),
        (["majority", "probe"], {"options": {"pre_epochs": 2}}, "pre_epochs would change none"),
        (["majority", "tfidf"], {"unlabelled": True, "setting": Setting(shots=2)}, "unlabelled"),
        (["majority", "bert"], {"setting": Setting(target="riding")}, "zero-shot"),
        (["majority", "tfdif"], {}, "Did you mean"),
        ([], {}, "empty"),
        ("majority", {"seeds": [1, 2], "seed": 5}, "Leave out `seed=`"),
        ("majority", {"seeds": [1, "2"]}, "list of seeds"),
    ],
)
def test_what_no_model_can_use_is_refused_before_any_trains(tmp_path, models, arguments, cause):
    with pytest.raises(InputError, match=cause):
        dialoglue.run("demo-intents", models, out=tmp_path, **arguments)
    assert not list(tmp_path.rglob("result.json"))


def test_a_source_seed_is_not_claimed_by_a_model_without_a_source_model():
    setting = Setting(target="riding", shots=1)
    given, plain = (dialoglue.run("demo-intents", "tfidf", setting=setting, source_seed=seed) for seed in (1, None))
    assert given["runs"] == plain["runs"] and "source-seed" not in given["runs"][0]["signature"]


def test_shards_take_the_models_in_turn():
    shards = [dialoglue.run("demo-intents", ["majority", "tfidf"], shard=f"{number}/2") for number in (1, 2)]
    assert [[run["model"] for run in shard["runs"]] for shard in shards] == [["majority"], ["tfidf"]]


def test_a_fresh_run_keeps_the_stored_one_and_counts_from_then_on(cli):
    command = "run", "demo-intents", "--model", "majority", "--json"
    first = Path(cli(*command).json["runs"][0]["dir"])
    stored = {path: path.read_bytes() for path in first.rglob("*") if path.is_file()}
    dirs = [cli(*command, *flags).json["runs"][0]["dir"] for flags in (["--fresh"], ["--fresh"], [])]
    assert dirs == [f"{first}-fresh-1", f"{first}-fresh-2", f"{first}-fresh-2"]
    assert {path: path.read_bytes() for path in stored} == stored
    assert [row["dirs"] for row in dialoglue.leaderboard("runs")["rows"]] == [dirs[-1:]]


@pytest.mark.slow
def test_a_fresh_run_trains_a_shared_source_again_and_only_once(fits, tiny_encoder):
    settings = [Setting(target="riding", shots=shots) for shots in (1, 2)]
    options = {"max_steps": 1, "source_max_steps": 1}
    for fresh in (False, True):
        dialoglue.run("demo-intents", setting=settings, encoder=tiny_encoder(), options=options, fresh=fresh)
    assert len(fits) == 10 and fits[:5] == fits[5:]


def test_a_users_fit_learns_its_stage(recorder):
    dialoglue.run("demo-intents", recorder, setting=[Setting(target="riding", shots=1), Setting()])
    assert recorder.stages == ["source", "target", "control", "target"]
