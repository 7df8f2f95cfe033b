"""How many of the labels that are swapped at random `audit` finds, and how many cleanlab does.

python -m benchmarks label_swaps writes results/label-swaps.json. It needs `pip install cleanlab`.
"""

import random
import tempfile
from collections.abc import Collection, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.results.stored import store_figures
from dialoglue import Example, audit, fit, load_task
from dialoglue.models.sharing import sharing
from dialoglue.support.files import write_json_lines
from dialoglue.types import Record

SEEDS = range(100, 110)
"""Of the swaps. Nothing was tuned on these draws."""
SWAPPED_SHARE = 0.05
_PENALTIES = 30, 1
"""The inverse ones of `probe`, and of scikit-learn by default."""


def with_swaps(rows: Sequence[Example], seed: int) -> tuple[list[str], set[int]]:
    """Swap some labels for others that are equally likely, and give all labels and the places of the swaps."""
    generator, labels = random.Random(seed), [row.target for row in rows]
    known, swapped = sorted(set(labels)), generator.sample(range(len(rows)), round(SWAPPED_SHARE * len(rows)))
    for place in swapped:
        labels[place] = generator.choice([label for label in known if label != labels[place]])
    return labels, set(swapped)


def found(ranked: Sequence[int], listed: Collection[int], swapped: set[int]) -> Record:
    return {
        "among_top": len(swapped.intersection(ranked[: len(swapped)])),
        "listed": len(listed),
        "among_listed": len(swapped.intersection(listed)),
    }


def by_audit(path: Path, rows: Sequence[Example], swapped: set[int]) -> Record:
    suspects = {int(suspect["id"]): suspect for suspect in audit(path)["suspects"]}
    restored = sum(suspects[at]["suggested"] == rows[at].target for at in swapped.intersection(suspects))
    return found(list(suspects), suspects, swapped) | {"restored": restored}


def by_cleanlab(vectors: NDArray[np.float32], labels: Sequence[str], swapped: set[int], penalty: float) -> Record:
    """Run cleanlab's default ranking and filter, on the probabilities of five folds of logistic regression."""
    from cleanlab.filter import find_label_issues  # type: ignore[import-not-found, unused-ignore]
    from cleanlab.rank import get_label_quality_scores  # type: ignore[import-not-found, unused-ignore]
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    numbers = np.unique(labels, return_inverse=True)[1]
    model, folds = LogisticRegression(C=penalty, max_iter=1000), StratifiedKFold(5, shuffle=True, random_state=0)
    chances = cross_val_predict(model, vectors, numbers, cv=folds, method="predict_proba")
    ranked = np.argsort(get_label_quality_scores(numbers, chances), kind="stable").tolist()
    return found(ranked, np.flatnonzero(find_label_issues(numbers, chances, n_jobs=1)).tolist(), swapped)


def main() -> None:
    rows, runs = load_task("hwu").split("validation"), []
    with tempfile.TemporaryDirectory() as folder, sharing():
        path = Path(folder, "rows.jsonl")
        for seed in SEEDS:
            labels, swapped = with_swaps(rows, seed)
            write_json_lines(path, ({"id": at, "text": row.text, "label": labels[at]} for at, row in enumerate(rows)))
            systems = {"audit": by_audit(path, rows, swapped)}
            vectors = fit(load_task(path, card={"options": {"keep": ["conflicts"]}}), "probe").encode(rows)
            for penalty in _PENALTIES:
                systems[f"cleanlab, C = {penalty}"] = by_cleanlab(vectors, labels, swapped, penalty)
            runs.append({"seed": seed, "swaps": len(swapped), "systems": systems})
            print(runs[-1], flush=True)
    store_figures("label-swaps", {"rows": len(rows), "cleanlab": version("cleanlab"), "runs": runs})


if __name__ == "__main__":
    main()
