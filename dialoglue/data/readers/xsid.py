"""xSID's files, with a token on each line: its number, its text, the intent and its tag."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from dialoglue.data.readers.row import Row
from dialoglue.data.tags import read_tags
from dialoglue.examples.spans import OUTSIDE, word_offsets
from dialoglue.support.errors import InputError, counted
from dialoglue.support.files import read_text
from dialoglue.support.notices import warn

_INTENT = "# intent"


def read(path: Path) -> Iterator[Row]:
    """The comments space the text otherwise than the tokens do, and the intent's column has errors."""
    lines = enumerate(read_text(path).split("\n"), 1)
    blocks = (list(block) for is_filled, block in groupby(lines, lambda line: bool(line[1].strip())) if is_filled)
    strays = []
    for row, tags in (_sentence(path, block) for block in blocks):
        spans, stray = read_tags(tags, word_offsets(row.record["text"]), "IOB2")
        strays += [row.where] * bool(stray)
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
