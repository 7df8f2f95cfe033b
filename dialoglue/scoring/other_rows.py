"""Finding the rows that predictions were made for, where those may not be the ones asked for."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dialoglue.leakage.screening import screening_of
from dialoglue.leakage.seen_rows import history_of_run, left_out_by_run
from dialoglue.predictions.records import Reading, SeenInTraining
from dialoglue.predictions.rows import Predictions
from dialoglue.scoring.evaluator import Assessment, Evaluator
from dialoglue.splits import Selection
from dialoglue.support.errors import InputError
from dialoglue.support.notices import collect_warnings, silenced, warn


def assessed(selection: Selection, predictions: Predictions, reading: Reading | None) -> tuple[Evaluator, Assessment]:
    """Score given predictions on the rows that they were made for, and that were new to their model."""
    predictions = list(predictions) if isinstance(predictions, Iterator) else predictions
    screening_of(selection).check_is_scorable()
    if isinstance(predictions, str | os.PathLike):
        selection = replace(selection, excluded=selection.excluded | left_out_by_run(Path(predictions)))
    lineage = history_of_run(Path(predictions)) if isinstance(predictions, str | os.PathLike) else None

    def on(rows: Selection) -> tuple[Evaluator, Assessment]:
        evaluator = Evaluator(rows)
        evaluator.count_seen_services(lineage)
        return evaluator, evaluator.assess(predictions, reading)

    with collect_warnings() as warnings:
        for note in screening_of(selection).notes_on_scored():
            warn(note)
        try:
            evaluator, assessment = on(selection)
        except SeenInTraining as seen:
            evaluator, assessment = on(seen.left_out_of(selection))
            warn(f"{seen} Those are left out of the score.")
    return evaluator, assessment._replace(score=assessment.score.model_copy(update={"warnings": warnings}))


def fits(selection: Selection, predictions: Predictions, reading: Reading) -> bool:
    try:
        with silenced():
            Evaluator(selection).read(predictions, reading, in_any_setting=True)
    except InputError as error:
        return isinstance(error, SeenInTraining)
    return True
