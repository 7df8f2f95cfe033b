"""The hardware behind a timing."""

import os
import platform
import re
import sys
from pathlib import Path
from resource import struct_rusage


def gigabytes(usage: struct_rusage) -> float:
    """A process's peak memory."""
    return round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, 2)


def describe_machine() -> str:
    details = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    return f"{name[1] if name else platform.processor()}, {os.cpu_count()} cores"
