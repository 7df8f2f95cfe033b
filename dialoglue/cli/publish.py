"""The verbs that report and publish: `report`, `submission` and `host`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.cli.output import show, show_json, show_text, with_flags
from dialoglue.cli.views import leaderboard_view, submission_view
from dialoglue.registry.destinations import check_folder
from dialoglue.report.paper_formats import PAPER_FORMATS
from dialoglue.report.report import report_of
from dialoglue.report.tables import FORMATS
from dialoglue.results.submission import write_submission
from dialoglue.support.errors import InputError
from dialoglue.support.limits import MEGABYTE
from dialoglue.support.notices import inform
from dialoglue.support.requirements import require_extra


def report_command(
    runs: Annotated[list[Path], Argument(metavar="RUNS_DIR...", help="Folders that hold runs, at any depth.")],
    form: Annotated[
        str | None, Option("--format", metavar="FORMAT", help="table, markdown, csv, latex or json.")
    ] = None,
    html: Annotated[
        Path | None, Option("--html", metavar="FILE", dir_okay=False, help="Also write a page with curves and errors.")
    ] = None,
    long: Annotated[bool, Option("--long", help="In markdown or latex, a row for each task and model.")] = False,
    baseline: Annotated[
        str | None,
        Option(
            "--baseline",
            metavar="ROW",
            help="In markdown or latex, mark scores that differ significantly from this row's.",
        ),
    ] = None,
    audits: Annotated[
        list[Path] | None,
        Option("--audit", metavar="FILE", dir_okay=False, help="Add to the page what `audit --json` printed."),
    ] = None,
    discoveries: Annotated[
        list[Path] | None,
        Option("--discovery", metavar="FILE", dir_okay=False, help="Add to the page what `discover --json` printed."),
    ] = None,
    svg: Annotated[Path | None, Option("--svg", metavar="DIR", file_okay=False, help="Save each curve as SVG.")] = None,
    pdf: Annotated[Path | None, Option("--pdf", metavar="DIR", file_okay=False, help="Save each curve as PDF.")] = None,
    as_json: flags.Json = False,
) -> None:
    """Make a leaderboard of finished runs, as text, LaTeX or a web page."""
    form = flags.output_format(form, as_json, ("table", "json", *FORMATS))
    if long and form not in PAPER_FORMATS:
        raise InputError(f"--long has no effect on the format {form}. Add --format markdown or --format latex.")
    if baseline is not None and (long or form not in PAPER_FORMATS):
        raise InputError("--baseline marks a paper's tables. Give --format markdown or --format latex, and no --long.")
    if (audits or discoveries) and html is None:
        raise InputError(f"{'--audit' if audits else '--discovery'} adds to the page. Give --html FILE too.")
    report = report_of(
        runs,
        page=html,
        audits=audits or (),
        discoveries=discoveries or (),
        svg=svg,
        pdf=pdf,
        argument="html",
        reword=with_flags,
    )
    if form == "table":
        show(leaderboard_view(report.board))
    else:
        show_text(report.text(form, long=long, baseline=baseline))
    if html is not None:
        inform(f"Wrote {html}.")


def submission_command(
    suite: Annotated[str, Argument(metavar="SUITE", help="dialoglue, dialoglue-trade, glue or superglue.")],
    runs: Annotated[
        Path, Argument(metavar="RUNS_DIR", exists=True, file_okay=False, help="The folder that holds the runs.")
    ],
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", dir_okay=False, help="The .json, .json.gz or .zip file to write."),
    ],
    model: Annotated[str | None, Option("--model", metavar="RECIPE", help="Take the runs of this recipe.")] = None,
    setting: Annotated[
        str | None, Option("--setting", metavar="NAME", help="Take the runs of this setting: full or few.")
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Write a leaderboard's file from finished runs, and show its score."""
    scores = write_submission(suite, runs, output, model=model, setting=setting)
    if as_json:
        show_json(scores)
    else:
        show(submission_view(scores))


def host_command(
    store: Annotated[
        Path, Option("--store", metavar="DIR", file_okay=False, help="The folder that keeps teams and submissions.")
    ],
    tasks: Annotated[
        list[str] | None, Argument(metavar="[TASK...]", help="Names of tasks or suites, or paths of cards or data.")
    ] = None,
    host: flags.Host = "127.0.0.1",
    port: flags.Port = 8000,
    per_day: Annotated[
        int, Option("--per-day", metavar="N", min=0, help="How often a team may submit to each task in a day.")
    ] = 5,
    max_upload: Annotated[int, Option("--max-upload", metavar="MB", min=1, help="The largest upload.")] = 50,
    split: Annotated[str, Option("--split", metavar="SPLIT", help="The rows to score: test or validation.")] = "test",
    add_team: Annotated[str | None, Option("--add-team", metavar="NAME", help="Add a team; print its token.")] = None,
    new_token: Annotated[str | None, Option("--new-token", metavar="NAME", help="Replace a team's token.")] = None,
) -> None:
    """Host a leaderboard whose test labels stay private."""
    from dialoglue.server.hosting.store import Store

    if bool(tasks) + (add_team is not None) + (new_token is not None) != 1:
        raise InputError("Give the tasks to host, or --add-team NAME, or --new-token NAME: one of these at a time.")
    if not tasks:
        check_folder(store, "store")
        print(Store(store).replace_token(str(new_token)) if add_team is None else Store(store).add_team(add_team))
        inform("Give this token to the team. Only its hash is stored, so it cannot be shown again.")
        return
    require_extra("serve", "A server", "fastapi", "httptools", "uvicorn", "python_multipart")
    from dialoglue.server.hosting import app
    from dialoglue.server.hosting.competition import Rules

    app.host(tasks, store, Rules(per_day, max_upload * MEGABYTE, split), host, port)
