"""Count the damage in DialoGLUE's official slot labels: python data_scripts/audit_official_labels.py

The official labels are those of `gt_test.json`, which the tests show our conversion to reproduce. Here each annotated
span is put into the same word pieces by its offsets instead of by its spelling, and the two are compared.
"""

import dialoglue
from dialoglue.scoring.official.entries import bert_pieces
from dialoglue.scoring.official.word_pieces import DROPPED_PIECES, Pieces, official_f1, official_spans


def faithful_spans(example: dialoglue.Example, pieces: Pieces) -> list[str]:
    def count(text: str) -> int:
        return sum(piece not in DROPPED_PIECES for word in text.split() for piece in pieces(word))

    shift = count(" ".join(example.context["requested"]))
    return [
        f"{slot}:{shift + count(example.text[:start])}-{shift + count(example.text[:end])}"
        for slot, start, end in sorted(example.target.spans, key=lambda span: span.start)
    ]


def audit(task: str) -> tuple[int, int, float]:
    """Count the test spans and those that the official labels lose or change, and score the annotation."""
    rows, pieces = dialoglue.load_task(task).split("test"), bert_pieces()
    official = [official_spans(row, row.target.spans, pieces) for row in rows]
    faithful = [faithful_spans(row, pieces) for row in rows]
    damaged = sum(span not in labels for spans, labels in zip(faithful, official, strict=True) for span in spans)
    return sum(map(len, faithful)), damaged, official_f1(official, faithful)


if __name__ == "__main__":
    for name in ("restaurant8k", "dstc8"):
        spans, changed, f1 = audit(name)
        print(f"{name}: {changed:,} of {spans:,} test spans differ; the annotation scores {f1:.1f} against the labels")
