"""The tables in the docs, made from benchmarks/results/."""

import re
from collections.abc import Callable
from pathlib import Path

from benchmarks.machine import ROOT
from benchmarks.results.tables import discovery, paper, prompted, scores, shipping, studies, transfer, verbs
from benchmarks.results.tables.cells import Table

PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md", ROOT / "docs" / "scoring.md")
_TABLE = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end of table -->)", re.DOTALL)
_TABLES: dict[str, Callable[[], Table]] = {
    "headline": scores.headline,
    "intents": lambda: scores.by_task(["banking", "hwu", "clinc"], ["accuracy"]),
    "out-of-scope": lambda: scores.by_task(
        ["clinc-oos"], ["in_scope_accuracy", "out_of_scope_recall", "out_of_scope_auroc", "calibration_error"]
    ),
    "hint3": scores.hint3,
    "prompted": prompted.scores,
    "cascade": prompted.cascade,
    "package-sizes": shipping.sizes,
    "package-speed": shipping.speed,
    "verbs": verbs.speed,
    "serve-speed": shipping.serving,
    "held-out-intents": studies.held_out_intents,
    "unknown-intents": studies.unknown_intents,
    "typing-errors": studies.typing_errors,
    "discovery": discovery.clustering,
    "discovery-withheld": discovery.withheld_intents,
    "discovery-large": discovery.large_logs,
    "threshold-cost": studies.threshold_cost,
    "slots": lambda: scores.by_task(["restaurant8k", "dstc8", "snips"], ["f1", "official_f1", "micro_f1", "accuracy"]),
    "joint": lambda: scores.by_task(["atis", "snips-joint"], ["accuracy", "micro_f1", "frame_accuracy"]),
    "parsing": lambda: scores.by_task(["top"], ["exact_match", "official_exact_match"]),
    "state": lambda: scores.by_task(["woz", "multiwoz-trade"], ["joint_goal_accuracy", "slot_f1"]),
    "sgd": scores.sgd,
    "schema-variants": studies.schema_variants,
    "unseen-values": studies.unseen_values,
    "published-folds": scores.published_folds,
    "large-data": studies.large_data,
    "interval-coverage": studies.interval_coverage,
    "benchmark": scores.benchmark,
    "bert": paper.baselines,
    "transfer": transfer.domains,
    "languages": transfer.languages,
    "self-training": scores.self_training,
    "glue": scores.glue,
    "speed": lambda: studies.speed("training", "rate", "peak_gb"),
    "pretraining-speed": lambda: studies.speed("pretraining", "rate"),
    "prediction-speed": lambda: studies.speed("prediction", "rate", "latency_ms", "peak_gb"),
    "setfit-iterations": studies.setfit_iterations,
    "pretraining-effect": studies.pretraining_effect,
}


def regenerated(page: Path) -> str:
    return _TABLE.sub(
        lambda match: match[1] + _TABLES[match[2]]().markdown() + match[3], page.read_text(encoding="utf-8")
    )
