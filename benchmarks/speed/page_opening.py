"""How long the report's page takes to open with 100 runs, in the `chromium` on the path."""

import shutil
import tempfile
import time
from pathlib import Path
from random import Random
from statistics import median

from playwright.sync_api import sync_playwright

import dialoglue
from benchmarks.speed.large_data import write_rows

TASKS, MODELS = 10, 10
ROWS, LABELS = 3_000, 77
REPEATS = 5


def store_runs(folder: Path) -> None:
    """Store runs that get 5% to 50% of the rows wrong. Each is a model of its own, for the longest leaderboard."""
    random = Random(0)
    for number in range(TASKS):
        (data := folder / f"task-{number}").mkdir()
        write_rows(data / "test.csv", ROWS, LABELS)
        rows = dialoglue.export(task := dialoglue.load_task(data))
        for model in range(MODELS):
            sources = (random.choice(rows) if random.random() < (model + 1) / 20 else row for row in rows)
            given = [{"id": row["id"], "label": one["label"]} for row, one in zip(rows, sources, strict=True)]
            dialoglue.store_score(task, given, name=f"model-{model}", out=folder / "runs")


def opening_times(path: Path) -> tuple[float, float]:
    """Time a new browser until it has painted the leaderboard, and then the model with the most errors."""
    painted = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector(".board")
        page.evaluate(painted)
        opened = time.perf_counter()
        page.get_by_role("link", name=f"model-{MODELS - 1}", exact=True).first.click()
        page.wait_for_selector(".rows > li")
        page.evaluate(painted)
        return opened - start, time.perf_counter() - opened


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        store_runs(folder := Path(name))
        start = time.perf_counter()
        dialoglue.write_report(folder / "runs", path := folder / "report.html")
        writing = time.perf_counter() - start
        opening, to_model = map(median, zip(*(opening_times(path) for _ in range(REPEATS)), strict=True))
        found = {
            "runs": TASKS * MODELS,
            "megabytes": round(path.stat().st_size / 1e6, 1),
            "writing_seconds": round(writing, 1),
            "opening_seconds": round(opening, 2),
            "model_seconds": round(to_model, 2),
        }
    print(found)


if __name__ == "__main__":
    main()
