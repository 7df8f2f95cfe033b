"""The tables and the plot in the docs, made from benchmarks/results/."""

import re
from collections.abc import Callable
from pathlib import Path

from benchmarks.machine import ROOT
from benchmarks.results.tables import peers, scores, studies, transfer, unlabelled_text
from benchmarks.results.tables.cells import Table

PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md")
PLOT = ROOT / "docs" / "accuracy-and-time.svg"
_TABLE = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end of table -->)", re.DOTALL)
_TABLES: dict[str, Callable[[], Table]] = {
    "headline": scores.headline,
    "benchmark": scores.benchmark,
    "recipes": scores.recipes,
    "peers": peers.against_fast,
    "bert": scores.bert,
    "unlabelled-text": unlabelled_text.gains,
    "transfer": transfer.domains,
    "languages": transfer.languages,
    "other-tasks": scores.other_tasks,
    "schema-variants": studies.schema_variants,
    "unseen-values": studies.unseen_values,
    "prompted": studies.prompted,
    "hint3": scores.hint3,
    "threshold-cost": studies.threshold_cost,
    "typing-errors": studies.typing_errors,
    "discovery": studies.discovery,
    "withheld-intents": studies.withheld_intents,
    "label-swaps": studies.label_swaps,
    "interval-coverage": studies.interval_coverage,
    "races": studies.races,
    "large-data": studies.large_data,
    "packages": studies.packages,
}


def regenerated(page: Path) -> str:
    return _TABLE.sub(
        lambda match: match[1] + _TABLES[match[2]]().markdown() + match[3], page.read_text(encoding="utf-8")
    )
