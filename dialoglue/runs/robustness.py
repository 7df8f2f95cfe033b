"""What a model loses on perturbed rows, against the same rows as they are."""

from collections.abc import Callable, Sequence

from dialoglue.metrics.paired import paired_test
from dialoglue.scoring.evaluator import Assessment, Evaluator
from dialoglue.scoring.score import Interval
from dialoglue.support.documents import Result
from dialoglue.support.notices import silenced, warn
from dialoglue.types import Example, Record


class FlippedRow(Result):
    """A row that is wholly right in just one of its two forms."""

    id: str
    clean_text: str
    gold: Record
    """The perturbed row."""
    before: Record | None
    after: Record | None
    broke: bool


class Robustness(Result):
    metrics: dict[str, float]
    difference: float
    """The loss: the main metric on the clean rows less that on these, as in `compare`. `interval` is of this."""
    interval: Interval
    p_value: float
    changed_rows: int
    signature: str
    flipped: list[FlippedRow]


def robustness_of(
    predict: Callable[[Sequence[Example]], list[Record]],
    clean: Sequence[Example],
    before: Assessment,
    evaluator: Evaluator,
    **signed: object,
) -> Robustness:
    """Score the evaluator's perturbed rows, and pair them with the clean ones. `signed` goes into the signature."""
    kind, rows, main = evaluator.task.kind, evaluator.gold, before.score.main_metric
    is_changed = [(old.text, old.system) != (new.text, new.system) for old, new in zip(clean, rows, strict=True)]
    if not any(is_changed):
        warn(f"`perturb={evaluator.selection.perturbation!r}` changes none of these rows, so it tells nothing.")
    # A turn's prediction depends on the turns before it, and any other row's only on itself.
    is_asked = [bool(kind.dialogues) or changed for changed in is_changed]
    answers = iter(predict([row for row, asked in zip(rows, is_asked, strict=True) if asked]))
    predictions = [
        next(answers) if asked else (earlier or {}) | {"id": row.id}
        for row, asked, earlier in zip(rows, is_asked, before.predictions, strict=True)
    ]
    with silenced():  # The clean rows' score has said the same.
        after = evaluator.assess(predictions)
    test = paired_test([before.comparison.measures[main]], [after.comparison.measures[main]])

    def predicted(assessment: Assessment, place: int) -> Record | None:
        return (record := assessment.predictions[place]) and kind.predicted_part(record)

    flipped = [
        FlippedRow(
            id=clean[place].id,
            clean_text=clean[place].text,
            gold=kind.write(rows[place]),
            before=predicted(before, place),
            after=predicted(after, place),
            broke=was_right,
        )
        for place, (was_right, is_right) in enumerate(zip(before.comparison.right, after.comparison.right, strict=True))
        if was_right != is_right
    ]
    return Robustness(
        metrics=after.score.metrics,
        changed_rows=sum(is_changed),
        signature=str(after.score.signature.adding(**signed)),
        flipped=flipped,
        **test._asdict(),
    )
