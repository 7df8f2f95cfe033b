"""The leaderboard's page. It has no script, and loads nothing."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse

from dialoglue.server.hosting.competition import LONGEST_NOTE, Competition
from dialoglue.support.controls import without_controls
from dialoglue.support.limits import MEGABYTE

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
_TEMPLATES = Environment(
    loader=PackageLoader("dialoglue.server.hosting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"score": "{:z.2f}".format, "visible": without_controls}


def page(
    competition: Competition, address: str, *, receipt: str = "", error: str = "", status: int = 200
) -> HTMLResponse:
    """A `receipt` is the name of an upload, whose score is then shown."""
    accepted = next((one for one in competition.submissions() if one.upload == receipt), None) if receipt else None
    content = _TEMPLATES.get_template("page.html").render(
        tasks=competition.tasks,
        left_out=competition.left_out,
        suites=competition.suites,
        standings=competition.standings(),
        per_day=competition.rules.per_day,
        megabytes=f"{competition.rules.largest_upload / MEGABYTE:g}",
        longest_note=LONGEST_NOTE,
        address=address,
        accepted=accepted,
        left=accepted and competition.left_today(accepted.team, accepted.task),
        error=error,
    )
    return HTMLResponse(content, status, {"Content-Security-Policy": _POLICY, "Cache-Control": "no-store"})
