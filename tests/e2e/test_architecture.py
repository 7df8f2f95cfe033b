"""The code is laid out as docs/architecture.md says."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[2]


def test_no_import_forms_a_cycle():
    """Lazy imports and those for type checkers count too."""
    graph = grimp.build_graph("dialoglue", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules)


def test_every_path_on_the_page_exists():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", page)
    assert "runs/runner.py" in paths
    assert [path for path in paths if not (ROOT / path).exists() and not (ROOT / "dialoglue" / path).exists()] == []


def test_no_test_file_imports_another():
    importing = re.compile(r"(?m)^\s*(from|import) [\w.]*\btest_\w+")
    assert [file.name for file in (ROOT / "tests").rglob("*.py") if importing.search(file.read_text("utf-8"))] == []
