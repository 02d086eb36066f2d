"""Why a worker was lost, and whether its task or the machine is to blame."""

import logging
import signal as signals
from collections.abc import Callable
from typing import Literal, Self, TypeVar

from progsmith.errors import ProgsmithError

logger = logging.getLogger(__name__)

Reason = Literal["timeout", "crash", "memory", "killed"]
Result = TypeVar("Result")

_TRIES = 3
_FROM_OUTSIDE = {
    signals.SIGKILL: "perhaps for want of memory",
    signals.SIGTERM: "by a request to terminate",
    signals.SIGHUP: "by a hangup",
    signals.SIGXCPU: "at the system's limit of processor time",
    signals.SIGXFSZ: "at the system's limit of file size",
}


class MachineError(ProgsmithError):
    """The machine failed. That is no input's outcome, so a later run tries again."""


class WorkerLost(ProgsmithError):
    """A task took its process down. "killed" means from outside: the task may be innocent."""

    def __init__(self, reason: Reason, message: str, signal: int | None = None) -> None:
        super().__init__(reason, message, signal)
        self.reason, self.signal = reason, signal

    def __str__(self) -> str:
        return str(self.args[1])

    @classmethod
    def of_status(cls, status: int, last_words: str = "") -> Self:
        """Describe the loss by the process's exit status, which is negative for a signal."""
        if status >= 0:
            signal, how = None, f"exit status {status}"
        elif (signal := -status) in _FROM_OUTSIDE:
            return cls("killed", f"was killed, {_FROM_OUTSIDE[signals.Signals(signal)]}", signal)
        else:
            how = str(signals.strsignal(signal))
        return cls("crash", f"crashed ({how})" + (f": {last_words}" if last_words else ""), signal)


def surviving_kills(call: Callable[[], Result]) -> Result:
    """Make the call again if its worker is killed from outside. Other losses are the task's."""
    for tries in range(1, _TRIES + 1):
        try:
            return call()
        except WorkerLost as lost:
            if lost.reason != "killed":
                raise
            logger.debug("a worker %s, on try %d", lost, tries)
            last = lost
    raise MachineError(
        f"{_TRIES} times in a row, a worker {last}; fewer --workers need less memory, "
        "and the same command continues"
    )
