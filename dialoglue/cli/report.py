from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.cli.output import show, show_text
from dialoglue.cli.score_views import leaderboard_view
from dialoglue.cli.terminal import with_flags
from dialoglue.report.paper_formats import PAPER_FORMATS
from dialoglue.report.report import report_of
from dialoglue.report.tables import FORMATS
from dialoglue.support.errors import InputError
from dialoglue.support.notices import inform


def command(
    runs: Annotated[list[Path], Argument(metavar="RUNS_DIR...", help="Folders that hold runs, at any depth.")],
    form: Annotated[
        str | None, Option("--format", metavar="FORMAT", help="table, markdown, csv, latex or json.")
    ] = None,
    html: Annotated[
        Path | None, Option("--html", metavar="FILE", dir_okay=False, help="Also write a page with curves and errors.")
    ] = None,
    long: Annotated[bool, Option("--long", help="In markdown or latex, a row for each task and model.")] = False,
    audits: Annotated[
        list[Path] | None,
        Option("--audit", metavar="FILE", dir_okay=False, help="Add to the page what `audit --json` printed."),
    ] = None,
    svg: Annotated[Path | None, Option("--svg", metavar="DIR", file_okay=False, help="Save each curve as SVG.")] = None,
    pdf: Annotated[Path | None, Option("--pdf", metavar="DIR", file_okay=False, help="Save each curve as PDF.")] = None,
    as_json: flags.Json = False,
) -> None:
    """Make a leaderboard of finished runs, as text, LaTeX or a web page."""
    form = flags.output_format(form, as_json, ("table", "json", *FORMATS))
    if long and form not in PAPER_FORMATS:
        raise InputError(f"--long has no effect on the format {form}. Add --format markdown or --format latex.")
    if audits and html is None:
        raise InputError("--audit adds to the page. Give --html FILE too.")
    report = report_of(runs, page=html, audits=audits or (), svg=svg, pdf=pdf, argument="html", reword=with_flags)
    if form == "table":
        show(leaderboard_view(report.board))
    else:
        show_text(report.text(form, long=long))
    if html is not None:
        inform(f"Wrote {html}.")
