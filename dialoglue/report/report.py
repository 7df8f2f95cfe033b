"""The report in each of its formats, and as files."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from dialoglue.registry.destinations import check_file
from dialoglue.report.audits import Audit
from dialoglue.report.curves import every_chart, figure_files, write_figures
from dialoglue.report.discoveries import Discovery
from dialoglue.report.page import PAGE_FORMATS, page_of
from dialoglue.report.paper_formats import PAPER_FORMATS, for_a_paper
from dialoglue.report.paper_tables import PaperTable, paper_tables
from dialoglue.report.significance import tested_against
from dialoglue.report.systems import systems_of
from dialoglue.report.tables import FORMATS, leaderboard_cells
from dialoglue.results.leaderboard import Finished, Leaderboard, leaderboard_of, ranked_groups
from dialoglue.runs.comparability import Group
from dialoglue.support.documents import Result, validate
from dialoglue.support.errors import InputError, counted
from dialoglue.support.files import StrPath, read_json
from dialoglue.support.notices import inform
from dialoglue.support.outputs import format_of, write_output
from dialoglue.types import Record

_TEXT_FORMATS = {".tex": "latex", ".md": "markdown", ".csv": "csv", ".json": "json"}
Found = TypeVar("Found", bound=Result)


class Report(NamedTuple):
    """A leaderboard, with the runs behind each of its rows."""

    groups: list[Group]
    board: Leaderboard

    def tables(self, baseline: str | None = None) -> list[PaperTable]:
        """Arrange the runs as a paper does, and test each row against any `baseline`."""
        tables = paper_tables(systems_of(self.groups, self.board))
        return tables if baseline is None else tested_against(baseline, tables)

    def text(self, form: str, *, long: bool = False, baseline: str | None = None) -> str:
        """Give the leaderboard in a format. Unless it is `long`, Markdown and LaTeX have a paper's tables."""
        if form == "json":
            return json.dumps(self.board.to_json(), indent=2) + "\n"
        if form in PAPER_FORMATS and not long:
            return for_a_paper(self.tables(baseline), form)
        return FORMATS[form](leaderboard_cells(self.board))


def write_report(
    runs: Finished | Iterable[Finished],
    path: StrPath,
    *,
    audits: Iterable[Record | StrPath] = (),
    discoveries: Iterable[Record | StrPath] = (),
) -> Record:
    """Write an HTML page with the leaderboard, curves and errors of finished runs, or the leaderboard as a table.

    Args:
        runs: A folder that holds runs at any depth, or what `run` returned; or several of these.
        path: The file to write: `.html` for the page, or `.tex`, `.md`, `.csv` or `.json` for what `report` prints.
        audits: Results of `audit` to show on the page too, or JSON files of them.
        discoveries: Results of `discover`, likewise.

    Returns:
        The same as `leaderboard`.

    Examples:
        >>> _ = dialoglue.run("demo-intents", "majority", out="reported")
        >>> len(dialoglue.write_report("reported", "report.html")["rows"])
        1
    """
    path = Path(path)
    audits, discoveries = _listed(audits), _listed(discoveries)
    suffix = format_of(path, (*PAGE_FORMATS, *_TEXT_FORMATS))
    if suffix in PAGE_FORMATS:
        return report_of(runs, page=path, audits=audits, discoveries=discoveries).board.to_json()
    if audits or discoveries:
        name = "audits" if audits else "discoveries"
        raise InputError(
            f"`{name}=` adds to the web page, and {path} is not one. Give `path=` a name that ends in .html."
        )
    check_file(path, "report")
    report = report_of(runs)
    write_output(path, report.text(_TEXT_FORMATS[suffix]), "report")
    return report.board.to_json()


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | PathLike | Mapping) else list(given)


def report_of(
    runs: Finished | Iterable[Finished],
    *,
    page: Path | None = None,
    audits: Sequence[Record | StrPath] = (),
    discoveries: Sequence[Record | StrPath] = (),
    svg: Path | None = None,
    pdf: Path | None = None,
    argument: str = "path",
    reword: Callable[[str], str] = str,
) -> Report:
    """Make the report of finished runs, and write any `page` and folders of curves. Every place is checked first.

    `argument` is the caller's name for `page`, and `reword` puts a warning on the page in the reader's terms.
    """
    if page is not None:
        inputs = [Path(given) for given in (*audits, *discoveries) if isinstance(given, str | PathLike)]
        check_file(page, "report", inputs=inputs, argument=argument)
        format_of(page, PAGE_FORMATS, argument)
    groups = ranked_groups(runs)
    board = leaderboard_of(groups)
    figures = [
        (form, folder, figure_files(every_chart(systems_of(groups, board), board), folder, form))
        for form, folder in (("svg", svg), ("pdf", pdf))
        if folder is not None
    ]
    if page is not None:
        audited = [_read(Audit, given, "audit", "audits") for given in audits]
        discovered = [_read(Discovery, given, "discover", "discoveries") for given in discoveries]
        write_output(page, page_of(groups, board, audited, discovered, reword), "report", argument)
    for form, folder, files in figures:
        write_figures(files, form)
        inform(f"Wrote {counted(len(files), 'curve')} to {folder}.")
    return Report(groups, board)


def _read(shape: type[Found], given: Record | StrPath, verb: str, argument: str) -> Found:
    """Validate the result of a verb that the page shows beside the runs, or read it from its JSON file."""
    noun, remedy = shape.__name__.lower(), f"Give the JSON that `dialoglue {verb}` prints."
    if not isinstance(given, str | PathLike):
        return validate(shape, given, f"One of the `{argument}=` is not a result of `{verb}`")
    if (path := Path(given)).suffix.lower() in (".xlsx", ".csv", ".tsv", ".html"):
        raise InputError(f"{path} has only a part of the {noun}. {remedy}")
    try:
        return validate(shape, read_json(path), f"{path} holds no {noun}")
    except InputError as error:
        raise InputError(f"{str(error).rstrip('.')}. {remedy}") from None
