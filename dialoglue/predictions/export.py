"""A task's rows for other programs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dialoglue.data.table_writing import RECORD_FORMATS, SPREADSHEET_FORMATS, write_records
from dialoglue.kinds.tools import Toolbox
from dialoglue.leakage.screening import screening_of
from dialoglue.registry.destinations import check_file
from dialoglue.registry.names import load_task
from dialoglue.registry.tasks import TaskLike
from dialoglue.splits import Selection, Setting
from dialoglue.splits.handout import handout_of
from dialoglue.splits.names import INNER_ADVICE
from dialoglue.splits.perturbations.rows import Names, perturbation_names
from dialoglue.support.errors import InputError
from dialoglue.support.notices import warn
from dialoglue.support.outputs import format_of, writing
from dialoglue.types import Record


def export(
    task: TaskLike,
    split: str = "test",
    *,
    setting: Setting | str = "full",
    seed: int = 0,
    limit: int | None = None,
    labels: bool = True,
    tools: bool = False,
    perturb: Names = None,
) -> list[Record]:
    """Give the records of a split, or the task's tools.

    Args:
        task: A task's name, the path of its card or its data, the data itself, or a `Task`.
        split: `train`, `validation`, `test`, `all` or `unlabelled`. With a `target`, `source` and `source-validation`
            are the other domains, and `target-validation` all of the target's validation rows but the shots. With a
            `source` as well, its rows are `outside-source` and `outside-source-validation`. Published folds add
            `inner-train` and `inner-validation`.
        setting: Which training rows there are.
        seed: The seed of the setting's sample.
        limit: Take a fixed sample of this many rows or dialogues.
        labels: Whether the records have their targets and domains. Without them, the scored rows of your own data are
            shuffled and renamed, and `score` maps their ids back.
        tools: Give the schema as OpenAI's tools instead. The training rows show which slots go with each intent.
        perturb: Give noisy copies of the rows instead, one for each name: `typos`, `speech`, `disfluency`, `case` or
            `values`. The ids record the noise, for `score` to read.

    Examples:
        >>> sorted(dialoglue.export("demo-intents", labels=False)[0])
        ['id', 'text']
    """
    if tools:
        if split != "test" or limit is not None or not labels or perturb:
            raise InputError(
                "`tools=True` exports the tools' definitions, and no rows. "
                "Leave out `split=`, `limit=`, `perturb=` and `labels=False`."
            )
        return _tools(Selection.of(task, setting, seed, "train", None))
    selection = Selection.of(task, setting, seed, split, limit)
    forms = [replace(selection, perturbation=name) for name in perturbation_names(perturb)] or [selection]
    if split == "validation" and selection.setting.is_folded:
        warn(f"The setting {setting} has no validation rows. {INNER_ADVICE}")
    for note in screening_of(selection).notes_on_export():
        warn(note)
    return [record for form in forms for record in _records(form, labels=labels)]


def _records(selection: Selection, *, labels: bool) -> list[Record]:
    kind, rows = selection.task.kind, screening_of(selection).scored
    if labels:
        return list(map(kind.write, rows))
    if handout := handout_of(selection):
        chosen = {row.id for row in rows}
        return [kind.write(public) for own, public in handout.items() if own in chosen]
    return [kind.write(row.without_answers()) for row in rows]


def _tools(train: Selection) -> list[Record]:
    schema = train.transfer.target_schema if train.transfer else train.task.schema
    toolbox = Toolbox(schema)
    if not toolbox.tools:
        raise InputError(f"{train.task.name} has no training rows or card that names its intents or slots.")
    return toolbox.definitions([] if schema.kind in ("intent", "state") else screening_of(train).scored)


def write_export(
    task: TaskLike,
    path: Path,
    split: str,
    *,
    setting: Setting | str,
    seed: int,
    limit: int | None,
    labels: bool,
    tools: bool = False,
    perturb: Names = None,
) -> None:
    """Write what `export` gives to a file, in the format that its name asks for."""
    task = load_task(task)
    form = format_of(path, (".json", ".jsonl") if tools else RECORD_FORMATS)
    check_file(path, "export", tasks=[task])
    records = export(task, split, setting=setting, seed=seed, limit=limit, labels=labels, tools=tools, perturb=perturb)
    check_file(path, "export")  # A source has been opened by now.
    if form in SPREADSHEET_FORMATS:
        _check_offsets_last(records)
    with writing(path, "export") as draft:
        write_records(records, draft, form, columns=["id", "text"])


def _check_offsets_last(records: Sequence[Record]) -> None:
    """Refuse rows whose spans would move in a spreadsheet."""
    for record in records:
        if "\r" in record["text"] and "spans" in record:
            raise InputError(
                f"The text of {record['id']} has a carriage return, which a spreadsheet does not keep, so its spans "
                "would move. Give `path=` a name that ends in .jsonl or .parquet."
            )
