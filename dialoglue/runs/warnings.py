"""The warnings that a model's score carries alike in `run`, `evaluate` and `compare`."""

from dialoglue.leakage.history import Lineage
from dialoglue.models.family import Scored
from dialoglue.models.recipes import Recipe
from dialoglue.registry.tasks import Task
from dialoglue.scoring.evaluator import Assessment, Evaluator
from dialoglue.scoring.score import Score
from dialoglue.support.errors import first_few
from dialoglue.support.notices import warn


def flattered(name: str) -> str:
    return f"{name} won a sweep on the very rows that it is scored on, which flatters it."


def warn_of_no_spans(name: str, task: Task) -> None:
    """For a model of intents alone."""
    if task.kind.intent_metric and task.schema.slots:
        warn(f"{name} predicts intents and no spans, so its F1 for slots is 0. Judge it by {task.kind.intent_metric}.")


def warn_of_seen_services(name: str, lineage: Lineage | None, evaluator: Evaluator) -> None:
    """The official metrics call a service seen by the task's schema, whatever the model has trained on."""
    if lineage is None:
        return
    met = {domain for stage in lineage for domain in stage.domains}
    seen = {service: one.is_seen for service, one in evaluator.seen_or_unseen_services().items()}
    for is_seen, prefix, relation in ((True, "seen_", "has not trained"), (False, "unseen_", "has trained")):
        if odd := [service for service in seen if seen[service] is is_seen and (service in met) != is_seen]:
            warn(
                f"{name} {relation} on {first_few(odd)}, which the {prefix} metrics count. They go by the training "
                f"set of {evaluator.task.name}, and not by the model's."
            )


def with_family_tables(recipe: Recipe, evaluator: Evaluator, assessment: Assessment) -> Score:
    """They come first, and cannot replace one of the scorer's."""
    score, tables = assessment.score, recipe.family.tables
    if tables is None:
        return score
    predictions = [prediction or {} for prediction in assessment.predictions]
    own = tables(Scored(gold=evaluator.gold, predictions=predictions, schema=evaluator.schema, options=recipe.options))
    return score.model_copy(update={"tables": {**own, **score.tables}})
