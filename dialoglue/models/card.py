"""A stored model's card, for a package or for the Hub, and a package's requirements."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from dialoglue.kinds import KINDS
from dialoglue.models.joint import intent_encoder
from dialoglue.models.recipes import Recipe
from dialoglue.models.saved import SavedModel
from dialoglue.models.spelling.counts import WORDS_KEY
from dialoglue.registry.names import load_task
from dialoglue.registry.tasks import TASK_PACKAGE
from dialoglue.splits.history import History, read_history
from dialoglue.support.documents import Result, shipped
from dialoglue.support.errors import counted, first_few
from dialoglue.support.escapes import markdown_text
from dialoglue.support.hub import is_hub_name
from dialoglue.support.requirements import declared
from dialoglue.support.version import VERSION

CARD_FILE, REQUIREMENTS_FILE = "README.md", "requirements.txt"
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
    "For a model on the Hub": ("huggingface-hub", "tenacity"),
    "For evaluate": ("scipy",),
    "For serve": ("fastapi", "httptools", "uvicorn"),
}
_NAMES_SHOWN = 200
_UNDER_APACHE = {
    "google-bert/bert-base-uncased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
"""The encoders of the shipped recipes."""


def requirements() -> str:
    """List the libraries that a package needs, with the bounds that dialoglue itself has."""
    bounds = declared() | declared("onnx") | declared("serve")
    lines = ["# Install dialoglue itself from a clone of it, without torch: pip install --no-deps ."]
    for purpose, names in _NEEDS.items():
        lines += [f"# {purpose}", *(bounds.get(name, name) for name in names)]
    return "\n".join(lines) + "\n"


def without_paths(recipe: Recipe) -> Recipe:
    """Name a local encoder by its folder alone, for a model that leaves the machine. Its weights go with it."""
    if recipe.encoder is None or (is_hub_name(recipe.encoder) and recipe.encoder_folder is None):
        return recipe
    return recipe.with_options(recipe.options.model_copy(update={"encoder": Path(recipe.encoder).name}))


def model_card(
    folder: Path, *, use: str, scores: Sequence[str], task: str | None = None, own_tasks: Collection[str] = ()
) -> str:
    """Write the card of the model that is stored in the folder.

    Args:
        folder: It is read, so that the card says what the files hold.
        use: How to open the model.
        scores: The paragraphs on its scores.
        task: The one that those are of.
        own_tasks: Tasks that are the user's, though the registry may have their names.
    """
    saved, history = SavedModel.read(folder), read_history(folder)
    name, encoder = markdown_text(saved.recipe.name), saved.recipe.options.get("encoder")
    origin = f"made from {markdown_text(encoder)} " if encoder else "made "
    licences = list(_data_licences([*(stage.task for stage in history or ()), task], own_tasks))
    for used in filter(None, [encoder, intent_encoder(saved.state)]):
        terms = "Apache-2.0" if used in _UNDER_APACHE else "see its model card"
        licences.append(f"- The encoder {markdown_text(used)}: {terms}.")
    parts = [
        f"# {name} for {markdown_text(task)}" if task else f"# {name}",
        f"A model of the kind `{saved.schema.kind}`, {origin}by dialoglue {VERSION}.",
        "## Use",
        use,
        *_behaviour(saved),
        "## Data",
        *_training(history),
        *_contents(saved),
        "## Scores",
        *scores,
        "## Licence",
        *licences,
    ]
    return "\n\n".join(parts) + "\n"


def _behaviour(saved: SavedModel) -> Iterator[str]:
    if tokens := saved.recipe.options.get("max_tokens"):
        yield f"- Its encoder reads {tokens} tokens at a time."
    if KINDS[saved.schema.kind].dialogues:
        yield "- Its inputs are a dialogue's turns, each with the user's `text` and what the `system` said before."
    if saved.schema.has_system:
        yield "- Beside a `text`, it reads what the `system` said before."
    if saved.threshold is not None:
        label = markdown_text(str(saved.schema.out_of_scope))
        yield f"- A text whose `in_scope` is below {saved.threshold:.3f} gets the label {label}."


def _training(history: History | None) -> Iterator[str]:
    if history is None:
        yield "- The model keeps no record of its training data."
    for stage in history or ():
        if stage.removed:
            yield f"- The intent {markdown_text(stage.removed)} was then taken out, without training."
        elif stage.added:
            yield f"- It was then given {counted(stage.rows, 'more example')}, without training."
        else:
            unlabelled = f" and {counted(stage.unlabelled, 'unlabelled text')}" if stage.unlabelled else ""
            yield f"- Trained on {counted(stage.rows, 'row')}{unlabelled} of {markdown_text(stage.task or 'a task')}."


def _contents(saved: SavedModel) -> Iterator[str]:
    for noun, names in (("label", saved.schema.labels), ("slot", list(saved.schema.slots))):
        if names:
            yield f"- {counted(len(names), noun)}: {markdown_text(first_few(names, _NAMES_SHOWN))}."
    yield (
        "- Protect the model as you do its data. "
        f"Its files reveal this much of the training texts: {kept_of_texts(saved)}."
    )


def kept_of_texts(saved: SavedModel) -> str:
    """Say what a model's files give away of its training texts."""
    schema, kept = saved.schema, ["hashes that confirm a guessed text or value"]
    if saved.recipe.model == "tfidf":
        kept.append("the words of each text")
    elif schema.labels and "encoder" in saved.recipe.options:
        kept.append("vectors from which much of a text can be read")
    if WORDS_KEY in saved.state and "encoder" in saved.recipe.options:
        kept.append("a list of their ordinary words and recurring pairs, with hashes that confirm a guessed name")
    elif WORDS_KEY in saved.state:
        kept.append("a list of all their words and pairs of words")
    if KINDS[schema.kind].dialogues or schema.synonyms or schema.lookups:
        kept.append("slots' values as plain text")
    return ", and ".join(kept)


class Scores(Result):
    """What a card shows of the result of `evaluate` or of a run."""

    task: str
    split: str
    rows: int
    main_metric: str
    metrics: dict[str, float]
    interval: tuple[float, float]
    signature: str

    def paragraphs(self) -> list[str]:
        low, high = self.interval
        rows = (f"| {markdown_text(name)} | {value:.2f} |" for name, value in self.metrics.items())
        return [
            f"On {counted(self.rows, 'row')} of the split `{self.split}` of {markdown_text(self.task)}. "
            f"The 95% interval of `{self.main_metric}` is {low:.2f} to {high:.2f}.",
            "\n".join(["| Metric | Score |", "| --- | --- |", *rows]),
            f"Signature:\n\n    {self.signature}",
        ]


def _data_licences(tasks: Sequence[str | None], own_tasks: Collection[str]) -> Iterator[str]:
    for name in dict.fromkeys(filter(None, tasks)):
        card = load_task(name).card if name in shipped(TASK_PACKAGE) and name not in own_tasks else None
        terms = f"{card.licence}. {card.citation}".rstrip(". ") if card and card.licence else "ask its owner"
        yield f"- The data of {markdown_text(name)}: {markdown_text(terms)}."
