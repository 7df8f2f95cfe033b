"""A type of model, as the rest of dialoglue knows it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from dialoglue.examples import Example, Record, Schema
from dialoglue.models.estimator import Estimator
from dialoglue.models.options import Options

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

    Args:
        name: What recipes call it, and the name of its entry point.
        estimator: Its `Estimator`, or "module:Class" so that `list` does not import its libraries.
        options: Its `Options` for each kind of task that it serves.
        description: One line for `list`.
        zero_shot: Whether it can predict labels and slots that it knows only from a schema.
        reads_unlabelled: Whether it uses a stage's unlabelled rows.
        self_trains: Whether it needs those rows, to train on its own labels for them. They then hold no text of a
            validation or test row.
        saves: Whether a run stores the model, which `predict` and `load` then open.
        carries_over: Whether it is fitted on the source of a transfer, and then again on the target.
        multitask: Whether its estimator has `fit_together`.
        gives_confidence: Whether each prediction has a `confidence`. That of an intent is then calibrated, and a
            threshold for out-of-scope texts is learnt.
        intents_only: Whether it predicts no spans, and so serves only those slot tasks that have intents.
        needs_first_stage: Whether it cannot predict before it has seen some rows, though it can at zero shots after
            a source. Its control at zero shots is then the trivial baseline.
        tables: Gives its own tables for a run's result, from one argument that has `gold`, `predictions`, `schema`
            and `options`. It is called after scoring, so the estimator never sees the gold.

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
    intents_only: bool = False
    needs_first_stage: bool = False
    tables: Callable[[Scored], Mapping[str, list[Record]]] | None = None

    @property
    def kinds(self) -> list[str]:
        return list(self.options)

    @property
    def estimator_class(self) -> type[Estimator]:
        return resolve_name(self.estimator) if isinstance(self.estimator, str) else self.estimator

    def create(self, options: Options, scratch: Path | None = None) -> Estimator:
        """An estimator that is not fitted yet."""
        return self.estimator_class(options, scratch)

    def load(self, options: Options, schema: Schema, folder: Path, state: Record) -> Estimator:
        """The estimator that was saved in the folder."""
        estimator = self.create(options)
        estimator.schema = schema
        estimator.load(folder, state)
        return estimator
