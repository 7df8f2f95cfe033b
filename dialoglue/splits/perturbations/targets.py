"""Where a row's gold stands in its text, and carrying it over to a changed text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace

from dialoglue.types import Example, Schema
from dialoglue.types.edits import Edit, Rewrite
from dialoglue.types.spans import Offsets, Span, word_offsets
from dialoglue.types.states import FramedState, State, Variants, variants_of
from dialoglue.types.trees import Tree


def mentions(value: str, text: str) -> list[Offsets]:
    """Find where a text has a value as whole words, in any case."""
    if not value.strip() or value.lower() not in text.lower():
        return []
    return [found.span() for found in re.finditer(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.IGNORECASE)]


def spans_of(row: Example) -> Sequence[Span]:
    """List a row's spans, the brackets below its tree's root, or the places of its state's values or arguments."""
    target = row.target
    if isinstance(target, Tree):
        return target.spans_in(row.text)
    if isinstance(target, dict):
        values = [(slot, form) for slot, value in target.items() for form in variants_of(value)]
    elif isinstance(target, tuple):
        arguments = ((f"{call.name}.{name}", value) for call in target for name, value in call.given)
        values = [(slot, one) for slot, value in arguments for one in _plain_values(value)]
    else:
        return getattr(target, "spans", ())
    return [Span(slot, *place) for slot, value in values for place in mentions(value, row.text)]


def _plain_values(argument: object) -> list[str]:
    """List the texts and numbers in an argument of a call."""
    if isinstance(argument, dict):
        argument = list(argument.values())
    if isinstance(argument, list):
        return [one for part in argument for one in _plain_values(part)]
    return [str(argument)]


def harmless(row: Example, edits: Iterable[Edit]) -> Rewrite:
    """Apply those edits after which the gold can still be told.

    A span keeps its edges and some of its text. An argument of a call stays as it is, since only one value is right.
    """
    text, spans, is_call = row.text, spans_of(row), isinstance(row.target, tuple)

    def harms(edit: Edit, span: Span) -> bool:
        if edit.end <= span.start or span.end <= edit.start:
            return False
        is_erased = not edit.new.strip() and not any(map(str.isalnum, text[span.start : span.end]))
        is_cut = edit.start < span.start or span.end < edit.end
        is_recased = edit.new.lower() == text[edit.start : edit.end].lower() and len(edit.new) == edit.end - edit.start
        return is_call or is_erased or (is_cut and bool(edit.new) and not is_recased)

    changes = (edit for edit in edits if edit.new != text[edit.start : edit.end])
    rewrite = Rewrite(text, (edit for edit in changes if not any(harms(edit, span) for span in spans)))
    return rewrite if rewrite.new.strip() else Rewrite(text, ())


def carried(row: Example, rewrite: Rewrite) -> Example:
    """Give a row the new text, with its spans or brackets around what their words have become."""
    target = row.target
    if not rewrite.edits:
        return row
    if isinstance(target, Tree):
        target = _tree_in(target, rewrite)
    elif getattr(target, "spans", None):
        moved = (span._make((span.slot, *_new_place(rewrite, span.start, span.end))) for span in target.spans)
        target = replace(target, spans=tuple(moved))  # A loose span stays one.
    return replace(row, text=rewrite.new, target=target)


def _new_place(rewrite: Rewrite, start: int, end: int) -> Offsets:
    """Find a stretch in the new text, without any space that a mark at its edge has left."""
    start, end = rewrite.forward(start, end)
    words = rewrite.new[start:end]
    start += len(words) - len(words.lstrip())
    return start, start + len(words.strip())


def _tree_in(tree: Tree, rewrite: Rewrite) -> Tree:
    """Put a tree's brackets around the words of the new text."""
    old, new = word_offsets(rewrite.old), word_offsets(rewrite.new)
    starts, ends = [start for start, _ in new], [end for _, end in new]
    brackets = [tree.brackets[0]._replace(end=len(new))]
    parents = [brackets[0]]
    for bracket in tree.brackets[1:]:
        del parents[bracket.depth :]
        if bracket.start < bracket.end:
            start, end = _new_place(rewrite, old[bracket.start][0], old[bracket.end - 1][1])
            first, last = bisect_right(ends, start), bisect_left(starts, end)
        else:  # One without words stays behind the word before it.
            behind = rewrite.forward(0, old[bracket.start - 1][1])[1] if bracket.start else 0
            first = last = max(bisect_left(starts, behind), parents[-1].start)
        parents.append(bracket._replace(start=first, end=last))
        brackets.append(parents[-1])
    return Tree(tuple(rewrite.new.split()), tuple(brackets))


def carried_states(turns: Sequence[Example], rewrites: Sequence[Rewrite], schema: Schema) -> list[Example]:
    """Give a dialogue's turns their new texts. A value whose words were changed is right as meant and as typed.

    No model can know how a new name is spelt, and none is wrong to know it. A categorical slot keeps its choices.
    """
    rows = []
    for count, (row, rewrite) in enumerate(zip(turns, rewrites, strict=True), 1):
        changed = [one for one in rewrites[:count] if one.edits]
        if row.target:
            free = {slot: _as_typed(value, changed) for slot, value in row.target.items() if slot not in schema.values}
            row = with_values(row, free)
        rows.append(replace(row, text=rewrite.new))
    return rows


def _as_typed(value: str, rewrites: Sequence[Rewrite]) -> str:
    """Add to a value, as variants, what its mentions have become."""
    forms = list(variants_of(value))
    for form in variants_of(value):
        for rewrite in rewrites:
            for start, end in mentions(form, rewrite.old):
                before, typed = rewrite.old[start:end], rewrite.new[slice(*_new_place(rewrite, start, end))]
                if typed != before and form.islower():  # The gold's habit, which models learn.
                    forms.append(typed.lower())
                if typed != before and (before == form or not form.islower()):
                    forms.append(typed)
    return Variants.of(forms) if set(forms) != set(variants_of(value)) else value


def with_values(turn: Example, values: State) -> Example:
    """Change some values of a turn's state."""
    old, state = turn.target, turn.target | values
    is_framed = isinstance(old, FramedState)
    return replace(turn, target=FramedState.of(state, old.intents, old.requested) if is_framed else state)
