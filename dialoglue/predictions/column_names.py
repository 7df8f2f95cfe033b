"""What the name of a column says of whose it is."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from dialoglue.data.formats.columns import USUAL_NAMES

_PREDICTED = re.compile(r".*pred(?!icate|ecessor).*|y?hat|hyps?|hypothes[ie]s|guess(ed)?|inferred|detected|estimated?")
_GOLD = re.compile(
    r"gold.*|y?true|truth|groundtruth|gt|expected|refs?|references?|actual|correct|targets?|annotat.*|human|real"
)
_REPLY = re.compile(r"responses?|repl(y|ies)|outputs?|generat.*|completions?|answers?|results?|raw|llm|extracted")
_BOOKKEEPING = re.compile(
    r"conf|confidences?|loss|entropy|margin|threshold|scope|latency|time|timestamp|seconds|ms|duration|elapsed|cost|"
    r"tokens|words|len|length|count|n|num|temperature|rank|ranking|attempts?|retries|correct|ok|match|hit|errors?|"
    r"valid|cached|abstain.*"
)
_MEASURE = re.compile(
    rf"{_BOOKKEEPING.pattern}|scores?|probs?|probas?|probabilit.*|logits?|logprobs?|fold|seed|epoch|step|run|is"
)
_PLAIN = ("y", "model", "final", "name", "text", "str")
_ASIDE = re.compile(
    r"reason.*|explanations?|rationale|thoughts?|notes?|comments?|prompts?|inputs?(_.*)?|instructions?|history|context|"
    r"confidence|split|source|meta|metadata|usage|ranking|other_answers|response_selector|"
    r"date|time|timestamp|(created|updated)(_at)?|channel|lang|language|locale|finish_reason|status|errors?|"
    r"(choice|option|ending)_?[\da-e]"
)
_SAYS_RIGHT = re.compile(r"correct|match")
_SAYS_WRONG = re.compile(r"incorrect|wrong|mismatch|misclassified")
_INDEX = re.compile(r"(unnamed(_\d+)?|index|level_0|index_level_\d+)?")


@lru_cache(maxsize=2**12)
def key_of(name: str) -> str:
    """`predIntent`, `Pred Intent` and `pred-intent` are all pred_intent."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID\b)", "_", name).casefold()))


def _has(name: str, pattern: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(word) or pattern.fullmatch(word.rstrip("0123456789")) for word in _words(name))


def _words(name: str) -> list[str]:
    return key_of(name).split("_")


def is_predicted(name: str) -> bool:
    return _has(name, _PREDICTED) and "correct" not in _words(name)


def is_marked(name: str, column_names: Collection[str]) -> bool:
    """Tell whether it says no more than that it is the model's, unlike `baseline_pred` and `label_to_predict`."""
    words = _words(name)
    is_plain = all(_PREDICTED.fullmatch(word) or word in _PLAIN or speaks_of(word, column_names) for word in words)
    return is_predicted(name) and (is_plain or words[0].startswith("pred"))


def is_gold(name: str) -> bool:
    """`actual` is the gold to some, but `actual_output` is what a model said."""
    is_actual_reply = "actual" in _words(name) and is_reply(name)
    return _has(name, _GOLD) and not is_predicted(name) and not is_actual_reply


def gold_among(names: Collection[str]) -> list[str]:
    """Beside `expected`, `actual` is what the model said."""
    has_expected = any("expected" in _words(name) for name in names)
    return [name for name in names if is_gold(name) and not (has_expected and "actual" in _words(name))]


def calls_some_wrong(name: str, values: Iterable[object]) -> bool:
    """As False does in a column `correct`."""
    if _has(name, _SAYS_WRONG):
        return any(str(value).lower() in ("true", "yes", "1", "1.0") for value in values)
    return _has(name, _SAYS_RIGHT) and any(str(value).lower() in ("false", "no", "0", "0.0") for value in values)


def is_reply(name: str) -> bool:
    """It may hold what a model said, whatever that looks like."""
    return _has(name, _REPLY)


def is_measure(name: str, besides: Collection[str]) -> bool:
    """Its numbers are about a prediction, and are not one. `besides` are words that do name one."""
    return any(_MEASURE.fullmatch(word) for word in _words(name) if word not in besides)


def is_bookkeeping(name: str) -> bool:
    """Its numbers are no prediction whatever they are, unlike those of `seed_0` or `logits`."""
    return _has(name, _BOOKKEEPING)


def is_aside(name: str) -> bool:
    return bool(_ASIDE.fullmatch(key_of(name))) or is_text(name)


def is_text(name: str) -> bool:
    return key_of(name) in USUAL_NAMES["text"]


def is_index(name: str) -> bool:
    """As pandas names the row numbers that it writes."""
    return bool(_INDEX.fullmatch(key_of(name)))


def may_be_id(name: str) -> bool:
    return _words(name)[-1] in ("id", "ids", "idx", "uid", "uuid", "guid") and not is_predicted(name)


def speaks_of(name: str, column_names: Collection[str]) -> bool:
    """As `pred_tag` does of `tags`."""
    return key_of(name) in column_names or any({word, f"{word}s"} & {*column_names} for word in _words(name))
