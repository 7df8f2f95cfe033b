"""Labels' names as text."""

import re


def in_words(name: str) -> str:
    """A label as an encoder reads it best: "card_arrival" and "CardArrival" become "card arrival"."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().split())
