"""Keeping users' text as text in a terminal, in a shell command, in Markdown and in LaTeX."""

import json
import re
import shlex
from pathlib import Path

from dialoglue.support.files import plain_value

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u206f\ud800-\udfff]")


def without_controls(text: object) -> str:
    """Write each control as Python does. Tabs and line feeds stay."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))


def json_line(value: object) -> str:
    """Write JSON in which letters stay readable and controls are escaped, so that it reads back as it was."""
    line = json.dumps(value, ensure_ascii=False, default=plain_value)
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def command_line(*words: str | Path) -> str:
    """Write a command to paste into a shell. Forward slashes and double quotes work on Windows too."""
    return " ".join(_quoted(word.as_posix() if isinstance(word, Path) else word) for word in words)


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w@%+=:,./-]+", word):
        return word
    return shlex.quote(word) if re.search(r'["$`!\\]', word) else f'"{word}"'


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(without_controls(text).split()))


_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
}


def escaped(text: str) -> str:
    """Escape a text for LaTeX, on one line. Two hyphens would be set as one dash."""
    return re.sub("-(?=-)", "-{}", " ".join(text.split()).translate(str.maketrans(_ESCAPES)))
