"""Every verb, in the groups that `--help` and the manual show."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from typer.core import TyperCommand, TyperGroup

from dialoglue.cli import data, discover, model, publish, score, train
from dialoglue.cli.tables import Table
from dialoglue.models.encoder.options import EncoderOptions
from dialoglue.support.errors import InputError
from dialoglue.support.escapes import without_controls

GROUPS: dict[str, dict[str, Callable[..., None]]] = {
    "Find and check data": {
        "list": data.list_command,
        "prepare": data.prepare_command,
        "check": data.check_command,
        "audit": data.audit_command,
        "discover": discover.discover_command,
        "export": data.export_command,
    },
    "Train": {"run": train.run_command, "pretrain": train.pretrain_command},
    "Score and compare": {
        "score": score.score_command,
        "evaluate": score.evaluate_command,
        "compare": score.compare_command,
    },
    "Report and publish": {
        "report": publish.report_command,
        "submission": publish.submission_command,
        "host": publish.host_command,
    },
    "Use a model": {"predict": model.predict_command, "package": model.package_command, "serve": model.serve_command},
}


class Verb(TyperCommand):
    """Typer's own help would break a flag or a name at its hyphens, and show an argument's Python type."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except Exception as error:  # Typer does not export the class of its error for an unknown flag.
            flag = vars(error).get("option_name", "")
            key = flag.removeprefix("--").replace("-", "_")
            if self.name == "run" and type(error).__name__ == "NoSuchOption" and key in EncoderOptions.model_fields:
                raise InputError(f"There is no flag {flag}. To change a recipe, give --set {key}=VALUE.") from None
            raise

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(str(one.metavar) for one in self.params if one.param_type_name == "argument")]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Sequence[object]]] = {"Arguments": [], "Options": []}
        for one in self.get_params(ctx):
            if record := one.get_help_record(ctx):
                if one.param_type_name == "argument":
                    sections["Arguments"].append((one.metavar, record[1]))
                else:
                    sections["Options"].append(record)
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    for line in Table(["", ""], rows).lines(formatter.width - 2):
                        formatter.write(f"  {line.plain}\n")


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

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in ("train", "fit"):  # For `train`, typer would suggest `pretrain`.
            raise InputError(f"There is no command {args[0]!r}. The command that trains a model is `run`.")
        return super().resolve_command(ctx, args)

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
