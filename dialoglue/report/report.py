"""The report in each of its formats, and as files."""

import json
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path

from dialoglue.registry.destinations import check_file
from dialoglue.report.audits import read_audit
from dialoglue.report.page import PAGE_FORMATS, page_of
from dialoglue.report.paper_formats import PAPER_FORMATS, for_a_paper
from dialoglue.report.paper_tables import paper_tables
from dialoglue.report.systems import systems_of
from dialoglue.report.tables import FORMATS, leaderboard_cells
from dialoglue.results.leaderboard import Leaderboard, leaderboard_of, ranked_groups
from dialoglue.runs.comparability import Group
from dialoglue.support.errors import InputError
from dialoglue.support.files import StrPath
from dialoglue.support.outputs import format_of, write_output
from dialoglue.types import Record

_TEXT_FORMATS = {".tex": "latex", ".md": "markdown", ".csv": "csv", ".json": "json"}


def write_report(
    runs: StrPath | Iterable[StrPath], path: StrPath, *, audits: Iterable[Record | StrPath] = ()
) -> Record:
    """Write an HTML page with the leaderboard, curves and errors of finished runs, or the leaderboard as a table.

    Args:
        runs: One folder or several, which hold runs at any depth.
        path: The file to write: `.html` for the page, or `.tex`, `.md`, `.csv` or `.json` for what `report` prints.
        audits: Results of `audit` to show on the page too, or JSON files of them.

    Returns:
        What `leaderboard` does.

    Examples:
        >>> _ = dialoglue.run("demo-intents", "majority", out="reported")
        >>> len(dialoglue.write_report("reported", "report.html")["rows"])
        1
    """
    path = Path(path)
    given = [audits] if isinstance(audits, str | PathLike | Mapping) else list(audits)
    suffix = format_of(path, (*PAGE_FORMATS, *_TEXT_FORMATS))
    if given and suffix not in PAGE_FORMATS:
        raise InputError(f"`audits=` adds to the page, and {path} is none. Give `path=` a name that ends in .html.")
    check_file(path, "report", inputs=[Path(audit) for audit in given if isinstance(audit, str | PathLike)])
    groups = ranked_groups(runs)
    board = leaderboard_of(groups)
    if suffix in PAGE_FORMATS:
        text = page_of(groups, board, list(map(read_audit, given)))
    else:
        text = report_text(groups, board, _TEXT_FORMATS[suffix])
    write_output(path, text, "report")
    return board.to_json()


def report_text(groups: Sequence[Group], board: Leaderboard, form: str, *, long: bool = False) -> str:
    """Give the leaderboard in a format. Unless it is `long`, Markdown and LaTeX have a paper's tables."""
    if form == "json":
        return json.dumps(board.to_json(), indent=2) + "\n"
    if form in PAPER_FORMATS and not long:
        return for_a_paper(paper_tables(systems_of(groups, board)), form)
    return FORMATS[form](leaderboard_cells(board))
