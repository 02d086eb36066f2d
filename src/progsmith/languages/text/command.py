"""Runs the user's check command on a program, and finds the line that it complains of."""

import os
import re
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from progsmith.config.text import TextSettings
from progsmith.errors import ToolchainError
from progsmith.languages.protocol import Problem
from progsmith.languages.text.lines import offset_of_line
from progsmith.languages.text.messages import STEM, first_error
from progsmith.toolchain.commands import call
from progsmith.toolchain.kills import raise_if_killed

PLACEHOLDER = "{file}"
MOST_OUTPUT_BYTES = 1 << 16

_MISUSED = re.compile(
    r"(?i)(?:unrecognized|unknown|invalid|bad|illegal) (?:[\w-]+ ){0,2}(?:option|switch|flag)"
    r"|usage:|no such file|can't open|cannot find module|no module named|command not found"
)


@dataclass(frozen=True)
class CommandResult:
    status: int | None
    """None if it ran out of time."""
    output: str


def check(settings: TextSettings, suffix: str, text: str) -> Problem | None:
    """Run the command. A fault with no line is put at the start, to redraw the whole sample."""
    result = run(settings, suffix, text)
    if result.status == 0:
        return None
    if result.status is None:
        return Problem(0, f"the check took more than {settings.timeout_seconds:g} seconds")
    line, message = first_error(result.output, settings.error_line)
    message = message or f"the check ended with status {result.status}"
    return Problem(offset_of_line(text, line or 1), message)


@cache
def try_out(settings: TextSettings, suffix: str) -> None:
    """Refuse a command that is missing, or that fails for reasons of its own on an empty text."""
    result, command = run(settings, suffix, "\n"), shlex.join(settings.check)
    if result.status is None:
        raise ToolchainError(
            f"the check command `{command}` takes over {settings.timeout_seconds:g} seconds even "
            "on an empty program; it should read the program and end"
        )
    line, _ = first_error(result.output, settings.error_line)
    if result.status and not line and _MISUSED.search(result.output):
        raise ToolchainError(
            f"the check command `{command}` rejects everything, with status {result.status}. "
            f"It says: {result.output.strip()[:500]}"
        )


def version(settings: TextSettings) -> str:
    """Return a text that changes with the command, its program, or a script that it names."""
    files = [shutil.which(settings.check[0]), *filter(os.path.isabs, settings.check[1:])]
    stats = [Path(file).stat() for file in files if file and Path(file).is_file()]
    return repr([settings.check, [(stat.st_size, stat.st_mtime_ns) for stat in stats]])


def run(settings: TextSettings, suffix: str, text: str) -> CommandResult:
    with (
        tempfile.TemporaryDirectory(prefix="check-", ignore_cleanup_errors=True) as scratch,
        tempfile.TemporaryFile() as output,
    ):
        program = Path(scratch, STEM + suffix)
        program.write_bytes(text.encode(errors="replace"))
        names_file = any(PLACEHOLDER in word for word in settings.check)
        command = [word.replace(PLACEHOLDER, program.name) for word in settings.check]
        with Path(os.devnull if names_file else program).open("rb") as stdin:
            status = _wait_for(command, scratch, stdin.fileno(), output.fileno(), settings)
        output.seek(0)
        return CommandResult(status, output.read(MOST_OUTPUT_BYTES).decode(errors="replace"))


def _wait_for(
    command: list[str], cwd: str, stdin: int, output: int, settings: TextSettings
) -> int | None:
    seconds, remedy = settings.timeout_seconds, f"; {settings.install}" * bool(settings.install)
    try:
        status = call(command, seconds, cwd=cwd, stdin=stdin, stdout=output, stderr=output)
    except (OSError, ValueError) as error:
        reason = f"it is not installed{remedy}" if isinstance(error, FileNotFoundError) else error
        raise ToolchainError(f"cannot run the check command {command[0]}: {reason}") from None
    if status is not None:
        raise_if_killed("the check command", status)
    return status
