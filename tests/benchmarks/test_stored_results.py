"""The committed results are what their predictions score, and the docs show them."""

import re
from dataclasses import replace
from functools import cache

import pytest

import dialoglue
from benchmarks.results import stored, tables
from benchmarks.results.tables import cells, peers
from benchmarks.results.tables.scores import headline_runs
from benchmarks.studies import unlabelled_text
from data_scripts.audit_official_labels import audit
from dialoglue.models.model_choice import takes_zero_shot_keys
from dialoglue.models.recipes import Recipe, resolve_recipe
from dialoglue.runs.result import RunResult
from dialoglue.scoring.evaluator import Evaluator
from dialoglue.splits import Selection
from dialoglue.support.files import read_json
from helpers.asserts import assert_holds

load_task = cache(dialoglue.load_task)
FOLDERS = stored.RESULTS, stored.UNLABELLED_RESULTS
RESULT_FILES = [path for folder in FOLDERS for path in stored.result_files(folder)]
SAMPLE = {path.parent.name: path for path in reversed(RESULT_FILES)}.values()
"""One run of each task."""


def name_of(path):
    return f"{path.parent.name}-{path.stem}"


def as_trained(recipe, rows):
    """Gives the recipe with the keys that apply to so many rows."""
    if not hasattr(recipe.options, "for_rows"):
        return recipe
    return recipe.with_options(recipe.options.for_rows(rows).model_copy(update={"small": {}, "small_rows": 0}))


@pytest.fixture(scope="module")
def with_rows(unpacked_glue):
    """Gives a task, which for GLUE and SuperGLUE reads the unpacked files."""
    for suite in ("glue", "superglue"):
        for task in map(load_task, dialoglue.describe(suite)["tasks"] + dialoglue.describe(suite)["diagnostics"]):
            task.loader = replace(task.loader, downloaded_to=unpacked_glue / suite)
    return load_task


@pytest.fixture(scope="module")
def evaluator_of(with_rows):
    """Budgets and seeds share their scored rows, unless the seed picks a fold. The fingerprint shows that they do."""
    made = {}

    def evaluator(result):
        setting = stored.rows_of(result)
        key = result.task, setting.name, setting.target, result.split, setting.is_folded and result.seed
        if key not in made:
            made[key] = Evaluator(Selection(with_rows(result.task), setting, result.seed, result.split))
        return made[key]

    return evaluator


@pytest.mark.parametrize(
    "path",
    [pytest.param(path, marks=[] if path in SAMPLE else pytest.mark.exhaustive) for path in RESULT_FILES],
    ids=name_of,
)
def test_a_result_is_what_its_predictions_score(evaluator_of, path):
    result = RunResult.read(path)
    evaluator = evaluator_of(result)
    again = evaluator.assess(stored.predictions_of(path, evaluator.gold)).score
    # Which labels were seen depends on the source, and a stored model is not at hand.
    apart = ("seen_", "unseen_") if result.setting.source else ()
    found, stated = ({k: v for k, v in one.metrics.items() if not k.startswith(apart)} for one in (again, result))
    assert found == pytest.approx(stated)
    assert again.interval == pytest.approx(result.interval)
    assert evaluator.fingerprint == result.data["scored"].sha256


@pytest.mark.parametrize("path", RESULT_FILES, ids=name_of)
def test_a_result_was_made_by_todays_recipe_and_opens_whole(path):
    result, written = RunResult.read(path), read_json(path)
    selection = Selection(load_task(result.task), stored.setting_of(result), result.seed)
    kind = selection.task.kind.name
    changes = dict(change.split("=") for change in result.changes)
    todays = resolve_recipe(
        result.model,
        kind,
        overrides=changes,
        transfer=selection.protocol.meets_new_labels,
        zero_shot=takes_zero_shot_keys(selection),
    )
    rows = result.data["train"].rows
    used = Recipe.from_stored(result.recipe, kind)
    if hasattr(used.options, "correct_typos") and "correct_typos" not in result.recipe.options:
        used = used.with_options(used.options.model_copy(update={"correct_typos": False}))  # As such a run predicted.
    assert as_trained(used, rows) == as_trained(todays, rows)
    assert_holds(result.to_json(), written, path.name)


@pytest.mark.exhaustive
@pytest.mark.parametrize("task", unlabelled_text.SHOTS)
def test_the_gains_from_unlabelled_text_are_those_of_the_stored_predictions(mirror, task):
    stated, found = stored.figures_of("unlabelled-text")["tests"][task], unlabelled_text.paired_tests(task)
    assert stated.keys() == found.keys()
    for method, test in found.items():
        assert [run.seed for run in unlabelled_text.stored_runs(task, method).values()] == [
            *range(unlabelled_text.SEEDS)
        ]
        for name, value in test.items():
            assert value == pytest.approx(stated[method][name])


@pytest.mark.parametrize("page", tables.PAGES, ids=lambda page: page.name)
def test_the_docs_tables_are_current(page):
    content = page.read_text(encoding="utf-8")
    assert "<!-- table:" in content
    assert tables.regenerated(page) == content, "run: python -m benchmarks tables"


def test_the_plot_shows_the_stored_figures():
    plot = tables.PLOT.read_text(encoding="utf-8")
    assert [point.label for point in peers.points().values() if point.label not in plot] == []


@pytest.mark.parametrize("path", RESULT_FILES + sorted(stored.RESULTS.glob("*.json")), ids=name_of)
def test_a_result_names_its_commit(path):
    commits = re.findall(r'"commit": "(.*?)"', path.read_text(encoding="utf-8"))
    assert commits and all(re.fullmatch("[0-9a-f]{7}", commit) for commit in commits)


def test_the_readmes_table_is_of_the_one_commit_that_it_names():
    (commit,) = {run.measured.commit for row in headline_runs().values() for runs in row for run in runs}
    assert all(f"at commit {commit}" in page.read_text(encoding="utf-8") for page in tables.PAGES)


def test_the_readmes_cells_under_five_minutes_have_three_seeds():
    for runs in (runs for row in headline_runs().values() for runs in row):
        is_quick = min(cells.seconds_alone(runs) or [runs[0].measured.cpu_seconds]) < 300
        assert [run.seed for run in runs] == ([0, 1, 2] if is_quick else [0])


@pytest.mark.parametrize(("task", "expected"), [("restaurant8k", (3477, 863, 81.3)), ("dstc8", (628, 377, 45.3))])
def test_the_audit_finds_the_damage_that_the_docs_state(mirror, task, expected):
    assert audit(task) == pytest.approx(expected, abs=0.05)
