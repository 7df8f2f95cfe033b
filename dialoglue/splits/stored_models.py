"""A stored model as a source names it: known by its files' content, wherever they are moved."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from dialoglue.registry.tasks import TASK_PACKAGE
from dialoglue.splits.history import History, read_history
from dialoglue.support.documents import Result, shipped, validate
from dialoglue.support.errors import InputError
from dialoglue.support.files import digest, file_digest, read_json
from dialoglue.support.model_folders import KEY_FILE, MODEL_FILE, MODEL_FOLDER, RESULT_FILE, find_saved
from dialoglue.types import Schema


class _ModelFile(Result):
    own_schema: Schema


class StoredModel(Result):
    """As a run's identity has it."""

    sha256: str
    trained_on: History | None

    @property
    def name(self) -> str:
        """That of the last task that it trained on, and its digest."""
        tasks = [stage.task for stage in self.trained_on or () if stage.task]
        return f"{(tasks or ['model'])[-1].replace('.', '_')}@{self.sha256[:8]}"


def model_folder(source: str) -> Path | None:
    """None if the source is a task, whose folder may have a model.json or a result.json of another program."""
    given = Path(source)
    if source in shipped(TASK_PACKAGE) or not given.is_dir():
        return None
    if (given / "config.json").is_file() and any(given.glob("*.safetensors")):
        whole = f", or {given.parent} as the source" * (given.parent.name == MODEL_FOLDER)
        raise InputError(f"{source} is an encoder, and no whole model. Give it as `encoder=`{whole}.")
    marks = (path for name in (MODEL_FILE, RESULT_FILE) for path in given.rglob(name))
    return find_saved(given) if (given / KEY_FILE).is_file() or any(map(_is_ours, marks)) else None


def _is_ours(path: Path) -> bool:
    with suppress(InputError):
        return isinstance(content := read_json(path), dict) and {"format", "recipe"} <= content.keys()
    return path.parent.name == MODEL_FOLDER


def stored_model(folder: Path) -> StoredModel:
    files = (file for file in sorted(folder.rglob("*")) if file.is_file() and not file.name.startswith("."))
    stats = ((file.relative_to(folder).as_posix(), file.stat()) for file in files)
    stamps = tuple((name, stat.st_size, stat.st_mtime_ns, stat.st_ino) for name, stat in stats)
    return StoredModel(sha256=_digest(folder.resolve(), stamps), trained_on=read_history(folder))


@lru_cache(maxsize=8)
def _digest(folder: Path, stamps: tuple[tuple[str, int, int, int], ...]) -> str:
    return digest({name: file_digest(folder / name) for name, *_ in stamps})


def stored_schema(folder: Path) -> Schema:
    content = read_json(path := folder / MODEL_FILE)
    schema = content.get("schema") if isinstance(content, dict) else None
    return validate(_ModelFile, {"own_schema": schema}, f"{path} is damaged").own_schema


def source_name(source: str) -> str:
    return Path(source).stem if (folder := model_folder(source)) is None else stored_model(folder).name
