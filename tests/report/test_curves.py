"""Curves as SVG and PDF files."""

from pathlib import Path
from xml.etree import ElementTree

import dialoglue
from dialoglue import Setting

NAME = "_a $b$ <c> \x1b"


def test_curves_are_saved_with_their_names_as_text(cli):
    rows = dialoglue.export("demo-intents")
    for shots in (1, 4):
        given = [row | {"label": "find_dock"} if number % (shots + 1) == 0 else row for number, row in enumerate(rows)]
        dialoglue.store_score("demo-intents", given, name=NAME, setting=Setting(shots=shots))
    assert "Wrote 1 curve to figures" in cli("report", "runs", "--svg", "figures", "--pdf", "figures").err
    pdf, svg = sorted(Path("figures").iterdir())
    assert svg.name == "demo-intents-test-score-by-training-rows.svg"
    assert {"1 shot", "4 shots", "Accuracy", r"_a $b$ <c> \x1b"} <= set(ElementTree.parse(svg).getroot().itertext())
    assert "95%" in svg.read_text()
    assert pdf.read_bytes().startswith(b"%PDF") and b"/Type3" not in pdf.read_bytes()


def test_runs_without_a_curve_are_refused(cli):
    dialoglue.store_score("demo-intents", dialoglue.export("demo-intents"), name="oracle")
    refused = cli("report", "runs", "--pdf", "figures")
    assert (refused.code, "no curve" in refused.err, Path("figures").exists()) == (2, True, False)
