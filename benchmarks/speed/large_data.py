"""Time and memory of `check` and `score` at 100,000 and 1,000,000 rows, and of training on 5,000 intents."""

import json
import tempfile
from pathlib import Path
from random import Random

from benchmarks.results.record import DIALOGLUE, measure
from benchmarks.results.stored import RESULTS
from dialoglue.support.files import write_json

SIZES = (100_000, 1_000_000)
INTENTS = 5_000
_WORDS = [f"{first}{vowel}{last}" for first in "bcdfghlmprst" for vowel in "aeiou" for last in "bdgnpt"]


def write_rows(path: Path, rows: int, labels: int) -> None:
    random = Random(0)
    lines = (f"{' '.join(random.choices(_WORDS, k=10))},intent_{number % labels}\n" for number in range(rows))
    with path.open("w") as file:
        file.write("text,label\n")
        file.writelines(lines)


def main() -> None:
    found = []

    def run(work: str, rows: int, *arguments: object) -> None:
        found.append({"work": work, "rows": rows, **measure([*DIALOGLUE, *map(str, arguments)])[1]})
        print(found[-1], flush=True)

    with tempfile.TemporaryDirectory() as name:
        folder, answers = Path(name, "task"), Path(name, "answers.jsonl")
        folder.mkdir()
        for rows in SIZES:
            write_rows(folder / "test.csv", rows, 100)
            with answers.open("w") as file:
                file.writelines(
                    json.dumps({"id": f"test-{n}", "label": f"intent_{n % 50}"}) + "\n" for n in range(rows)
                )
            run("check", rows, "check", folder / "test.csv")
            run("score", rows, "score", folder, answers)
        write_rows(folder / "train.csv", 2 * INTENTS, INTENTS)
        write_rows(folder / "test.csv", 500, INTENTS)
        write_rows(folder / "validation.csv", 500, INTENTS)
        run(
            f"run, {INTENTS:,} intents, 100 steps",
            2 * INTENTS,
            "run",
            folder,
            "--set=max_steps=100",
            "--out",
            Path(name, "runs"),
        )
    write_json(RESULTS / "large-data.json", found)


if __name__ == "__main__":
    main()
