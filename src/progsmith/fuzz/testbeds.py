"""A testbed is a pair of commands that build and run a program, here under limits."""

import os
import re
import resource
import signal
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from progsmith.toolchain.commands import call

MEMORY_MIB, MOST_FILE_BYTES, MOST_OUTPUT_BYTES = 4096, 1 << 27, 1 << 20
PROGRAM, OMITTED = "./test", "..."
RUN_SHARE = 0.25
"""A test runs in milliseconds, so it gets this share of a compiler's time."""

Kind = Literal["built", "ran", "refusal", "crash", "hang"]

_BANNER_SECONDS = 30
_CRASH = re.compile(
    r"internal compiler error.*|Assertion\b.* failed|UNREACHABLE executed.*|LLVM ERROR.*"
    r"|terminate called.*"
)
_VAGUE_CRASH = re.compile(r"PLEASE submit a bug report|Stack dump|Segmentation fault")
_ERROR = re.compile(r"\berror\b:? *(.+)", re.IGNORECASE)
_OF_A_RUN = r"(?<!\S)/\S+|0x[0-9a-f]{6,}"  # temporary files and addresses
_PARTICULARS = {
    "crash": re.compile(_OF_A_RUN),
    "refusal": re.compile(rf"""{_OF_A_RUN}|['"`][^'"\n]*['"]|\b\d\w*"""),
}


@dataclass(frozen=True)
class Testbed:
    """Its commands start in a folder that holds the test's files.

    One that has only `build` runs nothing. In one that has only `run`, that command compiles too.
    """

    name: str
    compiler: str
    """The testbeds of one compiler share one vote."""
    build: tuple[str, ...] = ()
    run: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict, hash=False)
    version: str = ""
    memory_mib: int = MEMORY_MIB
    """Of address space. With 0 there is no limit, as GPU drivers and some sanitizers need."""
    may_refuse: bool = False
    """Its target has other sizes, under which a valid test may have two equal labels, for one."""


class Result(NamedTuple):
    kind: Kind
    seconds: float
    status: int | None
    """That of the last command, which is negative for a signal and None if time ran out."""
    output: str = ""
    messages: str = ""

    @property
    def behaviour(self) -> str:
        """Give the output, with how the program ended if that was not well."""
        return self.output + (f"[{ending(self.status)}]\n" if self.status != 0 else "")

    @property
    def quotation(self) -> str:
        """Give the words that tell this failure of a compiler from its others, if there are any."""
        said = f"{self.messages}\n{self.output}"
        if self.kind == "crash" and (found := _CRASH.search(said)):
            return "" if _VAGUE_CRASH.search(found[0]) else found[0].strip()
        if self.kind == "refusal":
            lines = [*_ERROR.findall(said), *said.strip().splitlines()[-1:]]
            return lines[0].strip() if lines else ""
        return ""

    @property
    def message(self) -> str:
        """Give the quotation without what a test's names and numbers put into it."""
        quotation = self.quotation[:300]
        return quotation and _PARTICULARS[self.kind].sub(OMITTED, quotation)


def ending(status: int | None) -> str:
    if status is None:
        return "ran out of time"
    return f"killed: {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"


def run_on(testbed: Testbed, files: Mapping[str, str], seconds: float) -> Result:
    """Build and run a test in a folder of its own. A compiler gets this many seconds."""
    with tempfile.TemporaryDirectory(prefix="fuzz-", ignore_cleanup_errors=True) as name:
        folder, start = Path(name), time.monotonic()
        for file, text in files.items():
            (folder / file).write_text(text, encoding="utf-8")
        status, output, messages = _execute(testbed.build or testbed.run, testbed, folder, seconds)
        kind: Kind = "ran"
        if status is None:
            kind = "hang"
        elif status:
            # A wrapper in the shell adds 128 to its compiler's signal.
            is_signal = status < 0 or status - 128 in signal.valid_signals()
            has_crashed = is_signal or _tells_of_a_crash(messages + output)
            kind = "crash" if has_crashed else "refusal"
        elif not testbed.run:
            kind, output = "built", ""
        elif testbed.build:
            status, output, messages = _execute(testbed.run, testbed, folder, seconds * RUN_SHARE)
        return Result(kind, time.monotonic() - start, status, output, messages)


def banner_of(command: Sequence[str]) -> str:
    """Give what a command says of its version, or nothing if it fails."""
    result = run_on(Testbed("", "", run=tuple(command)), {}, _BANNER_SECONDS)
    return (result.output or result.messages).strip()[:500] if result.kind == "ran" else ""


def _tells_of_a_crash(text: str) -> bool:
    return bool(_CRASH.search(text) or _VAGUE_CRASH.search(text))


def _execute(
    command: Sequence[str], testbed: Testbed, folder: Path, seconds: float
) -> tuple[int | None, str, str]:
    # Compilers leave files behind when they crash, and translate their messages.
    environment = os.environ | {"TMPDIR": str(folder), "LC_ALL": "C"} | dict(testbed.environment)
    limited = ["/bin/sh", "-c", f'{_limits(testbed.memory_mib)}; exec "$@"', "sh", *command]
    with (
        Path(os.devnull).open("rb") as stdin,
        tempfile.TemporaryFile(dir=folder) as stdout,
        tempfile.TemporaryFile(dir=folder) as stderr,
    ):
        streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
        status = call(limited, seconds, cwd=folder, env=environment, **streams)
        output, messages = (
            os.pread(file.fileno(), MOST_OUTPUT_BYTES, 0).decode(errors="replace")
            for file in (stdout, stderr)
        )
    return status, output, messages


def _limits(memory_mib: int) -> str:
    """A shell cannot raise a limit above the hard one. It counts memory in KiB, files in blocks."""
    limits = []
    for option, kind, wanted, unit in (
        ("-v", resource.RLIMIT_AS, memory_mib << 20, 1024),
        ("-f", resource.RLIMIT_FSIZE, MOST_FILE_BYTES, 512),
    ):
        finite = [limit for limit in (wanted, resource.getrlimit(kind)[1]) if limit > 0]
        limits.append(f"ulimit -S {option} {min(finite) // unit if finite else 'unlimited'}")
    return "; ".join([*limits, "ulimit -S -c 0"])
