"""The report's view of what `discover` found."""

import json
from pathlib import Path

import pytest

import dialoglue
from helpers.logs import KNOWN, about, labelled, traffic, use_topic_encoder
from helpers.pages import Reader, complaints_on_any_screen

pytestmark = pytest.mark.slow


def test_the_map_opens_a_group_on_a_page_of_its_own_and_in_a_report(cli, tab, monkeypatch):
    use_topic_encoder(monkeypatch)
    found = dialoglue.discover(labelled(), [*traffic(), *about("<b>lamp</b>", 6)], path="found.html")
    reader = Reader(tab, Path("found.html").resolve())
    reader.open()
    assert reader.texts(".rows h3") == [f"{n}. {', '.join(one['words'])}" for n, one in enumerate(found["groups"], 1)]
    assert (tab.locator(".map .new").count(), tab.locator(".map .known").count()) == (3, len(KNOWN))
    assert complaints_on_any_screen(tab) == []
    reader.after(tab.locator(".map .new").nth(2).click)
    assert reader.texts(".rows p.text:visible") == found["groups"][2]["examples"][:3]
    assert reader.texts(".rows p.text")[0].startswith("<b>lamp</b>")

    Path("found.json").write_text(json.dumps(found))
    dialoglue.run("demo-intents", "majority")
    assert cli("report", "runs", "--html", "page.html", "--discovery", "found.json").code == 0
    reader = Reader(tab, Path("page.html").resolve())
    reader.open()
    reader.click("Discoveries", within="header")
    assert reader.texts("h1") == ["Groups in the log"]
    for flags, cause in (
        (["--discovery", "found.json"], "--html"),
        (["--html", "x.html", "--discovery", "found.html"], "JSON"),
    ):
        refused = cli("report", "runs", *flags)
        assert refused.code == 2 and cause in refused.err
