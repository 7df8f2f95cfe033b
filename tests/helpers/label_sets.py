"""Model-written rows with several intents."""

from itertools import combinations

from helpers.toy_tasks import slot_row

PHRASES = {"repair": "fix the wheel", "billing": "refund my money", "dock": "find a station"}
SETS = [list(labels) for size in range(3) for labels in combinations(PHRASES, size)]
ROWS = [
    {"text": " and ".join([opening, *map(PHRASES.get, labels)]), "labels": labels}
    for opening in ("hello", "please", "now", "today")
    for labels in SETS
]
WITH_SPANS = [slot_row(f"{row['text']} at noon", ("time", "noon"), labels=row["labels"]) for row in ROWS]
