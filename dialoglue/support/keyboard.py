"""The letters of a QWERTY keyboard."""

_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_PLACES = {letter: (row, column + row / 2) for row, keys in enumerate(_ROWS) for column, letter in enumerate(keys)}

NEIGHBOURS = {
    letter: "".join(other for other, (y, x) in _PLACES.items() if other != letter and abs(y - row) <= 1 >= abs(x - at))
    for letter, (row, at) in _PLACES.items()
}
"""The keys that touch each key."""
