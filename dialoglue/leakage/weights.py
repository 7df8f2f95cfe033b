"""The stored weights that a job starts from, and whether they have seen more than its setting allows."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dialoglue.leakage.encoders import TextOrigin, history_of_encoder, text_origins
from dialoglue.leakage.held_out import CHANCE_OVERLAP
from dialoglue.leakage.logs import said
from dialoglue.leakage.screening import Screening, scored_rows
from dialoglue.leakage.seen import Seen
from dialoglue.leakage.seen_rows import SeenRows
from dialoglue.leakage.stages import Stages
from dialoglue.registry.tasks import Task
from dialoglue.splits import Selection, Setting
from dialoglue.splits.names import OUTSIDE_SOURCE, SOURCE, UNLABELLED
from dialoglue.splits.sources import rows_without
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.types import Example
from dialoglue.types.states import domain_of


class Start(NamedTuple):
    """The weights that training starts from: a source model's, a stored model's or an encoder's."""

    name: str
    """As a message has it, such as "the encoder my-encoder"."""
    seen: Seen
    encoder: Path | None
    """The folder of the recipe's encoder, if it is a local one."""


def without_seen(selection: Selection, seen: SeenRows) -> Selection:
    """Leave out of the score the rows that the weights have seen, which it is too late to leave out of training."""
    if not seen.ids:
        return selection
    count = len(scored_rows(selection))
    if len(seen.ids) == count:
        raise InputError(
            f"None of the {counted(count, 'row')} of {selection.task.name} can be scored, since {seen.name} has seen "
            "them. Start from weights that have not seen them. Or give the task that the weights were trained on as "
            "`source=`, so that these rows are left out before training."
        )
    return replace(selection, excluded=selection.excluded | seen.ids)


def met_services(selection: Selection) -> list[str]:
    """List the services or domains of a bare schema that its source has trained on."""
    if not selection.is_from_schema or selection.outside is None or selection.is_in_source:
        return []
    schema = selection.task.schema
    named = {*schema.services, *map(domain_of, schema.slots)}
    return [domain for domain in selection.outside.domains if domain in named]


def without_met_services(selection: Selection) -> Selection:
    """Leave the dialogues about those services out of the score, which would not be zero-shot with them."""
    if not (met := met_services(selection)) or not (rows := scored_rows(selection)):
        return selection
    kept = {row.id for row in rows_without(rows, selection.task.schema, met)}
    if not kept:
        raise InputError(
            f"Every row of {selection.task.name} is about a service that the source has trained on, so none gives a "
            f"zero-shot score: {first_few(met)}. Give the source's task as `source=`, and those services as "
            "`source_without=`. Or `run` the schema without any rows, and score the stored model with `evaluate`."
        )
    return replace(selection, excluded=selection.excluded | {row.id for row in rows if row.id not in kept})


def check_few_shot(stages: Stages, start: Start) -> None:
    """Refuse stored weights that have learnt the labels of the rows which the setting holds back."""
    if _has_learnt_held_back_rows(stages, start):
        selection = stages.selection
        raise InputError(
            f"The setting {selection.setting.budget} holds back rows of {selection.task.name} that {start.name} has "
            "trained on, so the result would not be few-shot. Start from weights that have not seen those rows, or "
            "leave out `shots=`, `fraction=` and `setting=`. To score a stored model as it is, use `evaluate`."
        )


def _has_learnt_held_back_rows(stages: Stages, start: Start) -> bool:
    selection, trained = stages.selection, start.seen.trained
    task, setting = selection.task, selection.setting
    if trained is not None and not trained:
        return False
    if not (pool := selection.protocol.held_back()):
        return False
    history = selection.source_model.stored.trained_on if selection.source_model else None
    own = [one for one in history or history_of_encoder(start.encoder) or () if one.task == task.name]
    if own and setting.target:  # A tracker's source has the target's dialogues, without their values.
        allowed = len(stages.source.train) if stages.source else 0
        return any(setting.target in one.domains or (setting.name != "full" and one.rows > allowed) for one in own)
    if setting.name != "full" and any(one.rows > len(stages.main.train) for one in own):
        return True
    shots = {row.id for row in stages.main.train}
    others = [row for row in pool if row.id not in shots]
    if trained is None:
        return bool(own and others)
    seen = trained.rows_among(task.kind, others)
    # Of this very task, more rows than the shots are no chance repeats.
    return len(seen) > (len(shots) // 2 if own else CHANCE_OVERLAP * len(others))


def pretraining_rows(selection: Selection, *, unlabelled: bool) -> list[Example]:
    """Give the text that an encoder may be pretrained on under a selection's setting."""
    splits = []
    if selection.setting.source is not None:
        splits.append(OUTSIDE_SOURCE)
    if selection.setting.target is not None:
        splits.append(SOURCE)
    splits.append("train")
    if unlabelled:
        splits.append(UNLABELLED)
    screening = Screening(selection)
    return [row.without_answers() for split in splits for row in screening.for_training(split)]


def read_beyond_setting(stages: Stages, encoder: Path | None) -> list[str]:
    """Name whatever gave the encoder any text besides that of the stages' training rows. Refuse the test rows."""
    task, scored, names = stages.selection.task, stages.screening.scored, []
    for origin in text_origins(encoder):
        if (rows := _rows_again(origin, task)) is None:
            names.append(origin.name)
            continue
        allowed = (row for stage in (*stages.earlier, stages.main) for row in stage.train)
        if extra := _texts(task, rows) - _texts(task, allowed):
            if len(extra & _texts(task, scored)) > CHANCE_OVERLAP * len(scored):
                raise InputError(
                    f"{encoder} was pretrained on rows of {task.name} that this setting tests on. "
                    "Pretrain it with the same `target=`."
                )
            names.append(origin.name)
    return names


def _texts(task: Task, rows: Iterable[Example]) -> set[int]:
    return {said(task.kind, row) for row in rows}


def _rows_again(origin: TextOrigin, task: Task) -> Sequence[Example] | None:
    """Draw the rows that an encoder read, or give None unless they are of this very task, and not of a namesake."""
    if origin.task == task.name:
        with suppress(InputError):
            selection = Selection(task, Setting(**origin.setting), origin.seed)
            rows = pretraining_rows(selection, unlabelled=origin.unlabelled)
            return rows if task.fingerprint(rows) == origin.sha256 else None
    return None
