"""`package`: what can be packaged, its steps, and the folder that it may replace."""

import filecmp
from os import PathLike
from pathlib import Path

from dialoglue.leakage.seen import SEEN_FILE
from dialoglue.models.card import CARD_FILE, REQUIREMENTS_FILE, requirements
from dialoglue.models.context import CONTEXT_FILE
from dialoglue.models.encoder.heads.table import HEADS
from dialoglue.models.families import ENCODER, PROBE
from dialoglue.models.hub import find_model
from dialoglue.models.in_scope import SCOPE_FILE
from dialoglue.models.saved import MODEL_FILE, MODEL_FOLDER, SavedModel
from dialoglue.models.spelling.counts import WORDS_FILE
from dialoglue.models.trained import TrainedModel, load
from dialoglue.packaging.card import package_card
from dialoglue.packaging.check import (
    Check,
    check_package,
    rows_to_check,
    seen_ids,
    warn_of_loss,
    without_removed_intents,
)
from dialoglue.registry.destinations import check_folder
from dialoglue.registry.tasks import TaskLike
from dialoglue.runs.folder import RunFolder
from dialoglue.splits.history import HISTORY_FILE
from dialoglue.support.documents import Result
from dialoglue.support.errors import InputError, expect, located
from dialoglue.support.files import StrPath, remove_abandoned, scratch_folder, write_text
from dialoglue.support.notices import collect_warnings, inform, warn
from dialoglue.support.outputs import check_files, is_users, move_files, names_in, written
from dialoglue.support.requirements import require_extra
from dialoglue.types import Record

_BESIDE = {CARD_FILE: "README.new.md", REQUIREMENTS_FILE: "requirements.new.txt"}
"""The files that users edit, and the name of a new one beside an edited one."""


class Package(Result):
    dir: str
    kind: str
    int8: bool
    bytes: int
    check: Check | None
    warnings: list[str]


def package(
    model: StrPath | TrainedModel, path: StrPath, *, int8: bool = False, data: TaskLike | None = None
) -> Record:
    """Write a fine-tuned encoder or a probe as ONNX, into a folder that `load` opens without torch or transformers.

    Args:
        model: A run folder, a saved model's folder, `owner/name` on the Hub, or a model from `fit` or `load`.
        path: A new or empty folder, or an earlier package to replace. An edited card is kept.
        int8: Quantise the encoder, which makes it a quarter of the size, and faster.
        data: The task on whose validation rows to check the package. The default is the run's own rows.

    Returns:
        `dir`, `kind`, `int8`, `bytes`, `warnings` and `check`. The check compares the package with the model, and has
        `data`, `rows`, `agreement`, `metric`, `before` and `after`, or is None without validation rows. Its scores
        leave out the `seen_rows` that the model trained on, and are None if no other rows remain.

    Examples:
        >>> dialoglue.package("runs/banking/fast-few/seed-0", "banking-onnx", int8=True)  # doctest: +SKIP
    """
    expect(str | PathLike | TrainedModel, "a path or a model", model=model)
    expect(str | PathLike, "a path", path=path)
    if not isinstance(model, TrainedModel):
        return make_package(Path(model), Path(path), int8=int8, data=data).to_json()
    with scratch_folder() as scratch:
        model.save(saved := scratch / "saved")
        return make_package(saved, Path(path), int8=int8, data=data, called="This").to_json()


def make_package(given: Path, out: Path, *, int8: bool, data: TaskLike | None, called: str = "") -> Package:
    """Package a stored model. Messages name its path, unless it is `called` something else."""
    folder, called = find_model(given), called or str(given)
    _check_can_be_packaged(called, SavedModel.read(folder))
    _check_is_free(out)
    require_extra("onnx", "Packaging", "onnx", "onnxruntime", "onnxscript", "torch")
    from dialoglue.packaging.conversion import converted

    with collect_warnings() as warnings:
        original, run = load(folder), RunFolder(folder.parent)
        result = run.result() if folder.name == MODEL_FOLDER else None
        is_changed = any(stage.added or stage.removed for stage in original.history or ())
        rows, name = rows_to_check(original, run, result, data)
        rows = without_removed_intents(original, rows)
        seen = seen_ids(original, rows, is_refitted=result is not None and bool(result.refit) and data is None)
        inform("Exporting to ONNX.")
        with located(f"{called} cannot be packaged"):
            packaged = converted(original, int8=int8)
        with scratch_folder(out if out.exists() else out.parent) as scratch:
            draft = scratch / "draft"
            packaged.save(draft)
            check = check_package(original, load(draft), rows, name, seen) if rows else None
            write_text(draft / CARD_FILE, package_card(draft, None if is_changed else result, check, int8=int8))
            write_text(draft / REQUIREMENTS_FILE, requirements())
            size = sum(file.stat().st_size for file in draft.rglob("*") if file.is_file())
            _move(draft, out)
        warn_of_loss(check, int8=int8)
    return Package(dir=str(out), kind=original.schema.kind, int8=int8, bytes=size, check=check, warnings=warnings)


def _check_can_be_packaged(given: str, saved: SavedModel) -> None:
    if saved.packaged:
        raise InputError(f"{given} is a package already. Give the run that it was made from.")
    if saved.recipe.model == PROBE.name:
        return
    if saved.recipe.model != ENCODER.name:
        raise InputError(
            f"{given} is a {saved.recipe.name} model, and only a fine-tuned encoder or a probe can be packaged. "
            "Train one with `model='fast'`, or give this one to `serve` as it is."
        )
    kinds = [kind for kind, heads in HEADS.items() if all(head.predictor for head in heads.values())]
    if saved.schema.kind not in kinds:
        raise InputError(
            f"{given} is a model of the kind {saved.schema.kind}, and packages are for {', '.join(kinds)}. "
            "Give it to `serve` as it is."
        )


def _check_is_free(out: Path) -> None:
    """Refuse any folder but an empty one or an earlier package, whose model must be as it was written."""
    check_folder(out, "path")
    for folder in (out, out.parent):
        remove_abandoned(folder)
    earlier = written(out, "package")
    is_package = (out / MODEL_FILE).is_file() and SavedModel.read(out).packaged
    is_unfinished = any((out / name).exists() and not is_users(out, name, "package") for name in earlier)
    if out.exists() and not is_package and not is_unfinished and any(out.iterdir()):
        raise InputError(f"{out} exists, and is not a package. Give `path=` a new or empty folder.")
    check_files(out, [*(earlier.keys() - _BESIDE.keys()), *_BESIDE.values()], "package", "path")


def _move(draft: Path, out: Path) -> None:
    """Replace an earlier package. The user's files stay, and where one is a text of ours, the new text goes beside."""
    for name, beside in _BESIDE.items():
        if is_users(out, name, "package") and not filecmp.cmp(out / name, draft / name, shallow=False):
            (draft / name).rename(draft / beside)
            warn(
                f"{out / name} has your edits, so it is kept, though it describes the earlier package. The new text "
                f"is in {beside}."
            )
    if written(out, "package"):
        check_files(out, set(names_in(draft)) - _BESIDE.keys(), "package", "path")
        move_files(draft, out, "package", last=MODEL_FILE)
    else:  # A package from elsewhere has no record here, and its files must not mix with the new model's.
        stale = SCOPE_FILE, CONTEXT_FILE, WORDS_FILE, SEEN_FILE, HISTORY_FILE
        move_files(draft, out, "package", last=MODEL_FILE, stale=stale)
