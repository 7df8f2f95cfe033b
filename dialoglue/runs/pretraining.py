"""Pretraining an encoder into a folder of its own."""

import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dialoglue.data.containers import is_container
from dialoglue.data.inputs import texts_or_paths
from dialoglue.data.unlabelled import TextFile
from dialoglue.leakage.encoders import PRETRAINING_FILE, PRETRAINING_FORMAT, read_pretraining, seen_by_encoder
from dialoglue.leakage.logs import line_screen
from dialoglue.leakage.screening import scored_rows, screening_of
from dialoglue.leakage.seen import Seen, SeenTexts
from dialoglue.leakage.seen_rows import in_one_suite
from dialoglue.leakage.weights import pretraining_rows
from dialoglue.models.encoder.options import PretrainingOptions
from dialoglue.models.encoder_choice import with_readable_encoder
from dialoglue.registry.names import load_tasks
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.runs.folder import SCRATCH_FOLDER, lock_named_folder
from dialoglue.runs.job import Files
from dialoglue.runs.result import versions
from dialoglue.splits import SOURCE_VALIDATION, Selection, Setting, as_setting
from dialoglue.support import processes
from dialoglue.support.documents import validate
from dialoglue.support.errors import InputError, counted
from dialoglue.support.files import StrPath, digest, write_json
from dialoglue.support.hub import encoder_revision
from dialoglue.support.notices import collect_warnings, inform, warn
from dialoglue.types import Example, Record

_HELD_OUT_TEXTS = 1_000
_LAST_FILE = "config.json"
"""Without it a folder is no encoder, so half of one is never used."""


def pretrain(
    tasks: TaskLike | Iterable[TaskLike] = (),
    *,
    out: StrPath,
    text: Files = (),
    encoder: StrPath | None = None,
    setting: Setting | str = "full",
    seed: int = 0,
    unlabelled: bool = False,
    options: Mapping[str, Any] | None = None,
) -> Record:
    """Pretrain an encoder by masked language modelling on tasks and text files. Repeating the call resumes it.

    Args:
        tasks: The tasks or suites whose training text to use.
        out: The Hugging Face folder to write, which `run` then takes as its `encoder`.
        text: Files with one utterance or dialogue a line, or the texts themselves.
        encoder: A Hub id or folder to start from. The default is that of `fast`.
        setting: Which of the tasks' rows to use.
        seed: The seed of sampling and training.
        unlabelled: Also use the text of the training rows that the setting leaves out.
        options: Changes to keys such as `epochs` and `max_steps`.

    Returns:
        What `dialoglue pretrain` prints as JSON, with `perplexity` and `dir`. The folder's `pretraining.json` lists
        under `seen` each task and file that the encoder has read.

    Examples:
        >>> dialoglue.pretrain("demo-intents", out="adapted", options={"epochs": 1})["dir"]  # doctest: +SKIP
        'adapted'
    """
    loaded, setting, folder = load_tasks(tasks), as_setting(setting), Path(out)
    paths = texts_or_paths(text, "text")
    if is_container(unlabelled):
        raise InputError("`unlabelled=` is True or False here. Give your own texts as `text=`.")
    if not loaded and (not paths or unlabelled or setting != Setting()):
        raise InputError("Name the tasks to take the text from, or give `text=FILE` without a setting.")
    if unlabelled and setting == Setting():
        raise InputError(
            "`unlabelled=True` has no effect, since all training rows are used already. Add `setting=`, `shots=` or "
            "`fraction=`, or leave it out."
        )
    changes = dict(options or {})
    if encoder is not None:
        changes["encoder"] = str(encoder)
    keys = validate(PretrainingOptions, changes, "pretrain")
    selections = [Selection(task, setting, seed) for task in loaded]
    for selection in selections:
        selection.check()
    with collect_warnings() as warnings:
        share = max(_HELD_OUT_TEXTS // (len(loaded) + len(paths)), 1)
        has_test_text = line_screen(row for selection in selections if paths for row in scored_rows(selection))
        files = [TextFile(path, share, has_test_text) for path in paths]
        keys = with_readable_encoder(keys, selections, files)
        texts = _Texts({one.task: _rows(one, selections, unlabelled=unlabelled) for one in selections}, files)
        described = texts.described({"setting": setting.to_json(), "seed": seed, "unlabelled": unlabelled})
        identity = {
            "format": PRETRAINING_FORMAT,
            "options": keys.model_dump(),
            "encoder_revision": encoder_revision(keys.encoder),
            "seed": seed,
            "seen": (read_pretraining(Path(keys.encoder)) or {}).get("seen", []) + described,
            "versions": versions(),
        }
        with lock_named_folder(folder, digest(identity | {"options": keys.identity()})):
            if processes.from_main((folder / _LAST_FILE).exists):
                inform(f"{folder} is already finished.")
            else:
                inform(f"Pretraining {keys.encoder} on {counted(sum(entry['rows'] for entry in described), 'text')}.")
                held_out = [turns for task in loaded for turns in _held_out(task, setting, seed, share)]
                held_out += dict.fromkeys(turns for file in files for turns in file.texts(held_out=True))
                seen = texts.added_to(seen_by_encoder(Path(keys.encoder)))
                _train(folder, keys, texts.turns(), held_out, seen, identity | {"warnings": warnings})
            return processes.from_main(lambda: {**(read_pretraining(folder) or {}), "dir": str(folder)})


class _Texts(NamedTuple):
    """All that an encoder is pretrained on."""

    rows: Mapping[Task, Sequence[Example]]
    files: Sequence[TextFile]

    def turns(self) -> Iterator[Sequence[str]]:
        """Yield the turns of each text, the tasks' first."""
        for task, rows in self.rows.items():
            yield from map(task.kind.exchange, rows)
        yield from self._lines()

    def described(self, sampling: Record) -> list[Record]:
        """Describe each task's rows, which `sampling` chose, and each file."""
        tasks = [_described(task, rows) | sampling for task, rows in self.rows.items()]
        return tasks + [file.describe() for file in self.files]

    def added_to(self, seen: Seen) -> Seen:
        """Add these texts to the record of what an encoder has seen."""
        seen = seen | Seen.of_text(SeenTexts.of_lines(self._lines()))
        for task, rows in self.rows.items():
            names = frozenset([task.name]) if task.is_shipped else None
            seen = seen | Seen(unlabelled=SeenTexts.of(task.kind, rows), benchmarks=names)
        return seen

    def _lines(self) -> Iterator[Sequence[str]]:
        for file in self.files:
            yield from file.texts(held_out=False)


def _rows(selection: Selection, together: Sequence[Selection], *, unlabelled: bool) -> list[Example]:
    """Take a task's rows without the test rows of any task. The tasks of one benchmark keep theirs as published."""
    task, screening = selection.task, screening_of(selection)
    rows = pretraining_rows(selection, unlabelled=unlabelled)
    for note in (*screening.shortfalls(), *(leak.note(task) for leak in screening.leaks())):
        warn(note)
    for other in together:
        if other is not selection and not in_one_suite([task, other.task]):
            held_out = screening_of(other).held_out
            for leak in held_out.leaks_in(f"the text of {task.name}", [rows], task.kind):
                warn(leak.note(other.task))
                rows = held_out.removed_from(rows, task.kind)
    return rows


def _described(task: Task, rows: Sequence[Example]) -> Record:
    return {"task": task.name, "registered": task.is_shipped, "rows": len(rows), "sha256": task.fingerprint(rows)}


def _held_out(task: Task, setting: Setting, seed: int, share: int) -> list[Sequence[str]]:
    """Take up to `share` validation texts of the task, to measure perplexity on."""
    if setting.is_folded:  # Every row is for training or for the test.
        return []
    split, whole = (SOURCE_VALIDATION, setting) if setting.is_transfer else ("validation", Setting())
    return list(map(task.kind.exchange, scored_rows(Selection(task, whole, seed, split, share))))[:share]


def _train(
    folder: Path,
    keys: PretrainingOptions,
    texts: Iterable[Sequence[str]],
    held_out: Sequence[Sequence[str]],
    seen: Seen,
    record: Record,
) -> None:
    """Pretrain the encoder, and move its files into the folder once all are written."""
    from dialoglue.models.encoder.training.language import pretrain_encoder

    if not held_out:
        warn("There are no validation rows, and too little other text to hold any out, so perplexity is not measured.")
    started, scratch = time.monotonic(), folder / SCRATCH_FOLDER
    scratch.mkdir(parents=True, exist_ok=True)
    network, outcome = pretrain_encoder(keys, texts, held_out, record["seed"], scratch)
    if processes.is_main():
        seconds = round(time.monotonic() - started + outcome["training"]["resumed_seconds"], 1)
        written = scratch / "encoder"
        shutil.rmtree(written, ignore_errors=True)
        network.save(written)
        seen.write(written)
        warnings = list(dict.fromkeys(record["warnings"]))
        write_json(written / PRETRAINING_FILE, record | outcome | {"seconds": seconds, "warnings": warnings})
        for file in sorted(written.iterdir(), key=lambda file: file.name == _LAST_FILE):
            file.replace(folder / file.name)
        shutil.rmtree(scratch)
