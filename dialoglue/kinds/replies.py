"""The reader of replies: values written as text, and other spellings of a task's labels, slots and values."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from dialoglue.types import Schema
from dialoglue.types.states import DONTCARE, DONTCARE_SPELLINGS, domain_of

NOTHING = ("", "none", "null", "n/a")
"""What a reply says when it finds nothing."""
_FENCE = re.compile(r"(```|~~~)(?:[\w+-]*[ \t]*\r?\n|json\b)?(.+?)(?:\1|\Z)", re.DOTALL | re.IGNORECASE)
"""A reply may have been stopped before its closing fence."""
_NUMPY_SCALAR = re.compile(r"""np\.\w+\(('[^']*'|"[^"]*"|[^()]*)\)""")
_NUMPY_GAP = re.compile(r"""(?<=['"}])\s+(?=['"{])|(?<=[\d.])\s+(?=-?\d[\d.\s-]*\]$)""")
_QUOTES = ('""', "''", "``", "**", "\u201c\u201d", "\u2018\u2019", "\u00ab\u00bb")
_MULTIWOZ_NAMES = {"leave": "leaveAt", "arrive": "arriveBy"}
_TRUTH = {"true": ["yes"], "false": ["no"]}


def structure_in(given: Any) -> Any:
    """The list or dict that a text spells in JSON or as Python prints it. Anything else is returned as it is."""
    if isinstance(given, tuple | set | frozenset):
        return _as_list(given)
    if not isinstance(given, str):
        return given
    if (text := given.strip()) == "set()":
        return []
    if text[:1] + text[-1:] not in ("[]", "{}", "()"):
        return given
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    # NumPy prints an array without commas, and Python would join its strings.
    text = _NUMPY_GAP.sub(", ", _NUMPY_SCALAR.sub(r"\1", text))
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if isinstance(found := ast.literal_eval(text), list | dict | tuple | set):
            return found if isinstance(found, dict) else _as_list(found)
    return given


def _as_list(values: Collection[Any]) -> list[Any]:
    return list(values) if isinstance(values, list | tuple) else sorted(values, key=str)


def unfenced(text: str) -> str:
    """The content of the text's one Markdown code fence. With several, there is no telling which is meant."""
    return blocks[0][1].strip() if len(blocks := _FENCE.findall(text)) == 1 else text


def unquoted(text: str) -> str:
    text = text.strip()
    while len(text) > 1 and text[0] + text[-1] in _QUOTES:
        text = text[1:-1].strip()
    return text


def unwrapped(given: Any, names: Collection[str]) -> Any:
    """A reply without its code fence and quotes, and without one of the names as its key or heading."""
    value = _bare(given, names) if isinstance(given, str) else given
    inner = [value[key] for key in value if str(key).casefold() in names] if isinstance(value, Mapping) else []
    return inner[0] if len(inner) == 1 else value


def _bare(reply: str, names: Collection[str]) -> Any:
    text = unfenced(reply).strip()
    with suppress(ValueError, RecursionError):
        if (decoded := json.loads(text)) is None:
            return None
        text = decoded if isinstance(decoded, str) else text  # JSON that was encoded twice.
    heading, colon, rest = text.partition(":")
    return structure_in(unquoted(rest if colon and heading.casefold() in names else text))


def folded(name: str) -> str:
    """Without case and separators, except where those make another number: -1 is not 1, nor 1-2 12."""
    name = re.sub(r"(?<=\d)[\s_-]+(?=\d)|^-(?=\d)", "\0", name.strip())
    return re.sub(r"[\s_-]+", "", name).casefold()


class Names:
    def __init__(self, names: Iterable[str]) -> None:
        self._spellings: dict[str, set[str]] = {}
        for name in names:
            self._spellings.setdefault(folded(name), set()).add(name)

    def respelt(self, given: Any) -> Any:
        """The one name that differs from this only in case and separators, or else this."""
        matches = self._spellings.get(folded(given), ()) if isinstance(given, str) else ()
        return next(iter(matches)) if len(matches) == 1 else given

    def slot_values(self, state: Mapping[str, Any]) -> Iterator[tuple[str | None, str, Any]]:
        """Each value of a flat or nested state, after the key that it had (None if nested) and its slot."""
        for key, content in state.items():
            if isinstance(content, Mapping):
                yield from ((None, self._slot(f"{key}-{name}"), value) for name, value in content.items())
            else:
                yield key, self._slot(str(key)), content

    def _slot(self, given: str) -> str:
        if folded(given) in self._spellings:
            return self.respelt(given)
        domain, name = domain_of(given), given.partition("-")[2]
        forms = (f"{domain}-{_MULTIWOZ_NAMES.get(name, name)}", f"{domain}-book_{name}")
        return next((self.respelt(form) for form in forms if len(self._spellings.get(folded(form), ())) == 1), given)


def written_form(slot: str, value: str, schema: Schema) -> str:
    """The value as the task writes it, if it is one of the words for a categorical value or for dontcare."""
    if value in DONTCARE_SPELLINGS:
        return DONTCARE
    spoken = schema.spoken.get(slot, _TRUTH if set(schema.values.get(slot, ())) == set(_TRUTH) else {})
    return next((written for written, words in spoken.items() if value in words), value)
