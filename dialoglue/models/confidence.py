"""What a fitted model learns of its own confidence: the calibration, and the out-of-scope threshold."""

from collections.abc import Callable, Sequence

from dialoglue.examples import Example, Record
from dialoglue.examples.example import is_blank
from dialoglue.kinds import KINDS
from dialoglue.kinds.confidence import label_confidence
from dialoglue.leakage.seen import SeenTexts
from dialoglue.models.calibration import Calibration
from dialoglue.models.estimator import Estimator
from dialoglue.models.out_of_scope import choose_threshold
from dialoglue.models.recipes import Recipe
from dialoglue.settings import Stage
from dialoglue.support import processes

Predict = Callable[[Sequence[Example], int], list[Record]]


def calibrate(
    recipe: Recipe, estimator: Estimator, stage: Stage, predict: Predict, earlier: SeenTexts | None
) -> tuple[Calibration | None, float | None]:
    """Return the calibration and the out-of-scope threshold of an estimator that was fitted on the stage.

    `earlier` has the rows that its source or encoder was trained on, which are new to it in no fold.
    """
    schema = estimator.schema
    kind, outside = KINDS[schema.kind], schema.out_of_scope
    rows = [row for row in stage.validation if kind.teaches_intents(row.target) and not is_blank(row.text)]
    if not (rows and schema.labels and recipe.family.gives_confidence):
        return None, None
    with processes.in_step():
        predictions = predict([row.without_answers() for row in rows], 1)
    if not all(map(kind.predicts_intents, predictions)):
        return None, None  # No training row had an intent.
    calibration = None
    # The trivial baseline is as sure of one text as of another, and its frequencies need no calibration.
    if len(set(map(label_confidence, predictions))) > 1:
        right = [kind.is_label_right(row.target, one) for row, one in zip(rows, predictions, strict=True)]
        choices = None if kind.has_label_lists else len(schema.labels)
        calibration = Calibration.fitted(predictions, right, choices, outside)
        predictions = list(map(calibration.applied, predictions))
    if outside is None:
        return calibration, None
    out_of_fold = estimator.out_of_fold()
    if earlier:
        known = set(map(id, earlier.rows_among(kind, [one.row for one in out_of_fold])))
        out_of_fold = [one for one in out_of_fold if id(one.row) not in known]
    threshold = choose_threshold(predictions, [str(kind.intent(row.target)) for row in rows], outside, out_of_fold)
    estimator.training["out_of_scope_threshold"] = threshold
    return calibration, threshold
