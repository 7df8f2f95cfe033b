"""A user's task, made of a benchmark's rows."""

import json
from collections.abc import Sequence
from pathlib import Path

from dialoglue.kinds import KINDS
from dialoglue.types import Example


def write_task(
    folder: Path,
    train: Sequence[Example],
    validation: Sequence[Example],
    test: Sequence[Example],
    kind: str = "intent",
    out_of_scope: str | None = None,
) -> Path:
    """Write the rows and their card, and return the card's path."""
    lines = [f'kind = "{kind}"']
    if out_of_scope:
        lines.append(f'out_of_scope = "{out_of_scope}"')
    lines.append("[splits]")
    for split, rows in {"train": train, "validation": validation, "test": test}.items():
        records = (KINDS[kind].write(row.without_domain()) | {"id": f"{split}-{n}"} for n, row in enumerate(rows))
        (folder / f"{split}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        lines.append(f'{split}.files = ["{split}.jsonl"]')
    (folder / "study.toml").write_text("\n".join(lines))
    return folder / "study.toml"
