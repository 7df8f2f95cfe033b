"""Whether each kind and head, trained in bf16, predicts the same in a repeat and after an interruption."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import dialoglue
from dialoglue.models.encoder.heads.table import trainable_heads
from dialoglue.support import notices
from dialoglue.support.files import write_json_lines
from dialoglue.types import Record

_STEPS = 8
_OPTIONS = {"precision": "bf16", "max_steps": _STEPS, "min_steps": _STEPS, "validations": 2, "checkpoint_seconds": 0}


class Case(NamedTuple):
    task: str
    head: str


class Outcome(NamedTuple):
    device: str
    repeats: bool
    resumes: bool

    @property
    def has_passed(self) -> bool:
        return self.repeats and self.resumes


class _Interruption(Exception):
    pass


def cases(folder: Path) -> list[Case]:
    """List every kind and head.

    Kinds without a demo get rows made of the demos', since what is learnt does not matter.
    """
    intents, slots = (dialoglue.export(task, "train") for task in ("demo-intents", "demo-slots"))
    pairs = list(pairwise(intents))
    rows: dict[str, list[Record]] = {
        "multilabel": [
            {"text": row["text"], "labels": sorted({span["slot"] for span in row["spans"]}), "spans": row["spans"]}
            for row in slots
        ],
        "parse": [
            {
                "text": row["text"],
                "parse": "[IN:{} [SL:FIRST {} ] {} ]".format(row["label"], *row["text"].partition(" ")[::2]),
            }
            for row in intents
        ],
        "classification": [
            {"text": one["text"], "text_pair": other["text"], "label": other["label"]} for one, other in pairs
        ],
        "regression": [
            {"text": one["text"], "text_pair": other["text"], "score": len(other["text"]) / 7} for one, other in pairs
        ],
        "choice": [{"text": row["text"], "choices": [row["label"], "none"], "answer": row["label"]} for row in intents],
    }
    tasks = {"intent": "demo-intents", "slots": "demo-slots", "state": "demo-state"}
    for kind, records in rows.items():
        write_json_lines(path := folder / f"{kind}.jsonl", records)
        tasks[kind] = str(path)
    return [Case(task, head) for kind, task in tasks.items() for head in trainable_heads(kind)]


def check(case: Case, encoder: str, folder: Path) -> Outcome:
    def run(name: str) -> tuple[Record, bytes]:
        options = _OPTIONS | {"head": case.head}
        (result,) = dialoglue.run(case.task, encoder=encoder, options=options, out=folder / name)["runs"]
        return result["training"], Path(result["dir"], "predictions.jsonl").read_bytes()

    training, first = run("first")
    with suppress(_Interruption), _interrupted():
        run("resumed")
    has_checkpoint = any((folder / "resumed").rglob("unfinished/*.safetensors"))
    return Outcome(training["device"], run("repeat")[1] == first, has_checkpoint and run("resumed")[1] == first)


@contextmanager
def _interrupted() -> Iterator[None]:
    @contextmanager
    def display(description: str, total: int) -> Iterator[notices.Update]:
        def update(done: int, status: str) -> None:
            if description == "Training" and done > _STEPS // 2:
                raise _Interruption

        yield update

    token = notices.display.set(display)
    try:
        yield
    finally:
        notices.display.reset(token)
