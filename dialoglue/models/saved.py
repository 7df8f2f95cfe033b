"""A model's folder, and the file in it that says what the model is."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter
from safetensors import SafetensorError

from dialoglue import migrations
from dialoglue.models.confidence import Calibration
from dialoglue.models.recipes import StoredRecipe
from dialoglue.registry.destinations import check_folder
from dialoglue.support.errors import InputError, located
from dialoglue.support.files import naming_errors, read_json, scratch_folder, write_json
from dialoglue.support.model_folders import MODEL_FILE as MODEL_FILE
from dialoglue.support.model_folders import MODEL_FOLDER as MODEL_FOLDER
from dialoglue.support.model_folders import find_saved as find_saved
from dialoglue.support.outputs import check_files, move_files, names_in
from dialoglue.types import Record, Schema

MODEL_FORMAT = 2


@dataclass(frozen=True)
class SavedModel:
    recipe: StoredRecipe
    schema: Schema
    threshold: float | None
    state: Record
    """The estimator's own."""
    calibration: Calibration | None = None
    packaged: bool = False
    """Whether the folder has ONNX graphs in place of the family's own files."""

    def write(self, folder: Path) -> None:
        stored = {"format": MODEL_FORMAT, **vars(self)}
        stored |= {"recipe": self.recipe.to_json(), "schema": self.schema.to_json()}
        if self.calibration:
            stored["calibration"] = self.calibration.to_json()
        write_json(folder / MODEL_FILE, stored)

    @classmethod
    def read(cls, folder: Path) -> Self:
        stored = migrations.saved_model(read_json(folder / MODEL_FILE))
        if not isinstance(stored, dict) or stored.get("format") != MODEL_FORMAT:
            raise InputError(
                f"{folder / MODEL_FILE} is not in model format 1 or {MODEL_FORMAT}. A newer dialoglue may open it."
            )
        with opening(folder):
            return TypeAdapter(cls).validate_python(stored)


@contextmanager
def saving(folder: Path) -> Iterator[Path]:
    """Give an empty draft whose files then replace those of an earlier `save` in the folder, and no others."""
    check_folder(folder, "folder")
    check_files(folder, [MODEL_FILE], "save", "folder")
    with naming_errors(folder), scratch_folder(folder) as scratch:
        draft = scratch / (folder.resolve().name or MODEL_FOLDER)
        draft.mkdir()
        yield draft
        check_files(folder, names_in(draft), "save", "folder")
        move_files(draft, folder, "save", last=MODEL_FILE)


@contextmanager
def opening(folder: Path) -> Iterator[None]:
    try:
        with located(str(folder)):
            yield
    except InputError:
        raise
    except (KeyError, OSError, SafetensorError, ValueError) as error:
        cause = " ".join(str(error).split("\n")[:2])
        raise InputError(f"The model in {folder} is incomplete or damaged ({cause}). Copy the whole folder.") from None
