"""What typing errors cost each kind of model, with `correct_typos` and without.

One noise is `typos`. The other has people's own misspellings, from a list with lines such as `adress->address`, as
codespell_lib/data/dictionary.txt of the package codespell. Each gives three of ten longer words a slip, the second as
far as it has one for them.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from pathlib import Path
from random import Random
from typing import NamedTuple

import dialoglue
from benchmarks.machine import clean_origin
from benchmarks.results.stored import RESULTS
from dialoglue.leakage.screening import scored_rows
from dialoglue.metrics.paired import paired_test
from dialoglue.models.trained import TrainedModel
from dialoglue.runs.training import predictions_of
from dialoglue.splits import Selection, Setting
from dialoglue.splits.perturbations.noise import mistyped_words, pick
from dialoglue.splits.perturbations.rows import Noise, perturbed, with_noise
from dialoglue.support.files import read_json, write_json
from dialoglue.types import Record
from dialoglue.types.edits import Edit, cased_like
from dialoglue.types.spans import Offsets

STORED = RESULTS / "typing-errors.json"


class Case(NamedTuple):
    task: str
    recipe: str
    setting: Setting | str
    metrics: tuple[str, ...]
    limit: int | None = None


CASES = {
    "fast": Case("hwu", "fast", "few", ("accuracy",)),
    "strong": Case("hwu", "strong", "few", ("accuracy",)),
    "probe": Case("hwu", "probe", "few", ("accuracy",)),
    "tfidf": Case("hwu", "tfidf", "few", ("accuracy",)),
    "multilabel": Case("nlupp-banking", "fast", "20-fold", ("micro_f1",), 1_000),
    "joint": Case("snips-joint", "fast", Setting(shots=20), ("accuracy", "micro_f1")),
    "slots": Case("restaurant8k", "fast", "few", ("f1",), 1_000),
    "parse": Case("top", "fast", "few", ("exact_match",), 1_000),
    "state": Case("multiwoz-trade", "fast", "full", ("joint_goal_accuracy",), 70),
}


def misspelling(path: Path) -> Noise:
    """Make the noise that replaces words by their misspellings in a list."""
    listed = defaultdict(list)
    for line in path.read_text(encoding="utf-8").splitlines():
        wrong, _, right = line.partition("->")
        if wrong.isalpha():
            listed[right.partition(",")[0]].append(wrong)

    def noise(text: str, random: Random, values: Sequence[Offsets]) -> list[Edit]:
        words = (word for word in mistyped_words(text, random) if word.new.lower() in listed)
        return [word._replace(new=cased_like(pick(random, listed[word.new.lower()]), word.new)) for word in words]

    return noise


def measure(case: Case, model: TrainedModel, split: str, misspelt: Noise) -> list[Record]:
    selection = Selection.of(case.task, case.setting, 0, split, case.limit)
    task, clean, plain = selection.task, scored_rows(selection), copy(model)
    plain.pipeline.corrector = None
    forms = {
        "clean": clean,
        "typos": perturbed(task, clean, "typos", clean),
        "misspellings": with_noise(task, clean, misspelt, "misspellings"),
    }
    found = {
        (name, form): task.kind.compare(rows, predictions_of(one, rows), task.schema).measures
        for name, one in (("without", plain), ("with", model))
        for form, rows in forms.items()
    }
    results = []
    for metric in case.metrics:
        result: Record = {"task": case.task, "setting": str(case.setting), "recipe": case.recipe, "metric": metric}
        result |= {"recipe_key": model.recipe.key[:8], "rows": len(clean), "without": {}, "with": {}}
        for (name, form), measures in found.items():
            loss = paired_test([found[name, "clean"][metric]], [measures[metric]])
            result[name][form] = {"score": measures[metric].value, "loss": loss.difference, "interval": loss.interval}
        results.append(result)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("misspellings", type=Path)
    parser.add_argument("cases", nargs="*", help=f"Of {', '.join(CASES)}. CASE=FOLDER takes its stored model or run.")
    parser.add_argument("--split", choices=("test", "validation"), default="test", help="Only test is stored.")
    chosen = parser.parse_args()
    origin, misspelt = clean_origin(), misspelling(chosen.misspellings)
    for given in chosen.cases or CASES:
        name, _, folder = given.partition("=")
        case = CASES[name]
        model = dialoglue.load(folder) if folder else dialoglue.fit(case.task, case.recipe, setting=case.setting)
        if model.pipeline.corrector is None:
            parser.error(f"The model in {folder} corrects no typing errors.")
        results = [result | origin for result in measure(case, model, chosen.split, misspelt)]
        print(name, results, flush=True)
        if chosen.split == "test":
            stored = (read_json(STORED) if STORED.exists() else {}) | {name: results}
            write_json(STORED, {name: stored[name] for name in CASES if name in stored})


if __name__ == "__main__":
    main()
