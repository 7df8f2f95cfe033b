"""The verbs that use a model: `predict`, `package` and `serve`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from rich.console import RenderableType
from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.cli.output import plain, show, show_json, show_records
from dialoglue.models.trained import DEFAULT_RANKING
from dialoglue.packaging.package import Package, make_package
from dialoglue.runs.predict import predict
from dialoglue.support.errors import InputError, counted
from dialoglue.support.requirements import require_extra


def predict_command(
    run_dir: Annotated[
        Path, Argument(metavar="RUN_DIR", help="A run, a saved model, a package, or OWNER/NAME on the Hub.")
    ],
    texts: Annotated[list[str] | None, Argument(metavar="[TEXT...]", help="Texts, each in quotes.")] = None,
    system: Annotated[
        list[str] | None,
        Option("--system", metavar="TEXT", help="The system's turn before the texts. Or repeat it, once for each."),
    ] = None,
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
    # Unlike `Path.is_file`, this raises nothing for a text that is too long to be a file's name.
    if files := [text for text in texts or () if "." in text and os.path.isfile(text)]:  # noqa: PTH113
        raise InputError(f"{files[0]} is a file, not a text. To predict its rows, write --input {files[0]}.")
    predictions = predict(
        run_dir,
        input_file or texts or [],
        system=system or (),
        examples=examples,
        top=top,
        threshold=threshold,
        text_column=text_column,
        path=output,
    )
    if output is None:
        show_records(predictions)


def package_command(
    run_dir: Annotated[Path, Argument(metavar="RUN_DIR", help="A run, a saved model, or OWNER/NAME on the Hub.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder for the package.")],
    int8: Annotated[bool, Option("--int8", help="Quantise the encoder: a quarter of the size, and faster.")] = False,
    data: Annotated[
        str | None,
        Option("--data", metavar="TASK", help="Check the package on this task's validation rows, not the run's."),
    ] = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    as_json: flags.Json = False,
) -> None:
    """Write a trained model as ONNX, to be used without torch."""
    if (text_column or label_column) and data is None:
        raise InputError("--text-column and --label-column name the columns of --data. Give --data, or leave them out.")
    task = None if data is None else flags.with_columns(data, text_column, label_column)
    made = make_package(run_dir, output, int8=int8, data=task)
    if as_json:
        show_json(made)
    else:
        show(package_view(made))


def package_view(made: Package) -> Iterator[RenderableType]:
    yield plain(f"{made.dir}: {made.kind}, {'int8' if made.int8 else 'fp32'}, {made.bytes / 1e6:.1f} MB", "bold")
    if check := made.check:
        yield plain(f"  agreement: {check.agreement:.2f}% of {counted(check.rows, 'validation row')}")
        if check.after is not None:
            yield plain(f"  {check.metric}: {check.before:.2f} before, {check.after:.2f} after")
        if check.seen_rows:
            yield plain(f"  not scored: {counted(check.seen_rows, 'row')} that the model was trained on")
    yield plain("  Its README.md is the model card, and says how to install and run it.")


def serve_command(
    model_dir: Annotated[
        Path, Argument(metavar="MODEL_DIR", help="A run, a saved model, a package, or OWNER/NAME on the Hub.")
    ],
    host: flags.Host = "127.0.0.1",
    port: flags.Port = 8000,
    threshold: Annotated[
        float | None,
        Option("--threshold", metavar="T", min=0, max=1, help="Below this confidence, abstain, or give nlu_fallback."),
    ] = None,
    no_roles: Annotated[
        bool, Option("--no-roles", help="In /model/parse, do not split a slot such as city.from into entity and role.")
    ] = False,
) -> None:
    """Answer HTTP requests with a trained model's predictions."""
    require_extra("serve", "A server", "fastapi", "httptools", "uvicorn")
    from dialoglue.server.serve import serve

    serve(model_dir, host, port, roles=not no_roles, threshold=threshold)
