"""Run a benchmark from the checkout: python -m benchmarks NAME [ARGUMENTS]"""

import ast
import runpy
import sys
from pathlib import Path

from benchmarks.machine import ROOT

GROUPS = ("results", "speed", "studies")


def commands_in(group: str) -> dict[str, Path]:
    """Find the files of a group that can be run, by their names."""
    folder = ROOT / "benchmarks" / group
    files = {file.stem: file for file in folder.glob("*.py") if 'if __name__ == "__main__":' in file.read_text("utf-8")}
    files |= {file.parent.name: file for file in folder.glob("*/__main__.py")}
    return {name: files[name] for name in sorted(files) if not name.endswith("_racer")}


def usage() -> str:
    """List the benchmarks, each with the first line of its docstring."""
    lines = [str(__doc__)]
    for group in GROUPS:
        lines += ["", f"{group}:"]
        for name, file in commands_in(group).items():
            docstring = ast.get_docstring(ast.parse(file.read_text("utf-8"))) or ""
            lines.append(f"  {name:<20}{docstring.splitlines()[0]}")
    return "\n".join(lines)


def main() -> None:
    name = sys.argv.pop(1) if len(sys.argv) > 1 else "--help"
    if name in ("-h", "--help"):
        print(usage())
        return
    for group in GROUPS:
        if name in commands_in(group):
            runpy.run_module(f"benchmarks.{group}.{name}", run_name="__main__", alter_sys=True)
            return
    print(f"There is no benchmark {name!r}.\n\n{usage()}", file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    main()
