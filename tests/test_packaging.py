import tomllib
from pathlib import Path

import dialoglue

ROOT = Path(__file__).parent.parent


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(file.parent.relative_to(ROOT).parts) for file in (ROOT / "dialoglue").rglob("*.py")}
    assert set(listed) == found | {"dialoglue._recipes", "dialoglue._tasks"}


def test_every_recipe_resolves_for_each_of_its_kinds():
    for recipe in dialoglue.describe()["recipes"]:
        assert list(dialoglue.describe(recipe["name"])["options"]) == recipe["kinds"]


def test_every_download_is_pinned_to_a_commit_and_credited():
    cards = [dialoglue.load_task(task["name"]).card for task in dialoglue.describe()["tasks"]]
    downloads = [(card, name if "://" in name else card.base_url + name) for card in cards for name in card.checksums]
    assert downloads
    for card, url in downloads:
        assert card.licence and card.citation
        assert any(len(part) == 40 and set(part) <= set("0123456789abcdef") for part in url.split("/"))
