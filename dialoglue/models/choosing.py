"""From what a caller gives as a model to a recipe for each task."""

from collections.abc import Mapping
from typing import Any

from dialoglue.models.own import OwnModel, is_own_model
from dialoglue.models.recipes import Recipe, resolve_recipe
from dialoglue.models.source_models import continuing
from dialoglue.settings import Selection
from dialoglue.support.errors import expect
from dialoglue.support.files import StrPath


class ModelChoice:
    """A recipe's name or file, "module:object", or such an object, with the caller's changes."""

    def __init__(self, model: Any, encoder: StrPath | None = None, options: Mapping[str, Any] | None = None) -> None:
        expect(Mapping, "a dict by the recipe's keys", options=options)
        self._model = OwnModel(model) if is_own_model(model) else model
        self._encoder, self._options = encoder, dict(options or {})

    def recipe_for(self, selection: Selection, trial: Mapping[str, Any] | None = None) -> Recipe:
        options = self._options | dict(trial or {})
        given = options | ({} if self._encoder is None else {"encoder": str(self._encoder)})
        if isinstance(self._model, OwnModel):
            recipe = self._model.recipe(given)
        else:
            kind, is_transfer = selection.task.kind.name, selection.meets_new_labels
            recipe = resolve_recipe(self._model, kind, self._encoder, options, transfer=is_transfer)
        if (source := selection.source_model) is None:
            return recipe
        selection.check()
        return continuing(recipe, source.folder, given)
