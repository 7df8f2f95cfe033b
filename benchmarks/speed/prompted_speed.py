"""How much sooner 16 workers finish than one, against a mock server that takes 200 ms a reply.

`run` is a whole `dialoglue.run` of `prompted` with an empty cache, after one that imports the libraries. `requests`
is the part of it from the first request to the last reply.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import dialoglue
from benchmarks.mock_server import MODEL, MockServer
from dialoglue.support.files import write_json_lines
from dialoglue.types import Record

REPLY_SECONDS = 0.2
WORKERS = (1, 16)
LEAST_TIMES_SOONER = 10


def seconds_for(rows: int, workers: int) -> dict[str, float]:
    """Time a run on the demo's training rows, and on test rows that are numbered so that no request repeats."""
    arrivals: list[float] = []

    def slowly(body: Record) -> str:
        arrivals.append(time.monotonic())
        time.sleep(REPLY_SECONDS)
        return '{"label": "find_dock"}'

    train = dialoglue.export("demo-intents", "train")
    test = [
        {"text": f"{train[n % len(train)]['text']} ({n})", "label": train[n % len(train)]["label"]} for n in range(rows)
    ]
    with tempfile.TemporaryDirectory() as name, MockServer(slowly) as server:
        os.environ["DIALOGLUE_HOME"], folder = name, Path(name)
        splits = {"train": train, "validation": dialoglue.export("demo-intents", "validation"), "test": test}
        for split, records in splits.items():
            write_json_lines(folder / "data" / f"{split}.jsonl", records)
        options, started = {"url": server.url, "name": MODEL, "workers": workers}, time.monotonic()
        dialoglue.run(folder / "data", "prompted", options=options, out=folder / "runs")
        if len(server.bodies) != rows:
            raise ValueError(f"{len(server.bodies)} requests came for {rows} rows.")
        requests = max(arrivals) - min(arrivals) + REPLY_SECONDS
        return {"run": round(time.monotonic() - started, 2), "requests": round(requests, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=480)
    rows = parser.parse_args().rows
    seconds_for(4, 4)
    one, many = (seconds_for(rows, workers) for workers in WORKERS)
    sooner = {part: round(one[part] / many[part], 1) for part in one}
    result = {"rows": rows, "seconds": dict(zip(WORKERS, (one, many), strict=True)), "times_sooner": sooner}
    print(result)
    if sooner["run"] < LEAST_TIMES_SOONER:
        raise SystemExit(f"{WORKERS[1]} workers should finish at least {LEAST_TIMES_SOONER} times sooner.")


if __name__ == "__main__":
    main()
