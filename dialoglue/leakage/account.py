"""The account of a job's leakage: the counts that its result records, and the notes that its user is shown."""

from typing import NamedTuple

from dialoglue.leakage.held_out import Leak
from dialoglue.leakage.logs import leaks_in_text, said
from dialoglue.leakage.seen_rows import SeenRows
from dialoglue.leakage.stages import Stages
from dialoglue.leakage.weights import Start, met_services, without_met_services
from dialoglue.splits import SOURCE_VALIDATION, UNLABELLED, Selection
from dialoglue.splits.sources import family_of
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.notices import inform, warn


class Notes(NamedTuple):
    """What there is to say of a job's rows. Whoever runs the job shows them once."""

    messages: list[str]
    warnings: list[str]

    def show(self) -> None:
        for message in self.messages:
            inform(message)
        for warning in self.warnings:
            warn(warning)


class LeftOut(NamedTuple):
    """What a job's stages lack."""

    leaks: list[Leak]
    notes: Notes


class Leakage(NamedTuple):
    """All that bears on a job's score."""

    extra_text: list[str]
    """How the model comes to have seen more text than the setting's rows."""
    leaked_rows: int
    """The scored rows that were found anywhere in training, and left out of that or of the score."""
    left_out_of_training: int
    notes: Notes


def left_out_of(stages: Stages, *, trains_source: bool) -> LeftOut:
    """Describe the stages' shortfalls of shots and the copies that they lack. Refuse if no stage has a row left."""
    selection, task = stages.selection, stages.selection.task
    messages = []
    shortfalls = (note for member in (stages, *stages.partners) for note in member.screening.shortfalls())
    warnings = list(dict.fromkeys(shortfalls))
    leaks = stages.screening.leaks(with_outside=trains_source)
    if stages.texts and selection.split != SOURCE_VALIDATION:
        messages.append(stages.texts.summary)
        leaks += leaks_in_text(stages.screening, stages.texts)
    leaks += stages.leaks_in_partners()
    warnings += [leak.note(task) for leak in leaks]
    for partner in stages.partners:
        for leak in stages.leaks_of_partner(partner):
            warnings.append(leak.note(partner.selection.task))
            leaks.append(leak._replace(originals=[]))  # They are none of this task's scored rows.
    warnings += _on_lost_source(stages)
    return LeftOut(leaks, Notes(messages, warnings))


def _on_lost_source(stages: Stages) -> list[str]:
    """Say if every row of the task that `source=` names is left out, and refuse if there is nothing else."""
    selection = stages.selection
    if selection.outside is None or selection.source_model:
        return []
    if (stages.outside if selection.setting.target else stages.source) is not None:
        return []
    cause = f"Every training row of the source has the text of a held-out row of {selection.task.name}"
    if selection.setting.shots == 0 and not stages.source:
        raise InputError(f"{cause}, so nothing is left to train on. Choose another `source=`.")
    return [f"{cause}, so the model trains without the source."]


def leakage_of(stages: Stages, left_out: LeftOut, start: Start, seen: SeenRows, beyond: list[str]) -> Leakage:
    """Count the leaks of a job that is to be scored.

    `seen` has the scored rows that its weights have met, and `beyond` names the other text that its encoder has read.
    """
    kind, scored = stages.selection.task.kind, stages.screening.scored
    warnings = [
        *_on_encoder(start, beyond),
        *_on_similar_domains(stages.selection),
        *_on_met_services(stages.selection),
        *seen.notes(len(scored)),
        *left_out.notes.warnings,
    ]
    originals = {(row.id, said(kind, row)) for leak in left_out.leaks for row in leak.originals}
    ids = {row.id for row in scored if originals and (row.id, said(kind, row)) in originals}
    return Leakage(
        extra_text=_extra_text(stages, beyond),
        leaked_rows=len(ids | seen.ids),
        left_out_of_training=sum(leak.copies for leak in left_out.leaks),
        notes=Notes(left_out.notes.messages, warnings),
    )


def _extra_text(stages: Stages, beyond: list[str]) -> list[str]:
    """Name the routes by which the model gets more text. `beyond` is what its encoder has read."""
    routes, stored = [], stages.selection.source_model
    if beyond:
        routes.append("encoder")
    history = stored.stored.trained_on if stored else None
    if any(one.task == stages.selection.task.name and one.unlabelled for one in history or ()):
        routes.append("source")
    if stages.main.unlabelled:
        routes.append(UNLABELLED)
        if stages.logs is not None:
            routes.append("file")
    return routes


def _on_encoder(start: Start, beyond: list[str]) -> list[str]:
    """Say what the encoder has read beyond the setting's rows."""
    if not beyond:
        return []
    note = f"The encoder was trained on more text than this setting allows: {first_few(beyond)}."
    if not (start.seen.unlabelled or start.seen.trained):
        note += " It has no record of those texts, so test rows among them cannot be found."
    return [note]


def _on_met_services(selection: Selection) -> list[str]:
    """Say which rows a zero-shot score lacks, since the source has trained on their services."""
    if not (count := len(without_met_services(selection).excluded - selection.excluded)):
        return []
    return [
        f"Left {counted(count, 'row')} out of the score, since the source has trained on "
        f"{first_few(met_services(selection))}. `evaluate` scores the model on those rows too."
    ]


def _on_similar_domains(selection: Selection) -> list[str]:
    """Say if the source has a domain that is named like the held-out one."""
    outside, target = selection.outside, selection.setting.target
    if outside is None or target is None:
        return []
    singular = family_of(target).removesuffix("s")
    similar = [domain for domain in outside.domains if family_of(domain).removesuffix("s") == singular]
    if not similar:
        return []
    return [
        f"The source {outside.name} has {', '.join(similar)}, so the domain {target} is not new to the model. "
        "If the source is a task, leave such domains out with `source_without=`."
    ]
