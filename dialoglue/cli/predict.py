from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.cli.output import show_records
from dialoglue.data.table_writing import JSON_FORMATS, RECORD_FORMATS, write_records
from dialoglue.data.unlabelled import read_inputs, read_labelled, read_with_columns
from dialoglue.kinds import KINDS
from dialoglue.leakage.seen_rows import SEEN_KEY, trained_or_read
from dialoglue.models.trained import DEFAULT_RANKING, load
from dialoglue.predictions.outputs import as_records, as_table
from dialoglue.registry.destinations import check_file
from dialoglue.support.errors import InputError
from dialoglue.support.outputs import format_of, writing
from dialoglue.types import Example


def command(
    run_dir: Annotated[
        Path, Argument(metavar="RUN_DIR", help="The folder of a finished run, a saved model or a package.")
    ],
    texts: Annotated[list[str] | None, Argument(metavar="[TEXT...]", help="Texts, each in quotes.")] = None,
    input_file: Annotated[
        Path | None, Option("--input", metavar="FILE", help="JSON Lines, a table, or one text a line.")
    ] = None,
    examples: Annotated[
        Path | None,
        Option("--examples", metavar="FILE", help="Labelled texts of new intents, for an example-driven model."),
    ] = None,
    top: Annotated[
        int | None, Option("--top", metavar="K", help=f"How many labels to rank. Default: {DEFAULT_RANKING}.")
    ] = None,
    threshold: Annotated[
        float | None, Option("--threshold", metavar="P", help="Abstain where the confidence is below this.")
    ] = None,
    text_column: flags.TextColumn = None,
    output: flags.Output = None,
) -> None:
    """Apply a trained model to new texts, and write its predictions as JSON Lines, or as a table."""
    if bool(texts) == (input_file is not None):
        raise InputError("Give either texts or --input FILE.")
    if text_column and input_file is None:
        raise InputError("--text-column names a column of --input, so it has no effect on texts. Leave it out.")
    if output is not None:
        form = format_of(output, RECORD_FORMATS)
        check_file(output, "predict", inputs=filter(None, [input_file, examples]))
    model = load(run_dir)
    kind = KINDS[model.schema.kind]
    if examples is not None:
        model.add_examples(read_labelled(examples, kind))
    rows: list[Example] = []
    if input_file is not None and output is not None:
        rows, columns = read_with_columns(input_file, kind, text_column)
    elif input_file is not None:
        rows = read_inputs(input_file, kind, text_column)
    predictions = model.predict(texts or rows, top=DEFAULT_RANKING if top is None else top, threshold=threshold)
    if top is not None and not any("ranking" in prediction for prediction in predictions):
        raise InputError(f"This model for {model.schema.kind} ranks no labels, so --top has no effect. Leave it out.")
    seen = set(map(id, trained_or_read(kind, rows, model.seen)))
    for row, prediction in zip(rows, predictions, strict=False):  # Texts that are given as arguments have no rows.
        if id(row) in seen:
            prediction[SEEN_KEY] = True
    if output is None:
        show_records(predictions)
        return
    if input_file is not None and form in JSON_FORMATS:
        predictions = as_records(predictions, columns)
    elif input_file is not None:
        predictions = as_table(predictions, columns, rows, kind)
    with writing(output, "predict") as draft:
        write_records(predictions, draft, form)
