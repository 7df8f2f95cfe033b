"""`fit`: training one model in memory, on all the rows that nothing will be scored on."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any, ParamSpec, Protocol, overload

from dialoglue.data.containers import is_container
from dialoglue.data.memory import Data, Labelled
from dialoglue.models.trained import TrainedModel
from dialoglue.registry.names import load_task
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.runs.checks import warn_of_single_examples
from dialoglue.runs.experiment import Experiment
from dialoglue.runs.from_schema import with_public_source
from dialoglue.runs.job import Files
from dialoglue.runs.training import Trainer
from dialoglue.splits import Setting, as_setting
from dialoglue.splits.published import JoinedTask
from dialoglue.support.files import StrPath
from dialoglue.support.notices import inform

P = ParamSpec("P")
_MOST_VALIDATION_SHARE = 0.15
"""Labels with few texts each give more than their tenth, and a model gains more by training on those."""


class _TakingLabels(Protocol[P]):
    @overload
    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> TrainedModel: ...

    @overload
    def __call__(
        self, texts: Iterable[Any], labels: Iterable[Any], /, model: Any = "fast", **keywords: Any
    ) -> TrainedModel: ...


def _taking_labels(function: Callable[P, TrainedModel]) -> _TakingLabels[P]:
    """Let the first two arguments be texts and their labels, which then stand for the task."""

    @wraps(function)
    def with_labels(*arguments: Any, **keywords: Any) -> TrainedModel:
        if len(arguments) > 1 and is_container(arguments[1]) and not hasattr(arguments[1], "predict"):
            arguments = (Labelled(*arguments[:2]), *arguments[2:])
        return function(*arguments, **keywords)

    return with_labels


@_taking_labels
def fit(
    task: TaskLike,
    model: Any = "fast",
    *,
    setting: Setting | str = "full",
    seed: int = 0,
    text_column: str | None = None,
    label_column: str | None = None,
    card: Mapping[str, Any] | None = None,
    unlabelled: bool | Data = False,
    unlabelled_file: Files = (),
    unlabelled_column: str | None = None,
    encoder: StrPath | None = None,
    options: Mapping[str, Any] | None = None,
) -> TrainedModel:
    """Train one model in memory, without scoring or storing it. `fit(texts, labels, model)` takes two lists.

    No test rows are held out of data without a test split, though a tenth may be kept for validation. To hold out test
    rows too, pass a `Task` from `load_task`.
    A task with no training rows, such as a tools.json, gives a model from its schema.

    Args:
        task: A task's name, the path of its card or its data, the data itself, or a `Task`.
        model: A recipe's name or file, or your own model as `run` takes it.
        setting: Which rows to train on.
        seed: The seed of sampling and training.
        text_column: The column that holds the texts, if it is not recognised by its name.
        label_column: The column that holds the labels, likewise.
        card: Keys of a card for your data, such as `{"out_of_scope": "other"}`.
        unlabelled: Unlabelled texts to learn from. True takes those of the training rows that the setting leaves out.
        unlabelled_file: One or more files of unlabelled texts: plain text, a table or JSON Lines.
        unlabelled_column: The column of those files, or of a data frame, that holds the texts.
        encoder: A Hub id or folder to replace the recipe's encoder.
        options: Changes to the recipe's keys.

    Examples:
        >>> model = dialoglue.fit("demo-intents", "tfidf", options={"inverse_penalty": 10})
        >>> model.predict("Where can I park?")[0]["label"]
        'find_dock'
        >>> dialoglue.fit(["Hello", "Hi", "Bye", "See you"], ["greet", "greet", "part", "part"], "tfidf").schema.labels
        ('greet', 'part')
    """
    loaded, setting = (
        load_task(task, text_column=text_column, label_column=label_column, card=card),
        as_setting(setting),
    )
    takes_all_rows = setting.budget == "full" and setting.target is None
    if loaded is not task and takes_all_rows and (unused := _unused_splits(loaded)):
        loaded = JoinedTask(loaded, unused)
        inform(f"Nothing is scored, so the {' and '.join(unused)} rows are trained on too.")
    experiment = Experiment.of(
        loaded,
        model=model,
        setting=setting,
        seed=seed,
        unlabelled=unlabelled,
        unlabelled_file=unlabelled_file,
        unlabelled_column=unlabelled_column,
        encoder=encoder,
        options=options,
    )
    job = with_public_source(experiment.unscored_job())
    warn_of_single_examples(job.selection.protocol.drawn_from)
    job.left_out.notes.show()
    return Trainer().train(job)


def _unused_splits(task: Task) -> list[str]:
    """List the splits that were held out of the training rows, and that a model gains nothing or too little from.

    An out-of-scope threshold is learnt on validation rows, so a task with such a label always keeps them.
    """
    sizes = {
        split: len(rows)
        for split, rows in (task.loader.given or {}).items()
        if split in ("train", *task.origin.held_out)
    }
    unused = [split for split in task.origin.held_out if split == "test"]
    if sizes.get("validation", 0) > _MOST_VALIDATION_SHARE * sum(sizes.values()) and task.card.out_of_scope is None:
        unused.insert(0, "validation")
    return unused
