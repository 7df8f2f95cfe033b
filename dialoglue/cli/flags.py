"""Arguments that several verbs share, and the parsing of their values."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, TypeVar

from typer import Argument, Option

from dialoglue.data.formats.label_sheets import is_sheet
from dialoglue.models.custom.keywords import Untyped
from dialoglue.registry.names import load_task
from dialoglue.registry.tasks import TaskLike
from dialoglue.scoring.gates import Gate
from dialoglue.support.errors import InputError, unknown

N = TypeVar("N")
_OUTSIDE_BRACKETS = re.compile(r",(?![^\[{]*[\]}])")
"""A comma that is not inside a list such as [1,2]."""
Task = Annotated[str, Argument(metavar="TASK", help="A task's name, or the path of its card or its data.")]
Tasks = Annotated[list[str], Argument(metavar="TASK...", help="Names of tasks or suites, or paths of cards or data.")]
Split = Annotated[str, Option("--split", metavar="SPLIT", help="train, validation, test, or all of them.")]
SettingName = Annotated[
    str,
    Option("--setting", metavar="NAME", help="The published training set to use, such as full, few, few5 or 20-fold."),
]
Shots = Annotated[
    int | None,
    Option("--shots", metavar="K", help="Train on K rows of each intent, or in other tasks on K rows or dialogues."),
]
Fraction = Annotated[float | None, Option("--fraction", metavar="F", help="Sample this share of the training rows.")]
Target = Annotated[str | None, Option("--target", metavar="DOMAIN", help="Hold out this domain, and test on it.")]
Source = Annotated[
    str | None,
    Option("--source", metavar="TASK|DIR", help="Train on this task first, or start from this stored model."),
]
SourceWithout = Annotated[
    list[str] | None,
    Option("--source-without", metavar="DOMAIN,...", help="Leave these domains or services out of the source."),
]
Seed = Annotated[int, Option("--seed", metavar="S", help="The seed of sampling and training.")]
Limit = Annotated[
    int | None,
    Option("--limit", metavar="N", help="Take only N rows or dialogues of the split, the same for any seed."),
]
Unlabelled = Annotated[
    bool, Option("--unlabelled", help="Also learn from the text of the training rows that the setting leaves out.")
]
TextColumn = Annotated[str | None, Option("--text-column", metavar="NAME", help="The column that holds the texts.")]
LabelColumn = Annotated[str | None, Option("--label-column", metavar="NAME", help="The column that holds the labels.")]
Normalize = Annotated[bool, Option("--normalize", help="Forgive case, and other spellings of times, yes, no and null.")]
Encoder = Annotated[
    str | None, Option("--encoder", metavar="ID", help="A Hub id or folder to replace the recipe's encoder.")
]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change an option of the recipe or your class. See `list RECIPE`."),
]
PredictionColumn = Annotated[
    list[str] | None,
    Option(
        "--prediction-column", metavar="NAME", help="The column with the predictions. Repeat it for spans and intents."
    ),
]
AllowMissing = Annotated[bool, Option("--allow-missing", help="Count rows without a prediction as wrong.")]
Perturb = Annotated[
    list[str] | None,
    Option("--perturb", metavar="NAME,...", help="Add noise to the rows: typos, speech, disfluency, case or values."),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Format = Annotated[str | None, Option("--format", metavar="FORMAT", help="table, markdown or json.")]
Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        dir_okay=False,
        help="A .jsonl, .json, .csv, .tsv, .xlsx or .parquet file to write.",
    ),
]
FailUnder = Annotated[
    list[str] | None,
    Option("--fail-under", metavar="METRIC=VALUE", help="Exit with 1 if the metric is below VALUE. May be repeated."),
]
Host = Annotated[
    str, Option("--host", metavar="ADDRESS", help="The address to listen on. 0.0.0.0 lets other machines in.")
]
Port = Annotated[
    int, Option("--port", metavar="N", min=0, max=65_535, help="The port to listen on. 0 takes any free one.")
]


def with_columns(task: str, text: str | None, label: str | None) -> TaskLike:
    """Open a task whose columns are named. A sheet of `discover` beside it has its own."""
    if not (text or label) or is_sheet(Path(task)):
        return task
    return load_task(task, text_column=text, label_column=label)


def column_arguments(text: str | None, label: str | None) -> list[str]:
    """Write the columns' flags as they were given, for a command that is suggested to the user."""
    columns = {"--text-column": text, "--label-column": label}
    return [word for flag, name in columns.items() if name for word in (flag, name)]


def output_format(form: str | None, as_json: bool, known: Sequence[str] = ("table", "markdown", "json")) -> str:
    if form not in (None, *known):
        raise unknown("format", str(form), known)
    if as_json and form not in (None, "json"):
        raise InputError(f"--json and --format {form} each choose the output. Give only one.")
    return "json" if as_json else form or "table"


def gates_of(texts: list[str] | None) -> list[Gate]:
    """Parse the values of `--fail-under`."""
    gates = []
    for text in texts or []:
        metric, _, written = text.partition("=")
        try:
            least = float(written.strip().removesuffix("%"))
        except ValueError:
            least = math.nan
        if not math.isfinite(least):
            raise InputError(f"--fail-under takes METRIC=VALUE, such as --fail-under accuracy=90, not {text!r}.")
        gates.append(Gate(metric.strip().lower(), least))
    return gates


def numbers(flag: str, given: str | None, number: Callable[[str], N]) -> list[N | None]:
    """Parse the values of a flag that takes several between commas."""
    try:
        return [None] if given is None else [number(part) for part in given.split(",")]
    except ValueError:
        raise InputError(f"{flag} takes a number, or several between commas, not {given!r}.") from None


def assigned(assignments: list[str] | None) -> dict[str, str]:
    """Parse the keys and values of `--set`. A later one replaces an earlier."""
    pairs = (_key_and_value(text, "--set takes KEY=VALUE, such as --set epochs=3") for text in assignments or [])
    return {key: Untyped(value) for key, value in pairs}


def swept(sweeps: list[str] | None) -> dict[str, list[str]]:
    """Parse the keys and values of `--sweep`. A key that is repeated gets the values of both."""
    usage = "--sweep takes KEY=V1,V2, such as --sweep epochs=3,6"
    grid: dict[str, list[str]] = defaultdict(list)
    for text in sweeps or []:
        key, given = _key_and_value(text, usage)
        values = [value.strip() for value in _OUTSIDE_BRACKETS.split(given)]
        if not all(values):
            raise InputError(f"{usage}, and {text!r} has an empty value.")
        grid[key] += map(Untyped, values)
    return dict(grid)


def _key_and_value(text: str, usage: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{usage}, not {text!r}.")
    return key.strip(), value.strip()
