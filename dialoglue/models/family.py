"""A type of model, as the rest of dialoglue knows it, and finding the installed ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, NamedTuple

from dialoglue.kinds import KINDS
from dialoglue.models.estimator import Estimator
from dialoglue.models.options import Options
from dialoglue.support.errors import InputError, located, unknown
from dialoglue.support.files import digest
from dialoglue.support.garbage import import_heavy
from dialoglue.support.imports import code_digests
from dialoglue.support.notices import warn
from dialoglue.types import Example, Record, Schema

Ability = bool | Callable[[Any], bool]
"""Always, never, or under some options."""


@dataclass(frozen=True, kw_only=True)
class Scored:
    """What a family's `tables` is given."""

    gold: Sequence[Example]
    predictions: Sequence[Record]
    schema: Schema
    options: Any


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelFamily:
    """A type of model. A package adds one through the entry-point group `dialoglue.models`.

    `plugin_example/` in the repository is such a package. `zero_shot`, `reads_unlabelled`, `self_trains`,
    `corrects_typos` and `needs_first_stage` may each be a function of the options.

    Args:
        name: What recipes call it, and the name of its entry point.
        estimator: Its subclass of `Estimator`. If that is slow to import, give it as "module:Class".
        options: A dict with its subclass of `Options` for each kind of task that it serves.
        description: One line for `list`.
        zero_shot: Whether it can predict labels and slots that it knows only from a schema.
        reads_unlabelled: Whether it uses a stage's unlabelled rows.
        self_trains: Whether it labels unlabelled rows and trains on them. Copies of validation and test rows are then
            removed from those rows.
        saves: Whether a run stores the model, which `predict` and `load` then open.
        carries_over: Whether it is fitted on the source of a transfer, and then again on the target.
        multitask: Whether its estimator has `fit_together`.
        gives_confidence: Whether each prediction has a `confidence`. That of an intent is then calibrated, and a
            threshold for out-of-scope texts is learnt.
        corrects_typos: Whether typing errors are corrected before its estimator predicts.
        intents_only: Whether it predicts no spans, and so serves only those slot tasks that have intents.
        needs_first_stage: Whether it can predict at zero shots only after training on a source. Its control at zero
            shots is then the trivial baseline.
        tables: A function that returns extra tables for a run's result. Its one argument has `gold`, `predictions`,
            `schema` and `options`. It is called after scoring, so the estimator never sees the gold.

    Examples:
        >>> family = dialoglue.ModelFamily(
        ...     name="first", estimator="my_package.first:FirstLabel", options={"intent": dialoglue.Options}
        ... )
        >>> family.kinds
        ['intent']
    """

    name: str
    estimator: str | type[Estimator]
    options: Mapping[str, type[Options]]
    description: str = ""
    zero_shot: Ability = False
    reads_unlabelled: Ability = False
    self_trains: Ability = False
    saves: bool = True
    carries_over: bool = False
    multitask: bool = False
    gives_confidence: bool = False
    corrects_typos: Ability = False
    intents_only: bool = False
    needs_first_stage: Ability = False
    tables: Callable[[Scored], Mapping[str, list[Record]]] | None = None

    @property
    def kinds(self) -> list[str]:
        return list(self.options)

    @property
    def estimator_class(self) -> type[Estimator]:
        return import_heavy(self.estimator) if isinstance(self.estimator, str) else self.estimator

    def create(self, options: Options, scratch: Path | None = None) -> Estimator:
        """Make an estimator that is not fitted yet."""
        return self.estimator_class(options, scratch)

    def load(self, options: Options, schema: Schema, folder: Path, state: Record) -> Estimator:
        """Open the estimator that was saved in the folder."""
        estimator = self.create(options)
        estimator.schema = schema
        estimator.load(folder, state)
        return estimator


GROUP = "dialoglue.models"
_OWN_PACKAGE = "dialoglue"


class Plugin(NamedTuple):
    family: ModelFamily
    package: str
    revision: str | None
    """What pins another package's code. Ours is pinned by a result's `versions`."""


def family_names() -> list[str]:
    return sorted(_entry_points())


def installed_plugins() -> list[Plugin]:
    """Load every installed family. One that is broken gets a warning, and does not hide the others."""
    plugins = []
    for name in family_names():
        try:
            plugins.append(plugin_named(name))
        except InputError as error:
            warn(str(error))
    return plugins


@cache
def plugin_named(name: str) -> Plugin:
    """Load a family by its name, and import only its module."""
    if name not in (known := _entry_points()):
        raise InputError(f"{unknown('model family', name, known)} Or install the package that provides it.")
    # Ours cannot be replaced, or installing a package would change what a stored model or a recipe means.
    points = [point for point in known[name] if _package_of(point) == _OWN_PACKAGE] or known[name]
    if len(points) > 1:
        packages = " and ".join(sorted(map(_package_of, points)))
        raise InputError(f"The packages {packages} both provide the model family {name}. Uninstall one.")
    (point,), package = points, _package_of(points[0])
    with located(f"The model family {name} of the package {package} cannot be used"):
        family = _loaded(point)
    return Plugin(family, package, None if package == _OWN_PACKAGE else _revision(point, family))


@cache
def _entry_points() -> dict[str, list[EntryPoint]]:
    points: dict[str, list[EntryPoint]] = {}
    for point in entry_points(group=GROUP):
        points.setdefault(point.name, []).append(point)
    if not points:
        raise InputError("No model family is registered, so dialoglue's installation is out of date. Install it again.")
    return points


def _package_of(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module


def _loaded(point: EntryPoint) -> ModelFamily:
    try:
        family = point.load()
    except Exception as error:  # Importing runs the package's own code.
        raise InputError(f"{type(error).__name__}: {error}. Reinstall or remove the package.") from None
    if not isinstance(family, ModelFamily) or family.name != point.name:
        raise InputError(f"{point.value} must be a dialoglue.ModelFamily with the name {point.name!r}.")
    for kind in family.kinds:
        if kind not in KINDS:
            raise unknown("kind", kind, KINDS)
    return family


def _revision(point: EntryPoint, family: ModelFamily) -> str:
    """Hash a package's version and source, since one that is installed for editing changes without a new version."""
    estimator = family.estimator
    module = estimator.partition(":")[0] if isinstance(estimator, str) else estimator.__module__
    return digest([point.dist and point.dist.version, code_digests(point.module) | code_digests(module)])
