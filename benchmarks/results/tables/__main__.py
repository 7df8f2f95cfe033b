"""Rewrite the tables in the docs."""

from benchmarks.results.tables import PAGES, regenerated

for page in PAGES:
    page.write_text(regenerated(page), encoding="utf-8")
