"""Every old key and stored format, turned into today's as it is read."""

import re
from typing import Any

_SIGNATURE_0_1 = re.compile(
    r"task:(?P<task>.*)\|v:(?P<version>\d+)(\|copy:(?P<own_copy>\w+))?\|split:(?P<split>[\w-]+)\|data:(?P<data>\w+)"
    r"(\|limit:(?P<limit>\d+))?(\|setting:(?P<setting>.*?))?(\|sample:(?P<sample>-?\d+))?(\|missing:(?P<missing>\d+))?"
    r"(\|normalize:(?P<normalize>yes))?\|dialoglue:(?P<dialoglue>[^|]+)"
    r"\|model:(?P<model>.*?)(\|recipe:(?P<recipe>\w+))?\|seed:(?P<seed>-?\d+)(\|source-seed:(?P<source_seed>-?\d+))?"
    r"(\|multitask:(?P<multitask>.*?))?(\|extra-text:(?P<extra_text>[\w+]+))?",
    re.DOTALL,
)


def signature_fields(text: object) -> dict[str, Any]:
    """Version 0.1.0 stored a signature only as text, and two of its facts nowhere else."""
    match = _SIGNATURE_0_1.fullmatch(str(text))
    fields: dict[str, Any] = {
        key: value for key, value in (match.groupdict() if match else {}).items() if value is not None
    }
    return fields | {key: fields[key].split("+") for key in ("multitask", "extra_text") if key in fields}
