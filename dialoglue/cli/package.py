from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from rich.console import RenderableType
from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.cli.output import show, show_json
from dialoglue.cli.terminal import plain
from dialoglue.packaging.package import Package, make_package
from dialoglue.support.errors import InputError, counted


def command(
    run_dir: Annotated[Path, Argument(metavar="RUN_DIR", help="The folder of a finished run or a saved model.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder for the package.")],
    int8: Annotated[bool, Option("--int8", help="Quantise the encoder: a quarter of the size, and faster.")] = False,
    data: Annotated[
        str | None, Option("--data", metavar="TASK", help="Check it on this task's validation rows, not the run's.")
    ] = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    as_json: flags.Json = False,
) -> None:
    """Write a trained model as ONNX, to be used without torch."""
    if (text_column or label_column) and data is None:
        raise InputError("--text-column and --label-column name the columns of --data. Give that, or leave them out.")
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
