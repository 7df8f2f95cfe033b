"""The hardware behind a timing."""

import os
import platform
import re
from pathlib import Path


def describe_machine() -> str:
    details = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    return f"{name[1] if name else platform.processor()}, {os.cpu_count()} cores"
