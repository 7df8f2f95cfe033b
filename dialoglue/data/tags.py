"""Tag sequences in IOB2, IOBES or BILOU, read strictly by seqeval."""

import re
from collections.abc import Iterable, Sequence

from dialoglue.spans import OUTSIDE, Offsets, Span

TAG = re.compile(r"O|[BIESLU]-\S+")
_PREFIXES = {"IOB2": "OBI", "IOBES": "OBIES", "BILOU": "OBILU"}


def scheme_of(sequences: Iterable[Sequence[str]]) -> str:
    """seqeval's own detection fails on small files, which lack some of a scheme's prefixes."""
    prefixes = {tag[0] for tags in sequences for tag in tags if TAG.fullmatch(tag)}
    return max(_PREFIXES, key=lambda scheme: len(prefixes.intersection(_PREFIXES[scheme])))


def read_tags(tags: Sequence[str], words: Sequence[Offsets], scheme: str) -> tuple[list[Span], list[int]]:
    """The spans, and the positions of the tags that are neither O nor part of a well-formed one."""
    from seqeval import scheme as schemes

    valid = [tag if TAG.fullmatch(tag) and tag[0] in _PREFIXES[scheme] else OUTSIDE for tag in tags]
    entities = schemes.Tokens(valid, getattr(schemes, scheme)).entities
    covered = {position for entity in entities for position in range(entity.start, entity.end)}
    spans = [Span(entity.tag, words[entity.start][0], words[entity.end - 1][1]) for entity in entities]
    return spans, [position for position, tag in enumerate(tags) if tag != OUTSIDE and position not in covered]
