"""Finding the rows that predictions were made for, where those may not be the ones asked for."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dialoglue.leakage.seen_rows import history_of_run, left_out_by_run
from dialoglue.predictions.records import OWN, Reading, SeenInTraining
from dialoglue.predictions.rows import Predictions
from dialoglue.scoring.evaluator import Assessment, Evaluator
from dialoglue.splits import Selection
from dialoglue.support.errors import InputError
from dialoglue.support.notices import collect_warnings, silenced, warn


def assessed(selection: Selection, predictions: Predictions, reading: Reading | None) -> tuple[Evaluator, Assessment]:
    """Score given predictions on the rows that they were made for, and that were new to their model."""
    predictions = list(predictions) if isinstance(predictions, Iterator) else predictions
    selection.check_is_scorable()
    selection = as_drawn_for(selection, predictions, reading or OWN)
    lineage = history_of_run(Path(predictions)) if isinstance(predictions, str | os.PathLike) else None

    def on(rows: Selection) -> tuple[Evaluator, Assessment]:
        evaluator = Evaluator(rows)
        evaluator.count_seen_services(lineage)
        return evaluator, evaluator.assess(predictions, reading)

    with collect_warnings() as warnings:
        selection.say_which_copies_are_left_out()
        try:
            evaluator, assessment = on(selection)
        except SeenInTraining as seen:
            evaluator, assessment = on(seen.left_out_of(selection))
            warn(f"{seen} Those are left out of the score.")
    return evaluator, assessment._replace(score=assessment.score.model_copy(update={"warnings": warnings}))


def as_drawn_for(selection: Selection, predictions: Predictions, reading: Reading) -> Selection:
    """Give the selection without the rows that a run left out, or as version 0.1.0 drew it, if that is what fits."""
    if isinstance(predictions, str | os.PathLike):
        selection = replace(selection, excluded=selection.excluded | left_out_by_run(Path(predictions)))
    if selection.limit is None or selection.seed == 0 or isinstance(predictions, Iterator):
        return selection
    former = replace(selection, limit_seed=selection.seed)
    if fits(selection, predictions, reading) or not fits(former, predictions, reading):
        return selection
    warn(
        f"{predictions if isinstance(predictions, str | os.PathLike) else 'The list of predictions'} is on the rows "
        f"that version 0.1.0 drew for `limit={selection.limit}` and `seed={selection.seed}`. Every seed now gets the "
        "rows of seed 0, so run it again to compare it with those."
    )
    return former


def fits(selection: Selection, predictions: Predictions, reading: Reading) -> bool:
    try:
        with silenced():
            Evaluator(selection).read(predictions, reading, in_any_setting=True)
    except InputError as error:
        return isinstance(error, SeenInTraining)
    return True
