"""Train and score dialogue language understanding models. The names here are the whole public interface."""

from typing import TYPE_CHECKING

from dialoglue.support.garbage import collector_paused

with collector_paused():  # It would take a tenth of the time of `dialoglue --help`.
    from dialoglue.auditing.audit import audit
    from dialoglue.discovery.discover import discover
    from dialoglue.integrations.trainer import compute_metrics
    from dialoglue.models.custom.model import Model
    from dialoglue.models.estimator import Estimator
    from dialoglue.models.family import ModelFamily
    from dialoglue.models.options import Options
    from dialoglue.models.trained import load
    from dialoglue.packaging.package import package
    from dialoglue.predictions.dataset import to_datasets
    from dialoglue.predictions.export import export
    from dialoglue.registry.check import check
    from dialoglue.registry.names import load_task
    from dialoglue.registry.prepare import prepare
    from dialoglue.registry.tasks import Task
    from dialoglue.report.catalogue import describe
    from dialoglue.report.notebook import compare, run, table
    from dialoglue.report.report import write_report
    from dialoglue.results.leaderboard import leaderboard
    from dialoglue.results.submission import write_submission
    from dialoglue.runs.evaluation import evaluate
    from dialoglue.runs.fit import fit
    from dialoglue.runs.pretraining import pretrain
    from dialoglue.runs.score import score, store_score
    from dialoglue.scoring.official.dialoglue import score_submission
    from dialoglue.splits import Setting, Stage
    from dialoglue.support.errors import DryRun, InputError
    from dialoglue.support.version import VERSION as __version__
    from dialoglue.types import Example, Schema

if TYPE_CHECKING:
    from dialoglue.integrations.classifier import IntentClassifier

__all__ = [
    "DryRun",
    "Estimator",
    "Example",
    "InputError",
    "IntentClassifier",
    "Model",
    "ModelFamily",
    "Options",
    "Schema",
    "Setting",
    "Stage",
    "Task",
    "__version__",
    "audit",
    "check",
    "compare",
    "compute_metrics",
    "describe",
    "discover",
    "evaluate",
    "export",
    "fit",
    "leaderboard",
    "load",
    "load_task",
    "package",
    "prepare",
    "pretrain",
    "run",
    "score",
    "score_submission",
    "store_score",
    "table",
    "to_datasets",
    "write_report",
    "write_submission",
]


def __getattr__(name: str) -> "type[IntentClassifier]":
    """Import the classifier when it is first asked for, since scikit-learn is slow to import."""
    if name != "IntentClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from dialoglue.integrations.classifier import IntentClassifier

    return IntentClassifier


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
