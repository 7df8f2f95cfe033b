"""Predicting Banking77's test set, and one utterance at a time: ours against transformers.pipeline.

Both have the encoder of `fast` and 77 labels. Training would not change their speed, so they get next to none.
"""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import dialoglue
from benchmarks.speed.racing import OURS, Racer, race
from dialoglue.models.recipes import resolve_recipe
from dialoglue.types import Record

_BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64)
_TEXTS_FOR_CHOOSING = 256
_SINGLE_TEXTS = 100


def _texts() -> list[str]:
    return [row.text for row in dialoglue.load_task("banking").split("test")]


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _figures(predict: Callable[[list[str]], object], texts: list[str]) -> Record:
    singles = [_seconds(partial(predict, [text])) for text in texts[:: len(texts) // _SINGLE_TEXTS]]
    return {"rate": len(texts) / _seconds(partial(predict, texts)), "latency_ms": 1000 * median(singles)}


def ours(precision: str, seed: int, *, recipe: str = "fast") -> Record:
    model = dialoglue.fit(
        "banking", recipe, setting=dialoglue.Setting(shots=1), options={"max_steps": 1, "batch_size": 1}
    )
    return _figures(model.predict, _texts())


def pipeline(precision: str, seed: int, *, is_sorted: bool, recipe: str = "fast") -> Record:
    import transformers

    from dialoglue.models.encoder.hardware import choose_device

    device = choose_device()
    encoder, labels = resolve_recipe(recipe, "intent").encoder, dialoglue.load_task("banking").schema.labels
    model = transformers.AutoModelForSequenceClassification.from_pretrained(encoder, num_labels=len(labels))
    classify = transformers.pipeline("text-classification", model, tokenizer=encoder, device=device, top_k=5)
    texts = sorted(_texts(), key=len) if is_sorted else _texts()
    # Neighbours, as the batches of the whole set will be: they share a label, and often a length.
    sample = [
        text for start in range(0, len(texts), len(texts) // 4) for text in texts[start:][: _TEXTS_FOR_CHOOSING // 4]
    ]
    classify(sample[:8])
    best = min(
        _BATCH_SIZES + (128, 256) * (device.type == "cuda"),
        key=lambda size: _seconds(partial(classify, sample, batch_size=size)),
    )
    return _figures(partial(classify, batch_size=best), texts) | {"batch_size": best}


if __name__ == "__main__":
    racers: dict[str, Racer] = {
        OURS: ours,
        "pipeline, at its best batch size": partial(pipeline, is_sorted=False),
        "the same, on texts sorted by length": partial(pipeline, is_sorted=True),
    }
    race("prediction", racers, ["fp32"], __doc__)
