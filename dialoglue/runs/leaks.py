"""Accounting for what a job's model sees: the leaks that were left out, and any text beyond its setting's rows."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dialoglue.leakage.encoders import TextOrigin, history_of_encoder, text_origins
from dialoglue.leakage.screening import CHANCE_OVERLAP, HeldOut, Leak, said
from dialoglue.registry.tasks import Task
from dialoglue.runs.job import Job, report
from dialoglue.splits import SOURCE, UNLABELLED, Selection, Setting
from dialoglue.splits.selection import OUTSIDE_SOURCE
from dialoglue.splits.sources import family_of
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.notices import warn
from dialoglue.types import Example


class Leakage(NamedTuple):
    extra_text: list[str]
    """How the model comes to have seen more text."""
    leaked_rows: int
    """The scored rows that were found anywhere in training, and left out of that or of the score."""
    left_out_of_training: int


def leakage_of(job: Job) -> Leakage:
    """Count and report the leaks of a job that is to be scored, and refuse one whose setting they would belie."""
    extra_text = _extra_text(job)
    _check_few_shot(job)
    _warn_of_kindred_domains(job)
    _ = job.scored  # It refuses if no row is left.
    job.seen.report(len(job.selection.chosen))
    leaks = report_leaks(job)
    kind = job.task.kind
    originals = {(row.id, said(kind, row)) for leak in leaks for row in leak.originals}
    ids = {row.id for row in job.selection.chosen if originals and (row.id, said(kind, row)) in originals}
    return Leakage(extra_text, len(ids | job.seen.ids), sum(leak.copies for leak in leaks))


def report_leaks(job: Job) -> list[Leak]:
    """Warn of the copies that were left out of the job's training."""
    selection = job.selection
    leaks = selection.leaks(with_outside=job.recipe.family.carries_over or job.scores_source)
    if job.screening and not job.scores_source:
        leaks += report(selection, job.screening)
    for partner in job.partners:
        stage = partner.final_stage if selection.folds else partner.stage
        held_out = HeldOut(job.task.kind, [selection.chosen]) if selection.folds else selection.held_out
        splits = stage.train, stage.validation, stage.unlabelled
        leaks += held_out.leaks_in(f"the partner task {partner.task.name}", splits, partner.task.kind)
    for leak in leaks:
        leak.report(job.task)
    for partner in job.partners:  # Its own training lacks their held-out rows in turn.
        alone = next(member for member in job.team if member.task is job.task).stage
        place = f"the training rows of {job.task.name}"
        for leak in partner.selection.held_out.leaks_in(place, [alone.train], job.task.kind):
            leak.report(partner.task)
            leaks.append(leak._replace(originals=[]))
    for member in job.members:
        if not member.stage.train and not member.recipe.is_zero_shot:
            raise InputError(
                f"Every training row of {member.task.name} has the text of a row that another of these tasks is "
                "scored on, so none is left to train on. Run it alone, without `multitask=True`."
            )
    if selection.outside and not selection.source_model:
        _check_source_is_left(job)
    return leaks


def _check_source_is_left(job: Job) -> None:
    if (job.outside_stage if job.selection.setting.target else job.source_stage) is not None:
        return
    cause = f"Every training row of the source has the text of a held-out row of {job.task.name}"
    if job.selection.setting.shots == 0 and not job.source_stage:
        raise InputError(f"{cause}, so nothing is left to train on. Choose another `source=`.")
    warn(f"{cause}, so the model trains without it.")


def _check_few_shot(job: Job) -> None:
    """Refuse stored weights that have learnt the labels of the rows which the setting holds back."""
    if _has_learnt_held_back_rows(job):
        raise InputError(
            f"The setting {job.selection.setting.budget} holds back rows of {job.task.name} that {job.start[0]} has "
            "trained on, so this would be no few-shot result. Start from weights that have not, or leave out "
            "`shots=`, `fraction=` and `setting=`. To score a stored model as it is, use `evaluate`."
        )


def _has_learnt_held_back_rows(job: Job) -> bool:
    selection, setting, trained = job.selection, job.selection.setting, job.start[1].trained
    if (trained is not None and not trained) or not (pool := selection.held_back()):
        return False
    history = selection.source_model.stored.trained_on if selection.source_model else None
    own = [one for one in history or history_of_encoder(job.recipe.encoder_folder) or () if one.task == job.task.name]
    if own and setting.target:  # A tracker's source has the target's dialogues, without their values.
        allowed = len(job.source_stage.train) if job.source_stage else 0
        return any(setting.target in one.domains or (setting.name != "full" and one.rows > allowed) for one in own)
    if setting.name != "full" and any(one.rows > len(job.stage.train) for one in own):
        return True
    shots = {row.id for row in job.stage.train}
    others = [row for row in pool if row.id not in shots]
    if trained is None:
        return bool(own and others)
    seen = trained.rows_among(job.task.kind, others)
    # Of this very task, more rows than the shots are no chance repeats.
    return len(seen) > (len(shots) // 2 if own else CHANCE_OVERLAP * len(others))


def _extra_text(job: Job) -> list[str]:
    routes, encoder, stored = [], job.recipe.encoder_folder, job.selection.source_model
    if encoder and (beyond := _seen_beyond(encoder, job)):
        is_recorded = job.start[1].unlabelled or job.start[1].trained
        unknown = "" if is_recorded else " It has no record of those texts, so test rows among them cannot be found."
        warn(f"The encoder was trained on more text than this setting allows: {first_few(beyond)}.{unknown}")
        routes.append("encoder")
    history = (stored.stored.trained_on or ()) if stored else ()
    if any(one.task == job.task.name and one.unlabelled for one in history):
        routes.append("source")
    if job.stage.unlabelled:
        routes += [UNLABELLED, "file"] if job.logs else [UNLABELLED]
    return routes


def pretraining_rows(task: Task, setting: Setting, seed: int, *, unlabelled: bool) -> list[Example]:
    splits = [OUTSIDE_SOURCE] if setting.source is not None else []
    if setting.target is not None:
        splits.append(SOURCE)
    splits += ["train", UNLABELLED] if unlabelled else ["train"]
    selection = Selection(task, setting, seed)
    return [row.without_answers() for split in splits for row in selection.rows(split)]


def _seen_beyond(encoder: Path, job: Job) -> list[str]:
    """Name whatever gave the encoder any text besides that of the job's training rows."""
    task, scored, names = job.task, job.selection.chosen, []
    for entry in text_origins(encoder):
        if (rows := _rows_again(entry, task)) is None:
            names.append(entry.name)
            continue
        allowed = (row for stage in (*job.source_stages, job.stage) for row in stage.train)
        if extra := _texts(task, rows) - _texts(task, allowed):
            if len(extra & _texts(task, scored)) > CHANCE_OVERLAP * len(scored):
                raise InputError(
                    f"{encoder} was pretrained on rows of {task.name} that this setting tests on. "
                    "Pretrain it with the same `target=`."
                )
            names.append(entry.name)
    return names


def _texts(task: Task, rows: Iterable[Example]) -> set[int]:
    return {said(task.kind, row) for row in rows}


def _rows_again(entry: TextOrigin, task: Task) -> Sequence[Example] | None:
    """Give None unless the entry is of this very task, and not of another with its name."""
    if entry.task == task.name:
        with suppress(InputError):
            rows = pretraining_rows(task, Setting(**entry.setting), entry.seed, unlabelled=entry.unlabelled)
            return rows if task.fingerprint(rows) == entry.sha256 else None
    return None


def _warn_of_kindred_domains(job: Job) -> None:
    """Say if the source has a domain that is named like the held-out one."""
    outside, target = job.selection.outside, job.selection.setting.target
    if outside is None or target is None:
        return
    singular = family_of(target).removesuffix("s")
    if kin := [domain for domain in outside.domains if family_of(domain).removesuffix("s") == singular]:
        warn(
            f"The source {outside.name} has {', '.join(kin)}, so the domain {target} is not new to the model. "
            "`source_without=` leaves domains out of a task that is a source."
        )
