"""Cleans up and marks a corpus's programs, for fine-tuning a model that knows marks.

Without them it would forget how to write what can be proved.
"""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from progsmith.config import Settings
from progsmith.errors import ToolchainError
from progsmith.languages import Language
from progsmith.reviewing.marking import assess
from progsmith.tokens.marks import EXEMPLARY
from progsmith.tokens.selection import TrainingText
from progsmith.toolchain import libclang_version
from progsmith.workers import Pool, WorkerLost, results_of

logger = logging.getLogger(__name__)

MOST_CHARACTERS = 6000
"""Only the beginning of a longer program is trained on, so it is not worth the time."""
_TEXTS_PER_TASK, _TASKS_PER_WORKER, _SECONDS_PER_TASK = 16, 4, 120

_Task = tuple[list[TrainingText], Iterator[list[tuple[str, bool]] | WorkerLost]]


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
    waiting, programs = deque[_Task](), iter(programs)
    with Pool(settings.workers, timeout_seconds=_SECONDS_PER_TASK) as pool:
        while some := list(islice(programs, _TEXTS_PER_TASK)):
            texts = [each.text for each in some if len(each.text) <= MOST_CHARACTERS]
            waiting.append((some, results_of(pool, assess, [(language, texts)])))
            if len(waiting) > _TASKS_PER_WORKER * pool.workers:
                yield from _finished(*waiting.popleft())
        for task in waiting:
            yield from _finished(*task)


def _finished(
    programs: Sequence[TrainingText], task: Iterator[list[tuple[str, bool]] | WorkerLost]
) -> Iterator[TrainingText]:
    # If they take the worker down, they are trained on as they are.
    results = iter(() if isinstance(assessed := next(task), WorkerLost) else assessed)
    for program in programs:
        if len(program.text) <= MOST_CHARACTERS and (found := next(results, None)):
            text, is_exemplary = found
            yield program._replace(text=text, marks=(EXEMPLARY,) * is_exemplary)
        else:
            yield program
