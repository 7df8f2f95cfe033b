"""Reading uploads in processes of their own, which are ended if they take too much memory or time.

A file can understate what it holds, and a thread that is decoding it cannot be stopped.
"""

import multiprocessing
import signal
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import Empty, LifoQueue
from typing import Any, TypeVar

import psutil

from dialoglue.support.errors import InputError
from dialoglue.support.limits import MEGABYTE
from dialoglue.support.notices import logger

T = TypeVar("T")
_SECONDS_BETWEEN_LOOKS = 0.01
_MEMORY_AT_REST = 250 * MEGABYTE
"""Python and the readers' libraries take about 160 MB."""


class TooCostly(Exception):
    """The work was ended. The message says what it took too much of."""


class _Worker:
    """It ends when the server does, by whatever means, since its pipe then closes."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end,), daemon=True)
        self._process.start()
        far_end.close()
        self._usage = psutil.Process(self._process.pid)
        self._pipe.recv()

    def call(self, work: Callable[[], Any], memory: int, seconds: float) -> Any:
        self._pipe.send(work)
        began = self._seconds()
        while not self._pipe.poll(_SECONDS_BETWEEN_LOOKS):
            if self._memory() > _MEMORY_AT_REST + memory:
                raise TooCostly("memory")
            if self._seconds() - began > seconds:
                raise TooCostly("time")
        return self._pipe.recv()

    @property
    def is_fit(self) -> bool:
        """Say whether it can take more work. Memory that earlier work has freed often stays with it."""
        return self._process.is_alive() and self._memory() < _MEMORY_AT_REST

    def end(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _memory(self) -> int:
        return self._usage.memory_info().rss

    def _seconds(self) -> float:
        """Give the processor's time, so that a busy machine refuses nothing that an idle one takes."""
        times = self._usage.cpu_times()
        return times.user + times.system


_idle: LifoQueue[_Worker] = LifoQueue()


def call_within(work: Callable[[], T], *, memory: int, seconds: float) -> T:
    """Do the work, which has to be picklable, within so many bytes and seconds. Its notices are dropped."""
    worker = _free_worker()
    try:
        outcome = worker.call(work, memory, seconds)
    except BaseException:
        worker.end()
        raise
    _idle.put(worker)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _free_worker() -> _Worker:
    try:
        while not (worker := _idle.get_nowait()).is_fit:
            worker.end()
    except Empty:
        return _Worker()
    return worker


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the server, which first finishes its uploads.
    pipe.send("ready")
    logger.disabled = True  # Its notices would be about a team's file, and would reach only the server's log.
    with suppress(EOFError, OSError):
        while True:
            pipe.send(_outcome(pipe.recv()))


def _outcome(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except InputError as error:
        return InputError(str(error))
    except MemoryError:
        return TooCostly("memory")
    except Exception:
        return RuntimeError(traceback.format_exc())
