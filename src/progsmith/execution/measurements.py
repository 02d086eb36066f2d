"""Sums up the runs of a launch, and says whether they have settled and which choice they favour.

The runs of one round share their buffers and the machine's load, so they count as one observation.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import median, quantiles
from typing import Self

from progsmith.execution.running import Timing

MARGIN = 0.05
"""Times within this share of each other are a tie. A median known to within it has settled."""
_CONFIDENCE = 0.9


@dataclass(frozen=True)
class Measurement:
    """Its times are in milliseconds."""

    median: float
    """That of the rounds' medians."""
    low: float
    high: float
    """The ends of a 90% interval for the median. With under five rounds, they are the range."""
    spread: float
    """The interquartile range of all the runs, as a share of the median."""
    kernel: float
    """The median without the transfers."""
    runs: int

    @classmethod
    def of(cls, rounds: Sequence[Sequence[Timing]], *, with_transfers: bool) -> Self:
        def total(timing: Timing) -> float:
            # A coarse clock may show no time at all, which no ratio could take.
            return max(timing.kernel_ns + timing.transfer_ns * with_transfers, 1) / 1e6

        medians = sorted(median(map(total, timings)) for timings in rounds)
        runs = [total(timing) for timings in rounds for timing in timings]
        first, _, third = quantiles(runs, method="inclusive")
        outside = _outside_interval(len(medians))
        return cls(
            median=median(medians),
            low=medians[outside],
            high=medians[-1 - outside],
            spread=(third - first) / median(medians),
            kernel=median(median(each.kernel_ns for each in timings) for timings in rounds) / 1e6,
            runs=len(runs),
        )

    @property
    def has_settled(self) -> bool:
        return max(self.high - self.median, self.median - self.low) <= MARGIN * self.median


def is_tie(measurements: Sequence[Measurement]) -> bool:
    """Tell whether another is within the margin of the fastest, or their intervals meet."""
    best, *others = sorted(measurements, key=lambda each: each.median)
    return any(o.median <= best.median * (1 + MARGIN) or o.low <= best.high for o in others)


def _outside_interval(count: int) -> int:
    """Give how many of the least, and of the greatest, the sign test leaves out of the interval."""
    tails = accumulate(math.comb(count, below) / 2**count for below in range(count))
    return max(sum(2 * tail <= 1 - _CONFIDENCE for tail in tails) - 1, 0)
