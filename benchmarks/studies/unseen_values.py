"""How many values that training never showed a tracker finds, on dialogues generated from unseen_values.toml."""

import argparse
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from random import Random

import dialoglue
from benchmarks.machine import clean_origin
from benchmarks.results.stored import RESULTS
from dialoglue.models.trained import TrainedModel
from dialoglue.support.files import write_json, write_json_lines
from dialoglue.types import Record

PARTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
STORED = RESULTS / "unseen-values.json"
DIALOGUES = {"train": 150, "validation": 60, "test": 150}
WRITTEN, LOWER = "written", "lower"
CASES = {WRITTEN: (WRITTEN, LOWER), LOWER: (LOWER,)}
"""For each letter case of the training text, those of the text that is scored."""


def wordings(split: str, topic: str, role: str) -> list[str]:
    if split == "validation":
        return list(PARTS[split][topic][role])
    return [one for place, one in enumerate(PARTS[topic][role]) if (place % 3 == 2) == (split == "test")]


def dialogue(name: str, split: str, random: Random) -> Iterator[Record]:
    """Generate a dialogue in which each slot is volunteered or asked for, one is set twice, and one turn is idle."""

    def wording(topic: str, role: str) -> str:
        return random.choice(wordings(split, topic, role))

    slots = random.sample(list(PARTS["slots"]), len(PARTS["slots"]))
    slots.append(slots[0])
    slots.insert(random.randint(1, len(slots)), "")
    state: dict[str, str] = {}
    for turn, slot in enumerate(slots):
        system, text = wording("neutral", "system") if turn else "", wording("neutral", "user")
        if slot:
            is_asked = turn and slot not in state and random.random() < 0.4
            state[slot] = random.choice(PARTS[slot][split])
            system = wording(slot, "asked") if is_asked else system
            text = (wording("neutral", "answers") if is_asked else wording(slot, "said")).format(state[slot])
        yield {"dialogue": name, "turn": turn, "system": system, "text": text, "state": dict(state)}


def in_lower_case(turn: Record) -> Record:
    state = {slot: value.lower() for slot, value in turn["state"].items()}
    return turn | {"system": turn["system"].lower(), "text": turn["text"].lower(), "state": state}


def write_task(folder: Path, case: str) -> Path:
    card = ['kind = "state"', "[slots]", *(f'{slot} = "{about}"' for slot, about in PARTS["slots"].items()), "[splits]"]
    for split, count in DIALOGUES.items():
        random = Random(split)
        turns = [turn for number in range(count) for turn in dialogue(f"{split}-{number}", split, random)]
        write_json_lines(folder / f"{case}-{split}.jsonl", map(in_lower_case, turns) if case == LOWER else turns)
        card.append(f'{split}.files = ["{case}-{split}.jsonl"]')
    (folder / f"{case}.toml").write_text("\n".join(card), encoding="utf-8")
    return folder / f"{case}.toml"


def measure(model: TrainedModel, task: Path, split: str) -> Record:
    """Score the tracker. A value counts once, in the turn that sets it."""
    rows = dialoglue.export(task, split)
    predictions = model.predict([{key: row[key] for key in row if key != "state"} for row in rows])
    found, earlier = [], dict[str, str]()
    for gold, predicted in zip(rows, predictions, strict=True):
        new = gold["state"].items() - (earlier.items() if gold["turn"] else set())
        found += [predicted["state"].get(slot) == value for slot, value in new]
        earlier = gold["state"]
    joint = dialoglue.score(task, predictions, split=split)["metrics"]["joint_goal_accuracy"]
    return {"values": len(found), "recall": 100 * sum(found) / len(found), "joint_goal_accuracy": joint}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="Change a key of `fast`.")
    parser.add_argument("--source", help="A stored tracker to go on from.")
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    chosen = parser.parse_args()
    origin, options = clean_origin(), dict(change.split("=") for change in chosen.set)
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        tasks = {case: write_task(Path(folder), case) for case in CASES}
        for trained_on, scored_on in CASES.items():
            model = dialoglue.fit(tasks[trained_on], options=options, setting=dialoglue.Setting(source=chosen.source))
            for case in scored_on:
                runs.append({"trained_on": trained_on, "scored_on": case} | measure(model, tasks[case], chosen.split))
                print(runs[-1], flush=True)
    if chosen.split == "test" and not chosen.set and not chosen.source:
        write_json(STORED, [run | origin for run in runs])


if __name__ == "__main__":
    main()
