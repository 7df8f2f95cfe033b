"""Which runs are seeds of one another, are averaged, or are ranked together."""

from pathlib import Path

import pytest

import dialoglue
from dialoglue import Setting
from dialoglue.runs import comparability
from dialoglue.runs.comparability import CONDITIONS, FLATTERING, NOTES, REMARKS, contest_key, notes_of, seeds_key
from dialoglue.runs.folder import finished_runs
from dialoglue.runs.result import RunResult
from dialoglue.runs.summary import suite_averages, summarise, transfer_means
from dialoglue.scoring.score import Signature

UNDER_CONDITIONS = {"limit": 4, "normalize": True, "multitask": ["x"], "extra_text": ["x"], "folds": 2}
KEYS = (seeds_key, comparability.attempt_key, comparability.folds_key, comparability.average_key)


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    dialoglue.run("demo", "majority", out=(out := tmp_path_factory.mktemp("suite")))
    return finished_runs(out)


@pytest.fixture(scope="module")
def targets(tmp_path_factory):
    out = tmp_path_factory.mktemp("targets")
    dialoglue.run("demo-intents", "majority", setting=Setting(shots=1, target="all"), out=out)
    return finished_runs(out)[:2]


def marked(run, **fields):
    return run.model_copy(update={"signature": run.signature.adding(**fields)})


def on_another_encoder(run):
    return run.model_copy(update={"recipe": run.recipe.model_copy(update={"options": {"encoder": "other"}})})


def test_every_field_of_a_signature_names_the_run_or_has_a_rule():
    of_the_rows = {"task", "version", "split", "data", "setting", "source_without", "fold", "sample"}
    of_the_system = {"dialoglue", "model", "recipe", "encoder", "seed"}
    ruled = [*CONDITIONS, *FLATTERING, *REMARKS]
    assert sorted(ruled) == sorted(Signature.model_fields.keys() - of_the_rows - of_the_system)


@pytest.mark.parametrize(("field", "value"), UNDER_CONDITIONS.items())
def test_a_condition_keeps_runs_apart_in_every_use(suite, field, value):
    plain, other = suite[0], marked(suite[0], **{field: value})
    assert all(key(plain) != key(other) for key in KEYS)
    assert contest_key([plain], []) != contest_key([other], [])
    (note,) = notes_of([other])
    assert NOTES[note.partition(":")[0]] == CONDITIONS[field]


@pytest.mark.parametrize(("field", "is_ranked_with_plain_runs"), [("missing", True), ("leaked", False)])
def test_a_count_may_vary_by_seed_and_only_a_flattering_one_ranks_apart(suite, field, is_ranked_with_plain_runs):
    plain, other = suite[0], marked(suite[0], **{field: 2})
    assert seeds_key(plain) == seeds_key(other) and notes_of([plain, other]) == [f"{field}:2"]
    assert (contest_key([plain], []) == contest_key([other], [])) == is_ranked_with_plain_runs


def test_a_suite_is_not_averaged_over_normalized_and_plain_scores(suite):
    def averages(runs):
        return suite_averages([[run] for run in runs], {"demo": [dialoglue.load_task(run.task) for run in suite]})

    normalized = [marked(run, normalize=True) for run in suite]
    assert averages([normalized[0], *suite[1:]]) == []
    assert [average.notes for average in averages([*suite, *normalized])] == [[], ["normalize:yes"]]


def test_a_mean_over_targets_has_each_once_in_one_metric_and_on_one_encoder(targets):
    def means(*runs):
        return transfer_means([[run] for run in runs], [summarise([run]) for run in runs])

    first, second = targets
    assert [mean.targets for mean in means(first, second)] == [[first.setting.target, second.setting.target]]
    assert means(first, second, second) == []
    assert means(first, second.model_copy(update={"main_metric": "macro_f1"})) == []
    assert means(first, on_another_encoder(second)) == []


def test_a_suite_has_an_average_only_when_it_is_whole(cli):
    assert cli("run", "demo-intents", "demo-slots", "--model", "majority", "--json").json["suites"] == []
    assert "demo, average of 3 tasks: 4.17" in cli("run", "demo", "--model", "majority").out
    assert "(limit:2)" in cli("run", "demo", "--model", "majority", "--limit", 2).out
    task = dialoglue.load_task("dstc8")
    run = RunResult.read(Path("runs/demo-slots/majority-full/seed-0/result.json"))

    def averages(**metrics):
        return suite_averages([[run.model_copy(update={"task": task.name, "metrics": metrics})]], {"one": [task]})

    assert averages(f1=1) == []
    assert averages(f1=1, official_f1=2)[0].average == 2
