"""`predict`: a stored model's predictions for texts or for a file, beside that file's own columns."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

from dialoglue.data.table_writing import JSON_FORMATS, RECORD_FORMATS, write_records
from dialoglue.data.unlabelled import read_labelled, read_with_columns
from dialoglue.kinds import KINDS
from dialoglue.models.trained import DEFAULT_RANKING, TrainedModel, load
from dialoglue.predictions.outputs import as_records, as_table
from dialoglue.registry.destinations import check_file
from dialoglue.support.errors import InputError
from dialoglue.support.outputs import format_of, writing
from dialoglue.types import Example, Record


def predict(
    model_dir: Path,
    inputs: Sequence[str] | Path,
    *,
    system: Sequence[str] = (),
    examples: Path | None = None,
    top: int | None = None,
    threshold: float | None = None,
    text_column: str | None = None,
    path: Path | None = None,
) -> list[Record]:
    """Apply a stored model, which marks the inputs that it was trained on.

    Args:
        model_dir: The folder of a run, a saved model or a package.
        inputs: Texts, or a file of them.
        system: The system's turn before all the texts, or one before each.
        examples: A file with labelled texts of new intents, for an example-driven model.
        top: How many labels to rank.
        threshold: Abstain where the confidence is below this.
        text_column: The file's column that holds the texts.
        path: A file to write the predictions to, with the columns of the inputs' file.
    """
    input_file = inputs if isinstance(inputs, Path) else None
    if system and (isinstance(inputs, Path) or len(system) not in (1, len(inputs))):
        raise InputError(
            "Give `system=` once, or once for each text. In a file of inputs, put the system's turns in a column "
            "`system`."
        )
    if path is not None:
        form = format_of(path, RECORD_FORMATS)
        check_file(path, "predict", inputs=filter(None, [input_file, examples]))
    model = load(model_dir)
    kind = KINDS[model.schema.kind]
    if system and not (kind.takes_system or kind.dialogues):
        raise InputError(f"A model for {kind.name} does not read the system's turn. Leave out `system=`.")
    if examples is not None:
        model.add_examples(read_labelled(examples, kind))
    if isinstance(inputs, Path):
        rows, columns = read_with_columns(inputs, kind, text_column)
        predictions = _predictions(model, rows, top, threshold)
    elif system:
        turns = [{"system": turn, "text": text} for turn, text in zip(cycle(system), inputs)]
        predictions = _predictions(model, turns, top, threshold)
    else:
        predictions = _predictions(model, inputs, top, threshold)
    if path is not None:
        if input_file is None:
            records = predictions
        elif form in JSON_FORMATS:
            records = as_records(predictions, columns)
        else:
            records = as_table(predictions, columns, rows, kind)
        with writing(path, "predict") as draft:
            write_records(records, draft, form)
    return predictions


def _predictions(
    model: TrainedModel, inputs: Sequence[str | Record | Example], top: int | None, threshold: float | None
) -> list[Record]:
    predictions = model.predict(inputs, top=DEFAULT_RANKING if top is None else top, threshold=threshold)
    if top is not None and not any("ranking" in prediction for prediction in predictions):
        raise InputError(f"This model for {model.schema.kind} ranks no labels, so `top=` has no effect. Leave it out.")
    return predictions
