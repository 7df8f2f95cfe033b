"""The library's messages name its arguments, and the command line's name its flags."""

import ast
import re
from pathlib import Path

import pytest

import dialoglue
from dialoglue.cli.output import with_flags
from helpers import release_freezing

PACKAGE = Path(dialoglue.__file__).parent
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def library_strings():
    """A package's card and requirements, and a command that installs, name flags of pip."""
    return (re.sub("--(no-deps|no-compile|python)", "", text) for text in all_strings())


def all_strings():
    """Docstrings aside. A formatted value stands as X."""
    for file in PACKAGE.rglob("*.py"):
        if file.relative_to(PACKAGE).parts[0] != "cli":
            nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            for node in nodes:
                if isinstance(node, ast.JoinedStr):
                    yield "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values)
                elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                    yield node.value


def test_the_library_names_no_flag():
    assert [text for text in library_strings() if FLAG.search(text)] == []


def test_every_argument_in_a_message_becomes_a_flag_that_exists():
    shown = {flag for text in library_strings() for flag in FLAG.findall(with_flags(text))}
    assert len(shown) > 20
    assert shown <= {flag for flags in release_freezing.flags().values() for flag in flags}


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Give `source_seed=` or `shots=0`.", "Give --source-seed or --shots 0."),
        ("Try `model='fast'` with `refit=True`.", "Try --model fast with --refit."),
        ("Add `options={'pre': True, 'epochs': 2}`.", "Add --set pre=true --set epochs=2."),
        ("Lower `options['epochs']`, or give `text=FILE`.", "Lower --set epochs, or give --text FILE."),
        ("`run` needs a `domain`.", "`run` needs a `domain`."),
    ],
)
def test_arguments_become_flags(written, shown):
    assert with_flags(written) == shown


def test_one_fault_is_worded_for_each_caller(cli):
    with pytest.raises(dialoglue.InputError, match="`seeds=` is the number of runs"):
        dialoglue.run("demo-intents", seeds=0)
    assert "--seeds is the number of runs" in cli("run", "demo-intents", "--seeds", 0).err
