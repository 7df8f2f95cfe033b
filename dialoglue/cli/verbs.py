"""Every verb, in the groups that `--help` and the manual show."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from typer.core import TyperGroup

from dialoglue.cli import (
    audit,
    check,
    compare,
    evaluate,
    export,
    host,
    listing,
    package,
    predict,
    prepare,
    pretrain,
    report,
    run,
    score,
    serve,
    submission,
)
from dialoglue.support.escapes import without_controls

GROUPS: dict[str, dict[str, Callable[..., None]]] = {
    "Find and check data": {
        "list": listing.command,
        "prepare": prepare.command,
        "check": check.command,
        "audit": audit.command,
        "export": export.command,
    },
    "Train": {"run": run.command, "pretrain": pretrain.command},
    "Score and compare": {"score": score.command, "evaluate": evaluate.command, "compare": compare.command},
    "Report and publish": {"report": report.command, "submission": submission.command, "host": host.command},
    "Use a model": {"predict": predict.command, "package": package.command, "serve": serve.command},
}


class GroupedVerbs(TyperGroup):
    """Typer groups commands only in its boxed help, which we do not use."""

    # The types are click's, or in later versions of typer those of its private copy.
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, verbs in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(verb.ljust(width), self._first_sentence(verb)) for verb in verbs])

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _escaping_usage_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _escaping_usage_errors():
            return super().invoke(ctx)

    def _first_sentence(self, verb: str) -> str:
        command = self.commands[verb]
        return command.get_short_help_str(limit=len(command.help or ""))


@contextmanager
def _escaping_usage_errors() -> Iterator[None]:
    """Escape the arguments that typer repeats in its own errors, whose class it does not export."""
    try:
        yield
    except Exception as error:
        if isinstance(message := vars(error).get("message"), str):
            vars(error)["message"] = without_controls(message)
        raise
