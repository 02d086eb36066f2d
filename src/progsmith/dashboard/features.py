"""Measures the features of a random share of some programs, for plotting."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from progsmith.workers import Pool, WorkerLost, surviving_kills

PLOTTED = 400
_PER_TASK = 20


class MeasuredProgram(NamedTuple):
    number: int
    name: str
    features: dict[str, float]


@dataclass(frozen=True)
class MeasuredPrograms:
    points: list[MeasuredProgram]
    total: int


def plotted(total: int) -> list[int]:
    return sorted(random.Random(0).sample(range(total), min(total, PLOTTED)))


def measure_some(
    total: int, read: Callable[[int], tuple[str, str]], language: str, pool: Pool
) -> MeasuredPrograms:
    """`read` gives a program's name and text. Any has a size; a sound OpenCL kernel has more."""
    programs = [(number, *read(number)) for number in plotted(total)]
    programs = [program for program in programs if program[2]]
    points = [
        MeasuredProgram(number, name, {"lines": len(text.splitlines()), "characters": len(text)})
        for number, name, text in programs
    ]
    for start in range(0, len(points), _PER_TASK) if language == "opencl" else ():
        texts = [text for _, _, text in programs[start : start + _PER_TASK]]
        for point, counts in zip(points[start:], _counted(texts, pool), strict=False):
            point.features.update(counts)
    return MeasuredPrograms(points, total)


def _counted(texts: Sequence[str], pool: Pool) -> list[dict[str, float]]:
    try:
        return surviving_kills(lambda: pool.submit(_count, texts).result())
    except WorkerLost:
        if len(texts) == 1:
            return [{}]  # The plot says how many programs it shows.
        return [counts for text in texts for counts in _counted([text], pool)]


def _count(texts: Sequence[str]) -> list[dict[str, float]]:
    """This runs libclang, so call it in a worker. A program's entry point is its last kernel."""
    from progsmith.analysis.features.measuring import measure_file
    from progsmith.analysis.inputs import ProgramFile
    from progsmith.config import CorpusSettings

    measured = (measure_file(ProgramFile("", text), CorpusSettings(), None) for text in texts)
    kernels = ([found for found in file.functions if found.is_kernel] for file in measured)
    return [own[-1].counts._asdict() if own else {} for own in kernels]
