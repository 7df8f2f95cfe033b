"""How a package predicts labelled rows, beside the model that it was made from."""

from collections.abc import Collection, Sequence

from dialoglue.examples import Example
from dialoglue.kinds import KINDS
from dialoglue.kinds.base import percent
from dialoglue.models.trained import TrainedModel
from dialoglue.runs.fitting import predictions_of
from dialoglue.support.notices import silenced
from dialoglue.support.results import Result


class Check(Result):
    data: str | None
    """The task whose validation rows they were, if not the run's own."""
    rows: int
    agreement: float
    """The percentage of rows with the same labels, spans, tree or state."""
    metric: str
    before: float | None
    after: float | None
    """Both are of the rows that the model was not trained on, and None if there are none."""
    seen_rows: int | None = None

    optional_keys = ("seen_rows",)


def check_package(
    original: TrainedModel, packaged: TrainedModel, rows: Sequence[Example], data: str | None, seen: Collection[str]
) -> Check:
    """Compare the two on all rows, and score them on those whose ids are not among the `seen`."""
    schema = original.schema
    kind = KINDS[schema.kind]
    metric = kind.leading_metric(schema)
    with silenced():
        both = [predictions_of(model, rows) for model in (original, packaged)]
    said = [[kind.phrases(one, row.text) for row, one in zip(rows, own, strict=True)] for own in both]
    same = sum(one == other for one, other in zip(*said, strict=True))
    before = after = None
    if unseen := [place for place, row in enumerate(rows) if row.id not in seen]:
        gold = [rows[place] for place in unseen]
        before, after = (kind.compare(gold, [own[place] for place in unseen], schema).metrics[metric] for own in both)
    return Check(
        data=data,
        rows=len(rows),
        agreement=percent(same, len(rows)),
        metric=metric,
        before=before,
        after=after,
        seen_rows=len(rows) - len(unseen) or None,
    )
