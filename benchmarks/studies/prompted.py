"""Flan-T5-base alone and in `cascade`, beside `fast`, on 300 test rows of HWU64 in the setting `few`.

Finished runs and cached replies are reused.
"""

import argparse
import gzip
import json
from pathlib import Path

import dialoglue
from benchmarks.results.stored import RESULTS, store_figures
from dialoglue.support.files import read_json_lines
from dialoglue.types import Record

TASK = "hwu"
ROWS = 300
OPTIONS: dict[str, Record] = {
    "prompted": {"name": "google/flan-t5-base", "url": "", "shortlist": 10},
    "cascade": {"name": "google/flan-t5-base", "url": ""},
}
PREDICTIONS = RESULTS / "prompted.jsonl.gz"


def measure(task: str, recipe: str, out: Path) -> tuple[Record, list[Record]]:
    """Run the model, and give its result and its predictions without the texts."""
    (run,) = dialoglue.run(task, recipe, setting="few", limit=ROWS, options=OPTIONS[recipe], out=out)["runs"]
    kept = {key: run[key] for key in ("task", "model", "signature", "rows", "interval", "recipe", "versions")}
    kept |= {key: run["training"][key] for key in ("template_sha256", "usage")}
    kept |= {"accuracy": run["metrics"]["accuracy"], "cascade": run["tables"].get("cascade")}
    predictions = [
        {"task": task, "model": recipe, **{key: record[key] for key in ("id", "label", "first") if key in record}}
        for _, record in read_json_lines(Path(run["dir"]) / "predictions.jsonl")
    ]
    print(task, recipe, f"{kept['accuracy']:.2f}", kept["usage"], flush=True)
    return kept, predictions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, help="A folder that keeps the runs.")
    out = parser.parse_args().runs
    results, predictions = zip(*(measure(TASK, recipe, out) for recipe in OPTIONS), strict=True)
    store_figures("prompted", {"results": results})
    lines = "".join(json.dumps(record) + "\n" for records in predictions for record in records)
    PREDICTIONS.write_bytes(gzip.compress(lines.encode(), mtime=0))


if __name__ == "__main__":
    main()
