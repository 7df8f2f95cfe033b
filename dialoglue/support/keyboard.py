"""The letters of a QWERTY keyboard."""

_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_PLACES = {letter: (row, column + row / 2) for row, keys in enumerate(_ROWS) for column, letter in enumerate(keys)}


def _touch(letter: str, other: str) -> bool:
    (row, column), (other_row, other_column) = _PLACES[letter], _PLACES[other]
    return letter != other and abs(row - other_row) <= 1 and abs(column - other_column) <= 1


NEIGHBOURS = {letter: "".join(other for other in _PLACES if _touch(letter, other)) for letter in _PLACES}
"""The keys that touch each key."""
