"""How well each candidate for `in_scope` tells a task's other intents, which are near misses, from the trained ones.

`fast` trains without a quarter of the intents, and without a quarter of the others' rows. No test row is read.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

import dialoglue
from benchmarks.results.stored import RESULTS
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.in_scope import Scope, Vectors
from dialoglue.models.recipes import resolve_recipe
from dialoglue.models.trained import TrainedModel
from dialoglue.support.files import write_json

TASKS = ("hint3-sofmattress", "hint3-curekart", "hint3-powerplay11")


def embedded(name: str) -> dict[str, Any]:
    """Embed the training rows, and then those held out."""
    task, random = dialoglue.load_task(name), Random(0)
    rows = [*task.split("train"), *task.split("validation")]
    labels = sorted({row.target for row in rows})
    unseen = set(random.sample(labels, len(labels) // 4))
    random.shuffle(rows)
    train: list[dialoglue.Example] = []
    held: list[dialoglue.Example] = []
    counts: Counter[str] = Counter()
    for row in rows:
        counts[row.target] += 1
        (held if row.target in unseen or counts[row.target] % 4 == 0 else train).append(row)
    schema = replace(task.schema, labels=tuple(sorted({row.target for row in train})))
    model: Any = TrainedModel.fitted(resolve_recipe("fast", "intent"), dialoglue.Stage(train, [], [], schema, 0))
    frozen = Backbone.open(model.recipe.encoder, model.recipe.options.max_tokens)
    return model.estimator.network.scope_vectors(train + held)._asdict() | {
        "frozen": frozen.embed(frozen.tokenizer.sequences([row.text for row in train + held])).numpy(),
        "labels": [row.target for row in train],
        "is_inside": [row.target not in unseen for row in held],
        "confidence": [prediction["confidence"] for prediction in model.predict(held)],
    }


def aurocs(stored: Any) -> dict[str, float]:
    labels, count = stored["labels"].tolist(), len(stored["labels"])

    def nearest(layer: str) -> Any:
        vectors = normalize(stored[layer])
        return (vectors[count:] @ vectors[:count].T).max(1)

    def in_scope(*layers: str) -> list[float]:
        scope = Scope(Vectors(*(stored[layer][:count] for layer in layers)), labels, None)
        found = scope.added_to([{}] * len(stored["is_inside"]), Vectors(*(stored[layer][count:] for layer in layers)))
        return [record["in_scope"] for record in found]

    candidates = {
        "The top probability": stored["confidence"],
        "The nearest example, frozen encoder": nearest("frozen"),
        "The nearest example, tuned encoder": nearest("final"),
        "The mean of those two, with two encoders": nearest("frozen") + nearest("final"),
        "`in_scope` without the middle layer": in_scope("final"),
        "`in_scope`": in_scope("final", "middle"),
    }
    return {name: round(100 * roc_auc_score(stored["is_inside"], scores), 2) for name, scores in candidates.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", type=Path, help="A folder that keeps them, to try candidates without training.")
    folder = parser.parse_args().vectors
    folder.mkdir(parents=True, exist_ok=True)
    for name in TASKS:
        if not (folder / f"{name}.npz").exists():
            np.savez(folder / f"{name}.npz", **embedded(name))
    write_json(RESULTS / "held-out-intents.json", {name: aurocs(np.load(folder / f"{name}.npz")) for name in TASKS})


if __name__ == "__main__":
    main()
