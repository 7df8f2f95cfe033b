"""Writing the exports of assistants and annotation tools, and reading their rows back."""

import json
import zipfile

import dialoglue

SPLITS = ("train", "validation", "test")


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return root


def zipped(path, files, wrapper=""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(wrapper + name, content if isinstance(content, str) else json.dumps(content))
    return path


def rows_of(task, splits=SPLITS):
    """By text: the label or labels, then each span as its slot, its words and any value."""
    task = dialoglue.load_task(task)
    return {
        row["text"]: [
            row.get("label", row.get("labels")),
            *(
                (span["slot"], row["text"][span["start"] : span["end"]], *[span.get("value")] * ("value" in span))
                for span in row.get("spans", ())
            ),
        ]
        for split in splits
        for row in dialoglue.export(task, split)
    }


def intent(name, *examples, item="intent"):
    return f"- {item}: {name}\n  examples: |\n" + "".join(f"    - {example}\n" for example in examples)
