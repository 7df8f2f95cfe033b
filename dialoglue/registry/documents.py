"""TOML documents that ship in the package, or that a user names by path."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from dialoglue.support.credentials import concealed
from dialoglue.support.errors import InputError, unknown
from dialoglue.support.files import read_text


class Document(BaseModel):
    """A validated table whose unknown keys are errors that suggest the nearest."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        return cls.refuse_unknown(values)

    @classmethod
    def refuse_unknown(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and cls.model_config.get("extra") != "allow":
            for key in values:
                if key not in cls.model_fields:
                    raise unknown("key", key, cls.model_fields)
        return values


D = TypeVar("D", bound=BaseModel)


def validate(shape: type[D], values: object, source: str) -> D:
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        key, message = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
        if problem["type"] not in ("value_error", "missing"):
            message += f", not {concealed(key, problem['input'])!r:.60}."
        raise InputError(": ".join(part for part in (source, key, message) if part)) from None


def shipped(package: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files(package))).glob("*.toml"))}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: this is not valid TOML ({error}).") from None
