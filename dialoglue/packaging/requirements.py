"""The packages that a packaged model needs, besides dialoglue's own code."""

import re
from importlib.metadata import requires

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
    """With the bounds that dialoglue itself has."""
    declared = [line.partition(";")[0].strip() for line in requires("dialoglue") or ()]
    bounds = {re.split(r"[^\w.-]", line)[0]: line for line in declared}
    lines = ["# Install dialoglue itself with --no-deps, or it brings torch."]
    for purpose, names in _NEEDS.items():
        lines += [f"# {purpose}", *(bounds[name] for name in names)]
    return "\n".join(lines) + "\n"
