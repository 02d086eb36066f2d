"""Attributes the death of a worker to the step that it was taking.

A worker notes each risky step in a journal before taking it. If the worker is lost, its parent
adds the cause and submits the task again, which then finds that step failed and the others done.
Where the device has no threads, a step can run in a fork instead, and the worker lives on.
A process that was killed from outside, or that had no room to write, blames no step.
"""

import contextlib
import os
import pickle
import signal
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar

from progsmith.execution.health import require_room
from progsmith.execution.outcomes import NO_MEMORY, Failure, Outcome
from progsmith.workers import WorkerLost

Result = TypeVar("Result")

_BEGUN, _ENDED, _KNOWN, _RETIRED, _STALLED = range(5)
_DAMAGING = (Outcome.OUT_OF_BOUNDS, Outcome.CL_ERROR)
_DOUBTFUL = (
    *(Outcome.PROGRAM_COMPILATION_FAILURE, Outcome.CRASH),
    *(Outcome.CL_ERROR, Outcome.UNKNOWN_ERROR, Outcome.OUT_OF_MEMORY),
)
_TIMEOUT = Failure(Outcome.TIMEOUT, "it ran past the time limit")
_OF_SIGNALS: dict[int | None, Failure] = {
    signal.SIGPROF: _TIMEOUT,
    signal.SIGALRM: _TIMEOUT,
    signal.SIGFPE: Failure(Outcome.CRASH, "it divides an integer by zero"),
}


def limit_time(seconds: float, *, on_cpu: bool = True) -> None:
    """End this process unless the next call comes in time. Zero lifts the limit.

    Work on this processor is measured in its time, so that a busy machine changes no verdict.
    """
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, seconds and (30 * seconds + 30 if on_cpu else seconds + 2))


def begin_attempt(journal: Path) -> None:
    """Forget whatever a killed worker was doing or writing."""
    _, length = _read(journal)
    os.truncate(journal, length)
    _append(journal, _ENDED, None, None)


def blame(journal: Path, lost: WorkerLost) -> bool:
    """Record the loss as the result of the step under way, and tell if there was such a step."""
    entries, _ = _read(journal)
    kind, key, _ = entries[-1]
    if kind == _BEGUN:
        # The clock also runs while the machine is suspended or busy, so the step gets a second try.
        if lost.signal == signal.SIGALRM and (_STALLED, key, None) not in entries:
            _append(journal, _STALLED, key, None)
        else:
            _append(journal, _KNOWN, key, _failure(lost))
    return kind in (_BEGUN, _RETIRED)


def _failure(lost: WorkerLost) -> Failure:
    if lost.signal in _OF_SIGNALS:
        return _OF_SIGNALS[lost.signal]
    return (
        NO_MEMORY if lost.reason == "memory" else Failure(Outcome.CRASH, f"it {lost}", lost.signal)
    )


class Steps:
    def __init__(self, journal: Path, *, forks: bool) -> None:
        self._journal, self._forks = journal, forks
        self._known = {key: value for kind, key, value in _read(journal)[0] if kind == _KNOWN}
        self.has_doubts = any(map(_is_doubtful, self._known.values()))
        """Whether a step failed as it would if the device had stopped working."""

    def once(self, key: Hashable, work: Callable[[], Result]) -> Result:
        """Do the work and record its result, so that it is not done again after a loss."""
        if key not in self._known:
            self.record(key, work())
        result: Result = self._known[key]
        return result

    def record(self, key: Hashable, result: object) -> None:
        self._known[key] = self._noted(result)
        _append(self._journal, _KNOWN, key, result)

    def risk(self, key: Hashable, seconds: float, work: Callable[[], Result]) -> Result | Failure:
        """Do the work in this process, unless it is known to take the process down."""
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
        return self._noted(result)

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

    def _noted(self, result: Result) -> Result:
        if _is_doubtful(result):
            require_room(self._journal.parent)
            self.has_doubts = True
        return result


def _is_doubtful(result: object) -> bool:
    return isinstance(result, Failure) and result.outcome in _DOUBTFUL


def _forked(
    seconds: float, work: Callable[[], Result], *, stalled: bool = False
) -> Result | Failure:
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
    lost = WorkerLost.of_status(status)
    if lost.reason == "killed":
        raise lost
    if lost.signal == signal.SIGALRM and not stalled:
        return _forked(seconds, work, stalled=True)
    return _failure(lost)


def _caught(work: Callable[[], Result]) -> Result | Failure:
    try:
        return work()
    except MemoryError:
        return NO_MEMORY
    except Exception as error:  # noqa: BLE001 - a kernel may have damaged anything in the fork
        return Failure(Outcome.UNKNOWN_ERROR, f"{type(error).__name__}: {error}")


def _append(journal: Path, kind: int, key: Hashable, value: object) -> None:
    with journal.open("ab") as file:
        file.write(pickle.dumps((kind, key, value)))


def _read(journal: Path) -> tuple[list[tuple[int, Hashable, Any]], int]:
    """Return the entries that were written in full, and their length in bytes."""
    entries, length = [], 0
    with journal.open("rb") as file, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            entries.append(pickle.load(file))
            length = file.tell()
    return entries, length
