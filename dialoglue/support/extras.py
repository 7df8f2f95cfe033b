"""Whether the libraries of an optional extra are installed."""

from importlib.util import find_spec

from dialoglue.support.errors import InputError


def require_extra(extra: str, user: str, *modules: str) -> None:
    """`user` is what needs them, as a sentence starts with it."""
    if missing := [name for name in modules if find_spec(name) is None]:
        raise InputError(f"{user} needs {', '.join(missing)}. Install with: pip install 'dialoglue[{extra}]'")
