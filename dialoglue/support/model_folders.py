"""Finding a stored model under the folder that a user names."""

from pathlib import Path

from dialoglue.support.errors import InputError, first_few

RESULT_FILE = "result.json"
UNSCORED_FILE = "unscored.json"
"""In place of a result, where a run had no rows to score."""
KEY_FILE = ".key"
"""Says which work a folder is for, from the moment that it starts."""
MODEL_FOLDER = "model"
MODEL_FILE = "model.json"


def find_saved(given: Path) -> Path:
    """Find the stored model in a folder.

    That may be the model's, its run's, or one with a single finished run's model at any depth.
    """
    for path in (given, given / MODEL_FOLDER):
        if (path / MODEL_FILE).is_file():
            return path
    runs = sorted(path.parent for name in (RESULT_FILE, UNSCORED_FILE) for path in given.rglob(name))
    found = [run for run in runs if (run / MODEL_FOLDER / MODEL_FILE).is_file()]
    if len(found) == 1:
        return found[0] / MODEL_FOLDER
    if found:
        raise InputError(f"{given} holds several models. Name one: {first_few(found)}.")
    raise InputError(
        f"{given} holds no saved model. Give the folder that `run` printed, such as runs/banking/fast-few/seed-0; "
        "if that run was interrupted, repeat its command first. "
        "Runs of episodes or of your own class store no model, and a run with `folds=` stores one only with "
        "`refit=True`."
    )


def holds_runs(folder: Path) -> bool:
    """Tell whether it is the `out` of runs, or a task's folder in that."""
    return any(any(folder.glob(f"{above}/seed-*/{KEY_FILE}")) for above in ("*", "*/*"))
