"""The checks before anything trains: of each job, of the data, and that every argument has an effect."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from dialoglue.leakage.screening import screening_of
from dialoglue.models.encoder.heads.table import head_of
from dialoglue.models.recipes import resolve_recipe
from dialoglue.models.unused_options import unused_options
from dialoglue.registry.check import CheckReport, check_examples
from dialoglue.registry.schema_faults import schema_faults
from dialoglue.registry.tasks import Task
from dialoglue.runs.job import Job
from dialoglue.splits import ALL, Setting
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.notices import inform, warn


def check_trainable(task: Task) -> None:
    if task.card.diagnostic:
        raise InputError(
            f"{task.name} has no training rows: it is a diagnostic set for a trained model of natural language "
            "inference. Give that model's run folder, as in `model='runs/mnli'`, "
            "or give another system's predictions to `score`."
        )


def setting_for(task: Task, setting: Setting) -> Setting:
    """Give the setting as it applies to the task. Without training rows, that is zero shots."""
    if task.has_training_rows:
        return setting
    if setting.name != "full" or setting.shots or setting.fraction or setting.target:
        raise InputError(
            f"{task.name} has no training rows to choose from. "
            "Leave out `setting=`, `shots=`, `fraction=` and `target=`, for a model from its schema."
        )
    return replace(setting, shots=0)


def _check_from_schema(job: Job) -> None:
    """Refuse a schema that makes no model, and a recipe that cannot make one of it."""
    task, recipe, has_source = job.task, job.recipe, job.selection.setting.source is not None
    if not recipe.is_zero_shot:
        return  # `check_job` names the recipes that can.
    no_rows = f"{task.name} has no training rows" + (" at `shots=0`" if task.has_training_rows else "")
    if faults := schema_faults(task.schema):
        raise InputError(f"{no_rows}, and {faults[0]}")
    if not job.is_scored and not recipe.family.saves:
        raise InputError(
            f"{task.name} has no rows to score, and a run cannot store a {recipe.name} model. In Python, use "
            "`dialoglue.fit`."
        )
    if job.is_trial and not has_source:
        raise InputError(
            f"{no_rows}, so `sweep=` needs a source's validation rows to choose on. Name a task as `source=`."
        )
    needs_source = recipe.needs_first_stage or (recipe.is_fine_tuned and task.schema.slots)
    if needs_source and not has_source and job.public_source is None:
        remedy = 'Or write kind = "slots", or leave out the slots.' if task.kind.name == "multilabel" else ""
        raise InputError(
            f"{recipe.name} cannot do zero-shot on {task.name} without a source to learn from first, and has none for "
            f"{task.kind.name} tasks. Name a task or a stored model as `source=`. {remedy}".strip()
        )


def check_job(job: Job) -> None:
    """Refuse a job whose recipe, setting and flags do not go together."""
    task, setting, recipe = job.task, job.selection.setting, job.recipe
    job.selection.check()
    if job.selection.is_from_schema:
        _check_from_schema(job)
    if setting.episodes:
        if job.group or job.reads_unlabelled or job.logs:
            raise InputError(
                "An episode learns from its shots and any source. "
                "Leave out `multitask=True`, `unlabelled=True` and `unlabelled_file=`."
            )
        _ = job.stage  # It refuses too many ways or shots.
    if recipe.family.intents_only and not task.schema.labels:
        raise InputError(f"The recipe {recipe.name} predicts intents, and {task.name} has none. Try `model='fast'`.")
    if job.group and (job.refit or setting.is_transfer or not recipe.family.multitask):
        raise InputError(
            "`multitask=True` needs a recipe that fine-tunes an encoder, such as fast, and does not go with "
            "`target=`, `source=` or `refit=True`."
        )
    if job.group and recipe.is_fine_tuned and head_of(recipe.options).answers_questions:
        raise InputError("The head `questions` cannot share an encoder with other tasks. Leave out `multitask=True`.")
    if job.refit and (setting != Setting() or not recipe.family.saves):
        raise InputError(
            "`refit=True` trains on all rows and stores the model. It does not go with `setting=`, `shots=`, "
            "`fraction=` or transfer, nor with a model class of your own, which cannot be stored."
        )
    if job.group and recipe.self_trains:
        raise InputError(f"{recipe.name} self-trains, which does not go with `multitask=True`. Run each task alone.")
    if recipe.self_trains and job.keeps_source_model and not job.scores_source:
        raise InputError(
            f"At zero shots, another language is scored with the source model unchanged, so {recipe.name} would not "
            "self-train. Give `shots=` of 1 or more."
        )
    if job.scores_source and not job.selection.protocol.has_source_rows:
        raise InputError(
            "At zero shots, `sweep=` chooses on the source's validation rows, and a stored model has none. "
            "Sweep where that model is trained, or give its task as `source=`."
        )
    lacks_labels = job.selection.is_zero_shot and not recipe.is_zero_shot and not job.selection.protocol.keeps_labels
    or_rows = "Or give `shots=` of 1 or more." if task.has_training_rows else "Or give the task training rows."
    if lacks_labels and (stored := job.selection.source_model):
        raise InputError(
            f"The source {stored.folder} cannot do zero-shot: it predicts only labels that it has trained on. Give its "
            f"task as `source=`, which trains and stores a model that can. {or_rows}"
        )
    if lacks_labels:
        is_possible = resolve_recipe("fast", task.kind.name, transfer=True).is_zero_shot
        remedy = "Try `model='fast'`" if is_possible else f"No recipe can on {task.kind.name} tasks"
        raise InputError(
            f"{recipe.name} cannot do zero-shot on {task.name}: it predicts only labels that it has "
            f"trained on. {remedy}. {or_rows}"
        )


def check_effects(jobs: Sequence[Job]) -> None:
    """Refuse an argument that changes none of the jobs."""
    for job in jobs:
        if job.source_seed is not None and not (job.selection.protocol.has_source_rows or job.public_source):
            cause = "The source is a stored model" if job.selection.outside else "No source is trained"
            raise InputError(f"{cause}, so `source_seed=` has no effect.")
    _check_unlabelled(jobs)


def _check_unlabelled(jobs: Sequence[Job]) -> None:
    """Refuse unlabelled text that no job reads, and a recipe that self-trains without any.

    `jobs` may be a sweep's, in which some trials use the text and some do not.
    """
    first = jobs[0]
    if (first.reads_unlabelled or first.logs) and not any(job.recipe.reads_unlabelled for job in jobs):
        given = "`unlabelled_file=`" if first.logs else "`unlabelled=True`"
        raise InputError(
            f"The recipe {first.recipe.name} would not read the {given} text. "
            "Try `model='fast-self'`, or add `options={'pre': True}` to a recipe with an encoder."
        )
    is_whole = all(job.selection.setting == Setting() for job in jobs)
    if is_whole and any(job.reads_unlabelled for job in jobs):
        raise InputError(
            "`unlabelled=True` adds the text of the training rows that a setting leaves out, and here none is left "
            "out. Add `setting=`, `shots=` or `fraction=`, or give a file as `unlabelled_file=`."
        )
    if not (learners := [job for job in jobs if job.recipe.self_trains]):
        return
    name, task = learners[0].recipe.name, learners[0].task
    if not (first.reads_unlabelled or first.logs):
        raise InputError(
            f"{name} learns from unlabelled text, and has none. Give a file of logs as `unlabelled_file=`, "
            "or add `unlabelled=True` for the training rows that a setting leaves out."
        )
    if not any(job.stage.unlabelled for job in learners):
        raise InputError(
            f"No unlabelled text is left for {name} on {task.name}, once the texts of its "
            "labelled, validation and test rows are left out. Give other texts as `unlabelled_file=`."
        )


def check_data(task: Task, split: str, settings: Sequence[Setting]) -> None:
    """Load and check the task's rows, so that a download that fails does not wait for an earlier task to train."""
    _ = task.schema  # It refuses too many labels.
    needed = ["train"] if task.card.languages else ["train", split]  # The scored rows may be a language's.
    if not task.has_training_rows:
        _check_rows_to_score(task, split)
        return
    if (task.schema.labels or task.schema.slots) and all(one.shots == 0 and not one.target for one in settings):
        needed.remove("train")  # The declared schema is all that such a run reads.
    if empty := [name for name in needed if name != ALL and not task.split(name)]:
        raise InputError(
            f"{task.name} has no {empty[0]} rows. A label needs four distinct texts to appear in every split. "
            "Add rows, or cross-validate with `folds=`."
        )
    splits = dict.fromkeys(("train", "validation", "test" if split == ALL else split))
    targets = {setting.target.casefold() for setting in settings if setting.target}
    in_targets = [f"{part}-{name}" for name in task.card.languages if name.casefold() in targets for part in splits]
    report = check_examples(task, [*splits, *filter(task.card.splits.__contains__, in_targets)])
    if split == ALL:  # Folds pool the splits.
        task.refuse_conflicts(*splits)
    _show(report)
    warn_of_single_examples(task)
    if task.card.hides(split):
        inform(
            f"{task.name}: the test labels are hidden, so the validation rows are scored and the test rows predicted."
        )


def _check_rows_to_score(task: Task, split: str) -> None:
    """Check the rows of a task that has none to train on. Without test rows too, its run has no score."""
    if task.split(split):
        _show(check_examples(task, [split]))
    elif split != "test":
        raise InputError(f"{task.name} has no {split} rows. Leave out `split=`.")


def _show(report: CheckReport) -> None:
    advice = " `dialoglue check` lists them." if report.problems else ""
    inform(f"{report.task}: {report.summary} in the data.{advice}")


def warn_of_single_examples(task: Task) -> None:
    if task.is_shipped:
        return
    uses = Counter(label for row in task.split("train") for label in set(task.kind.labels(row.target)))
    if single := [label for label in task.schema.labels if uses[label] == 1]:
        warn(
            f"{task.name}: {counted(len(single), 'label')} with only one training example: {first_few(single, 10)}. "
            "Each is trained on, but one example teaches little. Add more."
        )


def warn_of_unused_options(jobs: Sequence[Job]) -> None:
    """Warn of each changed option that no job uses.

    It is no error, since one list of changes is often given to several recipes.
    """
    for key, reason in unused_by_all(jobs).items():
        warn(f"Changing {key} has no effect: {reason}.")


def refuse_unused_sweep(keys: Collection[str], jobs: Sequence[Job]) -> None:
    """Refuse to sweep an option that none of the trials' jobs uses."""
    if unused := unused_by_all(jobs, keys):
        key, reason = next(iter(unused.items()))
        raise InputError(f"Every value of {key} in `sweep=` would train the same model: {reason}.")


def unused_by_all(jobs: Sequence[Job], keys: Collection[str] | None = None) -> dict[str, str]:
    """Give the reason for each of these keys, or else of the changed ones, that no job uses."""
    if not jobs:
        return {}
    if keys is None:
        keys = dict.fromkeys(change.partition("=")[0] for job in jobs for change in job.recipe.changes)
    unused = dict.fromkeys(keys, "")
    for job in jobs:
        if not unused:
            break
        # A label's name may be trained on as one more row, and tasks that train together share their epochs.
        stages = [screening_of(member.selection).stage() for member in job.group or [job]]
        rows = max(len(stage.train) + len(stage.schema.labels) for stage in stages)
        is_transfer = job.selection.setting.is_transfer or job.public_source is not None
        has_slots = bool(job.stage.schema.slots)
        reasons = unused_options(job.recipe.options, rows=rows, is_transfer=is_transfer, has_slots=has_slots)
        if job.selection.is_zero_shot:
            replaced = (key for key in unused if getattr(job.recipe.options, f"source_{key}", None))
            reasons |= {key: f"at zero shots only the source is trained, with source_{key}" for key in replaced}
        unused = {key: reasons[key] for key in unused if key in reasons}
    return unused
