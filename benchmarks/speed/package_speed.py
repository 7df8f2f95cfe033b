"""A package of `fast` for Banking77, against its own run and sentence-transformers' ONNX back end.

The peer needs `make peers`. What it trains and installs is kept in the folder, and reused.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import dialoglue
from benchmarks.machine import ROOT
from benchmarks.results.stored import store_figures
from benchmarks.speed.racing import OURS, ratios, spread
from dialoglue.support.files import write_json
from dialoglue.types import Record

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1") | {
    "TOKENIZERS_PARALLELISM": "false"
}
_INT8, _RUN, _ALL_CORES = "package, int8", "its run", ", on all cores"
_EVERY = 3
"""Of the test rows, for the timing."""
_PEER_EXPORT = """
import sys
from sentence_transformers import SentenceTransformer, export_dynamic_quantized_onnx_model
name, folder, target = sys.argv[1:]
SentenceTransformer(name, backend="onnx", model_kwargs={"export": True}).save_pretrained(folder)
export_dynamic_quantized_onnx_model(SentenceTransformer(folder, backend="onnx"), target, folder, file_suffix="int8")
"""


class System(NamedTuple):
    python: Path
    name: str
    model: Path
    on_all_cores: bool = False


def call(*command: object, **variables: str) -> None:
    subprocess.run(list(map(str, command)), check=True, env=os.environ | variables, stdout=subprocess.DEVNULL)


def _megabytes(folder: Path) -> float:
    return round(sum(file.lstat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6, 1)


def packages(folder: Path) -> tuple[Record, Path, Path]:
    """Make the packages. Give their figures, their run, and the Python of an environment with only what they need."""
    (run,) = dialoglue.run("banking", setting="few", out=folder / "runs")["runs"]
    figures: Record = {"accuracy": run["metrics"]["accuracy"]}
    for name in ("fp32", "int8"):
        made = dialoglue.package(run["dir"], folder / name, int8=name == "int8")
        accuracy = dialoglue.evaluate(folder / name, "banking", keep_seen=True)["metrics"]["accuracy"]
        figures[name] = {"megabytes": round(made["bytes"] / 1e6, 1), "check": made["check"], "accuracy": accuracy}
    call(sys.executable, "-m", "venv", "--clear", folder / "environment")
    python = folder / "environment" / "bin" / "python"
    call(python, "-m", "pip", "install", "--quiet", "--no-compile", "-r", folder / "int8" / "requirements.txt")
    archive = folder / "source.tar.gz"
    call("git", "-C", ROOT, "archive", "--format=tar.gz", "--prefix=source/", "-o", archive, "HEAD")
    call(python, "-m", "pip", "install", "--quiet", "--no-deps", archive)
    # Python compiles the modules that it uses, and those count.
    call(python, "-P", "-m", "dialoglue", "evaluate", folder / "int8", "banking", PYTHONDONTWRITEBYTECODE="")
    return figures | {"environment_megabytes": _megabytes(folder / "environment")}, Path(run["dir"]), python


def _peers(folder: Path) -> dict[str, System]:
    python, model = ROOT / ".peers" / "onnx" / "bin" / "python", folder / "peer"
    if not model.exists():
        flags = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
        target = next((name for name in ("avx512_vnni", "avx2") if name in flags), "arm64")
        call(python, "-c", _PEER_EXPORT, "sentence-transformers/all-MiniLM-L6-v2", model, target)
    files = {"fp32": "onnx/model.onnx", "int8": "onnx/model_int8.onnx"}
    return {f"sentence-transformers, ONNX {name}": System(python, file, model) for name, file in files.items()}


def _turn(system: System, texts: Path) -> Record:
    command = [system.python, "-P", Path(__file__).with_name("package_racer.py"), system.name, system.model, texts]
    variables = {name: value for name, value in os.environ.items() if name not in ONE_THREAD}
    if not system.on_all_cores:
        variables |= ONE_THREAD
    started = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, env=variables, text=True) as racer:
        assert racer.stdout is not None
        racer.stdout.readline()
        figures = {"start_seconds": time.perf_counter() - started} | json.loads(racer.stdout.readline())
    return {name: round(value, 2) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    figures, run, python = packages(folder)
    systems = {f"package, {name}": System(python, OURS, folder / name) for name in ("int8", "fp32")}
    systems[_RUN] = System(Path(sys.executable), OURS, run)
    systems |= {name + _ALL_CORES: systems[name]._replace(on_all_cores=True) for name in (_INT8, _RUN)}
    if not arguments.no_peers:
        systems |= _peers(folder)
    write_json(texts := folder / "texts.json", [row["text"] for row in dialoglue.export("banking")[::_EVERY]])
    rounds = defaultdict(list)
    for _ in range(arguments.rounds):
        for name, system in systems.items():
            rounds[name].append(_turn(system, texts))
            print(name, rounds[name][-1], flush=True)
        store_figures("packages", figures | {"rounds": rounds})
    for cores in ("", _ALL_CORES):
        print(f"{_INT8}{cores}: {spread(ratios(rounds, _RUN + cores, _INT8 + cores))} times its run")


if __name__ == "__main__":
    main()
