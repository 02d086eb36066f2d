"""Time limits that quick work must meet, however slow or busy the machine is."""

import math
import time

QUIET_SECONDS = 0.1  # the most that the loop below takes on an ordinary, idle machine


def scaled(seconds):
    """So many seconds, or as many times more as the machine is slower now."""
    started = time.perf_counter()
    sum(range(2_000_000))
    return seconds * math.ceil((time.perf_counter() - started) / QUIET_SECONDS)
