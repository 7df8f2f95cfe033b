"""Whether lookup lists help `fast`: a small Rasa project made of SNIPS rows, scored on SNIPS' validation rows.

The lists hold the slot values of all SNIPS' training rows, as a catalogue would.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import dialoglue
from benchmarks.results.stored import RESULTS
from dialoglue.support.files import write_json

TASK, ROWS = "snips-joint", 140


def _project(path: Path, rows: list[dict[str, Any]], lists: dict[str, set[str]]) -> Path:
    examples = [
        {
            "text": row["text"],
            "intent": row["label"],
            "entities": [{"entity": span["slot"], "start": span["start"], "end": span["end"]} for span in row["spans"]],
        }
        for row in rows
    ]
    tables = [{"name": slot, "elements": sorted(values)} for slot, values in lists.items()]
    write_json(path, {"rasa_nlu_data": {"common_examples": examples, "lookup_tables": tables}})
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    seeds, results = parser.parse_args().seeds, []
    train, lists = dialoglue.export(TASK, "train"), defaultdict(set)
    for row in train:
        for span in row["spans"]:
            lists[span["slot"]].add(row["text"][span["start"] : span["end"]])
    inputs = dialoglue.export(TASK, "validation", labels=False)
    for seed in range(seeds):
        rows = train[seed * ROWS : (seed + 1) * ROWS]
        for has_lists in (False, True):
            began = time.process_time()
            with tempfile.TemporaryDirectory() as folder:
                model = dialoglue.fit(_project(Path(folder, "nlu.json"), rows, lists if has_lists else {}), seed=seed)
            metrics = dialoglue.score(TASK, model.predict(inputs), split="validation")["metrics"]
            scores = {name: round(metrics[name], 2) for name in ("micro_f1", "accuracy", "frame_accuracy")}
            results.append({"seed": seed, "lists": has_lists, **scores, "cpu_s": round(time.process_time() - began)})
            print(results[-1], flush=True)
            write_json(RESULTS / "lookup-effect.json", results)


if __name__ == "__main__":
    main()
