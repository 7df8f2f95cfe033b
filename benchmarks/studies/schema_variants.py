"""A stored tracker of `sgd`, scored on a sample of the validation dialogues of `sgd-x` under its five rewordings."""

import argparse
from pathlib import Path

import dialoglue
from benchmarks.machine import clean_origin
from benchmarks.results.stored import store_figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="Its folder, such as that of the source which a bare schema cached.")
    parser.add_argument("--limit", type=int, default=300, help="The dialogues to score, each under every rewording.")
    chosen = parser.parse_args()
    origin, model = clean_origin(), dialoglue.load(chosen.model)
    result = dialoglue.evaluate(model, "sgd-x", split="validation", limit=chosen.limit, keep_seen=True)
    run = {"max_steps": model.recipe.options.to_json()["max_steps"], "dialogues": chosen.limit}
    run |= {key: result[key] for key in ("rows", "metrics", "interval", "signature")}
    print(run)
    store_figures("schema-variants", run | origin)


if __name__ == "__main__":
    main()
