"""The manual's commands and snippets run as written, and print what it shows."""

import re
import runpy
import shlex
import sys
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import pytest
import typer
import yaml

import dialoglue
from dialoglue.cli import app
from dialoglue.cli.verbs import GROUPS
from dialoglue.models.families import ENCODER
from dialoglue.models.family import installed_plugins

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = {page.relative_to(DOCS).as_posix(): page.read_text(encoding="utf-8") for page in sorted(DOCS.rglob("*.md"))}
FENCE = re.compile(r'^ *```(\w+)(?: title="([^"]+)")?\n(.*?)^ *```$', re.DOTALL | re.MULTILINE)
INSTALL_BY_NAME = re.compile(
    r"""(?:pip\w*|conda|tool) install(?: +-[\w-]+)* +\\?["']?dialoglue(?![\w/-]|(?:\[[^]]*\])? *@)"""
)


class Block(NamedTuple):
    language: str
    title: str | None
    code: str
    is_output: bool

    @property
    def is_run(self):
        return self.language in ("sh", "python") and not self.title


def blocks_of(content, all_text_is_output=False):
    blocks, end = [], 0
    for fence in FENCE.finditer(content):
        language, title, code = fence.groups()
        follows_a_run = bool(blocks) and blocks[-1].is_run and not content[end : fence.start()].strip()
        is_output = language in ("text", "latex") and not title and (follows_a_run or all_text_is_output)
        blocks.append(Block(language, title, dedent(code), is_output))
        end = fence.end()
    return blocks


def wording(output, digits_may_differ):
    """The scores of a trained encoder differ between machines, and so do bold and the columns' widths."""
    if digits_may_differ:
        output = re.sub(r"\\textbf{(.*?)}", r"\1", re.sub(r"\d+", "0", output))
    return " ".join(output.split())


def is_excerpt(shown, printed):
    return re.fullmatch(".*".join(re.escape(part.strip()) for part in shown.split("...")), printed)


def last_output(cli, commands):
    for line in commands.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "dialoglue", line
        outcome = cli(*arguments)
        expected = re.search(r"# exits with (\d)", line)
        assert outcome.code == (int(expected[1]) if expected else 0), f"{line}\n{outcome.err}"
    return outcome.err + outcome.out


@pytest.fixture
def fine_tuned(monkeypatch):
    """Lists the options of the encoders that have been made for fine-tuning so far."""
    made, create = [], type(ENCODER).create

    def recording(family, options, scratch=None):
        made.append(options)
        return create(family, options, scratch)

    monkeypatch.setattr(type(ENCODER), "create", recording)
    return made


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if any(block.is_run for block in blocks_of(PAGES[page]))])
def test_a_pages_examples_run(cli, page, fine_tuned, monkeypatch, capsys):
    """CONTRIBUTING.md says what each sort of block means."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    variables, has_pretrained = {}, False
    for block in blocks_of(PAGES[page], all_text_is_output=page.startswith("tutorials/")):
        if block.title:
            Path(block.title).parent.mkdir(parents=True, exist_ok=True)
            Path(block.title).write_text(block.code, encoding="utf-8")
        elif block.language == "python":
            exec(block.code, variables)
            printed = capsys.readouterr().out
        elif block.language == "sh":
            printed = last_output(cli, block.code)
            has_pretrained |= "dialoglue pretrain " in block.code
        elif block.is_output:
            digits_may_differ = bool(fine_tuned) or has_pretrained
            is_shown = is_excerpt(wording(block.code, digits_may_differ), wording(printed, digits_may_differ))
            assert is_shown, f"The page shows:\n{block.code}\nThe output is:\n{printed}"


@pytest.mark.parametrize("page", [page for page in PAGES if page.startswith("guides/")])
def test_a_guide_opens_with_a_command_and_its_output(page):
    """Only the files that the command needs may come before it, and no heading."""
    opening = [block for block in blocks_of(PAGES[page].partition("\n## ")[0]) if not block.title]
    assert opening
    if opening[0].language == "console":
        assert re.search(r"(?m)^\$ .*[^\\]\n[^$\n]", opening[0].code)
    else:
        assert opening[0].is_run
        assert any(block.is_output for block in opening)


def test_nothing_says_to_install_the_project_by_name():
    """It is in no package index, so the name could bring a stranger's package."""
    for command in ("pip install dialoglue", "pip install -U 'dialoglue[serve]'"):
        assert INSTALL_BY_NAME.search(command)
    for command in ("pip install '.[serve]'", "pip install 'dialoglue[serve] @ git+URL'"):
        assert not INSTALL_BY_NAME.search(command)
    files = [*ROOT.glob("*.md"), *DOCS.rglob("*.md"), *ROOT.glob("dialoglue/**/*.py")]
    files += ROOT.glob("dialoglue/**/templates/*")
    assert [file.name for file in files if INSTALL_BY_NAME.search(file.read_text(encoding="utf-8"))] == []


@pytest.mark.slow
def test_the_readme_goes_from_two_lists_to_a_prediction_in_five_lines(cli, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    exec(code, {})
    assert len(list(filter(None, code.splitlines()))) == 5
    assert capsys.readouterr().out == code.rpartition("# ")[2]


def test_a_new_loss_reaches_its_table_in_under_thirty_lines():
    (code,) = re.findall(
        r"```python\n(.*?)```", (DOCS / "tutorials/new-loss.md").read_text(encoding="utf-8"), re.DOTALL
    )
    assert len(code.splitlines()) < 30


def test_the_citation_has_the_current_version():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    assert citation["version"] == dialoglue.__version__


@pytest.fixture(scope="module")
def reference():
    """Gives the generated pages as the code would have them now, by name."""
    return {path.name: page for path, page in runpy.run_path(str(DOCS / "reference.py"))["pages"]().items()}


def test_the_generated_pages_are_current(reference):
    assert list(reference) == ["verbs.md", "keys.md", "api.md"]
    for name, page in reference.items():
        assert PAGES[f"reference/{name}"] == page, "run: make reference"


def test_the_reference_has_every_public_name(reference):
    listed = re.findall(r"(?m)^### `(\w+)`$", reference["api.md"])
    assert sorted([*listed, "__version__"]) == sorted([*dialoglue.__all__, "StepOutputs"])


def test_the_reference_explains_every_recipe_key(reference):
    shapes = [shape for plugin in installed_plugins() for shape in plugin.family.options.values()]
    keys = {key for shape in shapes for key in shape.model_fields}
    assert keys <= set(re.findall(r"(?m)^\| `(\w+)` \|.*\. \|$", reference["keys.md"]))


def test_the_reference_names_every_flag_under_its_verb(reference):
    for verb, command in typer.main.get_command(app).commands.items():
        section = reference["verbs.md"].partition(f"### `{verb}`")[2].partition("\n#")[0]
        flags = {flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")}
        assert flags <= set(re.findall(r"`(--[\w-]+)", section))


def test_help_shows_each_verb_in_its_group_with_a_whole_sentence(cli):
    sections = cli("--help").out.split("\n\n")
    for title, verbs in GROUPS.items():
        (section,) = [section for section in sections if section.startswith(f"{title}:")]
        assert re.findall(r"(?m)^  (\w+)", section) == list(verbs)
        assert "..." not in section
