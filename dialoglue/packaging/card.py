"""What a package adds to a model's card: how to install it, its run's scores, and what packaging has cost."""

from importlib.metadata import version
from pathlib import Path

from dialoglue.models.card import REQUIREMENTS_FILE, Scores, model_card
from dialoglue.packaging.check import Check
from dialoglue.runs.result import RunResult
from dialoglue.support.errors import counted
from dialoglue.support.escapes import markdown_text

_FEW_ROWS = 100
_USE = f"""\
dialoglue is not on PyPI. In a clone of it, install it without its dependencies, which would bring torch:

```console
$ pip install --no-deps .
```

Then, in this folder:

```console
$ pip install --no-compile -r {REQUIREMENTS_FILE}
$ dialoglue predict . "A text to try"
$ dialoglue serve .
```"""


def package_card(folder: Path, run: RunResult | None, check: Check | None, *, int8: bool) -> str:
    form = (
        f"- It is packaged as ONNX in {'int8' if int8 else 'fp32'}, and was checked with onnxruntime "
        f"{version('onnxruntime')} and tokenizers {version('tokenizers')}."
    )
    return model_card(
        folder,
        use=f"{_USE}\n\n{form}",
        scores=[*_scores(run), _check(check)],
        task=run.task if run else None,
        own_tasks=[run.task] if run and not run.registered else [],
    )


def _scores(run: RunResult | None) -> list[str]:
    if run is None:
        return ["No run has scored the model as it is, so no score is known from before packaging."]
    origin = "These are the scores of its run, before packaging."
    if run.refit:
        origin += " They are of the run's held-out rows, and the packaged model then trained on those too."
    return [origin, *Scores.model_validate(run.to_json()).paragraphs()]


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
