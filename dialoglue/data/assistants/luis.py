"""A LUIS app in JSON, of schema versions 2 to 7."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from pydantic import Field

from dialoglue.data.assistants.export import Export, Part, placed_spans
from dialoglue.data.row import Fault, Row
from dialoglue.support.errors import InputError, counted, located
from dialoglue.types import Record

_BATCH = "LabeledTestSetUtterances"
_UNUSED = {
    "patterns": "patterns",
    "patternAnyEntities": "Pattern.any entities",
    "regex_entities": "regular expressions",
    "regex_features": "regular expressions",
    "phraselists": "phrase lists",
    "model_features": "phrase lists",
    "prebuiltEntities": "prebuilt entities, except where labelled",
    "bing_entities": "prebuilt entities, except where labelled",
}


class _Label(Part):
    entity: str
    role: str | None = None
    start: int = Field(alias="startPos")
    last: int = Field(alias="endPos")
    children: list["_Label"] | None = None


class _Utterance(Part):
    text: str
    intent: str
    entities: list[_Label] | None = None


class _Feature(Part):
    entity: str | None = Field(None, alias="modelName")


class _Entity(Part):
    name: str
    instance_of: str | None = Field(None, alias="instanceOf")
    features: list[_Feature] | None = None
    children: list["_Entity | str"] | None = None
    """Older versions have names here."""


class _Entry(Part):
    value: str = Field(alias="canonicalForm")
    synonyms: list[str] | None = Field(None, alias="list")


class _List(Part):
    name: str
    entries: Sequence[_Entry] = Field((), alias="subLists")


class _Intent(Part):
    name: str


class _App(Part):
    intents: Sequence[_Intent] = ()
    utterances: list[_Utterance]
    entities: Sequence[_Entity] = ()
    lists: Sequence[_List] = Field((), alias="closedLists")


def fits(content: Record) -> bool:
    return (
        bool(content.keys() & {"luis_schema_version", _BATCH})
        or {"utterances", "intents", "closedLists"} <= content.keys()
    )


def fits_batch(sample: Sequence[Record]) -> bool:
    """Tell whether these records are those of a batch test, whose file is the utterances alone."""
    lists = (record["entities"] for record in sample if "intent" in record and isinstance(record.get("entities"), list))
    return any(isinstance(label, dict) and "startPos" in label for labels in lists for label in labels)


def read(file_name: str, content: Record, keep: Collection[Fault]) -> list[Row]:
    export = Export(file_name, "LUIS app")
    if _BATCH in content:
        content = {"utterances": content[_BATCH]}
    app = export.checked(_App, content, file_name)
    entities = dict(_by_path(app.entities, ()))
    namesakes = Counter(path[-1] for path in entities)

    def spans(text: str, labels: list[_Label] | None, above: tuple[str, ...]) -> Iterator[Record]:
        """Yield the spans of these labels and of their children.

        A child keeps its own name, unless another entity has it too.
        """
        for label in labels or ():
            if not 0 <= label.start <= label.last < len(text.encode("utf-16-le", "surrogatepass")) // 2:
                raise InputError(
                    f"{label.entity} has startPos {label.start} and endPos {label.last}, which mark nothing in a text "
                    f"of {counted(len(text), 'character')}. They count from 0, and endPos is the last character."
                )
            path = (*above, label.entity)
            name = ".".join(path) if namesakes[label.entity] > 1 else label.entity
            slot = f"{name}.{label.role}" if label.role else name
            for entity in (label.entity, *_lists_behind(entities.get(path))):
                export.link(entity, slot)
            yield {"slot": slot, "start": label.start, "end": label.last + 1}
            yield from spans(text, label.children, path)

    rows = []
    for number, said in enumerate(app.utterances, 1):
        with located(where := f"{file_name}, utterance {number}"):
            rows.append(Row(where, {"text": said.text, "spans": list(spans(said.text, said.entities, ()))}))
    for said, row, placed in zip(app.utterances, rows, placed_spans(file_name, rows, keep), strict=True):
        export.add(row.where, said.text, [said.intent], placed)
    used = {said.intent for said in app.utterances}
    export.unused_names["the intents without utterances:"] = [one.name for one in app.intents if one.name not in used]
    for closed in app.lists:
        for entry in closed.entries:
            export.add_entry(closed.name, entry.value, entry.synonyms or [])
    for key, plural in _UNUSED.items():
        export.unused[plural] += len(content[key]) if isinstance(content.get(key), list) else 0
    export.vocabulary.fallback = "None"
    return export.finish()


def _by_path(entities: Sequence[Any] | None, above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], _Entity]]:
    for entity in entities or ():
        if isinstance(entity, _Entity):
            yield (*above, entity.name), entity
            yield from _by_path(entity.children, (*above, entity.name))


def _lists_behind(entity: _Entity | None) -> list[str]:
    """Name the lists that give an entity its values. A learnt entity can have a list as its feature."""
    names = [] if entity is None else [entity.instance_of, *(feature.entity for feature in entity.features or ())]
    return list(filter(None, names))
