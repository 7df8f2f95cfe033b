"""The largest texts, files and tables that dialoglue takes. docs/reference/data.md states them."""

from dataclasses import dataclass

from dialoglue.support.errors import InputError

LONGEST_TEXT = 100_000
LARGEST_FILE = 2 * 2**30
MEGABYTE = 1_000_000


def check_size(file_name: object, size: int) -> None:
    """Refuse a file that is over the limit. `size` is in bytes, after unpacking."""
    if size > LARGEST_FILE:
        raise InputError(
            f"{file_name} holds over 2 GiB, the limit for a file or an unpacked archive. Use a sample of it."
        )


@dataclass(frozen=True)
class TableLimits:
    """The most that a table may hold. In a packed format, a file of a few bytes can hold any amount."""

    rows: int = 10_000_000
    columns: int = 100_000
    values: int = 100_000_000
    """Its cells, counting each item of a list."""
    size: int = LARGEST_FILE
    """In bytes, after unpacking."""
    remedy: str = "Use a sample of it."

    def check(self, file_name: object, *, rows: int = 0, columns: int = 0, values: int = 0, size: int = 0) -> None:
        """Refuse a table of which this much has been seen, if that is too much."""
        counts = {"rows": (rows, self.rows), "columns": (columns, self.columns), "values": (values, self.values)}
        for noun, (count, most) in counts.items():
            if count > most:
                raise InputError(f"{file_name} has more {noun} than the limit of {most:,}. {self.remedy}")
        check_size(file_name, size)
        if size > self.size:
            megabytes = round(self.size / MEGABYTE, 2)
            raise InputError(f"{file_name} is over the limit of {megabytes:g} MB once unpacked. {self.remedy}")


ANY_TABLE = TableLimits()
