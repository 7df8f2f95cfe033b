"""Whether pretraining helps `fast` in the few-shot setting, on validation data."""

import argparse
import tempfile

import dialoglue
from benchmarks.results.stored import RESULTS
from dialoglue.cli.flags import assigned
from dialoglue.support.files import write_json

TASKS = ("hwu", "dstc8")
CHANGES: tuple[list[str], ...] = ([], ["pre=true"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    seeds, rows = parser.parse_args().seeds, []
    for task in TASKS:
        for changes in CHANGES:
            with tempfile.TemporaryDirectory() as out:
                keys = assigned(changes)
                runs = dialoglue.run(task, setting="few", split="validation", seeds=seeds, options=keys, out=out)[
                    "runs"
                ]
            metric = runs[0]["main_metric"]
            scores = [round(run["metrics"][metric], 2) for run in runs]
            rows.append({"task": task, "main_metric": metric, "set": changes, "scores": scores})
            print(rows[-1], flush=True)
            write_json(RESULTS / "pretraining-effect.json", rows)


if __name__ == "__main__":
    main()
