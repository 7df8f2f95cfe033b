"""A few rows, saved in each format of a user's data."""

import json

import pyarrow
import pyarrow.parquet

import dialoglue
from helpers.toy_tasks import write_lines

ORDERS = [("where is my parcel", "track"), ("stop my order", "cancel"), ("is it on its way", "track")]
MORE = [("I no longer want it", "cancel"), ("when will it come", "track")]
CONTAINERS = ["csv", "tsv", "jsonl", "json", "parquet", "xlsx"]


def records(pairs, **fields):
    return [{"text": text, "label": label, **fields} for text, label in pairs]


def save(path, rows):
    path.parent.mkdir(exist_ok=True)
    keys = list(dict.fromkeys(key for row in rows for key in row))
    table = [keys, *([row.get(key) for key in keys] for row in rows)]
    match path.suffix:
        case ".jsonl":
            write_lines(path, rows)
        case ".json":
            path.write_text(json.dumps(rows))
        case ".parquet":
            pyarrow.parquet.write_table(pyarrow.table({key: [row.get(key) for row in rows] for key in keys}), path)
        case ".xlsx":
            from openpyxl import Workbook

            book = Workbook()
            for line in table:
                book.active.append(line)
            book.save(path)
        case _:
            between = "," if path.suffix == ".csv" else "\t"
            lines = (between.join("" if cell is None else str(cell) for cell in line) for line in table)
            path.write_text("\n".join(lines), encoding="utf-8")
    return path


def written(path, content):
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def rows_of(task, *splits):
    task = dialoglue.load_task(task)
    return [row for split in splits or ("train", "validation", "test") for row in dialoglue.export(task, split)]
