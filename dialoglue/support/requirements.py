"""The libraries that dialoglue requires, and the command that installs those that are missing.

No command names dialoglue itself. It is not on PyPI, so that name could install a stranger's package.
"""

import re
import shutil
import sys
from collections.abc import Iterable
from importlib.metadata import distributions, requires
from importlib.util import find_spec
from pathlib import Path

from dialoglue.support.errors import InputError
from dialoglue.support.escapes import command_line

_LIBRARY_OF_MODULE = {"google": "protobuf", "sklearn": "scikit-learn", "yaml": "pyyaml"}
"""Where the names differ in more than hyphens."""


def declared(extra: str | None = None) -> dict[str, str]:
    """Give the requirement of each library in an extra, or of each one that dialoglue always needs."""
    found = {}
    for line in requires("dialoglue") or ():
        requirement, _, marker = line.partition(";")
        of_extra = re.search(r"""extra == ["'](.+?)["']""", marker)
        name = re.split(r"[^\w.-]", requirement)[0]
        if (of_extra[1] if of_extra else None) == extra and name != "dialoglue":
            found[name] = requirement.strip()
    return found


def install_command(requirements: Iterable[str]) -> str:
    """Write the command that installs into the running Python, whether or not its environment is activated."""
    python = Path(sys.executable)
    if find_spec("pip") is None and shutil.which("uv"):  # The environments of uv have no pip.
        return command_line("uv", "pip", "install", *requirements, "--python", python)
    return command_line(python, "-m", "pip", "install", *requirements)


def require_extra(extra: str, user: str, *modules: str) -> None:
    """Refuse to go on without these modules. `user` is what needs them and the extra, as a sentence starts with it."""
    if missing := [name for name in modules if find_spec(name) is None]:
        needed = [*declared(extra).values(), *(line for name in missing for line in _requirements_for(name))]
        raise InputError(_not_installed(user, missing, needed))


def missing_module(module: str) -> str:
    """Say that a module is missing, as one may be where dialoglue was installed without its dependencies."""
    return _not_installed("This command", [module], _requirements_for(module))


def _requirements_for(module: str) -> list[str]:
    """List what to install for a module that dialoglue always needs. With torch comes all else that is missing."""
    package, always = module.partition(".")[0], declared()
    library = _LIBRARY_OF_MODULE.get(package, package.replace("_", "-"))
    if library == "torch":
        return [line for name, line in always.items() if name == library or not any(distributions(name=name))]
    return [always[library]] if library in always else []


def _not_installed(user: str, modules: list[str], requirements: list[str]) -> str:
    cause = f"{user} needs {', '.join(modules)}, which {'is' if len(modules) == 1 else 'are'} not installed."
    return f"{cause} Run:\n  {install_command(requirements)}" if requirements else cause
