"""Other values for the slots, from the other rows of the same split."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

from dialoglue.kinds import Kind
from dialoglue.splits.perturbations.noise import pick
from dialoglue.splits.perturbations.targets import carried, mentions, spans_of, with_values
from dialoglue.types import Example, Schema
from dialoglue.types.edits import Edit, Rewrite
from dialoglue.types.example import Canonical
from dialoglue.types.spans import Span
from dialoglue.types.states import DONTCARE, variants_of
from dialoglue.types.trees import Tree

_NOT_SWAPPED = (DONTCARE, "yes", "no", "true", "false")
_SHORTEST_IN_DIALOGUE = 3
"""A shorter value, as a number, is often in a dialogue for another reason too."""
_TRIES = 5


class _Value(NamedTuple):
    words: str
    canonical: Canonical | None = None


class OtherValues:
    """A value is replaced by one of its slot, in a row with the same intents, so that those stay right."""

    def __init__(self, kind: Kind, schema: Schema, rows: Sequence[Example]) -> None:
        self._kind, self._schema = kind, schema
        found: dict[Hashable, set[_Value]] = defaultdict(set)
        for row in rows:
            for span, role, canonical in self._free_spans(row):
                found[role].add(_Value(row.text[span.start : span.end], canonical))
        self._values = {role: sorted(values, key=str) for role, values in found.items()}

    def _free_spans(self, row: Example) -> Iterator[tuple[Span, Hashable, Canonical | None]]:
        """List the spans that can be replaced alone, each with the role that it has and its canonical value."""
        target, spans = row.target, spans_of(row)
        intents: tuple[str, ...] = (target.root,) if isinstance(target, Tree) else ()
        if self._kind.intents and spans:
            intents = tuple(sorted(self._kind.intents.of(target)))
        for place, span in enumerate(spans):
            rest = (*spans[:place], *spans[place + 1 :])
            others = [one for one in rest if one.start < span.end and span.start < one.end]
            if isinstance(target, Tree):  # The brackets around it open before it.
                is_free = all(one in spans[:place] for one in others)
            elif isinstance(target, dict):
                is_free = self._is_swapped(span.slot, row.text[span.start : span.end])
            else:
                is_free = not others and span.start < span.end
            if is_free:
                around = tuple(one.slot for one in others[-1:] if isinstance(target, Tree))
                yield span, (span.slot, *around, *intents), row.span_values[place] if row.span_values else None

    def _is_swapped(self, slot: str, value: str) -> bool:
        is_free = slot not in self._schema.values
        return is_free and len(value) >= _SHORTEST_IN_DIALOGUE and value.lower() not in _NOT_SWAPPED

    def _other(self, role: Hashable, said: str, random: Random) -> _Value | None:
        """Draw a value that is not in what has been said."""
        drawn = (pick(random, self._values[role]) for _ in range(_TRIES if role in self._values else 0))
        return next((value for value in drawn if not mentions(value.words, said)), None)

    def in_row(self, row: Example, random: Random) -> Example:
        """Replace a row's values, but for those that the system has said too."""
        edits, canonicals, said = [], {}, row.text
        for span, role, _ in self._free_spans(row):
            if not mentions(row.text[span.start : span.end], row.system) and (new := self._other(role, said, random)):
                edits.append(Edit(span.start, span.end, new.words))
                canonicals[span], said = new.canonical, f"{said}\n{new.words}"
        changed = carried(row, Rewrite(row.text, edits))
        if not hasattr(row.target, "spans"):
            return changed
        old = row.span_values or [None] * len(row.target.spans)
        values = tuple(canonicals.get(span, value) for span, value in zip(row.target.spans, old, strict=True))
        return replace(changed, span_values=values if any(value is not None for value in values) else ())

    def in_dialogue(self, turns: Sequence[Example], random: Random) -> list[Example]:
        """Replace values throughout a dialogue: in both speakers' words, and in every state."""
        turns = list(turns)
        values = (one for turn in turns for one in (turn.target or {}).items())
        for forms, slot in {variants_of(value): slot for slot, value in values}.items():
            said = "\n".join(text for turn in turns for text in (turn.system, turn.text))
            if self._stands_alone(forms, turns, said) and (new := self._other((slot,), said, random)):
                turns = [_with_other_value(turn, forms, new.words) for turn in turns]
        return turns

    def _stands_alone(self, forms: Sequence[str], turns: Sequence[Example], said: str) -> bool:
        """Tell whether a value is said just so before a state has it, and is no part of another word or value."""
        form, *more = {form.lower() for form in forms}
        if more or said.lower().count(form) != len(mentions(form, said)):
            return False
        is_said = False
        for turn in turns:
            is_said = is_said or bool(mentions(form, f"{turn.system}\n{turn.text}"))
            for slot, value in turn.target.items():
                if variants_of(value) == forms:
                    if not (is_said and self._is_swapped(slot, value)):
                        return False
                elif any(mentions(form, other) or mentions(other, form) for other in variants_of(value)):
                    return False
        return True


def _with_other_value(turn: Example, forms: Sequence[str], new: str) -> Example:
    def rewritten(text: str) -> str:
        return Rewrite(text, (Edit(*place, new) for place in mentions(forms[0], text))).new

    gold = new.lower() if forms[0] == forms[0].lower() else new
    turn = with_values(turn, {slot: gold for slot, value in turn.target.items() if variants_of(value) == forms})
    return replace(turn, text=rewritten(turn.text), context={**turn.context, "system": rewritten(turn.system)})
