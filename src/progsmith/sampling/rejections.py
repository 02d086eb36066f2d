"""Tells the user what sampling loses, and why: while it is slow, and when it is stopped."""

import logging
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from progsmith.sampling.ledger import Ledger
    from progsmith.sampling.loop import LoopStats

logger = logging.getLogger(__name__)

FIRST_SECONDS, MOST_SECONDS = 10.0, 60.0
_REASONS_SHOWN = 3
_QUOTED = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'""")


def kind_of(reason: str) -> str:
    """Strip a reason of its quoted names, which differ from sample to sample."""
    return _QUOTED.sub("…", reason)


def commonest(reasons: Mapping[str, int]) -> str:
    """List the commonest reasons. A count after a setting's name would read as its value."""
    counted = Counter(reasons).most_common(_REASONS_SHOWN)
    return "; ".join(f"{times:,} x {reason}" for reason, times in counted)


class RejectionLog:
    def __init__(self, ledger: "Ledger", stats: "LoopStats") -> None:
        self._ledger, self._stats = ledger, stats
        self._seconds, self._logged_at = FIRST_SECONDS, time.monotonic()

    def log_if_due(self) -> None:
        is_due = time.monotonic() - self._logged_at >= self._seconds
        if is_due and (self._ledger.lost() or self._stats.faults):
            logger.info("So far, %s", self._account())
            self._seconds, self._logged_at = min(2 * self._seconds, MOST_SECONDS), time.monotonic()

    @contextmanager
    def when_stopped(self) -> Iterator[None]:
        try:
            yield
        except (KeyboardInterrupt, SystemExit):
            logger.info("When sampling was stopped, %s", self._account())
            raise

    def _account(self) -> str:
        ledger, faults, lost = self._ledger, self._stats.faults, self._ledger.lost()
        account = (
            f"of {ledger.started:,} samples started, {ledger.emitted:,} were kept and "
            f"{lost.total():,} lost" + (f": {commonest(lost)}." if lost else ".")
        )
        return account + (f" Rewinds: {commonest(faults)}." if faults else "")
