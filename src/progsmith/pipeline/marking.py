"""Cleans up and marks a corpus's programs, for fine-tuning a model that knows marks.

Without them it would forget how to write what can be proved, and how to give a trait on request.
"""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from itertools import islice
from random import Random

from progsmith.config import Settings
from progsmith.errors import ToolchainError
from progsmith.languages import Language
from progsmith.reviewing.marking import Assessment, assess
from progsmith.tokens.marks import EXEMPLARY, some_marks
from progsmith.tokens.selection import TrainingText
from progsmith.toolchain import libclang_version
from progsmith.workers import Pool, WorkerLost

logger = logging.getLogger(__name__)

MOST_CHARACTERS = 6000
"""Only the beginning of a longer program is trained on, so it is not worth the time."""
_TEXTS_PER_TASK, _TASKS_PER_WORKER, _SECONDS_PER_TASK = 16, 4, 120

_Task = tuple[list[TrainingText], Future[list[Assessment | None]]]


def can_mark() -> bool:
    try:
        libclang_version()
    except ToolchainError as error:
        logger.warning("%s. Training goes on, but sound programs will come more slowly", error)
        return False
    return True


def marked(
    programs: Iterable[TrainingText], language: Language, settings: Settings
) -> Iterator[TrainingText]:
    random, waiting, programs = Random(settings.seed), deque[_Task](), iter(programs)
    with Pool(settings.workers, timeout_seconds=_SECONDS_PER_TASK) as pool:
        while some := list(islice(programs, _TEXTS_PER_TASK)):
            texts = [each.text for each in some if len(each.text) <= MOST_CHARACTERS]
            waiting.append((some, pool.submit(assess, language, texts)))
            if len(waiting) > _TASKS_PER_WORKER * pool.workers:
                yield from _finished(*waiting.popleft(), random)
        for task in waiting:
            yield from _finished(*task, random)


def _finished(
    programs: Sequence[TrainingText], task: Future[list[Assessment | None]], random: Random
) -> Iterator[TrainingText]:
    try:
        results = iter(task.result())
    except WorkerLost:  # These are then trained on as they are.
        results = iter(())
    for program in programs:
        if len(program.text) <= MOST_CHARACTERS and (found := next(results, None)):
            marks = some_marks(found.traits, random) + [EXEMPLARY] * found.is_exemplary
            yield program._replace(text=found.text, marks=tuple(marks))
        else:
            yield program
