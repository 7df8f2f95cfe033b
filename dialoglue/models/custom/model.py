"""A user's own class or object as a model family."""

import inspect
import os
import re
from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self
from uuid import uuid4

from dialoglue.kinds import KINDS
from dialoglue.leakage.seen import Seen
from dialoglue.models.custom.keywords import Keywords, keywords_for, takes_keyword
from dialoglue.models.estimator import Estimator
from dialoglue.models.family import ModelFamily
from dialoglue.models.recipes import Recipe
from dialoglue.models.trained import TrainedModel
from dialoglue.splits import Stage
from dialoglue.support import processes
from dialoglue.support.errors import InputError
from dialoglue.support.files import digest
from dialoglue.support.imports import imported
from dialoglue.types import Example, Record, Schema

OUTSIDE = "outside"
"""The family's name in a result."""
_OBJECT_NAME = re.compile(r"[\w.]+:[\w.]+")


class Model(Protocol):
    """What `run` needs of your own model: `predict`, and `fit` if it trains.

    The class gets `options` as keyword arguments. Give it `zero_shot = False` if it cannot predict labels that it
    knows only from the schema.

    Examples:
        >>> class Constant:
        ...     def __init__(self, label="find_dock"):
        ...         self.label = label
        ...
        ...     def predict(self, examples):
        ...         return [{"label": self.label} for _ in examples]
        >>> dialoglue.run("demo-intents", Constant)["runs"][0]["model"]
        'Constant'
    """

    def fit(
        self,
        train: Sequence[Example],
        validation: Sequence[Example],
        *,
        schema: Schema,
        unlabelled: Sequence[Example],
        seed: int,
    ) -> object:
        """Train. A transfer calls it twice: with the source's rows, and then on a copy with the target's.

        An optional argument `stage` gets "source", "target" or "control" (the target without the source).
        """

    def predict(self, examples: Sequence[Example]) -> list[Record]:
        """Predict a record, such as `{"label": "greet"}`, for each example. The examples have no targets."""


def is_custom_model(model: object) -> bool:
    return bool(_OBJECT_NAME.fullmatch(model)) if isinstance(model, str) else not isinstance(model, os.PathLike)


class CustomModel:
    """A user's model, which is copied for each training, or their class or function that makes one."""

    def __init__(self, given: Any) -> None:
        if isinstance(given, str):
            self._name, (self._object, sources) = given, imported(given)
        else:
            self._name, self._object, sources = getattr(given, "__name__", type(given).__name__), given, None
        # Nothing tells whether two objects in memory are the same model, so no run of one is reused.
        self._revision = processes.from_main(lambda: digest(uuid4().hex if sources is None else [given, sources]))
        self._is_maker = inspect.isclass(self._object) or not hasattr(self._object, "predict")
        if self._is_maker and not callable(self._object):
            raise self._no_predict()
        self._family = ModelFamily(
            name=OUTSIDE,
            estimator=type("CustomEstimator", (_Adapter,), {"custom": self}),
            options=dict.fromkeys(KINDS, Keywords),
            zero_shot=bool(getattr(self._object, "zero_shot", True)),
            reads_unlabelled=True,
            saves=False,
            carries_over=True,
            needs_first_stage=True,
        )

    def recipe(self, options: Mapping[str, Any]) -> Recipe:
        if options and not self._is_maker:
            raise InputError(
                f"{self._name} is an instance and not a class, so it takes no `options=`, `sweep=` or `encoder=`. "
                "Give its class, which gets them as keyword arguments."
            )
        keywords = keywords_for(self._object, self._name, options) if self._is_maker else Keywords()
        changes = tuple(f"{key}={value}" for key, value in keywords.to_json().items())
        return Recipe(self._name, self._family, keywords, self._revision, changes, self._seen())

    def takes(self, key: str) -> bool:
        return self._is_maker and takes_keyword(self._object, key)

    def make(self, keywords: Keywords) -> Any:
        model = self._object(**keywords.arguments()) if self._is_maker else _independent(self._object)
        if not hasattr(model, "predict"):
            raise self._no_predict()
        return model

    def _seen(self) -> Seen | None:
        """Give the rows that its weights have trained on, if it is a dialoglue model whose `fit` goes on from them."""
        model = self._object
        return model.seen if isinstance(model, TrainedModel) and model.recipe.family.carries_over else None

    def _no_predict(self) -> InputError:
        return InputError(
            f"{self._name} is not a model. "
            "It needs a method predict(examples), or must return an object that has that method."
        )


class _Adapter(Estimator):
    custom: ClassVar[CustomModel]

    def __init__(self, options: Keywords, scratch: Path | None = None) -> None:
        super().__init__(options, scratch)
        self._model = self.custom.make(options)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = copy(self)
        twin._model = _independent(self._model)
        return twin

    def fit(self, stage: Stage) -> None:
        if not hasattr(self._model, "fit"):
            return
        keywords: dict[str, Any] = {"schema": stage.schema, "unlabelled": stage.unlabelled, "seed": stage.seed}
        if "stage" in inspect.signature(self._model.fit).parameters:
            keywords["stage"] = stage.role
        self._model.fit(stage.train, stage.validation, **keywords)

    def predict(self, examples: Sequence[Example], top: int) -> list[Record]:
        """Ask the user's model, and put its predictions in order if they have ids."""
        predict = self._model.predict_targets if isinstance(self._model, TrainedModel) else self._model.predict
        predictions = list(predict(examples))
        by_id = {str(given["id"]): given for given in predictions if isinstance(given, Mapping) and "id" in given}
        is_named = len(predictions) == len(examples) and by_id.keys() == {row.id for row in examples}
        return [dict(by_id[row.id]) for row in examples] if is_named and len(by_id) == len(examples) else predictions


def _independent(model: Any) -> Any:
    """Copy a model that trains. One that does not is shared, since it may hold a connection that cannot be copied."""
    return deepcopy(model) if hasattr(model, "fit") else model
