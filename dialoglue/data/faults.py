"""What looks like a fault in a user's data, and a card can vouch for."""

from typing import Literal, get_args

Fault = Literal["conflicts", "empty_texts", "formulas", "minus_one", "offsets", "quotes", "spellings"]
FAULTS: tuple[Fault, ...] = get_args(Fault)


def card_to_keep(fault: Fault) -> str:
    """Word the remedy for data that is right as it is."""
    return f'write a card with options = {{ keep = ["{fault}"] }}'
