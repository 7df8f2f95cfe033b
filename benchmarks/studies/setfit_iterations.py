"""SetFit's accuracy on HWU64's validation rows, by its iterations. Run `make peers` first."""

import tempfile
from contextlib import chdir

from benchmarks.results.stored import store_figures
from benchmarks.speed.peers import SETFIT, by_peer

_ITERATIONS = ("1", "2", "5", "10", "20")
"""The last is the number in SetFit's paper."""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        accuracies = {count: by_peer(SETFIT, 0, "validation", [count])["score"] for count in _ITERATIONS}
    store_figures("setfit-iterations", {"validation_accuracy": accuracies})


if __name__ == "__main__":
    main()
