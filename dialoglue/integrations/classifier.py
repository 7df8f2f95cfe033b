"""A recipe as a scikit-learn classifier. Only its first use imports this module, and scikit-learn with it."""

import re
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from dialoglue.data.containers import is_container, only_column
from dialoglue.data.memory import Labelled, targets_of
from dialoglue.data.row import FAULTS
from dialoglue.models.encoder.hooks import is_hook
from dialoglue.models.saved import SavedModel
from dialoglue.models.trained import TrainedModel, load
from dialoglue.runs.fit import fit
from dialoglue.support.errors import InputError
from dialoglue.support.files import scratch_folder

_CARD = {"kind": "intent", "options": {"markup": False, "keep": [fault for fault in FAULTS if fault != "empty_texts"]}}
"""In scikit-learn each distinct value of y is a class, and a text may well come with several."""
_PLAIN_NAME = re.compile(r"[\w-].*(?<!\s)")
_TIE_BREAK = 1e-9
"""A model rounds its scores, and its own choice has to stay the likeliest class."""


class IntentClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier of texts, which trains a recipe. Labels may be of any type.

    It passes scikit-learn's estimator checks, except those that validate a matrix of numbers.

    Args:
        model: A recipe's name or file, or your own model as `run` takes it.
        random_state: The seed of training.
        **options: Changes to the recipe's keys, such as `encoder`. Each is a parameter that a search can set.

    Attributes:
        classes_: The labels, in the order of the columns of `predict_proba`.
        model_: The trained model, as `fit` gives it.

    Examples:
        >>> classifier = dialoglue.IntentClassifier("tfidf").fit(["Hello", "Hi", "Bye", "See you"], [0, 0, 1, 1])
        >>> classifier.predict(["Bye now"]).tolist()
        [1]
    """

    def __init__(self, model: Any = "fast", *, random_state: Any = 0, **options: Any) -> None:
        self.model, self.random_state = model, random_state
        self._options = options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give the parameters, with each option that has been set."""
        return super().get_params(deep) | self._options

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Any that the classifier does not have is an option, which `fit` checks."""
        own = {key: value for key, value in params.items() if key.partition("__")[0] in ("model", "random_state")}
        self._options = self._options | {key: value for key, value in params.items() if key not in own}
        return super().set_params(**own)

    def fit(self, X: Any, y: Any) -> Self:
        """Train on texts and their labels. `X` is a list, an array, a Series, or a table with a column of texts."""
        if y is None:
            raise InputError("IntentClassifier requires y to be passed, but the target y is None.")
        given = np.asarray(y)
        targets_of("The data", y if is_container(y) else given)  # It refuses NaN, which NumPy may have made a text.
        labels = column_or_1d(given, warn=True)
        if (form := type_of_target(labels)) not in ("binary", "multiclass"):
            raise InputError(f"Unknown label type: {form}. Give y classes, which are all texts or all whole numbers.")
        classes, numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
        if len(classes) < 2:
            raise InputError("A classifier needs two or more classes, and y has one class or none.")
        names = _names_of(classes)
        seed = (
            self.random_state
            if isinstance(self.random_state, Integral)
            else check_random_state(self.random_state).randint(2**31 - 1)
        )
        data = Labelled(_texts(X), [names[number] for number in numbers])
        self.model_ = fit(data, self.model, seed=int(seed), card=_CARD, options=self._options)
        self.classes_, self.class_prior_ = classes, counts / counts.sum()
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each text's class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Give each class's probability for each text. Where the model has no answer, they are the classes' shares."""
        check_is_fitted(self)
        places = {name: place for place, name in enumerate(_names_of(self.classes_))}
        predictions = self.model_.predict(_texts(X), top=len(places))
        scores = np.zeros((len(predictions), len(places)))
        for row, prediction in zip(scores, predictions, strict=True):
            if prediction.get("label") not in places:
                row += self.class_prior_
                continue
            for entry in prediction.get("ranking", ()):
                row[places[entry["label"]]] = entry["score"]
            row[places[prediction["label"]]] = row.max() + _TIE_BREAK
        return scores / scores.sum(axis=1, keepdims=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, True, False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the model as the files that `save` writes, which later versions open too."""
        state = dict(super().__getstate__())
        if isinstance(model := state.get("model_"), TrainedModel) and model.recipe.family.saves:
            with scratch_folder() as scratch:
                model.save(folder := scratch / "model")
                files = (file for file in folder.rglob("*") if file.is_file())
                state["model_"] = {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(files := state.get("model_"), Mapping):
            with scratch_folder() as scratch:
                for name, content in files.items():
                    Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
                    Path(scratch, name).write_bytes(content)
                head = state["_options"].get("head")
                is_own = is_hook(SavedModel.read(scratch).recipe.options.get("head"))
                state = state | {"model_": load(scratch, head=head if is_own else None)}
        super().__setstate__(state)


def _texts(given: Any) -> Any:
    """Give `X` as a container. A lone text would be taken for one row, where scikit-learn expects a refusal."""
    if isinstance(given, str):
        raise InputError("X is one text. Give a list of texts.")
    return only_column(given) if is_container(given) else np.asarray(given)


def _names_of(classes: NDArray[Any]) -> list[str]:
    """Name the classes for the model, which may read their words. All are numbered if the reader would change one."""
    names = list(map(str, classes.tolist()))
    if all(map(_PLAIN_NAME.fullmatch, names)):
        return names
    return [f"{number} {' '.join(name.split())}".strip() for number, name in enumerate(names)]
