"""Parquet files and the tables of the `datasets` library, whose classes are numbers with names."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dialoglue.data.row import NO_LABEL, numbered
from dialoglue.support.errors import InputError
from dialoglue.support.limits import ANY_TABLE, TableLimits
from dialoglue.types import Record

_MOST_ROWS_AT_ONCE = 2**16
_BYTES_AT_ONCE = 2**23
_SHARED_PREFIXES = "DELTA_BYTE_ARRAY"
"""An encoding of strings that Arrow can only write out in full."""


def parquet_records(path: Path) -> Iterator[tuple[str, Record]]:
    """Yield each row under the file's own column names, after its place for messages."""
    size = measure_parquet(path, ANY_TABLE)
    with _opened(path) as file:
        schema = file.schema_arrow
        if len(set(schema.names)) < len(schema.names):
            raise InputError(f"{path}: two columns have the same name. Rename one.")
        features = {}
        with suppress(KeyError, TypeError, ValueError):  # Only `datasets` writes them.
            features = dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"] or {})
        batches = _batches(file, _BYTES_AT_ONCE * file.metadata.num_rows // max(size, 1))
        yield from with_class_names(path, (record for batch in batches for record in batch.to_pylist()), features)


def measure_parquet(path: Path, limits: TableLimits) -> int:
    """Give the bytes that the file's values take once decoded, or refuse it as soon as it is past the limits.

    Its footer counts rows and values. It gives sizes only as encoded, where a repeated string counts once.
    """
    with _opened(path) as file:
        metadata = file.metadata
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    chunks = [group.column(number) for group in groups for number in range(metadata.num_columns)]
    widths = [max(metadata.schema.column(number).length, 0) for number in range(metadata.num_columns)] * len(groups)
    limits.check(
        path,
        rows=sum(group.num_rows for group in groups),
        columns=metadata.num_columns,
        values=sum(chunk.num_values for chunk in chunks),
        size=sum(
            max(chunk.total_uncompressed_size, chunk.num_values * width)
            for chunk, width in zip(chunks, widths, strict=True)
        ),
    )
    prefixed = [chunk for chunk in chunks if _SHARED_PREFIXES in chunk.encodings]
    indexed = {chunk.path_in_schema for chunk in chunks if chunk.has_dictionary_page}
    indexed -= {chunk.path_in_schema for chunk in prefixed}
    longest = max((chunk.total_uncompressed_size for chunk in prefixed), default=0)  # No string is longer.
    size = 0
    with _opened(path, read_dictionary=list(indexed)) as file:
        for batch in _batches(file, limits.size // max(8 * longest, 1)):
            size += sum(map(_decoded_size, batch.columns))
            limits.check(path, size=size)
    return size


@contextmanager
def _opened(path: Path, **options: Any) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, **options) as file:
            yield file
    except (pyarrow.ArrowException, OSError, OverflowError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a Parquet file that can be read ({error}).") from None


def _batches(file: Any, rows: int) -> Iterator[Any]:
    """Yield about so many rows at a time. Arrow cannot join the nested dictionaries of two groups of rows."""
    for group in range(file.num_row_groups):
        yield from file.iter_batches(min(max(rows, 1), _MOST_ROWS_AT_ONCE), [group], use_threads=False)


def _decoded_size(array: Any) -> int:
    """Count an array's bytes as if each index into a dictionary were the string that it stands for."""
    import pyarrow
    import pyarrow.compute

    if isinstance(array, pyarrow.ExtensionArray):
        return _decoded_size(array.storage)
    if isinstance(array, pyarrow.DictionaryArray):  # Arrow reads only strings as one.
        return pyarrow.compute.binary_length(array.dictionary).take(array.indices).sum().as_py() or 0
    if isinstance(array, pyarrow.StructArray):
        return sum(map(_decoded_size, array.flatten()))
    if pyarrow.types.is_nested(array.type):
        return _decoded_size(array.values)
    return array.nbytes


def with_class_names(
    file_name: object, records: Iterable[Record], features: Mapping[str, Any]
) -> Iterator[tuple[str, Record]]:
    """Yield each record after its place, with names for the classes that the `features` declare."""
    names = class_names_of(features)
    for where, record in numbered(file_name, records):
        if names:
            record = record | {key: _named(where, record[key], names[key]) for key in names if key in record}
        yield where, record


def class_names_of(features: Mapping[str, Any]) -> dict[str, list[str]]:
    """Give the names of the classes of each column that declares any."""
    return {key: found for key, feature in features.items() if (found := _class_names(feature))}


def _class_names(feature: Any) -> list[str] | None:
    """Give the names of a ClassLabel, or of a list of them in any version's notation."""
    if isinstance(feature, list):
        return _class_names(feature[0]) if feature else None
    if not isinstance(feature, dict):
        return None
    return feature.get("names") if feature.get("_type") == "ClassLabel" else _class_names(feature.get("feature"))


def _named(where: str, value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [_named(where, part, names) for part in value]
    if not isinstance(value, int):
        return value
    if value >= len(names):
        raise InputError(
            f"{where}: the class {value} has no name, since the column declares only {len(names)} class names."
        )
    return NO_LABEL if value < 0 else names[value]
