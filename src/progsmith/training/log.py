"""Writes a run's log file."""

import logging
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from progsmith.formats.run import LOG

logger = logging.getLogger(__name__)


class RunLog:
    """Logs as usual, and also to the run's folder, whatever level the application has chosen."""

    def __init__(self, run_folder: Path, muted: bool = False) -> None:
        self._muted = muted
        self.path = run_folder / LOG

    def debug(self, message: str) -> None:
        """Use this for what the console metric channel already shows."""
        self._write(logging.DEBUG, message)

    def info(self, message: str) -> None:
        self._write(logging.INFO, message)

    def warning(self, message: str) -> None:
        self._write(logging.WARNING, message)

    def _write(self, level: int, message: str) -> None:
        if self._muted:
            return
        logger.log(level, "%s", message)
        time = datetime.now().astimezone().isoformat(timespec="seconds")
        # A full disk is for the next checkpoint to report.
        with suppress(OSError), self.path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{time} {logging.getLevelName(level)} {message}\n")
