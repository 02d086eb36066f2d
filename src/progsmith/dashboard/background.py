"""Slow work runs in threads, and a page shows what is ready by the time it has to answer."""

import logging
import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from progsmith.errors import ProgsmithError
from progsmith.workers import MachineError, WorkerLost

logger = logging.getLogger(__name__)

_ANSWERS_KEPT = 128
Value = TypeVar("Value")


@dataclass(frozen=True)
class Answer(Generic[Value]):
    value: Value | None = None
    """While the work is pending, this is the value from before the files last changed."""
    problem: str = ""
    is_pending: bool = False


class Deadline:
    """Limits how long one page may wait in all. With None it waits for ever."""

    def __init__(self, seconds: float | None) -> None:
        self._ends_at = None if seconds is None else time.monotonic() + seconds
        self.was_missed = False

    def wait_for(self, thread: threading.Thread) -> bool:
        thread.join(None if self._ends_at is None else self._ends_at - time.monotonic())
        is_over = not thread.is_alive()
        self.was_missed |= not is_over
        return is_over


class _Job(threading.Thread):
    def __init__(self, version: Hashable, work: Callable[[], Any], earlier: Any) -> None:
        super().__init__(name="progsmith-dashboard", daemon=True)
        self.version, self._work = version, work
        self.answer: Answer[Any] = Answer(earlier)
        self.may_pass_next_time = False
        self.expires_at = math.inf

    def run(self) -> None:
        try:
            self.answer = Answer(self._work())
        except (ProgsmithError, OSError, WorkerLost) as error:
            self.answer = Answer(problem=str(error))
            self.may_pass_next_time = isinstance(error, MachineError | OSError | WorkerLost)
        except Exception as error:  # Nothing else would tell the page that the job is over.
            logger.debug("the dashboard's background work failed", exc_info=True)
            self.answer = Answer(problem=f"{type(error).__name__}: {error}")


class Background:
    def __init__(self) -> None:
        self._jobs: OrderedDict[Hashable, _Job] = OrderedDict()
        self._lock = threading.Lock()

    def answer(
        self,
        key: Hashable,
        version: Hashable,
        work: Callable[[], Value],
        deadline: Deadline,
        lifetime: float = math.inf,
    ) -> Answer[Value]:
        """Run `work` once for each version, and never twice at once for a key.

        An answer holds for `lifetime` seconds from when it is first given.
        """
        with self._lock:
            job = self._jobs.pop(key, None)
            is_outdated = job and (job.version != version or job.expires_at < time.monotonic())
            if not job or (is_outdated and not job.is_alive()):
                job = _Job(version, work, job.answer.value if job else None)
                job.start()
            self._jobs[key] = job
            if len(self._jobs) > _ANSWERS_KEPT:
                self._jobs.popitem(last=False)
        if not deadline.wait_for(job):
            return replace(job.answer, is_pending=True)
        if job.version != version:
            return self.answer(key, version, work, deadline, lifetime)
        job.expires_at = min(job.expires_at, time.monotonic() + lifetime)
        if job.may_pass_next_time:
            with self._lock:
                self._jobs.pop(key, None)
        return job.answer
