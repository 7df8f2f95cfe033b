"""Other systems' names for a task's labels, slots and categorical values."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from dialoglue.types import Schema
from dialoglue.types.states import DONTCARE, DONTCARE_SPELLINGS, domain_of

_MULTIWOZ_NAMES = {"leave": "leaveAt", "arrive": "arriveBy"}
_TRUTH = {"true": ["yes"], "false": ["no"]}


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
