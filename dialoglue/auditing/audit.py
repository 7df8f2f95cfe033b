"""The audit of a task, from its arguments to its result.

1. `evidence` predicts each row with a model that saw neither the row nor its repeats, and finds the nearest rows.
2. `doubts` weighs a single label by the model and those neighbours, with weights that are fitted to the data.
3. `corrections` judges other targets part by part, and `doubts` calibrates the model's confidence in each part.
4. `findings` lists the rows whose suggestion is `HEAD_START` times as likely as their target, and the weak labels.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from dialoglue.auditing.corrections import without_parts
from dialoglue.auditing.evidence import predict_out_of_fold
from dialoglue.auditing.findings import Findings, confusable_pairs, scarce_labels
from dialoglue.data.row import Fault
from dialoglue.leakage.screening import scored_rows
from dialoglue.models.encoder_choice import EncoderChoice
from dialoglue.models.model_choice import ModelChoice
from dialoglue.models.recipes import find_recipe
from dialoglue.registry.cards import SPLITS
from dialoglue.registry.destinations import check_file
from dialoglue.registry.names import load_task
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.report.audits import TABLE_FORMATS, Audit, write_table
from dialoglue.report.page import PAGE_FORMATS, audit_page
from dialoglue.runs.job import Job
from dialoglue.splits import ALL, Selection
from dialoglue.support import processes
from dialoglue.support.errors import InputError, unknown
from dialoglue.support.files import StrPath
from dialoglue.support.notices import collect_warnings, warn
from dialoglue.support.outputs import format_of, write_output
from dialoglue.types import Record

MOST_AUDITED_ROWS = 100_000
_FOLDS, _FINE_TUNED_FOLDS = 5, 3
_LEAST_AGREEMENT = 60
_FORMATS = (*TABLE_FORMATS, *PAGE_FORMATS)
_AUDITED_FAULTS: tuple[Fault, ...] = ("conflicts", "empty_texts")
"""Other verbs refuse or mend these."""


def audit(
    task: TaskLike,
    *,
    model: Any = None,
    split: str = ALL,
    folds: int | None = None,
    seed: int = 0,
    encoder: StrPath | None = None,
    options: Mapping[str, Any] | None = None,
    top: int | None = None,
    path: StrPath | None = None,
) -> Record:
    """Find the rows whose labels or spans are probably wrong. No data is changed, and no run is stored.

    Args:
        task: A task's name, the path of its card or its data, the data itself, or a `Task`.
        model: A recipe or your own model. The default is `probe` for labels without spans, and otherwise `fast`.
        split: Where to look for suspects: `train`, `validation`, `test` or `all`. The models learn from every split.
        folds: The number of cross-validation folds. The default is 5, or 3 for a fine-tuned encoder or your own class.
        seed: The seed of the folds and of training.
        encoder: A Hub id or folder to replace the recipe's encoder.
        options: Changes to the recipe's keys.
        top: List only this many suspects.
        path: Also write the suspects to this .xlsx, .csv or .tsv file, or the whole audit to an .html page.

    Returns:
        What `dialoglue audit` prints as JSON. `suspects` lists the likeliest first, each with its `id`, `where`,
        `text`, `context`, `label`, `suggested`, `score`, `reasons` and `nearest` rows. `suggested_fields` has the
        suggestion as a record's fields, and `suspect_rows` counts all suspects, whatever `top` is. `confusable` lists
        pairs of labels, and `needs_examples` labels with too few texts. `agreement` is the percentage of rows that the
        model gets right.

    Examples:
        >>> dialoglue.audit("demo-intents", model="tfidf")["rows"]
        144
    """
    return audit_of(
        task, model=model, split=split, folds=folds, seed=seed, encoder=encoder, options=options, top=top, path=path
    ).to_json()


def audit_of(
    task: TaskLike,
    *,
    model: Any,
    split: str,
    folds: int | None,
    seed: int,
    encoder: StrPath | None,
    options: Mapping[str, Any] | None,
    top: int | None,
    path: StrPath | None,
) -> Audit:
    """Do what `audit` does, with a typed result."""
    task = load_task(task)
    if model is None:
        model, defaults = _default_model(task)
        options = {**defaults, **(options or {})}
    choice = ModelChoice(model, encoder, options)
    task = task.keeping(*_AUDITED_FAULTS)
    if split not in (*SPLITS, ALL):
        raise unknown("split", split, (*SPLITS, ALL))
    if top is not None and top < 1:
        raise InputError(f"`top=` must be 1 or more, not {top}.")
    kind, recipe = task.kind, choice.recipe_for(Selection(task))
    if recipe.self_trains:
        raise InputError(f"{recipe.name} learns from unlabelled text, and an audit has none. Try `model='fast'`.")
    if folds is None:
        folds = _FINE_TUNED_FOLDS if recipe.family.carries_over else _FOLDS
    with collect_warnings() as warnings:
        if path is not None:
            format_of(Path(path), _FORMATS)
            check_file(Path(path), "audit", tasks=[task])
        places = _places_of(task)
        if len(places) > MOST_AUDITED_ROWS:
            raise InputError(
                f"{task.name} has {len(places):,} labelled rows, and an audit's limit is {MOST_AUDITED_ROWS:,}. "
                "Audit it in parts, each in a file of its own."
            )
        if not (audited := {number for number, place in enumerate(places) if split in (ALL, place.split)}):
            which = "rows" if split == ALL else f"{split} rows. Give another `split=`"
            raise InputError(f"{task.name} has no labelled {which}.")
        selection = Selection(task, seed=seed, split=ALL, folds=folds)
        if len({kind.meaning(row) for row in scored_rows(selection)}) == 1:
            raise InputError(f"Every row of {task.name} is labelled alike, so none stands out. Check its label column.")
        job = Job(selection, EncoderChoice().applied(recipe, selection))
        recipe, audited = job.recipe, _unlearnt(job, audited)
        found = predict_out_of_fold(selection, recipe)
        findings = Findings(kind, selection.protocol.final_stage().schema, found, [place.where for place in places])
        agreement = 100 * sum(findings.comparison.right[number] for number in audited) / len(audited)
        if agreement < _LEAST_AGREEMENT:
            warn(
                f"{recipe.name} agrees with only {agreement:.0f}% of the rows, so it will overlook many wrong labels. "
                "More rows, more `folds=` or a stronger `model=` would help."
            )
        suspected = findings.suspected(audited)
        suspects = list(findings.described(suspected[:top]))
        if path is not None and not _is_page(Path(path)):
            write_table(suspects, Path(path))
    result = Audit(
        task=task.name,
        split=split,
        model=recipe.name,
        folds=folds,
        seed=seed,
        rows=len(audited),
        agreement=agreement,
        suspect_rows=len(suspected),
        suspects=suspects,
        confusable=confusable_pairs(kind, found.rows, findings.comparison.confusions),
        needs_examples=scarce_labels(
            kind, [without_parts(kind, found.unjudged, row) for row in found.rows], findings.predictions
        ),
        warnings=list(dict.fromkeys(warnings)),
    )
    if path is not None and _is_page(Path(path)):
        _write_page(result, Path(path))
    return result


def _default_model(task: Task) -> tuple[str, Record]:
    """Choose `probe` for labels without spans, and otherwise `fast`, with the options that an audit gives it.

    A frozen encoder embeds each text once for all folds, but finds no spans. Its linear head ranks wrong labels better
    than its kernel, which follows each wrong label among the training rows.
    """
    is_served = task.kind.name in find_recipe("probe").file.served
    if not is_served or task.keeping(*_AUDITED_FAULTS).schema.slots:
        return "fast", {}
    return "probe", {} if task.kind.name == "multilabel" else {"head": "linear"}


class Place(NamedTuple):
    split: str
    where: str


def _places_of(task: Task) -> list[Place]:
    """Give each labelled row's split and its place in its file, in the order of `all_rows`."""
    # As in `check`, the rows of a release that `prepare` has converted are known by their ids.
    read = task.loader.unchecked_rows(task.card.main_splits) if task.user_copy is None else {}
    places = []
    for split in task.card.main_splits:
        if not task.card.hides(split):
            examples, rows = task.split(split), read.get(split, [])
            wheres = [row.where for row in rows] if len(rows) == len(examples) else [row.id for row in examples]
            places += [Place(split, where) for where in wheres]
    return places


def _unlearnt(job: Job, audited: set[int]) -> set[int]:
    """Leave out the places of the rows whose labels stored weights have learnt, and so would agree with."""
    name, seen, rows = job.start.name, job.start.seen, scored_rows(job.selection)
    ids = {row.id for row in seen.trained.rows_among(job.task.kind, rows)} if seen.trained else set()
    learnt = {place for place in audited if rows[place].id in ids}
    if learnt == audited:
        raise InputError(
            f"No row can be audited, since {name} has trained on all their labels. Give an encoder or model that has "
            "not."
        )
    if learnt:
        warn(
            f"Left {len(learnt):,} of {len(audited):,} rows out of the audit, since {name} has trained on their labels."
        )
    return audited - learnt


def _is_page(path: Path) -> bool:
    return format_of(path, _FORMATS) in PAGE_FORMATS


@processes.main_only
def _write_page(result: Audit, path: Path) -> None:
    write_output(path, audit_page(result), "audit")
