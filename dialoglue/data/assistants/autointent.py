"""A data set of AutoIntent in JSON: splits of utterances with the numbers of their intents, and those intents."""

import re
from collections.abc import Sequence

from dialoglue.data.assistants.export import Export, Part
from dialoglue.data.row import Row
from dialoglue.support.errors import InputError
from dialoglue.types import Record

_SPLIT = re.compile(r"(train|validation|test)(_[01])?")
"""Each of its two stages may have a part of its own."""
_NUMBERS = re.compile(r"[\d., \[\]]+")
_OUT_OF_SCOPE = "oos"


class _Sample(Part):
    utterance: str
    label: int | list[int] | None = None


class _Intent(Part):
    id: int
    name: str | None = None
    description: str | None = None


def fits(content: Record) -> bool:
    """Tell whether this is such a data set, and needs more than any lists of rows by split."""
    splits = {key: part for key, part in content.items() if key != "intents"}
    if not all(_SPLIT.fullmatch(key) and isinstance(part, list) for key, part in splits.items()):
        return False
    samples = [sample for part in splits.values() for sample in part]
    if not all(isinstance(sample, dict) and sample.keys() <= {"utterance", "label"} for sample in samples):
        return False
    labels = [sample.get("label") for sample in samples]
    if not all(_NUMBERS.fullmatch(str(label)) for label in labels if label is not None) or all(
        label is None for label in labels
    ):
        return False
    return "intents" in content or any("_" in key for key in splits) or (None in labels and 1 in labels)


def read(file_name: str, content: Record) -> list[Row]:
    """Read the samples. One without a label is out of scope, and a list has a 1 for each intent that applies."""
    export = Export(file_name, "data set of AutoIntent")
    intents = export.checked(list[_Intent], content.get("intents") or [], file_name)
    names = {intent.id: intent.name or str(intent.id) for intent in intents}
    export.vocabulary.descriptions = {names[intent.id]: intent.description for intent in intents if intent.description}
    export.vocabulary.fallback = _OUT_OF_SCOPE
    for key in filter(_SPLIT.fullmatch, content):
        samples = export.checked(list[_Sample], content[key], f"{file_name}, {key}")
        if samples and all(sample.label is None for sample in samples):
            raise InputError(
                f"{file_name}: the {key} rows have no labels. "
                "Move them to a file of their own, which `predict` can label."
            )
        for number, sample in enumerate(samples, 1):
            where, numbers = f"{file_name}, {key}, row {number}", _numbers(sample.label, len(names))
            if names and (strays := [one for one in numbers if one not in names]):
                raise export.damaged(where, f"no intent has the id {strays[0]}")
            labels = [names.get(one, str(one)) for one in numbers] or [_OUT_OF_SCOPE]
            export.add(where, sample.utterance, labels, [], split=key.partition("_")[0])
    return export.finish()


def _numbers(label: int | list[int] | None, intents: int) -> Sequence[int]:
    """List the ids of a sample's intents. Early versions listed them so themselves."""
    if not isinstance(label, list):
        return [] if label is None else [label]
    are_ticks = set(label) <= {0, 1} and intents in (0, len(label))
    return [place for place, tick in enumerate(label) if tick] if are_ticks else label
