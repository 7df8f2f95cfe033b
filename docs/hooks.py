"""MkDocs hooks that bring the files at the checkout's root into the site."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent
FROM_ROOT = {
    "README.md": "index.md",
    "CONTRIBUTING.md": "contributing.md",
    "CITATION.cff": "CITATION.cff",
    "LICENSE": "LICENSE.txt",
}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name, in_site in FROM_ROOT.items():
        content = re.sub(r"(?<=\]\()[^)#]+", _moved, (ROOT / name).read_text(encoding="utf-8"))
        files.append(File.generated(config, in_site, content=content))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    for name, in_site in FROM_ROOT.items():  # Pages link to these where they lie in the checkout.
        markdown = markdown.replace(f"../{name}", in_site)
    return re.sub(r"(?m)^\|.*", _with_bare_pipes_in_code, markdown)


def _moved(link: re.Match[str]) -> str:
    return FROM_ROOT.get(link[0], link[0].removeprefix("docs/"))


def _with_bare_pipes_in_code(table_row: re.Match[str]) -> str:
    """Unescape the pipes in a table's code. GitHub needs them escaped, and MkDocs would show the backslash."""
    return re.sub(r"`[^`]*`", lambda code: code[0].replace(r"\|", "|"), table_row[0])
