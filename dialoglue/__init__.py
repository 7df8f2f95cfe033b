"""Train and score dialogue language understanding models. The names here are the whole public interface."""

from dialoglue.auditing.audit import audit
from dialoglue.models.custom.model import Model
from dialoglue.models.estimator import Estimator
from dialoglue.models.family import ModelFamily
from dialoglue.models.options import Options
from dialoglue.models.trained import load
from dialoglue.packaging.package import package
from dialoglue.predictions.export import export, to_datasets
from dialoglue.registry.check import check
from dialoglue.registry.names import load_task
from dialoglue.registry.prepare import prepare
from dialoglue.registry.tasks import Task
from dialoglue.report.catalogue import describe
from dialoglue.report.report import write_report
from dialoglue.results.compare import compare
from dialoglue.results.leaderboard import leaderboard
from dialoglue.results.submission import write_submission
from dialoglue.runs.evaluation import evaluate
from dialoglue.runs.pretraining import pretrain
from dialoglue.runs.runner import fit, run
from dialoglue.runs.score import score, store_score
from dialoglue.scoring.official.dialoglue import score_submission
from dialoglue.splits import Setting, Stage
from dialoglue.support.errors import DryRun, InputError
from dialoglue.support.version import VERSION as __version__
from dialoglue.types import Example, Schema

__all__ = [
    "DryRun",
    "Estimator",
    "Example",
    "InputError",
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
    "describe",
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
    "to_datasets",
    "write_report",
    "write_submission",
]
