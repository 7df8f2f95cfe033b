"""The manual's commands and snippets run as written."""

import re
import shlex
from pathlib import Path

import pytest

from dialoglue.registry.options import OPTIONS

DOCS = Path(__file__).parent.parent / "docs"


@pytest.mark.parametrize("page", ["runs.md", "scoring.md", "dialogue-state.md", "pretraining.md", "transfer.md"])
def test_a_pages_examples_run(cli, page):
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                outcome = cli(*shlex.split(line)[1:])
                assert outcome.code == 0, outcome.err


def test_every_recipe_key_is_documented():
    keys = {key for by_kind in OPTIONS.values() for shape in by_kind.values() for key in shape.model_fields}
    assert keys <= set(re.findall(r"`(\w+)`", (DOCS / "recipes.md").read_text(encoding="utf-8")))
