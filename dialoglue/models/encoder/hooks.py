"""A user's own loss or head. Options hold its name and a digest of its code, and opening a model imports neither."""

import inspect
import re
from typing import Any
from uuid import uuid4

from dialoglue.support import processes
from dialoglue.support.errors import InputError
from dialoglue.support.files import digest
from dialoglue.support.imports import imported, object_digest
from dialoglue.support.notices import inform

HEAD_VARIABLE = "DIALOGLUE_HEAD"
_HOOK = re.compile(r"(?P<name>[^@()]+)(\((?P<base>\w+)\))?@[0-9a-f]{8}")
"""Such as mine:Head(cosine)@0a1b2c3d, where the brackets have the built-in head that it extends."""
_given: dict[str, Any] = {}
"""The functions and classes that the user has named in this process."""


def is_hook(value: object) -> bool:
    return isinstance(value, str) and _HOOK.fullmatch(value) is not None


def base_of(head: str) -> str:
    """Name the built-in head that a head is or extends."""
    return match["base"] if (match := _HOOK.fullmatch(head)) else head


def hook_of(key: str, given: Any, bases: dict[type, str] | None = None) -> str:
    """Take a function or class, or its "module:name", and give what stands for it in the options.

    It must extend one of `bases`, if there are any.
    """
    if isinstance(given, str):
        name, (given, sources) = given, imported(given, key)
        code = digest(sources) if sources else None
    else:
        name = f"{getattr(given, '__module__', '')}:{getattr(given, '__name__', type(given).__name__)}"
        if (code := object_digest(given)) is None:
            inform(
                f"The {key} {name} uses objects that cannot be checked for changes, so its stored runs are never "
                "reused."
            )
    if not callable(given):
        raise InputError(f'The {key} must be a function or a class, or its "module:name", not {given!r:.60}.')
    if _has_weights(given):
        raise InputError(
            f"The {key} {name} has weights, which would not be trained. Put them in a head of your own, or if they "
            "are to stay as they are, call its requires_grad_(False)."
        )
    if bases is None and not _takes_one_argument(given):
        raise InputError(
            f"The {key} {name} must take one argument, a batch's outputs. "
            "To use a function f of logits and labels, give lambda outputs: f(outputs.logits, outputs.labels)."
        )
    if bases is not None:
        if given in bases:
            return bases[given]
        base = next((bases[parent] for parent in getattr(given, "__mro__", ()) if parent in bases), None)
        if base is None:
            choices = " or ".join(f"dialoglue.heads.{parent.__name__}" for parent in bases)
            raise InputError(f"For this kind of task, the head {name} must be a subclass of {choices}.")
        name += f"({base})"
    hook = f"{name}@{processes.from_main(lambda: code or uuid4().hex)[:8]}"
    _given[hook] = given
    return hook


def _has_weights(given: Any) -> bool:
    """Tell whether it is a torch module with weights to learn."""
    is_module = hasattr(given, "named_parameters") and not isinstance(given, type)
    return is_module and any(weight.requires_grad for weight in given.parameters())


def _takes_one_argument(given: Any) -> bool:
    try:
        inspect.signature(getattr(given, "forward", given)).bind(None)
    except TypeError:
        return False
    except ValueError:  # A function that is written in C has no signature.
        pass
    return True


def given_code(key: str, hook: str) -> Any:
    """Give the function or class that a hook stands for, if the user has named it."""
    if hook not in _given:
        name = re.split(r"[(@]", hook)[0]
        remedy = f"train a new model with `options={{'{key}': ...}}`"
        if key == "head":
            remedy = (
                f"give the class to dialoglue.load as its argument `head`, or set {HEAD_VARIABLE}=module:Class in the "
                "environment"
            )
        raise InputError(
            f"This model has a custom {key}, {name}, whose code is run only if you name it. To use it, {remedy}."
        )
    return _given[hook]
