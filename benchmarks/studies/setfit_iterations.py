"""SetFit's accuracy on HWU64's validation rows, by its iterations. Run `make peers` first."""

import tempfile
from contextlib import chdir

from benchmarks.machine import describe_origin
from benchmarks.results.stored import RESULTS
from benchmarks.speed.peers import SETFIT, by_peer
from dialoglue.support.files import write_json

_ITERATIONS = ("1", "2", "5", "10", "20")
"""The last is the number in SetFit's paper."""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        accuracies = {count: by_peer(SETFIT, 0, "validation", [count])["score"] for count in _ITERATIONS}
    write_json(RESULTS / "setfit-iterations.json", {**describe_origin(), "validation_accuracy": accuracies})


if __name__ == "__main__":
    main()
