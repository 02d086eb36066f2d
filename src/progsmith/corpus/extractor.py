"""Running the language's front end on units, in workers, and never twice on the same one."""

import logging
import queue
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from progsmith.config import CorpusSettings, Settings
from progsmith.errors import ProgsmithError
from progsmith.languages import get_language
from progsmith.languages.protocol import Extraction, Language, Rejection, Unit
from progsmith.store import DiskCache, digest_of
from progsmith.workers import Pool, WorkerLost

logger = logging.getLogger(__name__)

EXTRACTION = TypeAdapter(Extraction)
_QUEUED_PER_WORKER = 8
_CAUSE_OF_LOSS = {
    "timeout": "the compiler ran out of time",
    "crash": "the compiler crashed",
    "memory": "the compiler ran out of memory",
    "killed": "the compiler was killed",
}


@dataclass(frozen=True)
class _Task:
    number: int
    key: str
    unit: Unit
    is_retry: bool = False


def front_end_digest(settings: Settings) -> str:
    """All that decides the result for a unit, besides the unit."""
    language = get_language(settings.language, settings)
    options = settings.corpus.model_dump(
        mode="json", exclude={"include_dirs", "exclude", "timeout_seconds"}
    )
    return digest_of(language.name, language.front_end_version(settings.corpus), options)


class Extractor:
    """Caches each result as it comes, so that a killed build resumes where it was."""

    def __init__(self, settings: Settings, front_end: str, pool: Pool, cache: DiskCache) -> None:
        self._settings = settings
        self._language = get_language(settings.language, settings)
        self._front_end = front_end
        self._pool = pool
        self._cache = cache
        self._running: dict[Future[Extraction], _Task] = {}
        self._finished: queue.SimpleQueue[Future[Extraction]] = queue.SimpleQueue()
        self.all_final = True
        """False once a unit has failed in a way that might not recur. Those are not cached."""

    def run(self, units: Iterable[tuple[int, Unit]]) -> Iterator[tuple[int, Extraction]]:
        """Results for numbered units, in any order. Only a few units are in memory at once."""
        for number, unit in units:
            key = digest_of(self._front_end, vars(unit))
            if (cached := self._cache.get(key)) is not None:
                yield number, EXTRACTION.validate_python(cached)
            else:
                self._submit(_Task(number, key, unit))
            yield from self._collect(leave=_QUEUED_PER_WORKER * self._settings.workers)
        yield from self._collect(leave=0)

    def _submit(self, task: _Task) -> None:
        settings = self._settings
        future = self._pool.submit(_extract, self._language, task.unit, settings.corpus)
        self._running[future] = task
        future.add_done_callback(self._finished.put)

    def _collect(self, leave: int) -> Iterator[tuple[int, Extraction]]:
        while len(self._running) > leave or not self._finished.empty():
            future = self._finished.get()
            task, error = self._running.pop(future), future.exception()
            if error is None:
                self._cache.put(task.key, EXTRACTION.dump_python(future.result()))
                yield task.number, future.result()
            elif _may_be_innocent(error) and not task.is_retry:
                self._submit(replace(task, is_retry=True))
            else:
                self.all_final = False
                yield task.number, Extraction(False, rejections=(_rejection(task.unit, error),))


def _may_be_innocent(error: BaseException) -> bool:
    """An earlier file may have left the worker unsound, or something else may have killed it."""
    return isinstance(error, WorkerLost) and error.reason in ("crash", "killed")


def _rejection(unit: Unit, error: BaseException) -> Rejection:
    if isinstance(error, WorkerLost):
        return Rejection(_CAUSE_OF_LOSS[error.reason])
    if isinstance(error, ProgsmithError):  # Such as a missing tool, which is no file's fault.
        raise error
    logger.debug("the front end failed on %s", unit.path, exc_info=error)
    return Rejection("progsmith's front end failed", type(error).__name__)


def _extract(language: Language, unit: Unit, settings: CorpusSettings) -> Extraction:
    started = time.monotonic()
    extraction = language.extract(unit, settings)
    if time.monotonic() - started >= settings.timeout_seconds:
        # The front end's own time limit beat the pool's, and its verdict must not be cached.
        raise WorkerLost("timeout", "the front end gave up")
    return extraction
