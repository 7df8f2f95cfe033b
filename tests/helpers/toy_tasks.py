"""Small tasks, written to disk as a user would write them."""

import itertools
import json

from dialoglue.types.trees import parse_tree


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def write_card(folder, kind, train, validation=None, test=None, extra="", name="toy"):
    splits = {"train": train, "validation": validation or train, "test": test or train}
    for split, records in splits.items():
        write_lines(folder / f"{name}-{split}.jsonl", records)
    files = "".join(f'{split}.files = ["{name}-{split}.jsonl"]\n' for split in splits)
    published = "" if validation and test else "published = true\n"  # Its splits repeat the training rows.
    (folder / f"{name}.toml").write_text(f'kind = "{kind}"\n{published}{extra}\n[splits]\n{files}')
    return folder / f"{name}.toml"


def slot_row(text, *values, **fields):
    """A record whose spans are given as (slot, the value's text)."""
    spans = [{"slot": slot, "start": text.index(v), "end": text.index(v) + len(v)} for slot, v in values]
    return {"text": text, "spans": spans, **fields}


def parse_row(tree):
    return {"text": " ".join(parse_tree(tree).words), "parse": tree}


def write_parse_task(folder):
    places = ["the museum", "the park", "[IN:FIND [SL:OWNER my ] station ]", "[IN:FIND [SL:OWNER our ] library ]"]
    frames = [
        "[IN:ROUTE ride to [SL:TO {place} ] at [SL:TIME {time} ] ]",
        "[IN:ROUTE at [SL:TIME {time} ] go from [SL:FROM {place} ] ]",
        "[IN:PRICE how much to [SL:TO {place} ] ]",
    ]
    combinations = itertools.product(frames, places, ["noon", "two", "half past ten"])
    rows = [parse_row(frame.format(place=place, time=time)) for frame, place, time in combinations]
    return write_card(folder, "parse", rows)


def dialogue(name, *states):
    """A record for each turn's state."""
    return [{"dialogue": name, "turn": turn, "text": "hello", "state": state} for turn, state in enumerate(states)]


def multiwoz_log(*turns):
    """A log in MultiWOZ's layout, from each user's text and the hotel's (semi, book) after it."""
    return {
        "log": [
            entry
            for number, (text, semi, book) in enumerate(turns)
            for entry in (
                {"text": text, "metadata": {}},
                {"text": f"reply {number}", "metadata": {"hotel": {"semi": semi, "book": {"booked": [], **book}}}},
            )
        ]
    }
