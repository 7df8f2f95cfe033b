"""Whole runs on HWU64's 10-shot split, from start-up to the score, against two peers. Run `make peers` first.

The systems take turns, each time in a fresh process and with its defaults, and each round has the next seed. Our runs
are stored as any other results. Use an idle machine.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

import dialoglue
from benchmarks.machine import ROOT
from benchmarks.results.record import DIALOGLUE, measure, record
from benchmarks.results.stored import RESULTS
from dialoglue.models.recipes import resolve_recipe
from dialoglue.support.files import write_json, write_json_lines
from dialoglue.types import Record

FIGURES = RESULTS / "peers.json"
TASK, SETTING = "hwu", "few"
RECIPES = "tfidf", "probe", "fast", "strong"
PEERS = SETFIT, AUTOINTENT = "SetFit", "AutoIntent"
IN_FP32 = "fast in fp32"
"""What `fast` costs on a CPU without bf16. The peers train in fp32 on any."""
_PYTHONS = {SETFIT: "bin/python", AUTOINTENT: "autointent/bin/python"}
"""Under .peers/, since the two cannot share an environment."""


def by_peer(peer: str, seed: int, split: str = "test", more: Sequence[str] = ()) -> Record:
    """Train a peer, and score it on the split. Its script gets `more` arguments."""
    if not (python := ROOT / ".peers" / _PYTHONS[peer]).exists():
        sys.exit(f"{peer} has an environment of its own. Run `make peers`.")
    splits = "train", "validation", split
    for name in splits:
        write_json_lines(Path(name), dialoglue.export(TASK, name, setting=SETTING))
    script = Path(__file__).resolve().with_name(f"{peer.lower()}_peer.py")
    encoder = str(resolve_recipe("fast", "intent").encoder)
    printed, measured = measure([str(python), str(script), encoder, str(seed), *splits, *more])
    score = dialoglue.score(TASK, map(json.loads, printed.splitlines()), split=split)
    return {"score": round(score["metrics"]["accuracy"], 2), **measured}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    dialoglue.prepare(TASK)
    figures: dict[str, list[Record]] = {system: [] for system in (IN_FP32, *PEERS)}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for seed in range(rounds):
            arguments = [TASK, "--setting", SETTING, "--seed", str(seed)]
            for recipe in RECIPES:
                record([*arguments, "--model", recipe], Path("runs"))
            _, cost = measure([*DIALOGLUE, "run", *arguments, "--set", "precision=fp32", "--json"])
            figures[IN_FP32].append(cost)
            for peer in PEERS:
                figures[peer].append(by_peer(peer, seed))
            write_json(FIGURES, figures)


if __name__ == "__main__":
    main()
