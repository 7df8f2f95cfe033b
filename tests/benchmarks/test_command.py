"""The one command that runs the benchmarks."""

import re
import subprocess
import sys

from benchmarks.__main__ import GROUPS, commands_in
from benchmarks.machine import ROOT


def benchmarks(*arguments):
    return subprocess.run([sys.executable, "-m", "benchmarks", *arguments], cwd=ROOT, capture_output=True, text=True)


def test_every_benchmark_that_the_manual_names_exists():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "Makefile"]
    named = {name for page in pages for name in re.findall(r"-m benchmarks[ .]([a-z]\w+)", page.read_text("utf-8"))}
    assert "record" in named
    assert named <= {name for group in GROUPS for name in commands_in(group)}


def test_a_benchmark_gets_its_arguments():
    assert "--target" in benchmarks("record", "--help").stdout


def test_an_unknown_name_gets_the_list():
    outcome = benchmarks("nothing")
    assert (outcome.returncode, "training_speed" in outcome.stderr) == (2, True)
