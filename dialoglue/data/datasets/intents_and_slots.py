"""The files of CLINC150, Restaurant8k and DSTC8, NLU++, xSID, ATIS and SNIPS, and TOP."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from dialoglue.data.formats.tagged import read_tags, tagged_rows
from dialoglue.data.row import Row
from dialoglue.support.errors import InputError, counted, located, unknown
from dialoglue.support.files import numbered_lines, read_json, read_text
from dialoglue.support.notices import warn
from dialoglue.types.spans import OUTSIDE, word_offsets
from dialoglue.types.trees import WordTag, parse_tree, unflatten


def read_clinc(path: Path, *, lists: Sequence[str]) -> Iterator[Row]:
    content = read_json(path)
    for name in lists:
        if name not in content:
            raise unknown(f"list in {path}", name, map(str, content))
        for number, (text, label) in enumerate(content[name], 1):
            yield Row(f"{path}, row {number} of {name}", {"text": text, "label": label})


def read_polyai(path: Path) -> Iterator[Row]:
    for number, entry in enumerate(read_json(path), 1):
        where = f"{path}, row {number}"
        try:
            # The format leaves out whatever is empty or zero.
            record = {
                "text": entry["userInput"].get("text", ""),
                "requested": entry.get("context", {}).get("requestedSlots", []),
                "spans": [
                    {
                        "slot": label["slot"],
                        "start": label["valueSpan"].get("startIndex", 0),
                        "end": label["valueSpan"]["endIndex"],
                    }
                    for label in entry.get("labels", [])
                ],
            }
        except (AttributeError, KeyError, TypeError):
            raise InputError(f"{where}: expected userInput.text, and labels with a slot and a valueSpan.") from None
        yield Row(where, record, json.dumps(entry, sort_keys=True))


def read_nlupp(path: Path) -> Iterator[Row]:
    """Read one fold of NLU++. A row's id is its fold and its place there, such as fold3-17."""
    fold = path.stem.rpartition("-")[2]  # A download's name starts with a checksum.
    for position, entry in enumerate(read_json(path)):
        where = f"{path}, row {position + 1}"
        try:
            # The format leaves out whatever is empty. A slot's `value` is a normal form, which is not scored.
            extents = sorted((slot["span"], name) for name, slot in entry.get("slots", {}).items())
            record = {
                "id": f"{fold}-{position}",
                "text": entry["text"],
                "labels": entry.get("intents", []),
                "spans": [{"slot": name, "start": start, "end": end} for (start, end), name in extents],
            }
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(f"{where}: expected text, and slots that each have a span of two offsets.") from None
        yield Row(where, record)


_INTENT = "# intent"


def read_xsid(path: Path) -> Iterator[Row]:
    """Read xSID's tokens and tags, with the intent from a comment.

    The comments space the text otherwise than the tokens do, and the intent's column has errors.
    """
    lines = enumerate(read_text(path).split("\n"), 1)
    blocks = (list(block) for is_filled, block in groupby(lines, lambda line: bool(line[1].strip())) if is_filled)
    strays = []
    for row, tags in (_sentence(path, block) for block in blocks):
        spans, stray = read_tags(tags, word_offsets(row.record["text"]), "IOB2")
        if stray:
            strays.append(row.where)
        yield Row(row.where, row.record | {"spans": [span._asdict() for span in spans]})
    if strays:  # The makers' scorer ignores them too.
        warn(f"Ignored tags that are part of no span, in {counted(len(strays), 'row')}. The first is at {strays[0]}.")


def _sentence(path: Path, lines: list[tuple[int, str]]) -> tuple[Row, list[str]]:
    label, words, tags = "", [], []
    for number, line in lines:
        if line.startswith(_INTENT):
            label = line.removeprefix(_INTENT).lstrip(" =:").strip()
        elif not line.startswith("#"):
            cells = [cell.strip() for cell in line.strip().split("\t")]
            if len(cells) != 4 or (not cells[1] and cells[3] != OUTSIDE):
                raise InputError(
                    f"{path}, line {number}: expected a number, a token, an intent and a tag between tabs."
                )
            for place, word in enumerate(cells[1].split()):  # A few untagged tokens are empty.
                words.append(word)
                tags.append(f"I{cells[3][1:]}" if place and cells[3] != OUTSIDE else cells[3])
    where = f"{path}, line {lines[0][0]}"
    if not label:
        raise InputError(f"{where}: expected the comment `{_INTENT} = NAME` above the tokens.")
    return Row(where, {"text": " ".join(words), "label": label}), tags


def read_seq(path: Path, tags_file: Path, labels_file: Path) -> Iterator[Row]:
    """Read the files of words, tags and labels. A text is its words with one space between them."""
    texts, tags, labels = (read_text(file).rstrip().split("\n") for file in (path, tags_file, labels_file))
    if not len(texts) == len(tags) == len(labels):
        raise InputError(f"{path}, {tags_file} and {labels_file} differ in length. Give each a line for every text.")
    rows = [
        Row(f"{path}, line {number}", {"text": " ".join(text.split()), "label": label.strip()})
        for number, (text, label) in enumerate(zip(texts, labels, strict=True), 1)
    ]
    return tagged_rows(list(zip(rows, map(str.split, tags), strict=True)))


_NEXT_LABEL = re.compile(r"_(?=IN_|SL_)")


def read_tsv(path: Path) -> Iterator[Row]:
    """Read TOP's tab-separated files. Quotes are not escaped in these files, so they are no CSV."""
    for number, line in numbered_lines(read_text(path)):
        where, cells = f"{path}, line {number}", line.rstrip().split("\t")
        if len(cells) != 3:
            raise InputError(f"{where}: expected three cells between tabs: the utterance, its tokens and its tree.")
        yield Row(where, {"text": cells[1], "parse": cells[2]})


def read_v2(path: Path) -> Iterator[Row]:
    """Read TOPv2's tab-separated files.

    The text is the tree's words, since the utterance is often spaced differently. Quotes are not escaped.
    """
    for number, line in numbered_lines(read_text(path)):
        where, cells = f"{path}, line {number}", line.rstrip().split("\t")
        if len(cells) != 3:
            raise InputError(f"{where}: expected three cells between tabs: the domain, the utterance and its tree.")
        if cells[0].lower() != "domain":
            with located(where):
                text = " ".join(parse_tree(cells[2]).words)
            yield Row(where, {"text": text, "parse": cells[2], "domain": cells[0]})


def read_flat(path: Path) -> Iterator[Row]:
    """Read TOP's training set, which is available only as one tag a word, and rebuild its trees.

    The same procedure rebuilds 13,498 of the 13,504 published validation and test trees.
    """
    for number, line in numbered_lines(read_text(path)):
        where = f"{path}, line {number}"
        tagged, arrow, root = line.rpartition(" <=> ")
        parts = [word.rpartition(":") for word in tagged.split()]
        words = [word for word, _, _ in parts]
        if not arrow or not all(words):
            raise InputError(f"{where}: expected word:TAG ... <=> IN_INTENT.")
        tree = unflatten(_label(root.strip()), words, [_tag(tag) for _, _, tag in parts])
        yield Row(where, {"text": " ".join(words), "parse": str(tree)})


def _label(flat: str) -> str:
    return flat.replace("_", ":", 1)


def _tag(flat: str) -> WordTag:
    return WordTag(flat.startswith("B-"), () if flat == "O" else tuple(map(_label, _NEXT_LABEL.split(flat[2:]))))
