"""The features of many files, measured in workers."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future

from progsmith.analysis.features.measuring import Measured, measure_file
from progsmith.analysis.features.vectors import FunctionFeatures
from progsmith.analysis.inputs import ProgramFile
from progsmith.config import Settings
from progsmith.workers import Pool, WorkerLost, open_pool

logger = logging.getLogger(__name__)

_QUEUED_PER_WORKER = 8


def measure_files(
    files: Iterable[ProgramFile], settings: Settings, *, llvm_level: int | None = None
) -> Iterator[FunctionFeatures]:
    """Each function of each file, in order. A file that does not compile gets a warning."""
    queued: deque[tuple[str, Future[Measured]]] = deque()
    seconds = settings.corpus.timeout_seconds
    with (
        open_pool(settings, timeout_seconds=seconds) as anywhere,
        Pool(settings.workers, timeout_seconds=seconds) as here,
    ):
        for file in files:
            # Another node may not have the headers.
            pool = here if settings.cluster and "include" in file.text else anywhere
            queued.append((file.name, pool.submit(measure_file, file, settings.corpus, llvm_level)))
            if len(queued) > _QUEUED_PER_WORKER * anywhere.workers:
                yield from _collect(*queued.popleft())
        while queued:
            yield from _collect(*queued.popleft())


def _collect(name: str, task: Future[Measured]) -> Iterable[FunctionFeatures]:
    try:
        measured = task.result()
    except WorkerLost as error:
        measured = Measured(error=str(error))
    if measured.error:
        logger.warning("%s is left out, as it does not compile: %s", name, measured.error)
    elif not any(function.is_kernel for function in measured.functions):
        logger.warning("%s defines no kernel", name)
    return measured.functions
