"""Importing what a user names, and finding the code that it really runs."""

import ast
import dis
import hashlib
import io
import pickle
import pkgutil
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from dialoglue.support.errors import InputError
from dialoglue.support.files import file_digest
from dialoglue.support.notices import inform

_IMPORTERS = ("import_module", "__import__")
_CACHED_FUNCTION = type(cache(id))


def code_digests(module: str) -> dict[str, str]:
    """Digest the module, and each one that it leads to which is not part of Python or an installed library.

    Imports are read from the code, so those inside functions count before they have run.
    """
    digests: dict[str, str] = {}
    seen: set[str] = set()
    waiting = list(with_parents(module))
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        spec = _spec(name)
        if spec is None or not spec.has_location or not (file := Path(str(spec.origin))).is_file():
            continue
        if name == module or _is_local(file):
            digests[name] = file_digest(file)
        if _is_local(file) and file.suffix == ".py":
            waiting += [part for found in _imports(file, spec.parent or "") for part in with_parents(found)]
    return digests


def with_parents(name: str) -> Iterator[str]:
    parts = name.split(".")
    return (".".join(parts[:end]) for end in range(1, len(parts) + 1) if parts[0] not in ("", "dialoglue"))


def _spec(name: str) -> ModuleSpec | None:
    """Find a module's spec without importing its parents, which `find_spec` would do."""
    parent, _, _ = name.rpartition(".")
    if parent:
        folders = getattr(_spec(parent), "submodule_search_locations", None)
        with suppress(KeyError):  # A namespace package inside one that is not imported yet.
            return PathFinder.find_spec(name, list(folders)) if folders else None
        inner = [str(Path(folder, name.rpartition(".")[2])) for folder in folders or ()]
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = inner
        return spec
    with suppress(ValueError):  # A module without a spec, such as __main__.
        return find_spec(name)
    file = getattr(sys.modules[name], "__file__", None)
    return PathFinder.find_spec(Path(file).stem, [str(Path(file).parent)]) if file else None


def _is_local(file: Path) -> bool:
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    path = file.resolve()
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not is_installed and not any(path.is_relative_to(Path(folder).resolve()) for folder in libraries)


def _imports(file: Path, package: str) -> Iterator[str]:
    with suppress(SyntaxError, ImportError):  # Running it will say so.
        for node in ast.walk(ast.parse(file.read_bytes())):
            match node:
                case ast.Import(names=aliases):
                    yield from (alias.name for alias in aliases)
                case ast.ImportFrom(module=module, names=aliases, level=level) if package or not level:
                    base = resolve_name("." * level + (module or ""), package)
                    yield from (f"{base}.{alias.name}" for alias in aliases)
                case ast.Call(
                    func=ast.Name(id=called) | ast.Attribute(attr=called), args=[ast.Constant(value=str(name)), *_]
                ) if called in _IMPORTERS:
                    yield package + name if name.startswith(".") else name


_as_imported: dict[str, tuple[object, str]] = {}
"""Each module that is known to run the code in its file, with that code's digest."""


def imported(name: str, what: str = "model") -> tuple[Any, dict[str, str] | None]:
    """Import the object, and give it with the digests of its code, or with None if they cannot be known.

    Edited modules are imported afresh.
    """
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    invalidate_caches()
    digests = code_digests(name.partition(":")[0])
    if any(_as_imported[module][1] != digest for module, digest in digests.items() if _is_known(module)):
        # With their packages, which keep a hold on them.
        for stale in {part for module in digests for part in with_parents(module)} - {"__main__"}:
            sys.modules.pop(stale, None)
    doubtful = [module for module in digests if not _is_known(module) and _may_be_outdated(module)]
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import the {what} {name} ({error}). Write module:object, for a module that is installed or in "
            "this folder, and without .py."
        ) from None
    if doubtful:
        inform(f"{doubtful[0]} may have changed since you imported it, so no run of {name} is reused.")
        return found, None
    _as_imported.update({module: (sys.modules.get(module), digest) for module, digest in digests.items()})
    return found, digests


def _is_known(module: str) -> bool:
    """Tell whether the digest of the code that a module runs is recorded.

    One that is imported inside a function is recorded before it has run.
    """
    return module in _as_imported and _as_imported[module][0] in (None, sys.modules.get(module))


def _may_be_outdated(module: str) -> bool:
    if (file := getattr(sys.modules.get(module), "__file__", None)) is None or not Path(file).is_file():
        return False
    import psutil

    return bool(Path(file).stat().st_mtime > psutil.Process().create_time())


def object_digest(given: object) -> str | None:
    """Digest a function or class as it is in memory, with the values and the user's other code that it refers to.

    Gives None if one of those cannot be pickled.
    """
    written = io.BytesIO()
    try:
        _CodePickler(written).dump(given)
    except Exception:  # An object's own `__reduce__` can fail in any way.
        return None
    return hashlib.sha256(written.getvalue()).hexdigest()


class _CodePickler(pickle.Pickler):
    """It writes what the user's functions and classes hold, where pickle writes their names. Nothing reads it back."""

    def reducer_override(self, given: Any) -> Any:
        if isinstance(given, CodeType):
            constants = [sorted(map(repr, one)) if isinstance(one, frozenset) else one for one in given.co_consts]
            content: Any = given.co_code, given.co_exceptiontable, given.co_names, given.co_varnames, constants
        elif isinstance(given, staticmethod | classmethod | property):
            content = given.fget if isinstance(given, property) else given.__func__
        elif isinstance(given, cached_property):
            content = given.func
        elif isinstance(given, _CACHED_FUNCTION) and _is_users(sys.modules.get(given.__module__)):
            content = vars(given)["__wrapped__"]
        elif "torch" in sys.modules and isinstance(given, sys.modules["torch"].Tensor):
            content = str(given.dtype), given.tolist()  # Its own pickle has its address in memory.
        elif isinstance(given, ModuleType):
            content = given.__name__, (_members(given) if _is_users(given) else None)
        elif isinstance(given, type) and _is_users(sys.modules.get(given.__module__)):
            content = given.__bases__, _members(given)
        elif isinstance(given, FunctionType) and _is_users(sys.modules.get(given.__module__)):
            content = _referents(given)
        else:
            return NotImplemented
        return list, (), content  # As the state, which may refer back to the object.


def _is_users(module: ModuleType | None) -> bool:
    """Tell whether a module is the user's own. A notebook's has no file, and neither has one built into Python."""
    if module is None or module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None)
    return file is not None and module.__name__.partition(".")[0] != "dialoglue" and _is_local(Path(file))


def _members(given: type | ModuleType) -> dict[str, Any]:
    """List what a class or module defines, without what Python itself keeps in it."""
    members = vars(given).items()
    return {name: one for name, one in members if isinstance(one, FunctionType) or not name.startswith(("__", "_abc"))}


def _referents(function: FunctionType) -> tuple[Any, ...]:
    codes, known = list(_with_inner_code(function.__code__)), function.__globals__
    used = {name: known[name] for code in codes for name in code.co_names if name in known}
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    modules = [module for code in codes for module in _users_imports(code, known.get("__package__"))]
    return function.__code__, function.__defaults__, function.__kwdefaults__, vars(function), enclosed, used, modules


def _with_inner_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_code(constant)


def _users_imports(code: CodeType, package: str | None) -> Iterator[ModuleType]:
    """Import those of the user's own modules that a function imports when it runs."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname != "IMPORT_NAME":
            continue
        base = resolve_name("." * level.argval + step.argval, package)
        for name in (*with_parents(base), *(f"{base}.{member}" for member in members.argval or ())):
            spec = _spec(name) if any(with_parents(name)) else None
            if spec and spec.has_location and _is_local(Path(str(spec.origin))):
                yield import_module(name)
