"""Recognising a schema's names in what a language model writes."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

_NOT_A_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_QUOTED = re.compile(r"""(?<!\w)(?:\*\*|["'`\u201c])([^\n]+?)(?:\*\*|["'`\u201d])(?!\w)""")
_STATED = re.compile(r"(?:\bis|:) (?=([^.,:;!\n]+))")
_CLAUSE_END = re.compile(r"[.,;!?\n]|\bbut\b")
_DENIAL = re.compile(r"\b(not|cannot|never|neither|nor|none|unable|\w+n t)\b")


def _words(name: str) -> str:
    return " ".join(_NOT_A_WORD.sub(" ", name).lower().split())


class Names:
    """Case and punctuation do not count, unless they are all that tells two names apart."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {name: _words(name) for name in names}
        uses = Counter(words.replace(" ", "") for words in self._names.values())
        self._loose = {key: name for name, words in self._names.items() if uses[key := words.replace(" ", "")] == 1}
        self._loose.pop("", None)

    def in_words(self, name: str) -> str:
        """As a small model reads it best: "card arrival" for card_arrival."""
        words = self._names.get(name, "")
        return words if words.replace(" ", "") in self._loose else name

    def find(self, written: str) -> str | None:
        exact = (form for form in (written, written.strip().strip("\"'`*.")) if form in self._names)
        return next(exact, None) or self._loose.get(_words(written).replace(" ", ""))

    def mentioned(self, prose: str) -> list[str]:
        """A name does not count where it is a part of a longer one, or in a clause that denies something."""
        clauses = [self._names_in(clause) for clause in _CLAUSE_END.split(self._without_others_words(prose))]
        return list(dict.fromkeys(name for found, rest in clauses if not _DENIAL.search(rest) for name in found))

    def _names_in(self, clause: str) -> tuple[list[str], str]:
        """With its other words."""
        rest, found = f" {_words(clause)} ", []
        for name in sorted(self._loose.values(), key=lambda name: -len(self._names[name])):
            rest, count = re.subn(rf"(?<= ){re.escape(self._names[name])}(?= )", "|", rest)
            found += [name] * bool(count)
        return found, rest

    def _without_others_words(self, prose: str) -> str:
        """A reply may quote the text, whose denials are not the reply's. A name's own dots end no clause."""
        prose = _QUOTED.sub(lambda quoted: quoted[0] if self.find(quoted[1]) else " ", prose)
        return re.sub(r"(?<=\w)\.(?=\w)", " ", prose)

    def meant(self, prose: str, among: Collection[str]) -> list[str]:
        """Those that the prose states or quotes, or else names. "No idea" does not name the intent `no`."""
        affirmed = self.mentioned(prose)
        denied = set(self._names_in(prose)[0]).difference(affirmed)
        for marking in (_STATED, _QUOTED):
            found = filter(None, map(self.find, marking.findall(prose)))
            if marked := dict.fromkeys(name for name in found if name not in denied):
                return list(marked)
        named = [name for name in affirmed if name in among]
        if len(named) == 1 and " " not in (word := self._names[named[0]]):
            return named if any(_words(part).split()[-1:] == [word] for part in re.split(r"[.,;!\n]", prose)) else []
        return named
