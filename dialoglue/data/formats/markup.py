"""Slots that are marked inside a text.

Rasa writes [Paris](city), [NYC](city:New York) and [Paris]{"entity": "city", "role": "from"}. `_STYLES` has the others.
"""

import json
import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from dialoglue.data.row import Row
from dialoglue.kinds import KINDS_WITH_SPANS, Kind
from dialoglue.support.errors import InputError, counted, located
from dialoglue.support.notices import inform, warn
from dialoglue.types import Record
from dialoglue.types.example import Canonical

# A link in Markdown looks much the same, but has an address where the slot would be.
_WORDS, _NO_ADDRESS = r"\[(?P<words>[^\[\]\n]+)\]", r"(?!https?:|mailto:|www\.)"
_ENTITY = r"\{[^{}\n]*entity[^{}\n]*\}"
_MARKUP = re.compile(
    rf"{_WORDS}(?:\({_NO_ADDRESS}(?![^\s():]*/[^\s():]*\.)(?P<slot>[^\W\d][^\s():,\[\]]*)(?::(?P<value>[^()\n]*))?\)"
    rf"|(?P<json>{_ENTITY}|\[(?:\s*{_ENTITY},?)+\s*\]))"
)
"""In a table, where brackets may also be code."""
_ENDS_A_NAME = re.compile(r"[\w)\]]", re.ASCII)
_OBJECT = r'\{(?:"(?:[^"\\\n]|\\.)*+"|[^{}"\n])*+\}'
RASA_MARKUP = re.compile(
    rf"{_WORDS}(?:\({_NO_ADDRESS}(?P<slot>[^():\n]+)(?::(?P<value>(?:[^()\n]|\([^()\n]*\))*+))?\)"
    rf'|(?P<json>{_OBJECT}|\[(?:\s*{_OBJECT}\s*,?)+\s*\]|\[?\{{\s*"[^\n]*))'
)
"""In Rasa's own files, where an entity can have any name. The last form is an annotation that was cut short."""


class _Style(NamedTuple):
    """Another markup than Rasa's. Its pattern has the groups `words` and `slot`."""

    pattern: re.Pattern[str]
    least_share: float
    """In fewer of the texts, it is what people wrote."""
    is_telling: bool = True
    """If not, people write the like too, and a card has to say which it is."""


_NAME = r"(?P<slot>[^\W\d][\w.-]*)"
_HTML = "a|b|blockquote|body|code|del|div|em|font|h[1-6]|head|html|i|kbd|li|mark|ol|p|pre|s|script|small|span|strong|"
_HTML += "style|su[bp]|table|t[dhrt]|title|u|ul"
DIALOGFLOW_MARKUP = re.compile(rf"\((?P<words>(?:[^()]|\([^()]*\))+)\)\[(?P<entity>@[^\[\],]+),\s*{_NAME}\s*\]")
_STYLES = (
    _Style(re.compile(rf"\[{_NAME}\s:\s(?P<words>[^\[\]]+)\]"), 0.05),  # MASSIVE and SLURP.
    _Style(DIALOGFLOW_MARKUP, 0.0),
    _Style(re.compile(rf"\{{@{_NAME} ?= ?(?P<words>[^{{}}]+)\}}"), 0.0),  # LUIS.
    _Style(re.compile(rf"<(?!(?i:{_HTML})>){_NAME}>(?P<words>[^<>]+)</(?P=slot)>"), 0.2),
    _Style(
        re.compile(rf"""<(?!(?i:{_HTML}) )(\w+) (?i:type|name|label)=["']{_NAME}["']>(?P<words>[^<>]+)</\1>"""), 0.2
    ),
    _Style(re.compile(rf"\((?P<words>[^()]+)\)\[{_NAME}\]"), 0.3, is_telling=False),
    _Style(re.compile(r"\[(?P<slot>[a-z][a-z_.]+|[A-Z]+_[A-Z_]+) ?[:=] ?(?P<words>[^\[\]]+)\]"), 0.3, is_telling=False),
    _Style(re.compile(rf"\{{{_NAME} ?[:=] ?(?P<words>[^{{}}]+)\}}"), 0.3, is_telling=False),
    _Style(re.compile(rf"\{{(?P<words>[^{{}}|]+)\|{_NAME}\}}"), 0.2),  # Alexa.
)
_TEXTS_TO_TELL_BY = 1_000


def _other_style(rows: Sequence[Row]) -> tuple[_Style, Row] | None:
    """Find the other markup that a sample of the texts has, with the first row that has it."""
    sample = list(filter(_is_plain, rows[:: 1 + len(rows) // _TEXTS_TO_TELL_BY]))
    for style in _STYLES:
        marked = [row for row in sample if style.pattern.search(row.record["text"])]
        is_alone = len(marked) == 1 and style.least_share and len(sample) > 2
        if marked and not is_alone and len(marked) >= style.least_share * len(sample):
            return style, marked[0]
    return None


def _read_style(marked: str, style: _Style) -> Record:
    text, spans, read = "", [], 0
    for match in style.pattern.finditer(marked):
        text += marked[read : match.start()]
        words = match["words"].strip()
        spans.append({"slot": match["slot"], "start": len(text), "end": len(text) + len(words)})
        text, read = text + words, match.end()
    return {"text": text + marked[read:], "spans": spans}


def read_any_markup(marked: str) -> Record | None:
    """Give the bare text and its spans, in whichever style they are marked, or None if they are in none."""
    if has_markup(marked):
        return read_markup(marked)
    return next((_read_style(marked, style) for style in _STYLES if style.pattern.search(marked)), None)


def has_markup(text: object) -> bool:
    return isinstance(text, str) and "]" in text and _MARKUP.search(text) is not None


def has_markup_apart(text: str) -> bool:
    """Tell whether some markup stands apart from the word before it, unlike the brackets of code: `handlers[0](x)`."""
    return any(not _ENDS_A_NAME.match(text, match.start() - 1) or not match.start() for match in _MARKUP.finditer(text))


def read_markup(marked: str) -> Record:
    """Give the bare text and its spans."""
    text, entities = read_entities(marked, _MARKUP)
    spans = [
        {"slot": slot_name(entity), "start": entity["start"], "end": entity["end"]}
        | ({"value": entity["value"]} if isinstance(entity.get("value"), Canonical) and entity["value"] != "" else {})
        for entity in entities
    ]
    return {"text": text, "spans": spans}


def read_entities(marked: str, markup: re.Pattern[str]) -> tuple[str, list[Record]]:
    """Give the bare text, and its entities as Rasa's JSON has them."""
    text, entities, read = "", [], 0
    for match in markup.finditer(marked):
        text += marked[read : match.start()]
        place = {"start": len(text), "end": len(text) + len(match["words"])}
        inline = match["slot"] and {"entity": match["slot"].strip(), "value": match["value"] and match["value"].strip()}
        entities += [entity | place for entity in ([inline] if inline else _annotated(match["json"]))]
        text, read = text + match["words"], match.end()
    return text + marked[read:], entities


def slot_name(entity: Record) -> str:
    """Name an entity's slot, with its role: city.from."""
    return ".".join(filter(None, [entity["entity"], entity.get("role")]))


def _annotated(annotation: str) -> list[Record]:
    try:
        entities = json.loads(annotation)
        entities = entities if isinstance(entities, list) else [entities]
        if all(entity["entity"] and slot_name(entity) for entity in entities):
            return entities
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f'{annotation!r:.80} is not an annotation. Write {{"entity": "city"}}.')


_LEAST_MARKED_SHARE = 0.02
"""Among labelled texts, fewer with brackets are taken for code or links that happen to look like markup."""


def is_marked(rows: Sequence[Row], *, however_few: bool = False, is_data: bool = False) -> bool:
    """Tell whether the texts have markup. A task's data, which a card can speak for, is refused if a few only may."""
    marked = _marked(rows)
    if not marked and (found := _other_style(rows)):
        style, row = found
        if is_data and not (style.is_telling or however_few):
            raise InputError(
                f"{row.where}: many texts have what may be slot markup, such as {row.record['text']!r:.80}. If it is "
                "markup, write a card with options = { markup = true }; if it is part of the text, set markup to false."
            )
        return style.is_telling or however_few
    if not marked or however_few or len(marked) >= _LEAST_MARKED_SHARE * sum(map(_is_plain, rows)):
        return bool(marked)
    doubtful = [row for row in marked if has_markup_apart(row.record["text"])]
    if doubtful and is_data:
        raise InputError(
            f"{doubtful[0].where}: markup such as [Paris](city) is in only {counted(len(doubtful), 'row')}. If it is "
            "markup, write a card with options = { markup = true }; if it is part of the text, set markup to false."
        )
    if doubtful:
        warn(
            f"Markup such as [Paris](city) is left as text, since it is in only {counted(len(doubtful), 'row')}, "
            f"first {doubtful[0].where}."
        )
    return False


def parse_markup(rows: Sequence[Row], kind: Kind, wanted: bool | None = None, *, is_data: bool = False) -> None:
    """Take the markup out of the texts, if they have any. `wanted` is what a card says."""
    if wanted is not False and (kind.name == "slots" or is_marked(rows, however_few=bool(wanted), is_data=is_data)):
        _take_markup(rows, kind)


def _take_markup(rows: Sequence[Row], kind: Kind) -> None:
    """Remove the markup, which becomes spans if the kind has any."""
    has_spans = kind.name in KINDS_WITH_SPANS
    marked, read = _marked(rows), read_markup
    if not marked and (other := _other_style(rows)):
        marked = [row for row in filter(_is_plain, rows) if other[0].pattern.search(row.record["text"])]
        read = partial(_read_style, style=other[0])
    if marked and not has_spans:
        inform(
            f"Taking markup such as [Paris](city) out of {counted(len(marked), 'text')}, first {marked[0].where}. "
            "If it is part of what people wrote, write a card with options = { markup = false }."
        )
    for row in filter(_is_plain, rows) if has_spans else marked:
        with located(row.where):
            found = read(row.record["text"].strip())
        row.record.update(found if has_spans else {"text": found["text"]})


def _is_plain(row: Row) -> bool:
    """Tell whether a row has a text and no spans. A text with offsets into it has to stay as it is."""
    return isinstance(row.record.get("text"), str) and "spans" not in row.record


def _marked(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if has_markup(row.record.get("text")) and _is_plain(row)]
