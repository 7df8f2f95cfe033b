"""What a column's name says of it: that it has the model's answers, the gold, ids or bookkeeping."""

import re
from collections.abc import Collection
from functools import lru_cache

from dialoglue.data.formats.columns import USUAL_NAMES

# Each of these matches one word of a name.
_PREDICTED = re.compile(r".*pred(?!icate|ecessor).*|y?hat|hyps?|hypothes[ie]s|guess(ed)?|inferred|detected|estimated?")
_PLAIN = re.compile(r"y|model|final|name|text|str")
_GOLD = re.compile(
    r"gold.*|y?true|truth|groundtruth|gt|expected|refs?|references?|actual|correct|targets?|annotat.*|human|real"
)
REPLY = re.compile(r"responses?|repl(y|ies)|outputs?|generat.*|completions?|answers?|results?|raw|llm|extracted")
BOOKKEEPING = re.compile(
    r"conf|confidences?|loss|entropy|margin|threshold|scope|latency|time|timestamp|seconds|ms|duration|elapsed|cost|"
    r"tokens|words|len|length|count|n|num|temperature|rank|attempts?|retries|correct|ok|match|hit|errors?|valid|"
    r"cached|abstain.*|scores?|probs?|probas?|probabilit.*|logits?|logprobs?|fold|seed|epoch|step|run|is"
)
SAYS_RIGHT = re.compile(r"correct|match")
SAYS_WRONG = re.compile(r"incorrect|wrong|mismatch|misclassified")

# Each of these matches a whole name.
_INDEX = re.compile(r"(unnamed(_\d+)?|index|level_0|index_level_\d+)?")
NOTE = re.compile(
    r"reason.*|explanations?|rationale|thoughts?|notes?|comments?|prompts?|inputs?(_.*)?|instructions?|context|"
    r"confidence|split|file_name|meta|metadata|usage|date|time|timestamp|(created|updated)(_at)?|channel|lang|language|"
    r"locale|finish_reason|status|errors?|(choice|option|ending)_?[\da-e]"
)


@lru_cache(maxsize=2**12)
def key_of(name: str) -> str:
    """Spell `predIntent`, `Pred Intent` and `pred-intent` alike, as pred_intent."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID\b)", "_", name).casefold()))


def is_predicted(name: str) -> bool:
    return has_word(name, _PREDICTED) and "correct" not in name_words(name)


def is_marked(name: str, usual_names: Collection[str]) -> bool:
    """Tell whether it says only that it is the model's, unlike `baseline_pred` and `label_to_predict`."""
    words = name_words(name)
    is_plain = all(_PREDICTED.fullmatch(w) or _PLAIN.fullmatch(w) or speaks_of(w, usual_names) for w in words)
    return is_predicted(name) and (is_plain or words[0].startswith("pred"))


def is_gold(name: str) -> bool:
    """Tell whether it is a name for the gold. `actual` is that to some, but `actual_output` is what a model said."""
    is_actual_reply = "actual" in name_words(name) and has_word(name, REPLY)
    return has_word(name, _GOLD) and not is_predicted(name) and not is_actual_reply


def is_text(name: str) -> bool:
    return key_of(name) in USUAL_NAMES["text"]


def is_index(name: str) -> bool:
    """Tell whether it is a name that pandas gives to the row numbers that it writes."""
    return bool(_INDEX.fullmatch(key_of(name)))


def may_be_id(name: str) -> bool:
    return name_words(name)[-1] in ("id", "ids", "idx", "uid", "uuid", "guid") and not is_predicted(name)


def gold_among(names: Collection[str]) -> list[str]:
    """List the names for the gold. Beside `expected`, `actual` is what the model said."""
    has_expected = any("expected" in name_words(name) for name in names)
    return [name for name in names if is_gold(name) and not (has_expected and "actual" in name_words(name))]


def name_words(name: str) -> list[str]:
    return key_of(name).split("_")


def has_word(name: str, pattern: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(word) or pattern.fullmatch(word.rstrip("0123456789")) for word in name_words(name))


def speaks_of(name: str, usual_names: Collection[str]) -> bool:
    """Tell whether it has one of the names in it, as `pred_tag` has `tags`."""
    return key_of(name) in usual_names or any(w in usual_names or f"{w}s" in usual_names for w in name_words(name))
