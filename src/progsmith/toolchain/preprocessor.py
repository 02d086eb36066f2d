"""Runs clang's preprocessor on untrusted files, confined to those files and within limits."""

import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from progsmith.errors import ToolchainError
from progsmith.toolchain.kills import raise_if_killed
from progsmith.toolchain.overlay import only_files
from progsmith.toolchain.probes import clang_command

MAX_GROWTH_BYTES = 4 << 20
MAX_MEMORY_BYTES = 512 << 20
MAX_CPU_SECONDS = 3
"""A run gets one more for each MiB of input. Real files take hundredths of a second."""
_MAX_MESSAGE_BYTES = 16 << 20


class PreprocessorStopped(Exception):
    """The preprocessor reached a limit or crashed. The message says which."""


@dataclass(frozen=True)
class Preprocessed:
    succeeded: bool
    text: str
    messages: str


def preprocess(
    files: Mapping[str, str],
    arguments: Sequence[str],
    *,
    clang: str | None,
    timeout_seconds: float,
) -> Preprocessed:
    """Run `clang -cc1 -E` in a file system that holds only `files`, keyed by absolute path."""
    command = [*clang_command(clang), "-cc1", "-E", "-ferror-limit", "1", "-fno-caret-diagnostics"]
    size = sum(len(text.encode(errors="replace")) for text in files.values())
    with only_files(files) as overlay:
        return _run([*command, *overlay, *arguments], size, timeout_seconds)


def _run(command: Sequence[str], input_bytes: int, timeout_seconds: float) -> Preprocessed:
    """Run the preprocessor with pipes for its output, so that a full disk cannot cut it short."""
    cpu_seconds, cpu_before = MAX_CPU_SECONDS + (input_bytes >> 20), _cpu_of_children()
    try:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
    except OSError as error:
        raise ToolchainError(f"{command[0]} does not run: {error}") from error
    with process, ThreadPoolExecutor(1) as thread:
        _limit(process.pid, cpu_seconds)
        messages = thread.submit(_read_messages, process)
        output = _read_output(process, input_bytes + MAX_GROWTH_BYTES, timeout_seconds)
        said = messages.result()
    if "out of memory" in said and process.returncode < 0:
        raise PreprocessorStopped("the preprocessor ran out of memory")
    # The limit on processor time kills with the same signal as a system that lacks memory.
    if process.returncode == -signal.SIGKILL and _cpu_of_children() - cpu_before > cpu_seconds / 2:
        raise PreprocessorStopped("macros take too long to expand")
    raise_if_killed("the preprocessor", process.returncode)
    if process.returncode not in (0, 1):
        raise PreprocessorStopped("the preprocessor crashed")
    return Preprocessed(process.returncode == 0, output.decode(errors="replace"), said)


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _read_messages(process: subprocess.Popen[bytes]) -> str:
    assert process.stderr is not None
    messages = process.stderr.read(_MAX_MESSAGE_BYTES + 1)
    if len(messages) > _MAX_MESSAGE_BYTES:
        process.kill()
        raise PreprocessorStopped("the preprocessor gives too many warnings")
    return messages.decode(errors="replace")


def _limit(pid: int, cpu_seconds: int) -> None:
    if sys.platform == "linux":
        limits = {
            resource.RLIMIT_DATA: MAX_MEMORY_BYTES,
            resource.RLIMIT_CORE: 0,
            resource.RLIMIT_CPU: cpu_seconds,
        }
        for kind, limit in limits.items():
            # It may have finished already, or be under a tighter limit.
            with suppress(ProcessLookupError, PermissionError):
                resource.prlimit(pid, kind, (limit, limit))


def _read_output(
    process: subprocess.Popen[bytes], most_bytes: int, timeout_seconds: float
) -> bytes:
    assert process.stdout is not None
    timed_out = threading.Event()

    def time_out() -> None:
        timed_out.set()
        process.kill()

    timer = threading.Timer(timeout_seconds, time_out)
    timer.start()
    try:
        output = process.stdout.read(most_bytes + 1)
        if len(output) > most_bytes:
            raise PreprocessorStopped(f"macros add more than {MAX_GROWTH_BYTES >> 20} MiB")
        process.wait()
    finally:
        timer.cancel()
        process.kill()
    if timed_out.is_set():
        raise PreprocessorStopped("the preprocessor ran out of time")
    return output
