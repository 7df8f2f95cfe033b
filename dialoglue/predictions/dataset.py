"""A task as a `datasets.DatasetDict`, with numbered classes and tokens to tag."""

import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from dialoglue.data.memory import CARD_MARK
from dialoglue.predictions.export import export
from dialoglue.registry.cards import SPLITS
from dialoglue.registry.names import load_task
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.splits import Setting
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.notices import warn
from dialoglue.types import Record, Schema
from dialoglue.types.spans import OUTSIDE, Offsets, Span, spans_to_tags, tags_to_spans, token_offsets, word_offsets
from dialoglue.types.synonyms import make_values_one_type

if TYPE_CHECKING:
    from datasets import DatasetDict

Tokenize = Callable[[str], list[Offsets]]
_CARRIED_KEYS = {"kind", "labels", "variants", "positive", "metrics", "out_of_scope", "descriptions", "slots"}
"""Those of a card that say how its rows are read and scored, and name no file."""
_HIDDEN = -1
"""The Hub's convention for a label that only a leaderboard has."""


def to_datasets(task: TaskLike, *, setting: Setting | str = "full", seed: int = 0, tags: bool = False) -> "DatasetDict":
    """Convert a task's splits to a `datasets.DatasetDict`, which the other functions also accept as a task.

    Labels and tags are `ClassLabel`s. A state has every slot, with `none` for no value.

    Args:
        task: A task's name, the path of its card or its data, the data itself, or a `Task`.
        setting: Which training rows there are.
        seed: The seed of the setting's sample.
        tags: Add `tokens` and their BIO `tags`. Tokens are words, which are split at punctuation if a span requires it.

    Examples:
        >>> splits = dialoglue.to_datasets("demo-slots", tags=True)
        >>> list(splits), splits["train"].features["tags"].feature.names[0]
        (['train', 'validation', 'test'], 'O')
    """
    from datasets import ClassLabel, Dataset, DatasetDict, List

    task = load_task(task)
    splits = {split: export(task, split, setting=setting, seed=seed) for split in SPLITS}
    records = [record for rows in splits.values() for record in rows]
    if tags:
        records = _with_tokens(task, records)
    if task.kind.name == "state":
        records = _with_uniform_states(records, task.schema)
    make_values_one_type(records)
    # Built as one table, so that every split has the same columns and types even where its own rows lack a field.
    columns = {
        key: [record.get(key) for record in records]
        for key in dict.fromkeys(key for record in records for key in record)
    }
    classes = {key: names for key, names in class_names(task, records).items() if key in columns}
    if "label" in classes and task.card.hides("test"):
        columns["label"] = [_HIDDEN if label is None else label for label in columns["label"]]
    features = Dataset.from_dict({key: cells for key, cells in columns.items() if key not in classes}).features
    features |= {
        key: ClassLabel(names=names) if key == "label" else List(ClassLabel(names=names))
        for key, names in classes.items()
    }
    whole = Dataset.from_dict(columns, type(features)({key: features[key] for key in columns}))
    whole.info.description = CARD_MARK + json.dumps(_carried_card(task))
    start, parts = 0, {}
    for split, rows in splits.items():
        parts[split] = whole.select(range(start, start + len(rows)) if rows else [])
        start += len(rows)
    return DatasetDict(parts)


def class_names(task: Task, records: Sequence[Record]) -> dict[str, list[str]]:
    """List the classes of the fields `label`, `labels` and `tags`, in the order of their numbers.

    A task that came as a Dataset keeps the numbers that it had.
    """
    kind, declared = task.kind, task.origin.class_names
    if kind.name not in ("intent", "classification", "multilabel", "slots"):
        return {}
    given = kind.schema([kind.read(record) for record in records if kind.target_field in record])
    labels = sorted({*task.schema.labels, *given.labels})
    if all(map(str.isdecimal, labels)):
        labels.sort(key=int)
    tags = [OUTSIDE, *(f"{place}-{slot}" for slot in sorted({*task.schema.slots, *given.slots}) for place in "BI")]
    return {
        "labels" if kind.name == "multilabel" else "label": list(dict.fromkeys([*declared.get("label", ()), *labels])),
        "tags": list(dict.fromkeys([*declared.get("tags", ()), *tags])),
    }


def tokenizer_for(records: Sequence[Record]) -> Tokenize:
    """Choose words as the tokens if those can hold every span, as in data that came tokenised."""
    if any(not _can_tag(record, word_offsets) and _can_tag(record, token_offsets) for record in records):
        return token_offsets
    return word_offsets


def tags_of(record: Record, tokenize: Tokenize) -> list[str]:
    """Give the BIO tag of each of a record's tokens."""
    return spans_to_tags(_spans(record), tokenize(record["text"]))


def _spans(record: Record) -> list[Span]:
    return [Span(span["slot"], span["start"], span["end"]) for span in record.get("spans") or ()]


def _can_tag(record: Record, tokenize: Tokenize) -> bool:
    return set(tags_to_spans(tags_of(record, tokenize), tokenize(record["text"]))) == set(_spans(record))


def _with_tokens(task: Task, records: Sequence[Record]) -> list[Record]:
    if not any("spans" in record for record in records):
        raise InputError(f"{task.name} has no spans to tag, as a task of kind {task.kind.name}. Leave out `tags`.")
    tokenize = tokenizer_for(records)
    if inexact := [record["id"] for record in records if not _can_tag(record, tokenize)]:
        warn(
            f"{counted(len(inexact), 'row')} with a span that overlaps another or ends inside a token, so that no tags "
            f"give it exactly: {first_few(inexact)}."
        )
    return [
        record
        | {
            "tokens": [record["text"][start:end] for start, end in tokenize(record["text"])],
            "tags": tags_of(record, tokenize),
        }
        for record in records
    ]


def _carried_card(task: Task) -> Record:
    """Give what the card says that the rows do not, so that they are the same task when they come back."""
    card: dict[str, Any] = task.card.model_dump(include=_CARRIED_KEYS, exclude_defaults=True)
    if services := task.card.services:
        card["services"] = {key: [str(task.loader.path(name).resolve()) for name in names] for key, names in services}
    return card | {"options": {"markup": False, "keep": sorted(task.kept)}}


def _with_uniform_states(records: list[Record], schema: Schema) -> list[Record]:
    """Give every turn all slots and services, as a table needs. A slot with a list in any row has a list in all."""
    slots = dict.fromkeys([*schema.slots, *(slot for record in records for slot in record["state"])], "none")
    listed = {slot for record in records for slot, value in record["state"].items() if isinstance(value, list)}
    intents = dict.fromkeys(service for record in records for service in record.get("intents", ()))
    uniform = []
    for record in records:
        state = slots | record["state"]
        for slot in listed:
            value = record["state"].get(slot, [])
            state[slot] = value if isinstance(value, list) else [value]
        uniform.append(record | {"state": state})
        if "intents" in record:
            uniform[-1]["intents"] = intents | record["intents"]
    return uniform
