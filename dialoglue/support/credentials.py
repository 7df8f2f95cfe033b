"""Keys, tokens and passwords among options, which are stored and shown only as a digest."""

import re
from collections.abc import Mapping
from typing import Any

from dialoglue.support.files import digest

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r"\w*(key|token|secret|password|passwd|passphrase|credential)s?|pass|pwd|auth|authorization|bearer|cookie"
)
_HARMLESS_NAME = re.compile(
    r"(bos|cls|eos|mask|pad|sep|unk|special|stop|max|min|sort|label|text)_(key|token)s?(_id)?"
    r"|\w+_(pattern|separator|column|type|file|path)|(mon|don|tur|hot)key"
)
_BEARER = re.compile(r"(?i)(?<=\bbearer )[\w.~+/=-]{8,}")
_PASSWORD_IN_ADDRESS = re.compile(r"(?<=://)[^/@\s]+(?=@)")
_QUERY_PARAMETER = re.compile(r"(?<=[?&])([\w-]+)=([^&#\s]+)")
_DIGEST = re.compile(r"sha256:[0-9a-f]{12}\b")


def is_secret(name: str, value: object) -> bool:
    """Tell whether the option is named like a key, token or password. Counts such as `max_tokens` are none."""
    words = [word.lower() for word in _WORDS.findall(name)]
    if not words or _HARMLESS_NAME.fullmatch(name):
        return False
    if value is None or value == "" or isinstance(value, bool | float):
        return False
    if isinstance(value, int):
        return bool(_SECRET_WORD.fullmatch(words[-1])) and words[-1] not in ("keys", "tokens")
    return any(map(_SECRET_WORD.fullmatch, words))


def concealed(name: str, value: Any) -> Any:
    """Give an option's JSON value with a digest for each secret, also those in a table or an address."""
    if isinstance(value, str) and _DIGEST.fullmatch(value):
        return value
    if is_secret(name, value):
        return _digest_of(value)
    if isinstance(value, Mapping):
        return without_secrets(value)
    if isinstance(value, list):
        return [concealed("", part) for part in value]
    if isinstance(value, str):
        for pattern in (_PASSWORD_IN_ADDRESS, _BEARER):
            value = pattern.sub(lambda secret: concealed("password", secret[0]), value)
        return _QUERY_PARAMETER.sub(lambda pair: f"{pair[1]}={concealed(pair[1], pair[2])}", value)
    return value


def without_secrets(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: concealed(str(name), value) for name, value in options.items()}


def is_concealed(value: object) -> bool:
    """Tell whether a stored value has a digest in place of a secret."""
    return bool(_DIGEST.search(str(value)))


def _digest_of(value: object) -> str:
    return f"sha256:{digest(str(value))[:12]}"
