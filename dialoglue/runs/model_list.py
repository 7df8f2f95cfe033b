"""A list of models under one protocol: an experiment for each, with only the arguments that its model uses."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from dialoglue.models.model_choice import ModelChoice
from dialoglue.models.recipes import Recipe
from dialoglue.runs.checks import unused_by_all
from dialoglue.runs.experiment import Experiment, jobs_in
from dialoglue.runs.sweep import trials_of
from dialoglue.splits import Selection
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.notices import inform, silenced


def models_in(experiment: Experiment) -> list[Any]:
    """List an experiment's models, each once."""
    given = experiment.model
    models = list(given) if isinstance(given, list | tuple) else [given]
    if not models:
        raise InputError("`model=` is an empty list. Name a model.")
    return [model for place, model in enumerate(models) if model not in models[:place]]


def for_each_model(experiment: Experiment) -> list[Experiment]:
    """Make an experiment for each model, and refuse an argument that none of them uses.

    A model's runs are then those that it would give alone, without the arguments that are only for the others.
    """
    models = models_in(experiment)
    if len(models) == 1:
        return [replace(experiment, tasks=experiment.loaded_tasks, model=models[0])]
    parts = [
        _with_own_keys(replace(experiment, tasks=experiment.loaded_tasks, model=model, place=place))
        for place, model in enumerate(models)
    ]
    if unknown := _lost(experiment, parts):
        raise InputError(
            f"None of these models has the key {unknown[0]!r}. `dialoglue list RECIPE` shows a recipe's keys."
        )
    recipes = list(map(_recipes_of, parts))
    parts = [_with_own_flags(part, own) for part, own in zip(parts, recipes, strict=True)]
    parts = list(map(_without_unused_options, parts))
    if unused := _lost(experiment, parts):
        raise InputError(f"{unused[0]} would change none of these models. Leave it out.")
    for part, own in zip(parts, recipes, strict=True):
        if others := _lost(experiment, [part]):
            inform(f"{own[0].name} ignores these options, which are for the other models: {first_few(others, 10)}.")
    return parts


def _keys(experiment: Experiment) -> list[str]:
    """Name the recipes' keys that an experiment gives."""
    keys = [*experiment.options, *experiment.sweep]
    return keys if experiment.encoder is None else [*keys, "encoder"]


def _arguments(experiment: Experiment) -> list[str]:
    """Name all that an experiment gives, and that a model may have no use for."""
    flags = {
        "`unlabelled=True`": experiment.unlabelled,
        "`unlabelled_file=`": experiment.unlabelled_files,
        "`multitask=True`": experiment.multitask,
        "`refit=True`": experiment.refit,
    }
    return [*_keys(experiment), *(name for name, value in flags.items() if value)]


def _lost(experiment: Experiment, parts: Sequence[Experiment]) -> list[str]:
    """List the arguments that none of the parts has kept."""
    kept = {name for part in parts for name in _arguments(part)}
    return [name for name in _arguments(experiment) if name not in kept]


def _without(part: Experiment, keys: Collection[str]) -> Experiment:
    return replace(
        part,
        options={key: value for key, value in part.options.items() if key not in keys},
        sweep={key: values for key, values in part.sweep.items() if key not in keys},
        encoder=None if "encoder" in keys else part.encoder,
    )


def _with_own_keys(part: Experiment) -> Experiment:
    """Leave out the keys that the model does not have."""
    choice, kinds = ModelChoice(part.model), {task.kind.name for task in part.loaded_tasks}
    return _without(part, [key for key in _keys(part) if not any(choice.takes(key, kind) for kind in kinds)])


def _recipes_of(part: Experiment) -> list[Recipe]:
    choice = ModelChoice(part.model, part.encoder, part.options)
    selections = [Selection(task, setting, part.seed) for task, setting in part.cases]
    return [choice.recipe_for(selection, trial) for selection in selections for trial in trials_of(part)]


def _with_own_flags(part: Experiment, recipes: Sequence[Recipe]) -> Experiment:
    """Leave out the unlabelled text, the multitask group and the refit, where the model cannot use them."""
    if not any(recipe.reads_unlabelled for recipe in recipes):
        part = replace(part, unlabelled=False, unlabelled_files=(), unlabelled_column=None)
    family = recipes[0].family
    return replace(part, multitask=part.multitask and family.multitask, refit=part.refit and family.saves)


def _without_unused_options(part: Experiment) -> Experiment:
    """Leave out the keys that the model has, and that its other options leave without effect.

    A key stays if the recipe's own value would have an effect, as its `epochs` may.
    """
    if not (unused := _unused(part, _keys(part))):
        return part
    return _without(part, _unused(_without(part, unused), unused))


def _unused(part: Experiment, keys: Collection[str]) -> list[str]:
    if not keys:
        return []
    copy = replace(part)  # An experiment says only once which encoder it takes.
    with silenced():
        grids = [copy.grid(dict.fromkeys(copy.cases, trial)) for trial in trials_of(copy)]
    return list(unused_by_all([job for grid in grids for job in jobs_in(grid)], keys))
