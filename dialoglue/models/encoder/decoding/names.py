"""Labels' names as text."""

import re


def in_words(name: str) -> str:
    """A label as an encoder reads it best: "card_arrival" and "CardArrival" become "card arrival"."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().split())


def slot_in_words(slot: str) -> str:
    """Without a numbered service such as Buses_1, which no other task's slots have."""
    return in_words(re.sub(r"^[A-Za-z]+_\d+-", "", slot))
