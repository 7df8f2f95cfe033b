"""MkDocs hooks that bring the files at the checkout's root, and the command line's help, into the site."""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from dialoglue.cli import app
from dialoglue.cli.verbs import GROUPS

ROOT = Path(__file__).parent.parent
FROM_ROOT = {
    "README.md": "index.md",
    "CONTRIBUTING.md": "contributing.md",
    "CITATION.cff": "CITATION.cff",
    "LICENSE": "LICENSE.txt",
}
VERBS_MARKER = "<!-- verbs -->"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name, in_site in FROM_ROOT.items():
        content = re.sub(r"(?<=\]\()[^)#]+", _moved, (ROOT / name).read_text(encoding="utf-8"))
        files.append(File.generated(config, in_site, content=content))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    markdown = markdown.replace("../README.md", "index.md")  # Pages link to it where it lies in the checkout.
    markdown = re.sub(r"(?m)^\|.*", _with_bare_pipes_in_code, markdown)
    return markdown.replace(VERBS_MARKER, "\n".join(_verbs())) if VERBS_MARKER in markdown else markdown


def _moved(link: re.Match[str]) -> str:
    return FROM_ROOT.get(link[0], link[0].removeprefix("docs/"))


def _with_bare_pipes_in_code(table_row: re.Match[str]) -> str:
    """Unescape the pipes in a table's code. GitHub needs them escaped, and MkDocs would show the backslash."""
    return re.sub(r"`[^`]*`", lambda code: code[0].replace(r"\|", "|"), table_row[0])


def _verbs() -> Iterator[str]:
    program: Any = typer.main.get_command(app)
    for title, verbs in GROUPS.items():
        yield f"## {title}\n"
        for verb in verbs:
            command = program.commands[verb]
            context = typer.Context(command, info_name=f"dialoglue {verb}")
            usage = " ".join(command.collect_usage_pieces(context))
            yield f"### `{verb}`\n\n{command.help}\n\n```text\ndialoglue {verb} {usage}\n```\n"
            yield "| Argument or option | Meaning |\n| --- | --- |"
            for name, meaning in filter(None, (parameter.get_help_record(context) for parameter in command.params)):
                yield f"| `{name}` | {_as_cell(meaning)} |"
            yield ""


def _as_cell(text: str) -> str:
    return html.escape(text, quote=False).replace("|", "&#124;").replace("[", "&#91;")
