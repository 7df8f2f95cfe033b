"""What a model has trained on, stage by stage. It goes with the model when that becomes a source."""

from collections.abc import Sequence
from pathlib import Path

from dialoglue.registry.documents import validate
from dialoglue.settings.domains import domains_in
from dialoglue.settings.stage import Stage
from dialoglue.support.files import read_json, write_json
from dialoglue.support.results import Result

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


def extended(earlier: Lineage | None, stages: Sequence[Stage]) -> Lineage | None:
    """What goes on from an unknown past stays unknown."""
    own = (
        TrainedOn(
            task=stage.task,
            rows=len(stage.train),
            domains=tuple(sorted({*domains_in(stage.train, stage.schema), *filter(None, [stage.target])})),
            without=stage.without,
            unlabelled=len(stage.unlabelled),
        )
        for stage in stages
        if stage.train or stage.unlabelled
    )
    return None if earlier is None else (*earlier, *own)


def read_lineage(folder: Path) -> Lineage | None:
    """None if the model's folder does not record it."""
    path = folder / LINEAGE_FILE
    return validate(_File, read_json(path), f"{path} is damaged").stages if path.is_file() else None


def write_lineage(folder: Path, lineage: Lineage | None) -> None:
    (folder / LINEAGE_FILE).unlink(missing_ok=True)
    if lineage is not None:
        write_json(folder / LINEAGE_FILE, _File(stages=lineage).to_json())
