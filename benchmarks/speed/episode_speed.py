"""How long 600 episodes of CLINC150 take with `probe`, and with `majority`, which shows what is not the model's."""

import tempfile
import time
from typing import Any

import dialoglue

SETTING = dialoglue.Setting(ways=5, shots=5, episodes=600)


def measured(model: str) -> dict[str, Any]:
    """Time one whole `run`, with the import of its libraries."""
    with tempfile.TemporaryDirectory() as out:
        start, start_cpu = time.perf_counter(), time.process_time()
        (run,) = dialoglue.run("clinc", model, setting=SETTING, out=out)["runs"]
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - start_cpu
    return {
        "seconds": round(seconds, 1),
        "cpu_seconds": round(cpu_seconds, 1),
        "accuracy": round(run["metrics"]["accuracy"], 2),
        "interval": [round(limit, 2) for limit in run["interval"]],
    }


def main() -> None:
    dialoglue.load_task("clinc").split("train")  # Its download is not timed.
    for model in ("majority", "probe"):
        print(SETTING, model, measured(model))


if __name__ == "__main__":
    main()
