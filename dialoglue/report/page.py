"""The report as one HTML file that needs no network."""

import base64
import gzip
import json
from collections.abc import Callable, Sequence
from importlib.resources import files
from os import PathLike
from pathlib import Path

from dialoglue.examples import Record
from dialoglue.registry.documents import validate
from dialoglue.report.details import details_of
from dialoglue.report.overview import overview_of
from dialoglue.report.systems import systems_of
from dialoglue.runs.audit_result import Audit
from dialoglue.runs.groups import Group
from dialoglue.runs.leaderboard import Leaderboard
from dialoglue.support.errors import InputError
from dialoglue.support.files import plain_value, read_json

PAGE_FORMATS = (".html", ".htm")
_SCRIPTS = ("elements", "table", "chart", "leaderboard", "studies", "errors", "model", "compare", "audit", "router")


def read_audit(given: object) -> Audit:
    remedy = "Give the JSON that `dialoglue audit` prints."
    if not isinstance(given, str | PathLike):
        return validate(Audit, given, "One of the `audits=` is no result of an audit")
    if (path := Path(given)).suffix.lower() in (".xlsx", ".csv", ".tsv", ".html"):
        raise InputError(f"{path} has only a part of an audit. {remedy}")
    try:
        return validate(Audit, read_json(path), f"{path} holds no audit")
    except InputError as error:
        raise InputError(f"{str(error).rstrip('.')}. {remedy}") from None


def page_of(
    groups: Sequence[Group], board: Leaderboard, audits: Sequence[Audit] = (), reword: Callable[[str], str] = str
) -> str:
    """Give the page, which the browser draws from its data. `reword` puts a warning in the reader's terms."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    systems = systems_of(groups, board)
    blocks = {system.id: _packed(details_of(system, reword)) for system in systems}
    for number, audit in enumerate(audits):
        blocks[f"audit-{number}"] = _packed(audit.to_json() | {"warnings": list(map(reword, audit.warnings))})
    templates = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("page.html").render(
        # No text can then end the element that holds it.
        overview=_json(overview_of(systems, board, audits)).replace("<", "\\u003c"),
        blocks=blocks,
        style=_source("page.css"),
        script="\n".join(_source(f"{name}.js") for name in _SCRIPTS),
    )


def audit_page(audit: Audit) -> str:
    return page_of([], Leaderboard(rows=[], suites=[], transfer=[]), [audit])


def _json(value: Record) -> str:
    text = json.dumps(value, separators=(",", ":"), default=plain_value)
    if "NaN" in text or "Infinity" in text:  # A model's options may hold these, which a browser would refuse.
        return json.dumps(json.loads(text, parse_constant=str), separators=(",", ":"))
    return text


def _packed(value: Record) -> str:
    """So that the file stays small, and a system costs nothing until it is opened."""
    return base64.b64encode(gzip.compress(_json(value).encode(), compresslevel=6, mtime=0)).decode()


def _source(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")
