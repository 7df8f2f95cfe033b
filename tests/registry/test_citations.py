import re
import unicodedata
from pathlib import Path

import pytest

import dialoglue
from dialoglue.registry.citations import bibliography

ROWS = [{"text": "hello", "label": "greet"}]
ENTRY = '@misc{ours,\n  author = {M{\\"u}ller, A.},\n  note = {a@b.org, {nested}}\n}'


def keys(text):
    return re.findall(r"(?m)^@\w+\{(.+),$", text)


def test_every_task_and_suite_cites_the_authors_that_its_card_names():
    registry, used = dialoglue.describe(), set()
    for entry in (*registry["tasks"], *registry["suites"]):
        text = bibliography(entry["name"])
        assert text.isascii() and text.count("{") == text.count("}")
        assert 0 < len(keys(text)) == len(set(keys(text))) == text.count("  title = ")
        plain = unicodedata.normalize("NFKD", entry.get("citation", "")).encode("ascii", "ignore").decode()
        for author in re.findall(r"([A-Z][\w-]+)(?: et al\.| and [\w-]+) \d{4}", plain):
            assert any(author.lower().replace("-", "") in key for key in keys(text)), (entry["name"], author)
        used.update(keys(text))
    assert used == set(keys((Path(__file__).parents[2] / "tasks" / "references.bib").read_text()))


def test_a_suite_leads_with_its_own_entry_and_nothing_is_downloaded(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("DIALOGLUE_HOME", str(tmp_path / "home"))
    cited = keys(cli("list", "dialoglue", "--bibtex").out)
    assert cited[:2] == ["mehri2020dialoglue", "casanueva2020efficient"] and cited.count("coope2020span") == 1
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        (f"bibtex = '''\n% Ours\n{ENTRY}\n'''", ENTRY),
        (f"citation = '''{ENTRY}'''", ENTRY),
        (f"bibtex = ['''{ENTRY}''', 'coope2020span']", ENTRY + "\n\n@inproceedings{coope2020span,"),
        ('citation = "Smith & Co_1, 100% {sure"', r"note = {Smith \& Co\_1, 100\% sure},"),
    ],
)
def test_an_own_card_gives_its_entry_or_its_prose(cli, make_card, extra, expected):
    assert expected in cli("list", make_card("intent", ROWS, extra=extra), "--bibtex").out


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("", "no citation"),
        ("bibtex = '@misc{a, title = {open}'", "never closes"),
        ("bibtex = '@misc{a, title = {x}} }'", "is not a BibTeX entry"),
        ("bibtex = ['@misc{a, title = {x}}', '@misc{A, title = {y}}']", "two different"),
        ('bibtex = "@misc{a, title = {\\bf x}}"', "backslash"),
        ("bibtex = 'coope2020'", "Did you mean 'coope2020span'"),
    ],
)
def test_a_faulty_citation_is_refused_with_its_cause(cli, make_card, extra, cause):
    outcome = cli("list", make_card("intent", ROWS, extra=extra), "--bibtex")
    assert outcome.code == 2 and cause in outcome.err and not outcome.out


def test_a_citation_leaves_the_cache_of_a_cards_rows_in_place(make_card):
    plain = dialoglue.load_task(make_card("intent", ROWS)).card
    cited = dialoglue.load_task(make_card("intent", ROWS, extra="bibtex = 'coope2020span'")).card
    assert cited.bibtex and cited.model_dump_json() == plain.model_dump_json()
