"""What the out-of-scope threshold costs, and what it catches, on a small task with ten validation rows.

Each seed takes ten rows of each of some intents. Their other training rows are scored, and those of the other intents
are out of scope. No test row is read.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path
from random import Random
from statistics import fmean

import dialoglue
from benchmarks.results.stored import store_figures
from benchmarks.studies.study_tasks import write_task
from dialoglue.kinds.base import intent_of
from dialoglue.types import Record, text_key

INTENTS = {"banking": 10, "clinc": 10, "hwu": 10, "snips-joint": 5}
RECIPES = "tfidf", "probe", "fast"
SHOTS = VALIDATION_ROWS = 10
SCORED_ROWS, OFF_TOPIC_ROWS = 600, 200
OUT_OF_SCOPE = "other"


def measure(name: str, recipe: str, seed: int, folder: Path) -> Record:
    task, random, by_intent = dialoglue.load_task(name), Random(seed), defaultdict(list)
    rows = list({text_key(row.text): row for row in task.split("train")}.values())
    random.shuffle(rows)
    for row in rows:
        by_intent[str(intent_of(task.kind, row.target))].append(row)
    intents = random.sample(sorted(by_intent), INTENTS[name])
    train = [row for intent in intents for row in by_intent[intent][:SHOTS]]
    rest = [row for intent in intents for row in by_intent[intent][SHOTS:]]
    random.shuffle(rest)
    validation, scored = rest[:VALIDATION_ROWS], rest[VALIDATION_ROWS:][:SCORED_ROWS]
    others = [row for row in rows if intent_of(task.kind, row.target) not in intents][:OFF_TOPIC_ROWS]
    off_topic = [task.kind.read(task.kind.write(row) | {"label": OUT_OF_SCOPE}) for row in others]
    card = write_task(folder, train, validation, scored + off_topic, task.kind.name, OUT_OF_SCOPE)
    model = dialoglue.fit(card, recipe, seed=seed)
    lost = [
        one["label"] == OUT_OF_SCOPE and one["ranking"][0]["label"] == intent_of(task.kind, row.target)
        for row, one in zip(scored, model.predict([row.text for row in scored]), strict=True)
    ]
    caught = [one["label"] == OUT_OF_SCOPE for one in model.predict([row.text for row in off_topic])]
    figures = {"cost": round(100 * fmean(lost), 2), "recall": round(100 * fmean(caught), 2)}
    return {"task": name, "recipe": recipe, "seed": seed, "threshold": model.threshold} | figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    results = []
    for seed in range(parser.parse_args().seeds):
        for name in INTENTS:
            for recipe in RECIPES:
                with tempfile.TemporaryDirectory() as folder:
                    results.append(measure(name, recipe, seed, Path(folder)))
                print(results[-1], flush=True)
    store_figures("threshold-cost", {"runs": results})


if __name__ == "__main__":
    main()
