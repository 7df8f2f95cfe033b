"""Words with a tag each: on one line, in CoNLL's columns, or in the files seq.in, seq.out and label."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise, zip_longest
from pathlib import Path

from dialoglue.data.row import Row
from dialoglue.support.errors import InputError, counted
from dialoglue.support.files import numbered_lines, read_text
from dialoglue.support.notices import inform
from dialoglue.types import Record
from dialoglue.types.spans import OUTSIDE, Offsets, Span, word_offsets

TAG = re.compile(r"O|[BIESLU]-\S+")
_PREFIXES = {"IOB2": "OBI", "IOBES": "OBIES", "BILOU": "OBILU"}

_SPELLINGS = (
    re.compile(r"(?P<prefix>[BIESLU]|[bi])[-_:](?P<slot>\S+)"),
    re.compile(r"(?P<slot>\S+)[-_:](?P<prefix>[BIESLU])"),
)
"""The ways to write B-city, such as B_city and city-B."""


def has_prefix(tag: str) -> bool:
    """Tell whether a tag says if its word opens a span, in any spelling."""
    return any(spelling.fullmatch(tag) for spelling in _SPELLINGS)


def respelt_tags(sequences: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
    """Write a file's tags as B-city, if all have another spelling or none has a prefix. Any others stay as they are."""
    tags = {tag for own in sequences for tag in own}
    others = tags - {OUTSIDE}
    if all(map(TAG.fullmatch, others)):
        return sequences
    for spelling in _SPELLINGS:
        matches = {tag: match for tag in others if (match := spelling.fullmatch(tag))}
        if len(matches) == len(others):
            names = {tag: f"{match['prefix'].upper()}-{match['slot']}" for tag, match in matches.items()}
            return [[names.get(tag, tag) for tag in own] for own in sequences]
    if OUTSIDE not in tags or any(has_prefix(tag) or len(tag) < 2 or tag.lstrip("-").isdigit() for tag in others):
        return sequences
    return [as_iob2([tag if tag == OUTSIDE else f"I-{tag}" for tag in own]) for own in sequences]


def scheme_of(sequences: Iterable[Sequence[str]]) -> str:
    """Name the scheme that most spans follow. seqeval's own detection fails on a small file, and on one stray tag."""
    counts = Counter(tag[0] for tags in sequences for tag in tags if TAG.fullmatch(tag))
    votes = {
        "IOB2": counts["B"] - counts["E"] - counts["L"],
        "IOBES": counts["E"] + counts["S"],
        "BILOU": counts["L"] + counts["U"],
    }
    return max(votes, key=votes.__getitem__)


def _after_own_slot(tags: Sequence[str]) -> Iterator[tuple[str, bool]]:
    return ((tag, tag[2:] == before[2:]) for before, tag in pairwise([OUTSIDE, *tags]))


def is_iob1(sequences: Sequence[Sequence[str]]) -> bool:
    """Tell whether the tags are IOB1.

    There I- opens a span, and B- only parts two of one slot. One B- elsewhere makes such an I- an error.
    """
    uses = {(tag[:2], follows) for tags in sequences for tag, follows in _after_own_slot(tags) if tag != OUTSIDE}
    return ("I-", False) in uses and uses <= {("I-", False), ("I-", True), ("B-", True)}


def as_iob2(iob1: Sequence[str]) -> list[str]:
    return [tag if follows or tag == OUTSIDE else f"B{tag[1:]}" for tag, follows in _after_own_slot(iob1)]


def read_tags(tags: Sequence[str], words: Sequence[Offsets], scheme: str) -> tuple[list[Span], list[int]]:
    """Give the spans, and the positions of the tags that are neither O nor part of a well-formed one."""
    from seqeval import scheme as schemes

    valid = [tag if TAG.fullmatch(tag) and tag[0] in _PREFIXES[scheme] else OUTSIDE for tag in tags]
    entities = schemes.Tokens(valid, getattr(schemes, scheme)).entities
    covered = {position for entity in entities for position in range(entity.start, entity.end)}
    spans = [Span(entity.tag, words[entity.start][0], words[entity.end - 1][1]) for entity in entities]
    return spans, [position for position, tag in enumerate(tags) if tag != OUTSIDE and position not in covered]


WORDS_FILE = "seq.in"
_FIELD_COMMENT = re.compile(r"#\s*(intent|label|split)\s*[:=]\s*(.+)", re.IGNORECASE)
_KEYED_COMMENT = re.compile(r"# *[\w.-]+(?: *=|: )")
_WORD_ID = re.compile(r"[0-9]+(?:[-.][0-9]+)?")
_NUMERALS = ("CD", "NUM", "CARD", "LS")
_PART_OF_SPEECH = re.compile(r"NNP?S?|JJ|NOUN|PROPN|ADJ|SYM|X|_|O|[BI]-\S+")
_CONLLU_COLUMNS = 10
_MISC_TAG = re.compile(r"(?:^|\|)(?i:ner|ne|name|entity|slot|tag|bio)=(O|[A-Z]-[^|]+)(?:\||$)")
_Line = tuple[int, list[str]]


def tagged_rows(
    rows: Sequence[tuple[Row, Sequence[str]]], tokens: Mapping[Row, Sequence[Offsets]] | None = None
) -> Iterator[Row]:
    """Yield each row with the spans that its tags give. They are those of its words, unless it has other `tokens`."""
    sequences = respelt_tags([tags for _, tags in rows])
    if is_iob1(sequences):
        inform(f"{rows[0][0].where.rpartition(', ')[0]}: spans open with I-, so the tags are read as IOB1.")
        sequences = list(map(as_iob2, sequences))
    scheme = scheme_of(sequences)
    for (row, _), tags in zip(rows, sequences, strict=True):
        words = tokens.get(row, ()) if tokens else ()
        if len(words) != len(tags):
            words = word_offsets(str(row.record.get("text", "")))
        if len(words) != len(tags):
            raise InputError(
                f"{row.where}: expected the words and one tag for each, "
                f"not {counted(len(words), 'word')} and {counted(len(tags), 'tag')}."
            )
        spans, stray = read_tags(tags, words, scheme)
        if stray:
            raise InputError(
                f"{row.where}: the tag {tags[stray[0]]!r} of word {stray[0] + 1} is not part of a well-formed {scheme} "
                "span. A span opens with B-slot, or is one S-slot or U-slot."
            )
        yield Row(row.where, row.record | {"spans": [span._asdict() for span in spans]})


def read(path: Path) -> Iterator[Row]:
    """Read lines that each have the words, a tab, and their tags."""
    lines = ((number, line.rstrip().rpartition("\t")) for number, line in numbered_lines(read_text(path)))
    rows = [(Row(f"{path}, line {n}", {"text": text}), tags.split()) for n, (text, _, tags) in lines]
    if rows and is_between_marks(rows[0][0].record["text"]):
        rows = [_without_marks(row, tags) for row, tags in rows]
    return tagged_rows(rows)


def is_between_marks(line: str) -> bool:
    """Tell whether a line opens with words between BOS and EOS, as those of ATIS do."""
    words = line.partition("\t")[0].split()
    return len(words) > 2 and (words[0], words[-1]) == ("BOS", "EOS")


def _without_marks(row: Row, tags: list[str]) -> tuple[Row, list[str]]:
    """Take BOS and EOS off a row. The intent stands in the place of the tag of EOS, or after it."""
    words = row.record["text"].split()
    if not is_between_marks(row.record["text"]) or len(tags) - len(words) not in (0, 1):
        raise InputError(
            f"{row.where}: expected BOS, the words, EOS, a tab, a tag for BOS and each word, and the intent."
        )
    label = {} if tags[-1] == OUTSIDE else {"label": tags[-1]}
    return Row(row.where, {"text": " ".join(words[1:-1]), **label}), tags[1 : len(words) - 1]


def conll_sentences(path: Path, content: str, *, skips_empty: bool = False) -> list[tuple[Row, list[str]]]:
    """Read a word a line with its tag last, and blank lines between texts.

    A comment `# intent = NAME` gives the label, or a line of its own after the words of every text, as in MixATIS.
    """
    blocks = list(_blocks(content))
    if blocks and all(len(lines) > 1 and len(lines[-1][1]) == 1 for _, lines in blocks):
        blocks = [(record | {"label": lines[-1][1][0]}, lines[:-1]) for record, lines in blocks]
    table = [line for _, lines in blocks for line in lines]
    if bare := [number for number, cells in table if len(cells) < 2]:
        raise InputError(f"{path}, line {bare[0]}: expected a word and its tag.")
    word, tag = int(_is_numbered(path, table) and _counts_words(path, blocks)), -1
    _check_widths(path, table, content)
    if word and all(len(cells) == _CONLLU_COLUMNS and not TAG.fullmatch(cells[-1]) for _, cells in table):
        blocks = [(record, list(_conllu_words(lines))) for record, lines in blocks]
        if not any(_MISC_TAG.search(cells[-1]) for _, cells in table):
            raise InputError(f"{path} is CoNLL-U without slot tags. Put them in its MISC column, as in NER=B-city.")
    elif all(TAG.fullmatch(cells[0]) for _, cells in table) and not all(TAG.fullmatch(c[-1]) for _, c in table):
        word, tag = -1, 0
    elif table and all(len(cells) > word + 2 and TAG.fullmatch(cells[-2]) for _, cells in table):
        inform(f"{path}: there are several columns of tags, and the last is used.")
    sentences = []
    for record, given in blocks:
        lines = [(number, cells) for number, cells in given if cells[word] or cells[tag] != OUTSIDE or not skips_empty]
        if empty := [number for number, cells in lines if not cells[word]]:
            raise InputError(f"{path}, line {empty[0]}: the word is empty. Write it, or remove the line.")
        if spaced := [number for number, cells in lines if len(cells[word].split()) != 1]:
            raise InputError(f"{path}, line {spaced[0]}: this is not one word. Give each word its own line and tag.")
        if lines:
            record["text"] = " ".join(cells[word] for _, cells in lines)
            sentences.append((Row(f"{path}, line {lines[0][0]}", record), [cells[tag] for _, cells in lines]))
    return sentences


def _check_widths(path: Path, table: list[_Line], content: str) -> None:
    """Refuse a line with more or fewer columns than the others.

    Where spaces part the columns, the second half of `New York B-city` would pass for one that is not used.
    """
    lines = content.split("\n")
    spaced = [(number, cells) for number, cells in table if "\t" not in lines[number - 1].strip()]
    widths = Counter(len(cells) for _, cells in spaced)
    if len(widths) > 1:
        usual = max(sorted(widths), key=widths.__getitem__)
        number, cells = next(line for line in spaced if len(line[1]) != usual)
        raise InputError(
            f"{path}, line {number}: {len(cells)} columns, where other lines have {usual}. Give each word its own "
            "line and tag, or put a tab between a text and its tags."
        )


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip().split("\t")] if "\t" in line.strip() else line.split()


def _blocks(content: str) -> Iterator[tuple[Record, list[_Line]]]:
    """Yield each text's lines, and what its comments say.

    `#` can be a word, on a line that is laid out like the others.
    """
    lines = content.split("\n")
    plain = [line.strip() for line in lines if line.strip() and not line.startswith(("#", "-DOCSTART-"))]
    seconds = {cell for line in plain for cell in _cells(line)[1:2]}
    layouts = {("\t" in line, len(_cells(line))) for line in plain}
    record: Record = {}
    words: list[_Line] = []
    for number, line in enumerate([*lines, ""], 1):
        cells = _cells(line)
        is_alike = not layouts or ("\t" in line.strip(), len(cells)) in layouts
        if not cells:
            if words:
                yield record, words
                record, words = {}, []
        elif line.startswith("#") and not (is_alike and _is_hash_word(line, opens=not words, seconds=seconds)):
            if field := _FIELD_COMMENT.match(line.strip()):
                record[{"intent": "label"}.get(field[1].lower(), field[1].lower())] = field[2]
        elif not line.startswith("-DOCSTART-"):
            words.append((number, cells))


def _is_hash_word(line: str, *, opens: bool, seconds: set[str]) -> bool:
    """Tell whether a line that opens with # is a word, and no comment.

    `seconds` are what the other lines have in their second column, where a comment would have its first word.
    """
    first, *others = _cells(line)
    if _KEYED_COMMENT.match(line):
        return not opens and first != "#" and _is_tagged(line) and not _FIELD_COMMENT.match(line)
    is_prose = first == "#" and len(others) > 1 and others[0].islower() and not any(map(str.islower, seconds))
    return not opens or (_is_tagged(line) and not is_prose)


def _counts_words(path: Path, blocks: list[tuple[Record, list[_Line]]]) -> bool:
    """Tell whether a first column of numbers counts the words or the texts. If not, the numbers are the words."""
    numbers = [[(line, int(cells[0])) for line, cells in lines if cells[0].isdigit()] for _, lines in blocks]
    steps = [[(line, now - before) for (_, before), (line, now) in pairwise(text)] for text in numbers]
    usual = Counter(step for text in steps for _, step in text).most_common(1)
    if not usual:
        return not all(_PART_OF_SPEECH.fullmatch(cells[1]) for _, lines in blocks for _, cells in lines)
    if usual[0][0] not in (0, 1):
        return False
    if restarts := [line for text in steps for line, step in text if step < 0 or (step and not usual[0][0])]:
        raise InputError(
            f"{path}, line {restarts[0]}: the number in the first column shows that a new text starts here. "
            "Put a blank line above."
        )
    return True


def _is_numbered(path: Path, table: list[_Line]) -> bool:
    """Tell whether the first column counts the words. A number that is itself a word has a numeral's part of speech."""
    others = [n for n, cells in table if len(cells) < 3 or not _WORD_ID.fullmatch(cells[0]) or cells[1] in _NUMERALS]
    if len(table) > 5 * len(others) > 0 and (bare := [n for n, cells in table if not _WORD_ID.fullmatch(cells[0])]):
        raise InputError(f"{path}, line {bare[0]}: this word has no number before it, unlike the others.")
    return len(others) < len(table) and all(len(cells) > 2 and _WORD_ID.fullmatch(cells[0]) for _, cells in table)


def _conllu_words(lines: list[_Line]) -> Iterator[_Line]:
    """Yield the words of a CoNLL-U sentence with their tags.

    A contraction (2-3) stands for its words only if it has the tag. An empty node (2.1) was never said.
    """
    covered = 0
    for number, (name, form, *_, misc) in lines:
        tag, (first, _, last) = _MISC_TAG.search(misc), name.partition("-")
        if "." not in name and int(first) > covered and (tag or not last):
            covered = int(last or first)
            yield number, [name, form, tag[1] if tag else OUTSIDE]


def is_conllu_word(line: str) -> bool:
    return len(cells := line.split("\t")) == _CONLLU_COLUMNS and _WORD_ID.fullmatch(cells[0]) is not None


def _is_tagged(line: str) -> bool:
    return TAG.fullmatch(line.split()[-1]) is not None


def is_conll_comment(line: str) -> bool:
    return (
        line.startswith("-DOCSTART-") or bool(_KEYED_COMMENT.match(line)) or (line[:1] == "#" and not _is_tagged(line))
    )


def read_conll(path: Path) -> Iterator[Row]:
    content = read_text(path)
    if is_between_marks(content.lstrip().partition("\n")[0]):
        return read(path)
    return tagged_rows(conll_sentences(path, content, skips_empty=True))


def is_conll(lines: Sequence[str]) -> bool:
    """Tell whether these lines each have a word with its tag last or first, or else close a text with its intent."""
    cells = [line.split() for line in lines if not is_conll_comment(line)]
    words = [own for own in cells if len(own) > 1]
    if len(words) < len(cells) and (2 * len(words) <= len(cells) or len(cells[0]) == 1):
        return False
    is_tag_first = all(len(own) == 2 and _is_tag(own[0]) for own in words)
    return is_tag_first or all(_is_tag(own[-1]) for own in words)


def _is_tag(cell: str) -> bool:
    return cell == OUTSIDE or TAG.fullmatch(cell.replace("_", "-", 1)) is not None


def read_folder(folder: Path) -> Iterator[Row]:
    """Read a folder with seq.in. Line N of each file is about one text. Either seq.out or label may be absent."""
    names = [WORDS_FILE, *(name for name in ("seq.out", "label") if (folder / name).is_file())]
    rows = []
    for number, cells in enumerate(zip_longest(*(read_text(folder / n).split("\n") for n in names), fillvalue=""), 1):
        lines = dict(zip(names, map(str.strip, cells), strict=True))
        if all(lines.values()):
            record = {"text": lines[WORDS_FILE]} | ({"label": lines["label"]} if "label" in lines else {})
            rows.append((Row(f"{folder / WORDS_FILE}, line {number}", record), lines.get("seq.out", "").split()))
        elif any(lines.values()):
            blank = next(name for name in names if not lines[name])
            raise InputError(
                f"{folder / blank}, line {number}: this line is empty, but the same line of another file in the folder "
                "is not. Fill it in, or remove the line from every file."
            )
    return tagged_rows(rows) if "seq.out" in names else (row for row, _ in rows)
