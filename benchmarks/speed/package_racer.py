"""One system's turn in `package_speed`. It runs in that system's own environment, and imports nothing else of ours.

Its arguments are `dialoglue` or an ONNX file of sentence-transformers, the model's folder, and a JSON file of texts.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

_SINGLE_TEXTS = 200
_LABELS, _RANKED = 77, 5


def _sentence_transformer(folder: str, file: str) -> Callable[[list[str]], Any]:
    """Open the peer with a linear head, whose weights do not matter to its speed."""
    import numpy as np
    import onnxruntime
    from sentence_transformers import SentenceTransformer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    encoder = SentenceTransformer(folder, backend="onnx", model_kwargs={"file_name": file, "session_options": options})
    weights = np.random.default_rng(0).normal(size=(encoder.encode(["a"]).shape[1], _LABELS)).astype(np.float32)

    def predict(texts: list[str]) -> Any:
        chances = np.exp(encoder.encode(texts) @ weights)
        return np.argsort(-chances / chances.sum(1, keepdims=True))[:, :_RANKED]

    return predict


def _seconds(predict: Callable[[list[str]], Any], texts: list[str]) -> float:
    started = time.perf_counter()
    predict(texts)
    return time.perf_counter() - started


def main(system: str, folder: str, file: str) -> None:
    predict: Callable[[list[str]], Any]
    if system == "dialoglue":
        import dialoglue

        predict = dialoglue.load(folder).predict
    else:
        predict = _sentence_transformer(folder, system)
    predict(["My new card still has not come"])
    print("ready", flush=True)
    texts = json.loads(Path(file).read_text())
    singles = [_seconds(predict, [text]) for text in texts[:: len(texts) // _SINGLE_TEXTS]]
    print(json.dumps({"rate": len(texts) / _seconds(predict, texts), "latency_ms": 1000 * median(singles)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
