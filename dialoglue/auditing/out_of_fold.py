"""A prediction for every labelled row, from a model that saw neither it nor its repeats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dialoglue.kinds import Kind
from dialoglue.models.recipes import Recipe, resolve_recipe
from dialoglue.models.shared_encoders import Embeddings, sharing_encoders
from dialoglue.models.trained import TrainedModel
from dialoglue.splits import Selection
from dialoglue.support import processes
from dialoglue.support.errors import InputError, counted
from dialoglue.support.notices import inform, warn
from dialoglue.types import Example, Record
from dialoglue.types.row_hashes import units_of

RANKED = 10
"""How many of a ranking's labels are kept, besides the row's own."""
_LONGEST_RANKING = 200
_AT_ONCE = 2_000


@dataclass(frozen=True)
class OutOfFold:
    """The lists are in the order of `rows`."""

    rows: list[Example]
    predictions: list[Record]
    folds: list[int]
    vectors: dict[str, Embeddings]
    """By text, if the model has a frozen encoder."""
    unjudged: Sequence[str] = ()
    """The parts of the target that the model does not predict."""


def predict_out_of_fold(selection: Selection, recipe: Recipe) -> OutOfFold:
    kind, count, rows = selection.task.kind, selection.folds or 0, selection.chosen
    predictions, folds = {}, {}
    with sharing_encoders() as encoders:
        for fold in range(count):
            part = replace(selection, fold=fold)
            inform(f"Fold {fold + 1} of {count}: {recipe.name} predicts {counted(len(part.chosen), 'row')}.")
            model = _fitted(part, recipe)
            for batch in _batches(kind, part.chosen):
                with processes.in_step():
                    found = model.predict([row.without_answers() for row in batch], top=_LONGEST_RANKING)
                for row, prediction in zip(batch, found, strict=True):
                    if kind.target_field not in prediction:
                        raise InputError(f"{recipe.name} must predict the field {kind.target_field!r} of each row.")
                    predictions[row.id], folds[row.id] = _shortened(kind, row, prediction), fold
    given = {field for prediction in predictions.values() for field in prediction}
    if recipe.family.intents_only and kind.intent_metric:  # Its empty lists are no verdict on the rows' spans.
        given.remove(field := kind.target_field)
        for row in rows:
            predictions[row.id][field] = kind.write_target(row.target)[field]
    used = {field for row in rows for field, value in kind.write_target(row.target).items() if value}
    for name in (unjudged := [part for part in kind.target_parts if part in used - given]):
        warn(f"{recipe.name} predicts no {name}, so the audit judges only the rest of each row. Try `model='fast'`.")
    vectors = next((encoder.by_text for encoder in encoders.values()), {})
    return OutOfFold(rows, [predictions[row.id] for row in rows], [folds[row.id] for row in rows], vectors, unjudged)


def _fitted(selection: Selection, recipe: Recipe) -> TrainedModel:
    """The audit calibrates by itself, so the rows that a fold spares for validation train as well."""
    kind, stage = selection.task.kind, selection.stage()
    train = [*stage.train, *stage.validation]
    # All other labels are in this fold, and a classifier needs two.
    if not stage.schema.slots and len({kind.meaning(row) for row in train}) == 1:
        recipe = resolve_recipe("majority", kind.name)
    return TrainedModel.fitted(recipe, replace(stage, train=train, validation=[]))


def _batches(kind: Kind, rows: Sequence[Example]) -> Iterator[list[Example]]:
    """Whole rankings of all rows would fill the memory."""
    units = units_of(kind, rows)
    for start in range(0, len(units), _AT_ONCE):
        yield [row for unit in units[start : start + _AT_ONCE] for row in unit]


def _shortened(kind: Kind, row: Example, prediction: Record) -> Record:
    if not prediction.get("ranking"):
        return prediction
    own, ranking = set(kind.labels(row.target)), prediction["ranking"]
    return prediction | {"ranking": ranking[:RANKED] + [entry for entry in ranking[RANKED:] if entry["label"] in own]}
