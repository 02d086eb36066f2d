"""Takes the measures that need a compiler, in workers."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

from progsmith.analysis.features.measuring import kernel_counts
from progsmith.analysis.features.vectors import GreweCounts
from progsmith.config import Settings
from progsmith.languages import Language
from progsmith.progress import Progress
from progsmith.tidying import LANGUAGES, FlawReport, find_flaws
from progsmith.workers import WorkerLost, open_pool, surviving_kills

logger = logging.getLogger(__name__)

_TEXTS_PER_TASK = 32


@dataclass(frozen=True)
class Inspection:
    """Holds what the compiler found in one program, which may be nothing."""

    flaws: FlawReport | None = None
    counts: GreweCounts | None = None


def inspect_all(
    language: Language, texts: Sequence[str], settings: Settings, progress: Progress
) -> list[Inspection]:
    if language.name not in LANGUAGES:
        return [Inspection()] * len(texts)
    found: list[Inspection] = []
    parts = [texts[at : at + _TEXTS_PER_TASK] for at in range(0, len(texts), _TEXTS_PER_TASK)]
    with open_pool(settings, timeout_seconds=settings.corpus.timeout_seconds) as pool:
        starts = [partial(pool.submit, _inspect, language, part) for part in parts]
        for part, start, task in zip(parts, starts, [start() for start in starts], strict=True):
            tries = chain([task], iter(start, None))
            try:
                found += surviving_kills(lambda: next(tries).result())  # noqa: B023
            except WorkerLost as lost:
                logger.warning("%d programs are not inspected, as the compiler %s", len(part), lost)
                found += [Inspection()] * len(part)
            progress("Finding flaws", len(found), len(texts))
    return found


def _inspect(language: Language, texts: Sequence[str]) -> list[Inspection]:
    return [
        Inspection(flaws, kernel_counts(text) if language.name == "opencl" else None)
        for text, flaws in zip(texts, find_flaws(language, texts), strict=True)
    ]
