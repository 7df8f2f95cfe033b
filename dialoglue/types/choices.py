"""The choices of categorical slots in a text. A model from a schema has seen no row that says them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from dialoglue.types.example import Record, Schema

_SHORTEST = 3
_COMMON = {"all", "and", "any", "false", "new", "none", "not", "one", "other", "the", "true", "yes"}
"""Choices that most texts say for another reason, as they do short words and numbers."""


def with_choices(prediction: Record, text: str, schema: Schema) -> Record:
    """Give each span of a categorical slot its choice as `value`, and add a span for a choice that the model missed.

    Only a choice of one slot is added, among those of the predicted intent, and never inside another slot's span.
    """
    if not schema.values or "spans" not in prediction:
        return prediction
    allowed = schema.slots_for(prediction)
    said: dict[tuple[int, int], dict[str, str]] = defaultdict(dict)
    for slot in schema.values.keys() & allowed:
        for place, choice in _mentions(text, slot, schema):
            said[place][slot] = choice
    spans = [dict(span) for span in prediction["spans"]]
    for (start, end), choices in sorted(said.items(), key=lambda item: (item[0][0] - item[0][1], item[0])):
        around = [span for span in spans if span["start"] < end and start < span["end"]]
        for span in around:
            if span["slot"] in choices:
                span.setdefault("value", choices[span["slot"]])
        if not around and len(choices) == 1 and _is_telling(words := text[start:end]):
            ((slot, choice),) = choices.items()
            spans.append({"slot": slot, "start": start, "end": end, "text": words, "value": choice})
    return prediction | {"spans": sorted(spans, key=lambda span: span["start"])}


def _mentions(text: str, slot: str, schema: Schema) -> Iterator[tuple[tuple[int, int], str]]:
    for choice in schema.values[slot]:
        for words in (choice, *schema.spoken.get(slot, {}).get(choice, ())):
            yield from ((match.span(), choice) for match in _pattern(words).finditer(text) if match[0])


@lru_cache(maxsize=2**14)
def _pattern(choice: str) -> re.Pattern[str]:
    """Match a choice as people write it: first_class and FirstClass are "first class", and a noun may be plural."""
    words = re.split(r"[\s_-]+|(?<=[a-z])(?=[A-Z])", choice.strip())
    plural = "s?" if _is_telling(words[-1]) else ""
    return re.compile(r"(?<!\w)" + r"[\s_-]*".join(map(re.escape, words)) + rf"{plural}(?!\w)", re.IGNORECASE)


def _is_telling(words: str) -> bool:
    return sum(map(str.isalpha, words)) >= _SHORTEST and words.lower() not in _COMMON
