"""How sure `fast` and `fast-self` are of intents that they do not know, when the log has texts of those.

A third of `hwu`'s intents lose their labelled rows. Each seed withholds other intents.
"""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import fmean

import dialoglue
from benchmarks.results.stored import RESULTS
from benchmarks.studies.study_tasks import write_task
from dialoglue.support.files import write_json
from dialoglue.types import Example, Record

SURE = 0.9
SIZES = {"large": (None, None), "small": (1_800, 40)}
"""The most texts in the log, and the most validation rows."""


def measure(size: str, seed: int, split: str, folder: Path) -> Record:
    task, random = dialoglue.load_task("hwu"), Random(seed)
    withheld = set(random.sample(task.schema.labels, len(task.schema.labels) // 3))

    def known(rows: Sequence[Example]) -> list[Example]:
        return [row for row in rows if row.target not in withheld]

    train = known([task.kind.read(row) for row in dialoglue.export("hwu", "train", setting="few")])
    log, validation = list(task.split("train")), list(task.split("validation"))
    random.shuffle(log)
    random.shuffle(validation)
    if split == "test":
        scored = task.split("test")
    else:
        scored, validation = validation[::2], validation[1::2]
    log, validation = log[: SIZES[size][0]], known(validation)[: SIZES[size][1]]
    card = write_task(folder, train, validation, scored)
    (folder / "log.txt").write_text("".join(f"{row.text}\n" for row in log), encoding="utf-8")
    result: Record = {"size": size, "seed": seed, "texts": len(log), "validation_rows": len(validation)}
    for recipe, logs in (("fast", []), ("fast-self", [folder / "log.txt"])):
        model = dialoglue.fit(card, recipe, seed=seed, unlabelled_file=logs)
        answers = list(zip(scored, model.predict([row.text for row in scored]), strict=True))
        old, new = ([pair for pair in answers if (pair[0].target in withheld) == is_new] for is_new in (False, True))
        result[recipe] = {
            "accuracy": round(100 * fmean(one["label"] == row.target for row, one in old), 2),
            "sure_of_known": round(100 * fmean(one["confidence"] > SURE for _, one in old), 2),
            "sure_of_unknown": round(100 * fmean(one["confidence"] > SURE for _, one in new), 2),
        }
    return result | {"rounds": model.training["self_training"]["rounds"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--split", choices=("test", "validation"), default="test", help="Only test is stored.")
    chosen, results = parser.parse_args(), []
    for seed in range(chosen.seeds):
        for size in SIZES:
            with tempfile.TemporaryDirectory() as folder:
                results.append(measure(size, seed, chosen.split, Path(folder)))
            print(results[-1], flush=True)
    if chosen.split == "test":
        write_json(RESULTS / "unknown-intents.json", results)


if __name__ == "__main__":
    main()
