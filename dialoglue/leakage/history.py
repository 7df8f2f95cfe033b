"""The tasks and domains that a model has trained on, stage by stage. It goes with the model when that is a source."""

from pathlib import Path

from dialoglue.support.documents import Result, validate
from dialoglue.support.files import read_json, write_json

LINEAGE_FILE = "trained-on.json"


class TrainedOn(Result):
    task: str | None
    rows: int
    domains: tuple[str, ...]
    without: tuple[str, ...] = ()
    unlabelled: int = 0


Lineage = tuple[TrainedOn, ...]


class _File(Result):
    stages: Lineage


def extended(earlier: Lineage | None, *stages: TrainedOn) -> Lineage | None:
    """Add the stages that had any rows. What goes on from an unknown past stays unknown."""
    return None if earlier is None else (*earlier, *(stage for stage in stages if stage.rows or stage.unlabelled))


def read_lineage(folder: Path) -> Lineage | None:
    """Give None if the model's folder does not record it."""
    path = folder / LINEAGE_FILE
    return validate(_File, read_json(path), f"{path} is damaged").stages if path.is_file() else None


def write_lineage(folder: Path, lineage: Lineage | None) -> None:
    if lineage is not None:
        write_json(folder / LINEAGE_FILE, _File(stages=lineage).to_json())
