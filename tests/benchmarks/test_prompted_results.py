"""The committed scores of prompted models are what their predictions score, under today's recipes."""

import pytest

from benchmarks.results.stored import figures_of
from benchmarks.studies.prompted import OPTIONS, PREDICTIONS, ROWS
from dialoglue.models.family import Scored
from dialoglue.models.prompted.family import accuracy_by_share_sent
from dialoglue.models.recipes import resolve_recipe
from dialoglue.scoring.evaluator import Evaluator
from dialoglue.splits import Selection
from dialoglue.support.files import read_json_lines

each_result = pytest.mark.parametrize(
    "result", figures_of("prompted")["results"], ids=lambda result: f"{result['task']}-{result['model']}"
)


def todays_options(result):
    return resolve_recipe(result["model"], "intent", overrides=OPTIONS[result["model"]]).options


@each_result
def test_a_result_was_made_by_todays_recipe_and_template(result):
    options = todays_options(result)
    assert type(options).model_validate(result["recipe"]["options"]).model_dump() == options.model_dump()
    assert result["template_sha256"] == options.template_sha256


@each_result
def test_a_result_is_what_its_predictions_score(mirror, result):
    own = result["task"], result["model"]
    records = [record for _, record in read_json_lines(PREDICTIONS) if (record["task"], record["model"]) == own]
    evaluator = Evaluator(Selection.of(result["task"], "few", 0, limit=ROWS))
    assessment = evaluator.assess(records)
    assert assessment.score.value == pytest.approx(result["accuracy"])
    assert assessment.score.interval == pytest.approx(result["interval"])
    if result["cascade"]:
        options = todays_options(result)
        scored = Scored(
            gold=evaluator.gold, predictions=assessment.predictions, schema=evaluator.schema, options=options
        )
        assert accuracy_by_share_sent(scored)["cascade"] == result["cascade"]
