"""How well `discover` groups a log, finds missing intents and picks rows, and what a large log costs.

A task's texts are encoded once for all its seeds and settings, so only its first run is timed.
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from statistics import fmean

from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

import dialoglue
from benchmarks.machine import clean_origin
from benchmarks.results.record import DIALOGLUE, cost_of
from benchmarks.results.stored import RESULTS
from benchmarks.studies.study_tasks import write_task
from dialoglue.discovery.discover import pickable
from dialoglue.discovery.logs import Log
from dialoglue.discovery.survey import Reader, Survey
from dialoglue.models.encoder.options import DEFAULT_ENCODER
from dialoglue.models.sharing import sharing
from dialoglue.support.files import read_json, write_json, write_json_lines
from dialoglue.types import Example, Record, Schema, text_key

SEEDS = range(3)
KNOWN_SHARES, LABELLED_SHARE = (0.75, 0), 0.1
PICKS, RANDOM_ROWS = 100, 200
LOG_SIZES, SHOTS = (20_000, 100_000), 20
FILE = RESULTS / "discovery.json"


def survey_of(reader: Reader, labelled: Sequence[Example], log: Log, groups: int | None, seed: int) -> Survey:
    schema = Schema("intent", tuple(sorted({row.target for row in labelled})))
    return Survey(reader, labelled, schema, log, groups, seed)


def clustering(split: str) -> Iterator[Record]:
    """Follow TEXTOIR's protocol, in which a tenth of the known intents' rows keep their label."""
    reader = Reader(DEFAULT_ENCODER)
    for task in map(dialoglue.load_task, ("banking", "clinc")):
        train, scored, intents = task.split("train"), task.split(split), task.schema.labels
        for number, (share, seed) in enumerate((share, seed) for share in KNOWN_SHARES for seed in SEEDS):
            random, labelled, started = Random(seed), [], time.process_time()
            for intent in random.sample(intents, round(share * len(intents))):
                rows = [row for row in train if row.target == intent]
                labelled += random.sample(rows, round(LABELLED_SHARE * len(rows)))
            ids = {row.id for row in labelled}
            log = Log.read([row.text for row in train if row.id not in ids], None)
            survey = survey_of(reader, labelled, log, len(intents), seed)
            found = survey.grouping.numbers_of(reader.vectors([row.text for row in scored]))
            seconds, gold = time.process_time() - started, [row.target for row in scored]
            table = contingency_matrix(gold, found)
            yield {
                "task": task.name,
                "known": share,
                "seed": seed,
                "accuracy": round(100 * table[linear_sum_assignment(-table)].sum() / len(gold), 2),
                "nmi": round(100 * normalized_mutual_info_score(gold, found), 2),
                "ari": round(100 * adjusted_rand_score(gold, found), 2),
                **({} if number else {"cpu_seconds": round(seconds, 1)}),
            }


def withheld_intents(split: str) -> Iterator[Record]:
    """Withhold a third of `hwu`'s intents from its few-shot rows, and take its other training rows as the log."""
    reader, task = Reader(DEFAULT_ENCODER), dialoglue.load_task("hwu")
    few, scored = task.split("few"), task.split(split)
    for seed in SEEDS:
        random = Random(seed)
        withheld = set(random.sample(task.schema.labels, len(task.schema.labels) // 3))
        labelled = [row for row in few if row.target not in withheld]
        ids = {row.id for row in labelled}
        rows = [row for row in task.split("train") if row.id not in ids]
        log = Log.read([row.text for row in rows], None)
        survey = survey_of(reader, labelled, log, None, seed)
        groups = [Counter(rows[int(place)].target for place in group.rows) for group in survey.groups]
        mostly = {intent for group in groups for intent in group if 2 * group[intent] > group.total()}
        candidates = pickable(log, task, labelled, RANDOM_ROWS)
        added = {
            "picked": [rows[int(pick.id)] for pick in survey.picks(candidates, PICKS)],
            "random": [rows[int(log.firsts[place])] for place in random.sample(candidates, RANDOM_ROWS)],
        }
        yield {
            "seed": seed,
            "withheld": len(withheld),
            "found": len(mostly & withheld),
            "groups": len(groups),
            "groups_of_known": sum(2 * sum(group[one] for one in withheld) <= group.total() for group in groups),
            **{
                name: {
                    "accuracy": accuracy_of_fast([*labelled, *more], scored, seed),
                    "withheld_intents": len({row.target for row in more} & withheld),
                }
                for name, more in added.items()
            },
        }


def accuracy_of_fast(train: Sequence[Example], scored: Sequence[Example], seed: int) -> float:
    records = [{"text": row.text, "label": row.target} for row in train]
    model = dialoglue.fit({"train": records, "validation": [], "test": []}, "fast", seed=seed)
    predictions = model.predict([row.text for row in scored])
    return round(100 * fmean(one["label"] == row.target for one, row in zip(predictions, scored, strict=True)), 2)


def large_logs(_split: str) -> Iterator[Record]:
    """Time the whole command on distinct texts of TOPv2, beside a few labelled rows of each of its common intents."""
    records = list({text_key(row["text"]): row for row in dialoglue.export("topv2", "train")}.values())
    Random(0).shuffle(records)
    by_intent: dict[str, list[Example]] = {}
    for row in records[max(LOG_SIZES) :]:
        intent = row["parse"].split()[0].removeprefix("[IN:")
        by_intent.setdefault(intent, []).append(Example("", row["text"], target=intent))
    common = [rows for rows in by_intent.values() if len(rows) >= SHOTS + 2]
    parts = (slice(SHOTS), slice(SHOTS, SHOTS + 1), slice(SHOTS + 1, SHOTS + 2))
    with tempfile.TemporaryDirectory() as folder:
        train, validation, test = ([row for rows in common for row in rows[part]] for part in parts)
        card, log = write_task(Path(folder), train, validation, test), Path(folder, "log.jsonl")
        for size in LOG_SIZES:
            write_json_lines(log, ({"text": row["text"]} for row in records[:size]))
            printed, cost = cost_of([*DIALOGLUE, "discover", str(card), str(log), "--pick", str(PICKS), "--json"])
            found = json.loads(printed)
            yield {"messages": found["texts"], "intents": len(common), "groups": len(found["groups"]), **cost}


PARTS = {part.__name__: part for part in (clustering, withheld_intents, large_logs)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--split", choices=("test", "validation"), default="test", help="Only test is stored.")
    chosen = parser.parse_args()
    for name in chosen.parts:
        measured: Record = {**(clean_origin() if chosen.split == "test" else {}), "runs": []}
        with sharing():
            for run in PARTS[name](chosen.split):
                measured["runs"].append(run)
                print(run, flush=True)
        if chosen.split == "test":
            write_json(FILE, (read_json(FILE) if FILE.exists() else {}) | {name: measured})


if __name__ == "__main__":
    main()
