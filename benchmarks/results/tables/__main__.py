"""Rewrite the tables and the plot in the docs."""

from benchmarks.results.tables import PAGES, PLOT, peers, regenerated

for page in PAGES:
    page.write_text(regenerated(page), encoding="utf-8")
peers.draw(PLOT)
