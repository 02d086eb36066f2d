"""Runs the passes and the front end on units, in workers, and never twice on the same one."""

import errno
import logging
import queue
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any, TypeVar

from pydantic import TypeAdapter

from progsmith.config import CorpusSettings, Pass, Settings
from progsmith.corpus.finder import FoundFile
from progsmith.corpus.passes import apply_pass, pass_digest
from progsmith.errors import ProgsmithError
from progsmith.languages import get_language
from progsmith.languages.protocol import Extraction, Language, Program, Rejection, Unit
from progsmith.store import DiskCache, digest_of
from progsmith.store.failures import is_disk_failure
from progsmith.workers import MachineError, WorkerLost, open_pool, surviving_kills

logger = logging.getLogger(__name__)

_EXTRACTION = TypeAdapter(Extraction)
Result = TypeVar("Result")
Extracted = tuple[int, FoundFile, Extraction | None]
_QUEUED_PER_WORKER = 8
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN)
_LOSSES = {
    "timeout": "ran out of time",
    "crash": "crashed",
    "memory": "ran out of memory",
}
# These choose the units, or what is kept of them, and change no unit's result.
_NOT_FOR_THE_FRONT_END = {
    "sources",
    *("include_dirs", "include", "exclude", "licences", "drop_secrets", "git_history"),
    *("text_column", "keep_duplicates", "timeout_seconds", "passes", "program_passes"),
}


class _Lost(Exception):
    """A unit failed in a way that might not recur. The arguments are those of its rejection."""


def front_end_digest(settings: Settings) -> str:
    """Digest all that decides the result for a unit, besides the unit."""
    language, corpus = get_language(settings.language, settings), settings.corpus
    passes = [list(map(pass_digest, steps)) for steps in (corpus.passes, corpus.program_passes)]
    tools = "" if corpus.whole_files else language.front_end_version(corpus)
    options = corpus.model_dump(mode="json", exclude=_NOT_FOR_THE_FRONT_END)
    return digest_of(language.name, tools, options, passes)


class Extractor:
    """Caches each result as it comes, so that a killed build resumes where it was.

    A thread leads each unit through its steps. Each step is a task of its own for a worker, so
    that a hang or a crash is blamed on the right one.
    """

    def __init__(self, settings: Settings, front_end: str, cache: DiskCache) -> None:
        self._options = settings.corpus
        self._language = get_language(settings.language, settings)
        self._front_end = front_end
        self._cache = cache
        self._pool = open_pool(
            settings,
            timeout_seconds=settings.corpus.timeout_seconds,
            tools=partial(front_end_digest, settings),
        )
        self._threads = ThreadPoolExecutor(2 * self._pool.workers)
        self._running: dict[Future[Extraction], tuple[int, FoundFile, str]] = {}
        self._finished: queue.SimpleQueue[Future[Extraction]] = queue.SimpleQueue()
        self.all_final = True
        """False once a unit has failed in a way that might not recur. Those are not cached."""

    def as_completed(self, files: Iterable[FoundFile]) -> Iterator[Extracted]:
        """Yield each file with its index and its result, in the order in which they finish."""
        options = self._options
        is_trivial = options.whole_files and not (options.passes or options.program_passes)
        for index, file in enumerate(files):
            unit, origin = file.unit, file.record.origin
            if not unit or is_trivial:
                yield index, file, self._process(unit, origin) if unit else None
            elif cached := self._cache.get(key := digest_of(self._front_end, vars(unit))):
                yield index, file, _EXTRACTION.validate_python(cached)
            else:
                future = self._threads.submit(self._process, unit, origin)
                self._running[future] = index, file, key
                future.add_done_callback(self._finished.put)
            yield from self._collect(leaving=_QUEUED_PER_WORKER * self._pool.workers)
        yield from self._collect(leaving=0)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._pool.close()
        self._threads.shutdown()

    def _collect(self, leaving: int) -> Iterator[Extracted]:
        """Yield the finished results, and wait for more until so few units are left in memory."""
        while len(self._running) > leaving or not self._finished.empty():
            future = self._finished.get()
            index, file, key = self._running.pop(future)
            try:
                extraction = future.result()
                self._cache.put(key, _EXTRACTION.dump_python(extraction))
            except _Lost as lost:
                self.all_final = False
                extraction = Extraction(False, rejections=(Rejection(*lost.args),))
            yield index, file, extraction

    def _process(self, unit: Unit, origin: str) -> Extraction:
        text = self._rewrite(self._options.passes, unit, origin)
        if isinstance(text, Rejection):
            return Extraction(False, rejections=(text,))
        unit = replace(unit, text=text)
        if self._options.whole_files:
            found = Extraction(True, (Program(PurePosixPath(unit.path).stem, text),))
        else:
            found = self._call("the compiler", _extract, self._language, unit, self._options)
        if self._options.program_passes and found.programs:
            return self._rewrite_programs(found, unit, origin)
        return found

    def _rewrite(self, steps: Sequence[Pass], unit: Unit, origin: str) -> str | Rejection:
        for step in steps:
            text = self._call(f"the pass {step.name}", apply_pass, step, unit, origin)
            if isinstance(text, Rejection):
                return text
            unit = replace(unit, text=text)
        return unit.text if unit.text.strip() else Rejection("no text is left")

    def _rewrite_programs(self, found: Extraction, unit: Unit, origin: str) -> Extraction:
        programs, rejections = [], list(found.rejections)
        for program in found.programs:
            alone = replace(unit, text=program.text)
            text = self._rewrite(self._options.program_passes, alone, origin)
            if isinstance(text, Rejection):
                rejections.append(text)
            elif text != program.text and (error := self._compile_error(text)):
                rejections.append(Rejection("does not compile after the program passes", error))
            else:
                programs.append(replace(program, text=text))
        accepted = found.accepted and bool(programs)
        return Extraction(accepted, tuple(programs), tuple(rejections), found.repairs)

    def _compile_error(self, text: str) -> str | None:
        if self._options.whole_files:
            return None
        [problem] = self._call("the compiler", self._language.check, [text])
        return problem.message if problem and not problem.compiles else None

    def _call(self, who: str, function: Callable[..., Result], *args: Any) -> Result:
        def call() -> Result:
            return surviving_kills(lambda: self._pool.submit(function, *args).result())

        try:
            try:
                return call()
            except WorkerLost as lost:
                if lost.reason != "crash":
                    raise
                return call()  # An earlier file may have left the worker unsound.
        except WorkerLost as lost:
            raise _Lost(f"{who} {_LOSSES[lost.reason]}") from None
        except ProgsmithError:  # Those are no file's fault.
            raise
        except Exception as error:
            # Other errors of the system, such as a name that is too long, can be one file's.
            if is_disk_failure(error) or getattr(error, "errno", None) in _SHORTAGES:
                raise MachineError(f"{who} cannot use its temporary files: {error}") from error
            logger.debug("the front end failed", exc_info=error)
            raise _Lost("progsmith's front end failed", type(error).__name__) from error


def _extract(language: Language, unit: Unit, settings: CorpusSettings) -> Extraction:
    started = time.monotonic()
    extraction = language.extract(unit, settings)
    if time.monotonic() - started >= settings.timeout_seconds:
        # The front end's own time limit beat the pool's, and its verdict must not be cached.
        raise WorkerLost("timeout", "the front end gave up")
    return extraction
