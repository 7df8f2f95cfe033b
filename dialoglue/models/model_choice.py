"""From what a caller gives as a model to a recipe for each task."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from dialoglue.models.custom.model import CustomModel, is_custom_model
from dialoglue.models.encoder.hooks import is_hook
from dialoglue.models.recipes import Recipe, find_recipe, resolve_recipe
from dialoglue.models.saved import SavedModel, opening
from dialoglue.splits import Selection
from dialoglue.support.documents import validate
from dialoglue.support.errors import InputError, expect
from dialoglue.support.files import StrPath

_MOST_KERNEL_LABELS = 1_000
_WITHOUT_KERNEL = {"encoder": "cosine", "probe": "linear"}
"""By family."""


def after_stored_source(recipe: Recipe, folder: Path, given: dict[str, Any]) -> Recipe:
    """Take over the options that a stored model's weights have settled. `given` are those that the caller set."""
    saved = SavedModel.read(folder)
    if saved.packaged:
        raise InputError(
            f"The source {folder} is packaged, and cannot be trained further. Give the run that it was made from."
        )
    with opening(folder):
        stored = Recipe.from_stored(saved.recipe, saved.schema.kind)
    if not stored.family.carries_over:
        raise InputError(
            f"The source {folder} is a {stored.name} model, which has no weights to carry over. "
            "Give a model that a recipe such as fast has trained."
        )
    if stored.family.name != recipe.family.name:
        raise InputError(
            f"The source {folder} is a model of the family {stored.family.name}, and {recipe.name} cannot continue "
            f"from it. Give `model={stored.name!r}`, or the source's task in place of its model."
        )
    if type(stored.options) is not type(recipe.options):
        raise InputError(
            f"The source {folder} is a model of slots. A multi-label task can use such a source only at `shots=0` and "
            "with the head `questions`. Choose a source of the same kind."
        )
    try:
        stored.check_trainable(f"The source {folder}")
    except InputError as error:
        raise InputError(f"{error} As `source=`, give the task that this model was trained on.") from None
    shape = type(recipe.options)
    settled = {key: getattr(stored.options, key) for key in shape.settled_by_training}
    settled |= {key: True for key in shape.settled_if_on if getattr(stored.options, key)}
    differing = {key: value for key, value in settled.items() if getattr(recipe.options, key) != value}
    if conflicts := [key for key in differing if key in given]:
        key = conflicts[0]
        raise InputError(
            f"The source {folder} was trained with {key}={settled[key]}, which cannot change afterwards. "
            f"Leave out {key}={getattr(recipe.options, key)}, or train the source with it."
        )
    options = validate(shape, dict(recipe.options) | differing, f"Recipe {recipe.name} after the source {folder}")
    return replace(recipe, options=options, changes=(*recipe.changes, *(f"{k}={v}" for k, v in differing.items())))


def _head_for_many_labels(recipe: Recipe, selection: Selection) -> str | None:
    """Name the head that replaces a kernel, which would keep few examples of each label and grow with their square."""
    head = _WITHOUT_KERNEL.get(recipe.family.name)
    is_kernel = dict(recipe.options).get("head") == "kernel"
    if not is_kernel or selection.source_model or selection.setting.episodes:
        return None
    return head if len(selection.task.schema.labels) > _MOST_KERNEL_LABELS else None


def takes_zero_shot_keys(selection: Selection) -> bool:
    """Tell whether a model is to go from a source to labels that it knows only from the schema."""
    protocol = selection.protocol
    return selection.is_from_schema or (
        selection.is_zero_shot and protocol.meets_new_labels and not protocol.keeps_labels
    )


class ModelChoice:
    """A recipe's name or file, "module:object", or such an object, with the caller's changes."""

    def __init__(self, model: Any, encoder: StrPath | None = None, options: Mapping[str, Any] | None = None) -> None:
        expect(Mapping, "a dict by the recipe's keys", options=options)
        self._model = CustomModel(model) if is_custom_model(model) else model
        self._encoder, self._options = encoder, dict(options or {})
        self._hooks: dict[str, dict[str, str]] = {}
        """By kind, what stands for the user's loss and head. Code that cannot be compared gets a new name each time."""

    def takes(self, key: str, kind: str) -> bool:
        """Tell whether the model has this key on a kind of task."""
        if isinstance(self._model, CustomModel):
            return self._model.takes(key)
        shape = find_recipe(self._model).file.family.options.get(kind)
        return shape is not None and key in shape.model_fields

    def recipe_for(self, selection: Selection, trial: Mapping[str, Any] | None = None) -> Recipe:
        options = self._options | dict(trial or {})
        given = options | ({} if self._encoder is None else {"encoder": str(self._encoder)})
        if isinstance(self._model, CustomModel):
            recipe = self._model.recipe(given)
        else:
            stored = SavedModel.read(selection.source_model.folder) if selection.source_model else None
            kind, is_transfer = self._kind_of_keys(self._model, selection, stored), selection.protocol.meets_new_labels
            hooks = self._hooks.setdefault(kind, {})
            keys = self._options | hooks | dict(trial or {})
            resolve = partial(
                resolve_recipe,
                self._model,
                kind,
                self._encoder,
                transfer=is_transfer,
                from_schema=selection.is_from_schema,
                zero_shot=takes_zero_shot_keys(selection),
                source_head=stored.recipe.options.get("head") if stored else None,
            )
            recipe = resolve(keys)
            hooks |= {key: value for key, value in recipe.options if is_hook(value) and key not in (trial or ())}
            if "head" not in options and (head := _head_for_many_labels(recipe, selection)):
                recipe = resolve(keys | {"head": head})
            elif selection.is_zero_shot and kind == selection.task.kind.name:
                usual = resolve(keys, zero_shot=False)
                recipe = recipe if usual.encoder == recipe.encoder else replace(recipe, usual=usual)
        if (source := selection.source_model) is None:
            return recipe
        selection.check()
        return after_stored_source(recipe, source.folder, given)

    def _kind_of_keys(self, name: StrPath, selection: Selection, stored: SavedModel | None) -> str:
        """Name the kind whose keys apply. Multi-label intents with new slots take those of slots, to ask questions."""
        task = selection.task
        if task.kind.name != "multilabel" or not selection.is_zero_shot or selection.setting.target:
            return task.kind.name
        if stored:
            return "slots" if stored.recipe.answers_questions else task.kind.name
        sources = find_recipe(name).file.sources
        if selection.outside or not task.schema.slots or "multilabel" in sources or "slots" not in sources:
            return task.kind.name
        of_slots = resolve_recipe(name, "slots", self._encoder, self._options, from_schema=True, zero_shot=True)
        return "slots" if of_slots.needs_first_stage else task.kind.name
