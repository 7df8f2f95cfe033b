"""Writes the manual's pages of verbs, recipe keys and Python names from the code. `make reference` runs it."""

import ast
import dataclasses
import inspect
import json
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import typer

import dialoglue
from dialoglue import heads
from dialoglue.cli import BAD_INPUT, CRASH, app
from dialoglue.cli.verbs import GROUPS
from dialoglue.models.encoder.heads.table import HEADS, trainable_heads
from dialoglue.models.encoder.options import AdaptiveOptions, EncoderOptions, PretrainingOptions
from dialoglue.models.families import ENCODER, PROBE, TFIDF
from dialoglue.models.options import Options
from dialoglue.models.prompted.family import PROMPTED
from dialoglue.models.prompted.options import CascadeOptions
from dialoglue.models.trained import TrainedModel
from dialoglue.report.notebook import Comparison, Runs, Table

FOLDER = Path(__file__).parent / "reference"
NOTICE = "<!-- Written from the code by `make reference`. Edit the code, not this page. -->"
WIDTH = 120


def pages() -> dict[Path, str]:
    """Give the text of each page."""
    parts = {"verbs.md": verbs_page(), "keys.md": keys_page(), "api.md": api_page()}
    return {FOLDER / name: "\n\n".join([*blocks, NOTICE]) + "\n" for name, blocks in parts.items()}


def paragraph(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        " ".join(text.split()),
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def bullet(name: str, text: str) -> str:
    return paragraph(f"`{name}`: {text}", "- ", "  ")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def in_code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


# The command line

EXIT_CODES = {
    0: "The command succeeded.",
    1: "A gate such as `--fail-under` failed, or `check` found an error.",
    BAD_INPUT: "The input cannot be used. The message gives the cause and the remedy.",
    CRASH: "dialoglue crashed, which is a bug to report.",
}
SHARED_BY = 3
"""An option that so many verbs have is explained once."""


class Parameter(NamedTuple):
    name: str
    usage: str
    meaning: str
    is_option: bool


def verbs_page() -> Iterator[str]:
    program: Any = typer.main.get_command(app)
    parameters = {verb: list(map(_parameter, command.params)) for verb, command in program.commands.items()}
    shared = _shared_options(parameters.values())
    yield "# Command line"
    yield paragraph("""
        `dialoglue VERB --help` prints the same help for one verb. Results go to standard output, and progress and
        warnings to standard error. Programs should read the output of `--json`, since the tables are for people and
        can change. The [glossary](../concepts.md#glossary) explains the terms.""")
    yield "\n".join(f"- {title}: " + ", ".join(f"[`{v}`](#{v})" for v in verbs) for title, verbs in GROUPS.items())
    yield "## Exit codes"
    yield table(["Code", "Meaning"], [(str(code), meaning) for code, meaning in EXIT_CODES.items()])
    yield "## Shared options"
    yield paragraph("""
        Each verb lists those that it takes. In the verbs that only score, options such as `--shots` and `--target`
        say which setting the model was trained in.""")
    yield _parameter_table(shared)
    for title, verbs in GROUPS.items():
        yield f"## {title}"
        for verb in verbs:
            yield from _verb(verb, program.commands[verb].help, parameters[verb], shared)


def _verb(verb: str, summary: str, parameters: Sequence[Parameter], shared: Sequence[Parameter]) -> Iterator[str]:
    arguments = [one for one in parameters if not one.is_option]
    options = [one for one in parameters if one.is_option and one not in shared]
    yield f"### `{verb}`"
    yield from (paragraph(_flags_in_code(part)) for part in summary.split("\n\n"))
    yield f"```text\n{' '.join(['dialoglue', verb, *(one.usage for one in arguments), '[OPTIONS]'])}\n```"
    yield _parameter_table(arguments + options)
    if names := [one.name for one in parameters if one in shared]:
        yield paragraph(f"[Shared options](#shared-options): {in_code(names)}.")


def _parameter(given: Any) -> Parameter:
    """Describe an argument or option. Typer's own wording would change with its version."""
    is_option = given.param_type_name == "option"
    usage = f"{', '.join(given.opts)} {given.metavar or ''}".strip() if is_option else given.metavar
    meaning = _flags_in_code(given.help)
    if is_option and given.required:
        meaning += " Required."
    elif given.default is not None and given.default is not False:
        meaning += f" Default: `{given.default}`."
    return Parameter(given.opts[0], usage, meaning, is_option)


def _shared_options(verbs: Iterable[Sequence[Parameter]]) -> list[Parameter]:
    """Find the options that many verbs have. Of two meanings of one flag, only the commoner is shared."""
    uses = Counter(one for parameters in verbs for one in parameters if one.is_option)
    shared: dict[str, Parameter] = {}
    for option, count in uses.most_common():
        if count >= SHARED_BY:
            shared.setdefault(option.name, option)
    return sorted(shared.values())


def _parameter_table(parameters: Iterable[Parameter]) -> str:
    return table(["Argument or option", "Meaning"], [(f"`{one.usage}`", one.meaning) for one in parameters])


def _flags_in_code(text: str) -> str:
    """Put the flags of a help text in backticks, unless they are in some already."""
    return re.sub(r"(`[^`]*`)|--[a-z][a-z0-9-]*", lambda found: found[1] or f"`{found[0]}`", text)


# Recipe keys

RECIPE_TABLES = {
    "`[options]`": "Keys for every kind of task.",
    "`[kinds.KIND]`": "Keys for one kind. A recipe with such tables serves only the kinds that it names.",
    "`[transfer.KIND]`": "Keys that differ with `--target` or `--source`.",
    "`[zero_shot.KIND]`": "Keys that differ again if the target has no training rows.",
    "`[sources.KIND]`": "The public `task` that [a model from a schema](../guides/start-from-a-schema.md) trains on, "
    "with any `options` that differ there and an estimate of its `minutes`.",
}


def keys_page() -> Iterator[str]:
    common = EncoderOptions.model_fields
    yield "# Recipe keys"
    yield paragraph("""
        Change a key with `--set KEY=VALUE`, with `options=` in Python, or in
        [a recipe file](../guides/choose-a-recipe.md#change-a-recipe). A default below applies only if the recipe
        does not set the key: `dialoglue list fast` shows the values that `fast` sets.""")
    yield "## Fine-tuned encoders"
    yield "These keys serve every kind of task, in `fast`, `strong`, `bert` and the recipes that are based on them."
    yield table(["Key", "Default", "Meaning"], [_key(EncoderOptions, key) for key in common])
    yield "### Keys for some kinds"
    yield _keys_by_user("Kinds", ENCODER.options.items(), without=common)
    yield "### Heads"
    yield paragraph("""
        The key `head` chooses the layers on top of the encoder, and [Models](models.md) says how they work. The default
        applies if a recipe names no head. A zero-shot head can predict labels that have no training rows. "The paper"
        is DialoGLUE's.""")
    yield _heads_table()
    yield "## `tfidf` and `probe`"
    shapes = [(f"`{family.name}`", shape) for family in (TFIDF, PROBE) for shape in family.options.values()]
    yield _keys_by_user("Recipes", shapes, without=AdaptiveOptions.model_fields)
    yield paragraph(f"`probe` also takes these keys of the first table: {in_code(AdaptiveOptions.model_fields)}.")
    yield "## `prompted` and `cascade`"
    yield "`cascade` also takes the keys of fine-tuned encoders, for its first model."
    yield _keys_by_user("For", [*PROMPTED.options.items(), ("`cascade`", CascadeOptions)])
    yield "## `pretrain`"
    yield from _pretraining_keys()
    yield "## The tables of a recipe file"
    yield table(["Table", "Holds"], RECIPE_TABLES.items())


def _key(shape: type[Options], key: str) -> tuple[str, str, str]:
    """Give a key's name, default and meaning. A field that only changes the default inherits its meaning."""
    field = shape.model_fields[key]
    has_default = not (field.is_required() or field.default_factory or field.default in ("", None, {}))
    default = field.default if isinstance(field.default, str) or not has_default else json.dumps(field.default)
    inherited = (_field_docstrings(base).get(key) for base in shape.__mro__ if issubclass(base, Options))
    return f"`{key}`", f"`{default}`" if has_default else "", next(filter(None, inherited), "")


def _keys_by_user(title: str, shapes: Iterable[tuple[str, type[Options]]], without: Iterable[str] = ()) -> str:
    """Tabulate keys with the kinds or recipes that take them. A key has a row for each default and meaning."""
    users: dict[tuple[str, str, str], dict[str, None]] = defaultdict(dict)
    everyone = set()
    for user, shape in shapes:
        everyone.add(user)
        for key in shape.model_fields:
            if key not in without:
                users[_key(shape, key)][user] = None
    rows = [
        (key, "all" if set(names) == everyone else ", ".join(names), default, meaning)
        for (key, default, meaning), names in users.items()
    ]
    return table(["Key", title, "Default", "Meaning"], rows)


def _heads_table() -> str:
    kinds = defaultdict(list)
    for kind, shape in ENCODER.options.items():
        for name in trainable_heads(kind):
            head = HEADS[kind][name]
            shown = f"`{name}` (default)" if name == shape.model_fields["head"].default else f"`{name}`"
            kinds[shown, "yes" if head.is_zero_shot else "", head.description].append(kind)
    return table(["Kinds", "Head", "Zero-shot", "Method"], [(", ".join(kinds[row]), *row) for row in kinds])


def _pretraining_keys() -> Iterator[str]:
    keys = [_key(PretrainingOptions, key) for key in PretrainingOptions.model_fields]
    usual = [_key(EncoderOptions, key) for key in PretrainingOptions.model_fields]
    yield paragraph(
        f"`pretrain --set` takes these keys of the first table: {in_code(PretrainingOptions.model_fields)}."
    )
    yield "Some have other defaults there:"
    yield table(["Key", "Default"], [row[:2] for row in keys if row not in usual])


@cache
def _field_docstrings(owner: type) -> dict[str, str]:
    """Read the docstrings of a class's fields. pydantic could, but would then parse the source on every import."""
    found = {}
    (definition,) = ast.parse(inspect.getsource(owner)).body
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                found[key] = " ".join(text.split())
    return found


# The Python API

SECTIONS = {
    "Data": "load_task Task task.split Example Schema Setting describe prepare check audit discover export",
    "Training": "fit run pretrain",
    "Using a model": "load model.predict model.encode model.add_examples model.remove_intent model.update model.reset "
    "model.save model.push_to_hub package",
    "Scoring": "score store_score evaluate compare score_submission",
    "Reports": "table leaderboard write_report write_submission",
    "Other libraries": "IntentClassifier to_datasets compute_metrics",
    "Exceptions": "InputError DryRun",
    "Your own model": "Model ModelFamily Estimator Options Stage",
}
INSTANCES = {"task": dialoglue.Task, "model": TrainedModel}
METHODS: Mapping[str, tuple[type, str]] = {
    "run": (Runs, "to_frame to_latex"),
    "compare": (Comparison, "to_frame to_latex"),
    "table": (Table, "to_latex to_markdown to_frame"),
    "IntentClassifier": (dialoglue.IntentClassifier, "fit predict predict_proba"),
    "Model": (dialoglue.Model, "fit predict"),
    "Estimator": (
        dialoglue.Estimator,
        "fit predict save load learnt_labels encode add_examples remove_label advance memory_of fit_together",
    ),
    "Options": (dialoglue.Options, "identity for_source for_control for_refit"),
}
"""The public methods of a class, or of what a function returns."""
NOT_CALLED = ("Task", "Model", "Options", "InputError")
"""Users do not construct these, so the page gives no signature."""


def api_page() -> Iterator[str]:
    yield "# Python API"
    yield paragraph("""
        [Work in Python](../guides/work-in-python.md) shows these functions in use. Every name is imported from
        `dialoglue`, whose version is `dialoglue.__version__`. Below, `task` is what `load_task` returns, and `model`
        is what `fit` and `load` return. Warnings go to the logger `dialoglue`.""")
    yield paragraph("""
        The public interface is this page, with the flags, JSON keys and card keys in the manual. Other modules and
        attributes can change between releases.""")
    yield "\n".join(
        paragraph(f"{title}: " + ", ".join(map(_link, names.split())), "- ", "  ") for title, names in SECTIONS.items()
    )
    for title, names in SECTIONS.items():
        yield f"## {title}"
        for name in names.split():
            yield from _entry(name)
    yield from _losses_and_heads()


def _link(name: str) -> str:
    return f"[`{name}`](#{name.lower().replace('.', '')})"


def _entry(name: str) -> Iterator[str]:
    owner, _, attribute = name.rpartition(".")
    value = getattr(INSTANCES[owner] if owner else dialoglue, attribute)
    yield f"### `{name}`"
    if name not in NOT_CALLED:
        call = paragraph(_signature(name if owner else f"dialoglue.{name}", value), rest="    ")
        yield f"```py\n{call}\n```"
    text, _, example = (inspect.getdoc(value) or "").partition("\n\nExamples:\n")
    yield from _docstring(text)
    if name in METHODS:
        holder, methods = METHODS[name]
        yield "Methods:" if holder is value else "Methods of the result:"
        yield _methods(holder, methods.split())
    if example:
        yield f"```pycon\n{textwrap.dedent(example).replace('  # doctest: +SKIP', '')}\n```"


def _signature(name: str, value: Any) -> str:
    """Write a call with its defaults. The annotations stay out, since they name types that are not public."""
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    made = {one.name: one.default_factory() for one in fields if one.default_factory is not dataclasses.MISSING}
    parameters = [
        one.replace(annotation=one.empty, default=made.get(one.name, one.default))
        for one in inspect.signature(value).parameters.values()
        if one.name != "self"
    ]
    return name + str(inspect.Signature(parameters))


def _docstring(text: str) -> Iterator[str]:
    """Turn the paragraphs and sections of a Google-style docstring into Markdown."""
    for part in text.split("\n\n"):
        title, _, body = part.partition(":\n")
        if title in ("Args", "Attributes"):
            if title == "Attributes":
                yield "Attributes:"
            entries = re.findall(r"(?m)^    ([\w*]+): (.*(?:\n     .*)*)", body)
            yield "\n".join(bullet(name, meaning) for name, meaning in entries)
        elif title == "Returns":
            yield paragraph(f"Returns: {body}")
        else:
            yield paragraph(part)


def _methods(holder: type, names: Iterable[str]) -> str:
    methods = {name: getattr(holder, name) for name in names}
    return "\n".join(bullet(_signature(name, one), inspect.getdoc(one) or "") for name, one in methods.items())


def _losses_and_heads() -> Iterator[str]:
    yield "## Your own loss or head"
    yield from _docstring(inspect.getdoc(heads) or "")
    classes = defaultdict(list)
    for kind in HEADS:
        for name in trainable_heads(kind):
            classes[HEADS[kind][name].network.partition(":")[2], kind].append(name)
    rows = [(f"`{name}`", kind, in_code(names)) for (name, kind), names in classes.items() if name in heads.__all__]
    yield table(["Class", "Kind", "[Head](keys.md#heads)"], rows)
    yield "### `StepOutputs`"
    yield from _docstring(inspect.getdoc(heads.StepOutputs) or "")
    yield "\n".join(bullet(name, meaning) for name, meaning in _field_docstrings(heads.StepOutputs).items())


if __name__ == "__main__":
    for path, page in pages().items():
        path.write_text(page, encoding="utf-8", newline="\n")
