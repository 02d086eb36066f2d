"""Ray actors that share one queue of tasks. A thread attends to each."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from progsmith.workers.actors import Actor, ActorLost, Opener, await_any, publish
from progsmith.workers.cluster import ClusterError, Share
from progsmith.workers.relay import sealed

Result = TypeVar("Result")
_IDLE_SECONDS = 10


@dataclass
class _Job:
    task: bytes
    future: Future[Any]
    losses: int = 0


class Crew:
    """Each actor holds what `opener` gives, its resident. The task of a lost actor runs again.

    An actor starts when there is work for it, takes none until it is ready, and ends when it has
    been idle for a while. So crews that together want more than the cluster has all get through.
    """

    def __init__(self, share: Share, opener: Opener) -> None:
        self._share, self._opener = share, publish(opener)
        self._changed = threading.Condition()
        self._queue: deque[_Job] = deque()
        self._threads: dict[Actor, threading.Thread] = {}
        self._busy = self._losses_at_start = 0
        self._failure: Exception | None = None

    def submit(self, function: Callable[..., Result], *args: Any) -> Future[Result]:
        """Queue a call of `function(resident, *args)`, without waiting."""
        job = _Job(sealed(function, *args), Future())
        job.future.set_running_or_notify_cancel()
        with self._changed:
            self._queue.append(job)
            self._attend_to_queue()
        return job.future

    def close(self) -> None:
        """Stop at once. Unfinished tasks fail."""
        with self._changed:
            self._failure = ClusterError("the job was stopped")
            self._attend_to_queue()
            threads = dict(self._threads)
            self._changed.notify_all()
        for actor in threads:
            actor.close()
        for thread in threads.values():
            thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _attend_to_queue(self) -> None:
        while self._failure and self._queue:
            self._queue.popleft().future.set_exception(self._failure)
        wanted = min(self._busy + len(self._queue), self._share.actors)
        while not self._failure and len(self._threads) < wanted:
            actor = Actor(self._share, self._opener)
            self._threads[actor] = threading.Thread(target=self._serve, args=(actor,), daemon=True)
            self._threads[actor].start()
        self._changed.notify()

    def _serve(self, actor: Actor) -> None:
        try:
            if self._comes_up(actor):
                while (job := self._take()) and self._survives(actor, job):
                    pass
        except Exception as error:  # noqa: BLE001 - raised from every task's future
            self._failure = self._failure or error
        finally:
            actor.close()
            with self._changed:
                del self._threads[actor]
                self._attend_to_queue()

    def _comes_up(self, actor: Actor) -> bool:
        await_any([actor], lambda: not self._busy and actor is list(self._threads).pop())
        try:
            actor.receive()
        except ActorLost as lost:
            if not self._failure:
                self._losses_at_start += 1
                # One lost node can take many actors with it.
                lost.tolerate(self._losses_at_start // len(self._threads))
            return False
        self._losses_at_start = 0
        return True

    def _take(self) -> _Job | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._failure, _IDLE_SECONDS)
            if self._failure or not self._queue:
                return None
            self._busy += 1
            return self._queue.popleft()

    def _survives(self, actor: Actor, job: _Job) -> bool:
        try:
            actor.send(job.task)
            job.future.set_result(actor.receive())
        except ActorLost as lost:
            job.losses += 1
            with self._changed:
                self._queue.appendleft(job)
            if not self._failure:
                lost.tolerate(job.losses)
            return False
        except Exception as error:  # noqa: BLE001 - the task's own outcome
            job.future.set_exception(error)
        finally:
            with self._changed:
                self._busy -= 1
        return True
