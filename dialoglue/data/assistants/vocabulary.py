"""Applying an export's vocabulary to its rows: joined intents and the fallback, and synonyms once they are split."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from dialoglue.data.row import Row, Vocabulary
from dialoglue.kinds import Kind
from dialoglue.support.errors import InputError, counted
from dialoglue.support.notices import inform
from dialoglue.types import Example
from dialoglue.types.example import ANY_SLOT, Canonical
from dialoglue.types.synonyms import Said, Synonyms, learn, with_values, words_of


def conform(file_name: object, rows: Sequence[Row], kind: Kind | None, separator: str = "") -> None:
    """Give all the rows of an export `spans`, or `labels`, if any row or the card's kind needs them.

    `separator` is a card's.
    """
    exported = [(row, row.vocabulary) for row in rows if row.vocabulary is not None]
    has_lists = kind.name == "multilabel" if kind else bool(separator)
    needs_spans = bool(kind and kind.name == "slots")
    joined = {}
    for row, vocabulary in exported:
        joiner, label = separator or vocabulary.joiner, row.record.get("label", "")
        if joiner and joiner in label.strip(joiner):
            joined[row] = [part.strip() for part in label.split(joiner) if part.strip()]
    several = [row for row, known in exported if "labels" in row.record or (row in joined and known.is_multi_intent)]
    if has_lists or (several and kind is None):
        for row, _ in exported:
            label = row.record.pop("label", None)
            single = [] if label is None else [label]
            row.record.setdefault("labels", joined.get(row) or single)
        _empty_fallbacks(file_name, exported)
    elif unfit := next((row for row in several if "labels" in row.record), None):
        raise InputError(f'{unfit.where}: this row has no single intent. Write kind = "multilabel" in the card.')
    spans = sum(len(row.record.get("spans", ())) for row, _ in exported)
    if spans and kind and not (has_lists or needs_spans):
        inform(f"{file_name}: not using {counted(spans, 'span')}, since the card names a kind of task without slots.")
    if spans or needs_spans:
        for row, _ in exported:
            row.record.setdefault("spans", [])


def _empty_fallbacks(file_name: object, exported: Sequence[tuple[Row, Vocabulary]]) -> None:
    """Take the fallback intent away. Among sets of labels, "none of the others" is the empty one."""
    if outside := [(row, known.fallback) for row, known in exported if _is_fallback(row.record["labels"], known)]:
        inform(
            f"{file_name}: taking the fallback intent {outside[0][1]!r} as an empty list of labels, in "
            f"{counted(len(outside), 'row')}."
        )
    for row, _ in outside:
        row.record["labels"] = []
        if row.vocabulary and not row.vocabulary.fallback_response:
            row.vocabulary.fallback_response = row.vocabulary.fallback


def _is_fallback(labels: Sequence[object], vocabulary: Vocabulary) -> bool:
    """Tell whether they are the fallback intent alone. In Rasa that may come with a response, as out_of_scope/other."""
    if len(labels) != 1 or vocabulary.fallback is None:
        return False
    has_response = bool(vocabulary.fallback_response) and str(labels[0]).startswith(f"{vocabulary.fallback}/")
    return labels[0] == vocabulary.fallback or has_response


def _drop_fallback_responses(rows: Sequence[Row]) -> None:
    """Give the fallback's rows one label. This follows the split, which goes by labels as they are written."""
    for row in rows:
        known = row.vocabulary
        if known and known.fallback_response and _is_fallback([row.record.get("label")], known):
            row.record["label"] = known.fallback


def complete(splits: Mapping[str, list[Row]]) -> Vocabulary:
    """Give spans their canonical values, and return what is declared beside the training rows."""
    rows = list(chain.from_iterable(splits.values()))
    if not any(row.vocabulary or "spans" in row.record for row in rows):
        return Vocabulary()
    _drop_fallback_responses(rows)
    whole = _merged(dict.fromkeys(row.vocabulary for row in splits["train"] if row.vocabulary is not None))
    for split, part in splits.items():
        of_split = _merged(dict.fromkeys(row.vocabulary for row in part if row.vocabulary is not None))
        _give_values(part, of_split.synonyms)
        if not splits["train"]:
            whole.tools |= of_split.tools
        if of_split.held_out_synonyms and split in ("validation", "test"):
            _give_values(part, {ANY_SLOT: of_split.held_out_synonyms})
    canonical = set(whole.synonyms.get(ANY_SLOT, {}).values())
    having_any: Synonyms = {
        slot: {} for slot, words, value in _said(rows, bare=bool(canonical)) if value != words or value in canonical
    }
    _give_values(rows, {**having_any, **learn(_said(splits["train"]), whole.synonyms)})
    if not any(row.record.get("label") == whole.fallback for row in splits["train"]):
        whole.fallback = None
    return whole


def assistant_intents(vocabulary: Vocabulary, kind: Kind, train: Sequence[Example]) -> dict[str, tuple[str, ...]]:
    """Give the labels of each intent that an assistant knows by another name. Of two orders, the commoner is first."""
    names: dict[str, tuple[str, ...]] = {}
    if kind.name == "multilabel":
        sets = Counter(row.target.labels for row in train).most_common()
        names = {(vocabulary.joiner or "+").join(labels): labels for labels, _ in sets if len(labels) > 1}
    if vocabulary.fallback_response:
        names[vocabulary.fallback_response] = (vocabulary.fallback,) if vocabulary.fallback else ()
    return names


def _merged(parts: Iterable[Vocabulary]) -> Vocabulary:
    whole = Vocabulary()
    for part in parts:
        whole.fallback = whole.fallback or part.fallback
        whole.fallback_response = whole.fallback_response or part.fallback_response
        whole.joiner = whole.joiner or part.joiner
        whole.held_out_synonyms |= part.held_out_synonyms
        whole.tools |= part.tools
        whole.descriptions |= part.descriptions
        for slot, table in part.synonyms.items():
            whole.synonyms[slot] = table | whole.synonyms.get(slot, {})
        for slot, values in part.lookups.items():
            whole.lookups[slot] = list(dict.fromkeys([*whole.lookups.get(slot, ()), *values]))
    return whole


def _give_values(rows: Iterable[Row], synonyms: Synonyms) -> None:
    if not synonyms:
        return
    for row in rows:
        row.record.update(with_values(row.record, row.record.get("text", ""), synonyms))


def _said(rows: Iterable[Row], *, bare: bool = False) -> Iterator[Said]:
    """Yield each span's slot, words and value. With `bare`, a span without a value has its words as one."""
    for row in rows:
        spans = row.record.get("spans")
        if not isinstance(spans, list):
            continue
        for span in spans:
            if not bare and isinstance(span, dict) and "value" not in span:
                continue
            words = words_of(span, row.record.get("text"))
            if words and isinstance(value := span.get("value", words if bare else None), Canonical):
                yield span["slot"], words, value
