"""Pins the loss of a process on the step that it was taking.

A worker notes each risky step in a journal before taking it. If the worker is lost, its parent
adds the cause and submits the task again, which then finds that step failed and the others done.
Where the device has no threads, a step can run in a fork instead, and the worker lives on.
"""

import os
import pickle
import signal
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar

from progsmith.execution.outcomes import Failure, Outcome
from progsmith.workers import WorkerLost

Result = TypeVar("Result")

_BEGUN, _ENDED, _KNOWN, _RETIRED = range(4)
_TIMERS = (signal.SIGPROF, signal.SIGALRM)
_DAMAGING = (Outcome.OUT_OF_BOUNDS, Outcome.CL_ERROR)
_TIMEOUT = Failure(Outcome.TIMEOUT, "it ran past the time limit")
_NO_MEMORY = Failure(Outcome.OUT_OF_MEMORY, "it needs more memory than the limit allows")


def limit_time(seconds: float, *, on_cpu: bool = True) -> None:
    """End this process unless the next call comes in time. Zero lifts the limit.

    Work on this processor is measured in its time, so that a busy machine changes no verdict.
    """
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, seconds and (30 * seconds + 30 if on_cpu else seconds + 2))


def blame(journal: Path, lost: WorkerLost) -> bool:
    """Note the loss as the result of the step under way. False if no step accounts for it."""
    kind, key, _ = (_entries(journal) or [(_ENDED, None, None)])[-1]
    if kind == _BEGUN:
        _append(journal, _KNOWN, key, _failure(lost))
    elif kind == _RETIRED:
        _append(journal, _ENDED, None, None)
    return kind in (_BEGUN, _RETIRED)


def _failure(lost: WorkerLost) -> Failure:
    if any(str(signal.strsignal(timer)) in str(lost) for timer in _TIMERS):
        return _TIMEOUT
    return _NO_MEMORY if lost.reason == "memory" else Failure(Outcome.CRASH, f"it {lost}")


class Steps:
    def __init__(self, journal: Path, *, forks: bool) -> None:
        self._journal, self._forks = journal, forks
        self._known = {key: value for kind, key, value in _entries(journal) if kind == _KNOWN}

    def once(self, key: Hashable, work: Callable[[], Result]) -> Result:
        """Work that need not be done again after a loss."""
        if key not in self._known:
            self._known[key] = work()
            _append(self._journal, _KNOWN, key, self._known[key])
        result: Result = self._known[key]
        return result

    def risk(self, key: Hashable, seconds: float, work: Callable[[], Result]) -> Result | Failure:
        """Work in this process, unless it is known to take the process down."""
        if failure := self._known.get(("lost", key)):
            assert isinstance(failure, Failure)
            return failure
        _append(self._journal, _BEGUN, ("lost", key), None)
        limit_time(seconds)
        try:
            result = work()
        finally:
            limit_time(0)
        _append(self._journal, _ENDED, None, None)
        return result

    def isolate(
        self, key: Hashable, seconds: float, work: Callable[[], Result]
    ) -> Result | Failure:
        """Run a kernel. No process goes on after one that may have damaged its memory."""
        if self._forks:
            return self.once(key, lambda: _forked(seconds, work))
        fresh = key not in self._known
        result = self.once(key, lambda: self.risk(key, seconds, work))
        if fresh and isinstance(result, Failure) and result.outcome in _DAMAGING:
            _append(self._journal, _RETIRED, None, None)
            os._exit(0)
        return result


def _forked(seconds: float, work: Callable[[], Result]) -> Result | Failure:
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            limit_time(seconds)
            with os.fdopen(writing, "wb") as pipe:
                pickle.dump(_caught(work), pipe)
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        answer = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == 0 and answer:
        result: Result = pickle.loads(answer)
        return result
    if -status in _TIMERS:
        return _TIMEOUT
    if -status == signal.SIGFPE:
        return Failure(Outcome.CRASH, "it divides an integer by zero")
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return Failure(Outcome.CRASH, f"it crashed ({how})")


def _caught(work: Callable[[], Result]) -> Result | Failure:
    try:
        return work()
    except MemoryError:
        return _NO_MEMORY
    except Exception as error:  # noqa: BLE001 - a kernel may have damaged anything in the fork
        return Failure(Outcome.UNKNOWN_ERROR, f"{type(error).__name__}: {error}")


def _append(journal: Path, kind: int, key: Hashable, value: object) -> None:
    with journal.open("ab", buffering=0) as file:
        file.write(pickle.dumps((kind, key, value)))


def _entries(journal: Path) -> list[tuple[int, Hashable, Any]]:
    entries = []
    with journal.open("rb") as file:
        while file.peek(1):
            entries.append(pickle.load(file))
    return entries
