"""A package's model card and its requirements."""

import re
from collections.abc import Iterator
from importlib.metadata import requires, version
from pathlib import Path

from dialoglue.kinds import KINDS
from dialoglue.models.trained import TrainedModel
from dialoglue.packaging.check import Check
from dialoglue.registry.names import load_task
from dialoglue.registry.tasks import TASK_PACKAGE
from dialoglue.report.tables import as_markdown, markdown_text
from dialoglue.runs.result import RunResult
from dialoglue.support.documents import shipped
from dialoglue.support.errors import counted, first_few
from dialoglue.support.version import VERSION

REQUIREMENTS_FILE = "requirements.txt"
_NEEDS = {
    "To load and predict in Python": (
        "filelock",
        "numpy",
        "onnxruntime",
        "platformdirs",
        "pydantic",
        "regex",
        "safetensors",
        "tokenizers",
    ),
    "For the command line": ("rich", "typer"),
    "For evaluate": ("scipy",),
    "For serve": ("fastapi", "httptools", "uvicorn"),
}


def requirements() -> str:
    """List the libraries that a package needs, with the bounds that dialoglue itself has."""
    declared = [line.partition(";")[0].strip() for line in requires("dialoglue") or ()]
    bounds = {re.split(r"[^\w.-]", line)[0]: line for line in declared}
    lines = ["# Install dialoglue itself with --no-deps, or it brings torch."]
    for purpose, names in _NEEDS.items():
        lines += [f"# {purpose}", *(bounds[name] for name in names)]
    return "\n".join(lines) + "\n"


CARD_FILE = "README.md"
_NAMES_SHOWN, _FEW_ROWS = 200, 100
_UNDER_APACHE = {
    "google-bert/bert-base-uncased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
"""The encoders of the shipped recipes."""
_USE = f"""\
In this folder, with dialoglue's wheel or source at hand:

```console
$ pip install --no-compile -r {REQUIREMENTS_FILE}
$ pip install --no-deps WHEEL_OR_SOURCE
$ dialoglue predict . "A text to try"
$ dialoglue serve .
```"""


def model_card(model: TrainedModel, run: RunResult | None, check: Check | None, *, int8: bool) -> str:
    recipe, precision = model.recipe, "int8" if int8 else "fp32"
    encoder = str(recipe.encoder)
    # A folder's path is its owner's business.
    encoder = markdown_text(Path(encoder).name if Path(encoder).is_absolute() else encoder)
    parts = [
        f"# {markdown_text(recipe.name)}" + (f" for {markdown_text(run.task)}" if run else ""),
        f"A model of the kind `{model.schema.kind}`, fine-tuned from {encoder}, and packaged by dialoglue {VERSION} "
        f"as ONNX in {precision}.",
        "## Use",
        _USE,
        *_behaviour(model),
        "## Data",
        *_data(model),
        "## Scores",
        *_scores(run),
        _check(check),
        "## Licence",
        *_licences(model, run),
        f"- The encoder {encoder}: {'Apache-2.0' if recipe.encoder in _UNDER_APACHE else 'see its model card'}.",
    ]
    return "\n\n".join(parts) + "\n"


def _behaviour(model: TrainedModel) -> Iterator[str]:
    yield f"- It was checked with onnxruntime {version('onnxruntime')} and tokenizers {version('tokenizers')}."
    yield f"- Its encoder reads {model.recipe.options.to_json()['max_tokens']} tokens at a time."
    if KINDS[model.schema.kind].dialogues:
        yield "- Its inputs are a dialogue's turns, each with the user's `text` and what the `system` said before."
    if model.threshold is not None:
        label = markdown_text(str(model.schema.out_of_scope))
        yield f"- A text whose `in_scope` is below {model.threshold:.3f} gets the label {label}."


def _data(model: TrainedModel) -> Iterator[str]:
    for stage in model.history or ():
        unlabelled = f" and {counted(stage.unlabelled, 'unlabelled text')}" if stage.unlabelled else ""
        yield f"- Trained on {counted(stage.rows, 'row')}{unlabelled} of {markdown_text(stage.task or 'a task')}."
    if model.history is None:
        yield "- The model keeps no record of its training data."
    for noun, names in (("label", model.schema.labels), ("slot", list(model.schema.slots))):
        if names:
            yield f"- {counted(len(names), noun)}: {markdown_text(first_few(names, _NAMES_SHOWN))}."
    if KINDS[model.schema.kind].dialogues or model.schema.synonyms or model.schema.lookups:
        yield "- `model.json` holds values from the training data as plain text."
    if model.schema.labels:
        yield "- Stored vectors of the training texts reveal much of them, so guard the package as you do the data."


def _scores(run: RunResult | None) -> Iterator[str]:
    if run is None:
        yield "The model came without a run, so no score is known from before packaging."
        return
    low, high = run.interval
    text = (
        f"Before packaging, on {counted(run.rows, 'row')} of the split `{run.split}`. "
        f"The 95% interval of `{run.main_metric}` is {low:.2f} to {high:.2f}."
    )
    if run.refit:
        text += " These are of the run's held-out rows, and the packaged model then trained on those too."
    yield text
    yield as_markdown([[name, f"{value:.2f}"] for name, value in run.metrics.items()], ["Metric", "Score"]).strip()
    yield f"Signature:\n\n    {run.signature}"


def _check(check: Check | None) -> str:
    if check is None:
        return "There were no validation rows, so what packaging has cost in accuracy is not measured."
    origin = f" of {markdown_text(check.data)}" if check.data else ""
    sentences = [
        f"On {counted(check.rows, 'validation row')}{origin}, the package agrees with the original model on "
        f"{check.agreement:.2f}%, in all its labels, spans, tree or state."
    ]
    if check.before is None or check.after is None:
        sentences.append("The model was trained on these rows, so they give no score.")
    else:
        sentences.append(f"Its `{check.metric}` is {check.after:.2f}, and the original's {check.before:.2f}.")
        if check.seen_rows:
            sentences.append(f"These scores leave out {counted(check.seen_rows, 'row')} that the model was trained on.")
    if check.rows - (check.seen_rows or 0) < _FEW_ROWS and check.after is not None:
        sentences.append("So few rows can hide a loss of several points.")
    return " ".join(sentences)


def _licences(model: TrainedModel, run: RunResult | None) -> Iterator[str]:
    """Yield a line on the licence of each task's data. A user's own task may have the name of one in the registry."""
    names = [stage.task for stage in model.history or () if stage.task]
    if run:
        names.append(run.task)
    for name in dict.fromkeys(names):
        is_own = name not in shipped(TASK_PACKAGE) or (run is not None and name == run.task and not run.registered)
        card = None if is_own else load_task(name).card
        terms = f"{card.licence}. {card.citation}".rstrip(". ") if card and card.licence else "ask its owner"
        yield f"- The data of {markdown_text(name)}: {markdown_text(terms)}."
