"""Prints to the terminal, so that users' text is never taken for markup or control codes."""

import json
import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from rich.console import Console, RenderableType
from rich.text import Text

_LABEL_STYLES = {"error": "bold red"}
_MOST_REMARKS = 20


@cache
def console(*, stderr: bool) -> Console:
    """Return a console that never wraps lines, so that paths and messages can be copied."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(value: object) -> str:
    """Convert to text, escaping control characters and whatever the terminal cannot encode."""
    text = "".join(
        char if char.isprintable() or char in "\n\t" else ascii(char)[1:-1] for char in str(value)
    )
    encoding = console(stderr=False).encoding
    return text.encode(encoding, "backslashreplace").decode(encoding)


def plain(value: object, style: str = "") -> Text:
    return Text(printable(value), style)


def first_few(heading: str, remarks: Sequence[str]) -> list[Text]:
    """Give a line for each remark, up to a limit. `--json` has them all."""
    more = len(remarks) - _MOST_REMARKS
    shown = [*remarks[:_MOST_REMARKS], *([f"{more:,} more; see --json"] if more > 0 else [])]
    return [plain(f"{heading}: {remark}") for remark in shown]


def error_message(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def print_notice(label: str, message: str) -> None:
    style = _LABEL_STYLES.get(label, "bold yellow")
    console(stderr=True).print(Text.assemble((f"{label}: ", style), plain(message)))


def print_result(report: Iterable[RenderableType], summary: dict[str, Any], as_json: bool) -> None:
    """Print a command's result on stdout: the report, or the summary with the report on stderr."""
    for part in report:
        console(stderr=as_json).print(part)
    if as_json:
        print(json.dumps(_jsonable(summary), allow_nan=False), flush=True)


def _jsonable(value: object) -> object:
    match value:
        case Mapping():
            return {name: _jsonable(item) for name, item in value.items()}
        case list() | tuple():
            return list(map(_jsonable, value))
        case float() if not math.isfinite(value):
            return None
        case Path():
            return str(value)
    return value


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            print_notice(record.levelname.lower(), record.getMessage())
        else:
            console(stderr=True).print(plain(record.getMessage()))


def start_logging() -> None:
    """Show progsmith's log on stderr, above any progress bar."""
    logger = logging.getLogger("progsmith")
    logger.handlers = [_LogHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
