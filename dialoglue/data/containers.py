"""Python's containers as plain values: lists, NumPy's arrays, pandas' frames and the tables of `datasets`.

None of those libraries is imported here. A container of theirs can only exist once its user has imported them.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from dialoglue.data.formats.arrow import class_names_of, with_class_names
from dialoglue.support.errors import InputError
from dialoglue.support.limits import ANY_TABLE
from dialoglue.types import Record


def is_from(library: str, given: object, *classes: str) -> bool:
    """Tell whether something is of one of a library's classes."""
    module = sys.modules.get(library)
    return module is not None and isinstance(given, tuple(getattr(module, name) for name in classes))


def is_container(given: object) -> bool:
    """Tell a collection of values from a name, a path or any other single thing."""
    return (isinstance(given, Iterable) or is_table(given)) and not isinstance(given, str | bytes | os.PathLike)


def is_table(given: object) -> bool:
    """Tell whether a container has named columns."""
    return (
        is_from("pandas", given, "DataFrame")
        or is_from("datasets", given, "Dataset", "IterableDataset")
        or is_from("pyarrow", given, "Table")
        or is_from("polars", given, "DataFrame")
    )


def entries_of(name: str, given: Any) -> list[Any]:
    """List the rows of a table as records, or the entries of any other container. All are plain copies."""
    if not is_container(given):
        raise InputError(f"{name}: expected a list, a data frame or a Dataset, not {given!r:.60}.")
    if isinstance(given, set | frozenset):
        raise InputError(f"{name}: a set has no order. Give a list.")
    entries = list(map(plain, islice(_entries(name, given), ANY_TABLE.rows + 1)))
    ANY_TABLE.check(name, rows=len(entries))
    return entries


def _entries(name: str, given: Any) -> Iterable[Any]:
    if is_from("pandas", given, "DataFrame"):
        return _frame_records(name, given)
    if is_from("datasets", given, "Dataset", "IterableDataset"):
        records = given.to_list() if is_from("datasets", given, "Dataset") else given.with_format(None)
        return (record for _, record in with_class_names(name, records, _features(given)))
    if is_from("datasets", given, "Column") and declared_classes(given):
        named = with_class_names(name, ({"label": plain(cell)} for cell in given), _features(given))
        return (record["label"] for _, record in named)
    if is_from("pyarrow", given, "Table", "Array", "ChunkedArray"):
        return given.to_pylist()
    if is_from("polars", given, "DataFrame"):
        return given.to_dicts()
    return given


def _frame_records(name: str, frame: Any) -> Iterator[Record]:
    """Yield a data frame's rows. An index counts as a column if it has a name, as one of ids does."""
    if levels := [level for level in frame.index.names if level is not None and level not in frame.columns]:
        frame = frame.reset_index(levels)
    header = list(map(str, frame.columns))
    if repeated := [column for column in header if header.count(column) > 1]:
        raise InputError(f"{name}: two columns are named {repeated[0]!r}. Rename one.")
    return (dict(zip(header, cells, strict=True)) for cells in frame.itertuples(index=False, name=None))


def _features(given: Any) -> Mapping[str, Any]:
    """Describe a Dataset's columns. A column that stands alone is called `label`."""
    if is_from("datasets", given, "Column"):
        return sys.modules["datasets"].Features(label=given.features).to_dict()
    return given.features.to_dict() if given.features else {}


def only_column(given: Any) -> Any:
    """Give a data frame of one column as that column, whose name then does not matter, and anything else as it is."""
    return given.iloc[:, 0] if is_from("pandas", given, "DataFrame") and given.shape[1] == 1 else given


def declared_classes(given: object) -> dict[str, list[str]]:
    """Give the names of the classes in each `ClassLabel` column of a Dataset. Other containers declare none."""
    has_features = is_from("datasets", given, "Dataset", "IterableDataset", "Column")
    return class_names_of(_features(given)) if has_features else {}


def plain(value: Any) -> Any:
    """Copy a value as JSON would hold it, with lists for arrays and tuples, and None for NaN."""
    value = plain_cell(value)
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


def plain_cell(value: Any) -> Any:
    """Turn a data frame's cell into a plain value. It holds lists as arrays, and nothing as NaN or NA."""
    if type(value) in (str, list, dict, int):
        return value
    value = value.tolist() if hasattr(value, "tolist") else value
    is_missing = value != value if isinstance(value, float) else type(value).__name__ in ("NAType", "NaTType")
    return None if is_missing else value


def check_same_index(one: object, other: object, names: str) -> None:
    """Refuse two pandas objects that have the same rows in different orders, since they are paired by position."""
    first, second = index_of(one), index_of(other)
    if first != second and set(first) == set(second):
        raise InputError(
            f"By their index, {names} are in different orders. To pair them by index, sort both with `sort_index()`. "
            "To pair them by position, use `reset_index(drop=True)`."
        )


def index_of(given: Any) -> list[Any]:
    """List a pandas object's index. Other containers have none."""
    return list(given.index) if is_from("pandas", given, "DataFrame", "Series") else []
