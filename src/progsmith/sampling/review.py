"""Checks finished samples in worker processes, while the model goes on sampling."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import chain, repeat
from typing import Any, Self, TypeVar

from progsmith.languages.inspection import Inspector, Probe, Review, describe, if_undoubted, inspect
from progsmith.languages.protocol import Language, Problem
from progsmith.languages.unfinished import errors_so_far
from progsmith.workers import Pool, WorkerLost, surviving_kills

_SECONDS_PER_TASK, _SECONDS_PER_TEXT = 20, 1  # a check command takes the texts one by one
_LEAST_PER_TASK, _MOST_PER_TASK = 16, 64  # a translation unit costs as much as ten programs

Result = TypeVar("Result")


class Reviewer:
    """Reviews samples in a pool. One that hangs or crashes the compiler fails alone.

    With `compiles` off no compiler is needed, and no sample has a problem.
    """

    def __init__(
        self,
        language: Language,
        workers: int,
        probes: Sequence[Probe] = (),
        compiles: bool = True,
        inspector: Inspector = inspect,
    ) -> None:
        self._probes, self._compiles, self._inspector = probes, compiles, inspector
        self.language, self._workers = language, workers
        self._pool = Pool(workers, timeout_seconds=_SECONDS_PER_TASK)

    def submit(
        self, texts: Sequence[str], probes_doubtful: bool = True
    ) -> Callable[[], list[Review]]:
        """Start checking. The function that is returned waits for the reviews."""
        if not self._compiles:
            return lambda: [describe(self.language, text, None) for text in texts]
        step = min(max(-(-len(texts) // self._workers), _LEAST_PER_TASK), _MOST_PER_TASK)
        parts = [texts[first : first + step] for first in range(0, len(texts), step)]
        probes = [each if probes_doubtful else partial(if_undoubted, each) for each in self._probes]
        tasks = [(part, self._start(part, probes)) for part in parts]
        return lambda: [review for task in tasks for review in self._collect(*task)]

    def submit_unfinished(self, texts: Sequence[str]) -> Callable[[], list[Problem | None]]:
        """Start looking for errors that no continuation would mend."""
        seconds, step = _SECONDS_PER_TASK + _SECONDS_PER_TEXT * len(texts), self._workers
        tasks = [
            self._pool.submit(errors_so_far, self.language, part, timeout_seconds=seconds)
            for first in range(step)
            if (part := texts[first::step])
        ]

        def errors() -> list[Problem | None]:
            found: list[Problem | None] = [None] * len(texts)
            for first, task in enumerate(tasks):
                with suppress(WorkerLost):  # The culprit shows when it is finished.
                    found[first::step] = task.result()
            return found

        return errors

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Have a worker do something else that needs the compiler."""
        return surviving_kills(lambda: self._pool.submit(function, *arguments).result())

    def _start(self, texts: Sequence[str], probes: Sequence[Probe]) -> Future[list[Review]]:
        seconds = _SECONDS_PER_TASK + _SECONDS_PER_TEXT * len(texts)
        return self._pool.submit(
            self._inspector, self.language, texts, probes, timeout_seconds=seconds
        )

    def _collect(self, texts: Sequence[str], task: Future[list[Review]]) -> list[Review]:
        tries = chain([task], map(self._start, repeat(texts), repeat(self._probes)))
        try:
            return surviving_kills(lambda: next(tries).result())
        except WorkerLost as error:
            if len(texts) == 1:
                return [describe(self.language, texts[0], Problem(0, f"the compiler: {error}"))]
        return [review for wait in [self.submit([text]) for text in texts] for review in wait()]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.close()
