from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.cli.output import show_records
from dialoglue.models.trained import DEFAULT_RANKING
from dialoglue.runs.predict import predict
from dialoglue.support.errors import InputError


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
    predictions = predict(
        run_dir,
        input_file or texts or [],
        examples=examples,
        top=top,
        threshold=threshold,
        text_column=text_column,
        path=output,
    )
    if output is None:
        show_records(predictions)
