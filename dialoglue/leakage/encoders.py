"""What an encoder's folder says of the text that it was trained on."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from dialoglue.leakage.seen import Seen, SeenTexts
from dialoglue.splits.history import History, read_history
from dialoglue.support.documents import Result, validate
from dialoglue.support.errors import InputError
from dialoglue.support.files import read_json, write_json
from dialoglue.support.model_folders import MODEL_FILE
from dialoglue.types import Record

PRETRAINING_FILE = "pretraining.json"
PRETRAINING_FORMAT = 1


class TextOrigin(Result):
    """One entry of the file's `seen`: a task's rows, a file, or a run's training."""

    task: str | None = None
    registered: bool = True
    file: str | None = None
    run: str | None = None
    setting: Record = Field(default_factory=dict)
    seed: int = 0
    unlabelled: bool = False
    rows: int | None = None
    sha256: str | None = None

    @property
    def name(self) -> str:
        return self.task or self.file or f"the run {self.run}"


class _Record(Result):
    format: Literal[1]
    seen: list[TextOrigin]


def read_pretraining(folder: Path) -> Record | None:
    """Read an encoder's record of pretraining, or give None unless dialoglue made the encoder."""
    if not (path := folder / PRETRAINING_FILE).is_file():
        return None
    record = read_json(path)
    if not isinstance(record, dict) or record.get("format") != PRETRAINING_FORMAT:
        raise InputError(f"{path} is not in format {PRETRAINING_FORMAT}. Try a newer dialoglue.")
    validate(_Record, record, f"{path} is damaged")
    return record


def text_origins(encoder: Path | None) -> list[TextOrigin]:
    record = encoder and read_pretraining(encoder)
    return _Record.model_validate(record).seen if record else []


def mark_fine_tuned(encoder: Path, seen: Seen) -> None:
    """Give a stored model's encoder the model's record, since it can be copied out for another."""
    if encoder.is_dir():
        seen.write(encoder)
        name_run(encoder, encoder.parent.name)


def name_run(encoder: Path, title: str) -> None:
    if encoder.is_dir():
        write_json(encoder / PRETRAINING_FILE, {"format": PRETRAINING_FORMAT, "seen": [{"run": title}]})


def history_of_encoder(encoder: Path | None) -> History | None:
    """Read an encoder's training history, or give None if it is fine-tuned and its model is gone."""
    if encoder is not None and (encoder.parent / MODEL_FILE).is_file():
        return read_history(encoder.parent)
    return None if any(origin.run for origin in text_origins(encoder)) else ()


def seen_by_encoder(encoder: Path | None) -> Seen:
    """Read what a local encoder has seen. Nothing is known of any other, or of a folder that dialoglue did not make."""
    if encoder is None:
        return Seen()
    origins = text_origins(encoder)
    if (encoder.parent / MODEL_FILE).is_file():
        seen = Seen.read(encoder.parent, encoder)
    elif any(origin.run for origin in origins):
        seen = Seen.read(encoder)
    else:  # It was only pretrained, and an older record has that text in the place of labelled rows.
        stored = Seen.read(encoder)
        return Seen(unlabelled=stored.unlabelled | (stored.trained or SeenTexts()), benchmarks=benchmarks_in(origins))
    return seen | Seen.of_text(seen.trained or SeenTexts())  # Its next task may be of another kind.


def benchmarks_in(origins: list[TextOrigin]) -> frozenset[str] | None:
    """Name the built-in tasks that gave an encoder its text, or give None if anything else gave it some."""
    names = [origin.task for origin in origins if origin.task and origin.registered]
    return frozenset(names) if len(names) == len(origins) else None
