"""Measures the features of many files in workers."""

import logging
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from itertools import chain

from progsmith.analysis.features.measuring import Measured, measure_file
from progsmith.analysis.features.vectors import FunctionFeatures
from progsmith.analysis.inputs import ProgramFile
from progsmith.config import Settings
from progsmith.workers import Pool, WorkerLost, open_pool, surviving_kills

logger = logging.getLogger(__name__)

_QUEUED_PER_WORKER = 8


def measure_files(
    files: Iterable[ProgramFile],
    settings: Settings,
    *,
    llvm_level: int | None = None,
    excused: Container[str] = (),
) -> Iterator[FunctionFeatures]:
    """Yield the features of each function, in order. Warn of a bad file that is not `excused`."""
    queued: deque[tuple[str, Future[Measured], Callable[[], Future[Measured]]]] = deque()
    seconds = settings.corpus.timeout_seconds
    with (
        open_pool(settings, timeout_seconds=seconds) as anywhere,
        Pool(settings.workers, timeout_seconds=seconds) as here,
    ):
        for file in files:
            # Another node may not have the headers.
            pool = here if settings.cluster and "include" in file.text else anywhere
            start = partial(pool.submit, measure_file, file, settings.corpus, llvm_level)
            queued.append((file.name, start(), start))
            if len(queued) > _QUEUED_PER_WORKER * anywhere.workers:
                yield from _collect(*queued.popleft(), excused)
        while queued:
            yield from _collect(*queued.popleft(), excused)


def _collect(
    name: str,
    task: Future[Measured],
    restart: Callable[[], Future[Measured]],
    excused: Container[str],
) -> Iterable[FunctionFeatures]:
    tries = chain([task], iter(restart, None))
    try:
        measured = surviving_kills(lambda: next(tries).result())
    except WorkerLost as error:
        measured = Measured(error=f"the compiler {error}")
    if name in excused:
        return measured.functions
    if measured.error:
        logger.warning("%s is left out, as it does not compile: %s", name, measured.error)
    elif not any(function.is_kernel for function in measured.functions):
        logger.warning("%s defines no kernel", name)
    return measured.functions
