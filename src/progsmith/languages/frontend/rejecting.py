"""Defines how a step of the front end rejects a file or a function."""

import re

from progsmith.languages.protocol import Rejection


class Rejected(Exception):
    def __init__(self, cause: str, detail: str = "") -> None:
        self.rejection = Rejection(cause, detail)


class Unrepairable(Rejected):
    """A compiler crashed or reached a limit. Another try would only cost as much again."""


def cause_of(message: str) -> str:
    """Blank out the names and numbers in a compiler's message, which leaves its cause."""
    blanked = re.sub(r"'[^']*'(?: \((?:aka|vector of) [^)]*\))?", "'_'", message)
    return re.sub(r"\b\d+\b", "N", blanked)
