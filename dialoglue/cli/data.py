"""The verbs that find and check data: `list`, `prepare`, `check`, `audit` and `export`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated

from rich.console import RenderableType
from typer import Argument, Exit, Option

from dialoglue.auditing.audit import audit_of
from dialoglue.cli import flags
from dialoglue.cli.output import one_line, plain, show, show_json, show_records, show_text
from dialoglue.cli.tables import Table
from dialoglue.data.formats.label_sheets import is_sheet
from dialoglue.data.recognition import taking_all_rows
from dialoglue.predictions.export import export, write_export
from dialoglue.registry.check import CheckReport, check_files
from dialoglue.registry.citations import bibliography
from dialoglue.registry.names import load_task
from dialoglue.registry.picked import with_picked
from dialoglue.registry.prepare import prepare
from dialoglue.report.audits import Audit, Suspect
from dialoglue.report.catalogue import describe
from dialoglue.splits import ALL, Setting
from dialoglue.support.errors import InputError, counted
from dialoglue.support.garbage import lasting
from dialoglue.support.notices import inform
from dialoglue.types import Record

_DIALOGUE_GROUPS = {
    "intent": "Intent classification",
    "multilabel": "Multi-label intents",
    "slots": "Slot filling",
    "parse": "Semantic parsing",
    "state": "Dialogue state tracking",
}
"""The title of each kind of dialogue task, in the order of `list`. The other kinds follow as one group."""
_COLUMNS = {
    "suites": ("suite", "description", "tasks"),
    "recipes": ("recipe", "description", "kinds"),
    "families": ("model family", "description", "package"),
}


def list_command(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="A task, suite or recipe.")] = None,
    bibtex: Annotated[bool, Option("--bibtex", help="Print the citations of a task's or a suite's data.")] = False,
    as_json: flags.Json = False,
) -> None:
    """List the tasks, suites, recipes and model families, or show one in detail."""
    if bibtex:
        if name is None or as_json:
            raise InputError("--bibtex prints BibTeX for one task or suite. Give its name, and no --json.")
        show_text(f"{bibliography(name)}\n")
        return
    description = describe(name)
    if as_json:
        show_json(description)
    else:
        show(registry_view(description) if name is None else entry_view(description))


def registry_view(registry: Record) -> Iterator[RenderableType]:
    yield from _tasks_view(sorted(registry["tasks"], key=lambda task: task["name"]))
    for group, (title, *columns) in _COLUMNS.items():
        entries = registry[group]
        yield Table([title, *columns], [[_joined(entry[key]) for key in ("name", *columns)] for entry in entries])
        yield ""
    yield plain("For details: dialoglue list NAME")


def _tasks_view(tasks: Sequence[Record]) -> Iterator[RenderableType]:
    groups = {
        f"{title} (kind {kind})": [task for task in tasks if task["kind"] == kind]
        for kind, title in _DIALOGUE_GROUPS.items()
    }
    groups["Beyond dialogue: GLUE and SuperGLUE"] = [task for task in tasks if task["kind"] not in _DIALOGUE_GROUPS]
    width = max(len(task["name"]) for task in tasks)
    for title, members in groups.items():
        yield plain(title, "bold")
        yield Table(["", ""], [[task["name"].ljust(width), _task_in_brief(task)] for task in members])
        yield ""


def _task_in_brief(task: Record) -> str:
    sentences = [task["description"]]
    if task["kind"] not in _DIALOGUE_GROUPS:
        sentences.append(f"Kind: {task['kind']}")
    if len(task["settings"]) > 1:
        sentences.append(f"Settings: {_joined(task['settings'])}")
    return ". ".join(sentences)


def entry_view(entry: Record) -> Iterator[RenderableType]:
    yield plain(": ".join(filter(None, [f"{entry['name']} ({entry['type']})", entry["description"]])), "bold")
    shown_apart = ("name", "type", "description", "options", "slots", "transfer", "zero_shot", "renamed", "services")
    yield Table(["", ""], [[key, _joined(value)] for key, value in entry.items() if value and key not in shown_apart])
    if services := entry.get("services"):
        yield ""
        rows = [[name, one["description"], ", ".join(one["intents"])] for name, one in services.items()]
        yield Table(["service", "description", "intents"], rows)
    if entry.get("slots"):
        yield ""
        columns = [key for key in ("description", "values") if key in entry["slots"][0]]
        yield Table(["slot", *columns], [[_joined(slot[key]) for key in ("name", *columns)] for slot in entry["slots"]])
    options, renamed = entry.get("options", {}), entry.get("renamed", {})
    if keys := dict.fromkeys(key for values in options.values() for key in values if key not in renamed):
        yield ""
        yield Table(["key", "value"], [[key, _by_kind(options, key)] for key in keys])
    for name, when in (("transfer", "In transfer"), ("zero_shot", "At zero shots")):
        for kind, changes in entry.get(name, {}).items():
            if shown := [f"{key}={value}" for key, value in changes.items() if key not in renamed]:
                yield plain(f"{when}, {kind}: {', '.join(shown)}")


def _by_kind(options: Mapping[str, Record], key: str) -> str:
    """Write each value that a recipe's key takes once, with its kinds unless it holds for all of them."""
    kinds_by_value: dict[str, list[str]] = defaultdict(list)
    for kind, values in options.items():
        if key in values:
            kinds_by_value[_joined(values[key]) or "-"].append(kind)
    return "; ".join(
        value if len(kinds) == len(options) else f"{value} ({', '.join(kinds)})"
        for value, kinds in kinds_by_value.items()
    )


def _joined(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_counted(count)}" for key, count in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _counted(count: object) -> str:
    if count is None:
        return "unavailable"
    return f"{count:,}" if isinstance(count, int) else str(count)


def prepare_command(
    tasks: flags.Tasks,
    split: Annotated[str | None, Option("--split", metavar="SPLIT", help="Prepare only this split.")] = None,
    from_folder: Annotated[
        Path | None,
        Option("--from", metavar="DIR", exists=True, file_okay=False, help="A folder with the published files."),
    ] = None,
    reset: Annotated[bool, Option("--reset", help="Forget the files that --from gave.")] = False,
    as_json: flags.Json = False,
) -> None:
    """Download, verify and convert tasks. Other verbs do this when they need to."""
    prepared = prepare(tasks, split=split, from_folder=from_folder, reset=reset)
    if as_json:
        show_json(prepared)
        return
    splits = list(dict.fromkeys(split for entry in prepared["tasks"] for split in entry["rows"]))
    show([Table(["task", *splits], [[entry["task"], *map(entry["rows"].get, splits)] for entry in prepared["tasks"]])])


_SHOWN_OF_EACH = 20


@lasting()
def check_command(
    task: flags.Task,
    sheets: Annotated[
        list[Path] | None,
        Argument(metavar="[SHEET]...", help="Sheets from `discover --pick` with more rows for the task."),
    ] = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    as_json: flags.Json = False,
) -> None:
    """List the problems in a task's data, by file and row. Exits with 1 if any is an error."""
    if others := [path for path in sheets or () if not is_sheet(path)]:
        raise InputError(f"{others[0]} is not a sheet from `discover`. Check one task at a time.")
    report = check_files(with_picked(load_task(flags.with_columns(task, text_column, label_column)), sheets or ()))
    if as_json:
        show_json(report)
    else:
        show(check_view(report))
    if report.errors:
        raise Exit(1)


def check_view(report: CheckReport) -> Iterator[RenderableType]:
    by_problem = defaultdict(list)
    for problem in report.problems:
        by_problem[problem.problem].append(problem)
    for problems in by_problem.values():
        for problem in problems[:_SHOWN_OF_EACH]:
            style = "red" if problem.severity == "error" else ""
            yield plain(f"{problem.where}: {problem.severity}: {problem.detail}", style)
        if len(problems) > _SHOWN_OF_EACH:
            yield plain(f"  and {len(problems) - _SHOWN_OF_EACH:,} more like this, which --json lists", "dim")
    totals = f"{counted(report.errors, 'error')} and {counted(report.warnings, 'warning')}"
    rows = counted(sum(report.rows.values()), "row")
    yield plain(f"{report.task}: {totals} in {rows} ({report.summary})", "bold")


_SHOWN = 20
_SHOWN_LABELS = 10


def audit_command(
    task: flags.Task,
    model: Annotated[
        str | None,
        Option(
            "--model",
            metavar="RECIPE",
            help="A recipe or module:object. Default: probe for labels, and fast for other targets.",
        ),
    ] = None,
    encoder: flags.Encoder = None,
    assignments: flags.Assignments = None,
    split: flags.Split = ALL,
    folds: Annotated[
        int | None,
        Option("--folds", metavar="K", help="Cross-validation folds. Default: 5, or 3 for a fine-tuned model."),
    ] = None,
    seed: flags.Seed = 0,
    top: Annotated[int | None, Option("--top", metavar="N", help="List only the N likeliest suspects.")] = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            dir_okay=False,
            help="Write the suspects to an .xlsx, .csv, .tsv or .html file.",
        ),
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """List the rows whose label or spans are probably wrong, and the labels that need work. It changes no data."""
    with taking_all_rows(split == ALL):
        result = audit_of(
            flags.with_columns(task, text_column, label_column),
            model=model or None,
            split=split,
            folds=folds,
            seed=seed,
            encoder=encoder,
            options=flags.assigned(assignments),
            top=top,
            path=output,
        )
    if as_json:
        show_json(result)
    else:
        show(audit_view(result, top or _SHOWN))
    if output is not None:
        inform(f"Wrote {counted(len(result.suspects), 'suspect')} to {output}.")


def audit_view(result: Audit, shown: int) -> Iterator[RenderableType]:
    for suspect in result.suspects[:shown]:
        yield from _suspect_view(suspect)
    if result.suspect_rows > shown:
        yield plain(f"and {result.suspect_rows - shown:,} more, which --top N, --json and -o FILE list\n", "dim")
    pairs = [(*pair.labels, pair.rows, pair.share) for pair in result.confusable]
    yield from _section("Hard to tell apart", ("label", "and", "rows confused", "% of their rows"), pairs)
    scarce = [(one.label, one.rows, one.texts, one.recall) for one in result.needs_examples]
    yield from _section("Need more examples", ("label", "rows", "distinct texts", "recall"), scarce)
    rows = counted(result.rows, "row" if result.split == ALL else f"{result.split} row")
    yield plain(f"{result.task}: {counted(result.suspect_rows, 'suspect')} in {rows}", "bold")
    yield plain(f"  Over {result.folds} folds, {result.model} agrees with {result.agreement:.1f}% of the rows.")
    if result.suspects:
        yield plain("  Scores run from 0.5 (worth a look) to 1 (one text, labelled in two ways).", "dim")


def _suspect_view(suspect: Suspect) -> Iterator[RenderableType]:
    yield plain(f"{suspect.score:.3f}  {suspect.where}: {one_line('; '.join(suspect.reasons))}", "bold")
    lines = [("text", suspect.text), *(("context", text) for text in suspect.context)]
    for name, value in (*lines, ("label", suspect.label), ("suggested", suspect.suggested)):
        yield plain(f"  {name:<10} {one_line(value)}")
    for number, row in enumerate(suspect.nearest):
        yield plain(f"  {'' if number else 'nearest':<10} {one_line(row.text)} [{one_line(row.label)}]", "dim")
    yield plain("")


def _section(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[RenderableType]:
    if rows:
        yield plain(title, "bold")
        yield Table(header, rows[:_SHOWN_LABELS])
        if len(rows) > _SHOWN_LABELS:
            yield plain(f"and {len(rows) - _SHOWN_LABELS:,} more, which --json lists", "dim")
        yield plain("")


def export_command(
    task: flags.Task,
    split: Annotated[
        str,
        Option(
            "--split",
            metavar="SPLIT",
            help="train, validation, test, unlabelled; in transfer also source, source-validation and outside-source.",
        ),
    ] = "test",
    setting: flags.SettingName = "full",
    shots: flags.Shots = None,
    fraction: flags.Fraction = None,
    target: flags.Target = None,
    source: flags.Source = None,
    source_without: flags.SourceWithout = None,
    seed: flags.Seed = 0,
    limit: flags.Limit = None,
    no_labels: Annotated[bool, Option("--no-labels", help="Leave out the gold labels and the domains.")] = False,
    tools: Annotated[bool, Option("--tools", help="Write the schema as OpenAI's tools, and no rows.")] = False,
    perturb: flags.Perturb = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    output: flags.Output = None,
) -> None:
    """Write a split's rows as JSON Lines or as a table, or the task's tools."""
    chosen = Setting(setting, shots, fraction, target, source, source_without=source_without or ())
    named = flags.with_columns(task, text_column, label_column)
    if output is not None:
        write_export(
            named,
            output,
            split,
            setting=chosen,
            seed=seed,
            limit=limit,
            labels=not no_labels,
            tools=tools,
            perturb=perturb,
        )
        return
    records = export(
        named, split, setting=chosen, seed=seed, limit=limit, labels=not no_labels, tools=tools, perturb=perturb
    )
    if tools:
        show_json(records)
    else:
        show_records(records)
