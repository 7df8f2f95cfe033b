"""An intent's name and description, as texts that any model can learn the intent from."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

from dialoglue.kinds import KINDS
from dialoglue.models.encoder.decoding.base import in_words
from dialoglue.models.in_scope import Scope, Vectors, reference_rows
from dialoglue.types import Example, Schema

IS_WORDING = "is_wording"
"""In the context of such a row of a slot task. It teaches only the intent, since nobody has marked its values."""


def name_of(label: str) -> str:
    """Put a label in words, unless it has none."""
    return in_words(label) or label


def full_wording(label: str, description: str | None) -> str:
    """Join a label's name and any description in one text."""
    return f"{name_of(label)}: {description.strip()}" if description and description.strip() else name_of(label)


def wording_rows(schema: Schema, named: Collection[str] = ()) -> list[Example]:
    """Make rows of the intents that the schema describes, and of the `named` ones: the name, the description, and both.

    A row's id is its intent. The out-of-scope label has none, since no text is like "none of the others".
    """
    if not KINDS[schema.kind].intents:
        return []
    described = schema.descriptions.keys() & schema.labels
    labels = sorted({*named, *described} - {schema.out_of_scope or ""})
    uses, rows = Counter(map(name_of, labels)), []
    context = {IS_WORDING: True} if schema.kind == "slots" else {}
    for label in labels:
        texts = [name_of(label)]
        if description := schema.descriptions.get(label, "").strip():
            if uses[name_of(label)] > 1:  # It reads like another's, and only the descriptions tell the two apart.
                texts = []
            texts += [description, full_wording(label, description)]
        rows += [Example(label, text, context, target=_target(schema, label)) for text in texts]
    return rows


def scope_of(
    train: Sequence[Example], schema: Schema, named: Collection[str], embed: Callable[[Sequence[Example]], Vectors]
) -> Scope | None:
    """Embed the reference rows and the `wording_rows` as a scope. Without any of either, there is none."""
    places, labels = reference_rows(train, schema)
    wordings = wording_rows(schema, named)
    if not (rows := [*(train[place] for place in places), *wordings]):
        return None
    return Scope(embed(rows), [*labels, *(row.id for row in wordings)], schema.out_of_scope)


def _target(schema: Schema, label: str) -> Any:
    return KINDS[schema.kind].read_target({"label": label, "labels": [label], "spans": []}, "")
