"""A few invented rows for every task of GLUE and SuperGLUE, in the files and shapes of the unpacked archives."""

from helpers.toy_tasks import write_lines

FIRSTS = ['She said "go on', "The bike is red.", "A ride costs two euros.", 'He wrote "stop" twice.']
SECONDS = ["She spoke.", "The bike is blue.", "Riding is not free.", "He cannot write."]
THREE = ["entailment", "contradiction", "neutral", "contradiction"]
TWO = ["entailment", "not_entailment"] * 2
BITS = [1, 0, 1, 0]
ROWS = list(enumerate(zip(FIRSTS, SECONDS, strict=True)))
UNSEEN = [(n, (second, first)) for n, (first, second) in ROWS]
"""The diagnostics' rows, on which no model has trained."""


def _tsv(path, rows, start=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(start + "".join("\t".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")


def _tables(folder, texts, label, labels, names=("train", "dev", "test"), extra=()):
    for name in names:
        rows = [["index", *dict(extra), *texts, label]]
        rows += [[n, *dict(extra).values(), *pair[: len(texts)], labels[n]] for n, pair in ROWS]
        _tsv(folder / f"{name}.tsv", [row[:-1] for row in rows] if name.startswith("test") else rows)


def write_glue(folder):
    pair = ("sentence1", "sentence2")
    _tables(folder / "CoLA", ["sentence"], "label", BITS, ["test"])
    for name in ("train", "dev"):
        _tsv(folder / "CoLA" / f"{name}.tsv", [["x", BITS[n], "", text] for n, (text, _) in ROWS])
    _tables(folder / "SST-2", ["sentence"], "label", BITS)
    _tables(folder / "STS-B", pair, "score", [4.5, 1.0, 3.25, 0.0])
    _tables(folder / "QQP", ("question1", "question2"), "is_duplicate", BITS)
    _tables(folder / "QNLI", ("question", "sentence"), "label", TWO)
    _tables(folder / "RTE", pair, "label", TWO)
    _tables(folder / "WNLI", pair, "label", BITS)
    names = ["train", *(f"{split}_{part}" for split in ("dev", "test") for part in ("matched", "mismatched"))]
    _tables(folder / "MNLI", pair, "gold_label", THREE, names, {"genre": "travel", "label1": "neutral"})
    header = ["Quality", "#1 ID", "#2 ID", "#1 String", "#2 String"]
    for name, first_id in (("train", 0), ("test", 10)):
        rows = [[BITS[n], first_id + n, 99, *texts] for n, texts in ROWS]
        _tsv(folder / "MRPC" / f"msr_paraphrase_{name}.txt", [header, *rows], start="\ufeff")
    _tsv(folder / "MRPC" / "dev_ids.tsv", [[2, 99], [3, 99]])
    header = ["Lexical Semantics", "Predicate-Argument Structure", "Logic", "Knowledge", "Premise", "Hypothesis"]
    rows = [["", "", "Negation;Conjunction" * (n < 2), "Common sense", *texts, THREE[n]] for n, texts in UNSEEN]
    _tsv(folder / "diagnostic" / "diagnostic-full.tsv", [[*header, "Label"], *rows])
    return folder


def _without_labels(value):
    if isinstance(value, list):
        return list(map(_without_labels, value))
    if isinstance(value, dict):
        hidden = ("label", "answers") if "query" in value else ("label",)
        return {key: _without_labels(part) for key, part in value.items() if key not in hidden}
    return value


def _lines(folder, records, names=("train", "val", "test")):
    folder.mkdir(parents=True, exist_ok=True)
    numbered = [{"idx": n, **record} for n, record in enumerate(records)]
    for name in names:
        write_lines(folder / f"{name}.jsonl", _without_labels(numbered) if name == "test" else numbered)


def write_superglue(folder):
    def inference(labels, rows=ROWS):
        return [{"premise": a, "hypothesis": b, "label": labels[n]} for n, (a, b) in rows]

    _lines(folder / "BoolQ", [{"passage": a, "question": b, "label": bool(BITS[n])} for n, (a, b) in ROWS])
    _lines(folder / "CB", inference(THREE))
    _lines(folder / "RTE", inference(TWO))
    causes = [{"premise": a, "choice1": "It rained.", "choice2": b, "question": "cause"} for _, (a, b) in ROWS]
    _lines(folder / "COPA", [row | {"label": label} for row, label in zip(causes, [1, 1, 0, 1], strict=True)])
    answers = [{"text": text, "idx": n, "label": BITS[n]} for n, text in enumerate(SECONDS)]
    questions = [{"question": "Why?", "idx": n, "answers": answers[2 * n : 2 * n + 2]} for n in range(2)]
    _lines(folder / "MultiRC", [{"passage": {"text": FIRSTS[0], "questions": questions}}])
    passage = {"text": "Ada met The Bike Club.", "entities": [{"start": 0, "end": 2}, {"start": 8, "end": 20}]}
    queries = [
        {"idx": n, "query": "@placeholder rode.", "answers": [{"text": text}]}
        for n, text in enumerate(["Ada", "The Bike Club"])
    ]
    _lines(folder / "ReCoRD", [{"passage": passage, "qas": queries}])
    places = {"start1": 0, "end1": 1, "start2": 0, "end2": 3}
    _lines(folder / "WiC", [{"sentence1": a, "sentence2": b, "label": bool(BITS[n]), **places} for n, (a, b) in ROWS])
    targets = [{"span1_text": noun, "span2_text": "it", "span2_index": 5} for noun in ("the bike", "a van")]
    text = "It passed the bike as  it fell."
    _lines(folder / "WSC", [{"text": text, "target": target, "label": not n} for n, target in enumerate(targets)])
    broad = [
        {"idx": str(n), "sentence1": a, "sentence2": b, "label": TWO[n], "logic": "Negation"} for n, (a, b) in UNSEEN
    ]
    _lines(folder / "AX-b", broad, ["AX-b"])
    _lines(folder / "AX-g", inference(sorted(TWO), UNSEEN), ["AX-g"])
    return folder
