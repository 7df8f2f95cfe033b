"""Several processes that do one job together, as `torchrun`, `accelerate launch` and `mpirun` start them."""

import atexit
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from dialoglue.support.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")
_in_step: ContextVar[bool] = ContextVar("in_step", default=False)
_VARIABLES = {
    "WORLD_SIZE": ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE"),
    "RANK": ("PMI_RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK"),
    "LOCAL_RANK": ("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"),
}
"""torch's variables, and what MPI launchers set in their place."""


def _launched(variable: str, default: int) -> int:
    """Read a number that the launcher has set. Asking accelerate would import torch."""
    return next((int(os.environ[name]) for name in (variable, *_VARIABLES[variable]) if os.environ.get(name)), default)


def count() -> int:
    return _launched("WORLD_SIZE", 1)


def rank() -> int:
    return _launched("RANK", 0) if count() > 1 else 0


def cores() -> int:
    """Count the processors that this process may use, which `taskset` or Slurm may have narrowed."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def threads() -> int:
    """Choose how many threads compute: one for each of the `cores`, within the variable that limits torch and NumPy."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(limit) if limit.isdecimal() and int(limit) else sys.maxsize, cores())


@cache
def _numpys_threads(has_scipy: bool) -> Any:
    """Find the OpenBLAS of NumPy's wheels, which takes longer than predicting a text.

    SciPy brings a second one, so they are looked for again once that is imported.
    """
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(prefix="libscipy_openblas")


@contextmanager
def numpy_on_one_thread() -> Iterator[None]:
    """Keep NumPy's threads from spinning after each small product, on the cores that torch needs."""
    with _numpys_threads("scipy.linalg" in sys.modules).limit(limits=1):
        yield


def is_main() -> bool:
    return rank() == 0


def main_only(function: Callable[P, None]) -> Callable[P, None]:
    """Make a function do nothing outside the main process, as is right for one that writes files."""

    @wraps(function)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> None:
        if is_main():
            function(*arguments, **keywords)

    return guarded


def _complete_launch() -> None:
    """Set torch's variables from an MPI launcher's.

    MPI does not say where the processes meet, and without those variables accelerate would not join GPUs.
    """
    if not os.environ.get("MASTER_ADDR"):
        raise InputError(
            f"This is one of {count()} processes, and MASTER_ADDR is not set, so they cannot connect. Set it to "
            "the first process's host (127.0.0.1 on one machine) and MASTER_PORT to a free port, or use torchrun."
        )
    os.environ.update({variable: str(_launched(variable, 0)) for variable in _VARIABLES})
    os.environ.setdefault("MASTER_PORT", "29500")


def accelerator() -> Any:
    if count() > 1:
        _complete_launch()
    from accelerate import Accelerator
    from accelerate.utils import is_cuda_available

    # Without CUDA, accelerate joins the processes only if it is told to use the CPU.
    return Accelerator(cpu=count() > 1 and not is_cuda_available())


@cache
def _join() -> None:
    atexit.register(accelerator().state.destroy_process_group)


def gather(value: T) -> list[T]:
    """Collect each process's value. It returns once they have all come this far."""
    if count() == 1:
        return [value]
    _join()
    from accelerate.utils import gather_object

    return gather_object([value])


def from_main(function: Callable[[], T]) -> T:
    """Call the function in the main process alone, and give its result to all."""
    return gather([function()] if is_main() else [])[0][0]


@contextmanager
def in_step() -> Iterator[None]:
    """Mark a block in which every process makes the same calls, so that they can share the work out."""
    token = _in_step.set(True)
    try:
        yield
    finally:
        _in_step.reset(token)


def share_out(work: Callable[[Sequence[T]], list[R]], items: Sequence[T], units: Sequence[str]) -> list[R]:
    """Give a result for each item, made by exactly one process. Items of one unit stay together."""
    if count() == 1 or not _in_step.get():
        return work(items)
    owners = {unit: number % count() for number, unit in enumerate(dict.fromkeys(units))}
    own = [position for position, unit in enumerate(units) if owners[unit] == rank()]
    done = dict(zip(own, work([items[position] for position in own]) if own else [], strict=True))
    results = {position: result for part in gather(done) for position, result in part.items()}
    return [results[position] for position in range(len(items))]
