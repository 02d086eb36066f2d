"""Asks javac about files. It takes a second to start, so each process keeps one running."""

import atexit
import os
import shutil
import struct
import subprocess
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from progsmith.errors import ToolchainError
from progsmith.languages.protocol import Problem
from progsmith.toolchain.kills import raise_if_killed

_REMEDY = "install a JDK, 17 or later, such as Debian's default-jdk-headless"
ANY_NAME = "any-name.java"
"""No class can have this name, so what passes under it passes under any."""

_CHECKER = Path(__file__).with_name("Checker.java")
_JVM_OPTIONS = (
    "--add-exports=jdk.compiler/com.sun.tools.javac.api=ALL-UNNAMED",
    # By default a JVM reserves more address space than a worker may have.
    "-Xmx768m",
    "-XX:CompressedClassSpaceSize=128m",
    "-Xss64m",  # javac recurses once for each `else if` and each term of a sum.
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    # Standard output carries the answers.
    "-Xlog:disable",
    "-XX:+DisplayVMOutputToStderr",
)
_lock = threading.Lock()


def compile_file(file_name: str, text: str) -> str | None:
    """Return the first error in a file that is compiled alone, or None."""
    problem = first_error(text, file_name)
    if not problem:
        return None
    line = text.count("\n", 0, problem.offset) + 1
    return f"{file_name}:{line}: error: {problem.message}"


def first_error(text: str, file_name: str = ANY_NAME) -> Problem | None:
    with _lock:
        answer = _compiler().ask(Path(file_name).name, text)
    if not answer:
        return None
    position, _, message = answer.partition(" ")
    before = text.encode("utf-16-le", "replace")[: 2 * int(position)]  # as Java counts
    return Problem(len(before.decode("utf-16-le", "ignore")), message)


@cache
def version() -> str:
    """Return a version such as `javac 17.0.15`. Fails unless javac can compile."""
    compiler = _Compiler()
    compiler.close()
    return f"javac {compiler.version}"


def _java() -> Path:
    """Return the launcher of the JDK whose javac is on the PATH, or else in JAVA_HOME."""
    home = os.environ.get("JAVA_HOME")
    javac = shutil.which("javac") or (home and shutil.which("javac", path=Path(home, "bin")))
    if not javac:
        raise ToolchainError(f"Java needs javac, which was not found; {_REMEDY}")
    return Path(javac).resolve().with_name("java")


class _Compiler:
    """Runs javac in a JVM that ends when its input closes, and so never outlives this process."""

    def __init__(self) -> None:
        command = [str(_java()), *_JVM_OPTIONS, "-cp", str(_CHECKER.parent), str(_CHECKER)]
        with tempfile.TemporaryFile() as log:
            try:
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=os.environ | {"MALLOC_ARENA_MAX": "2"},  # each reserves 64 MiB
                )
            except OSError as error:
                raise ToolchainError(f"{command[0]} does not run: {error}; {_REMEDY}") from None
            self.version = self._read_line().strip()
            if not self.version:
                self.close()
                log.seek(0)
                said = log.read(300).decode(errors="replace").strip()
                raise ToolchainError(f"javac does not start ({said}); {_REMEDY}")

    def ask(self, name: str, text: str) -> str:
        assert self._process.stdin
        line = ""
        try:
            with suppress(BrokenPipeError):
                for part in (name.encode(errors="replace"), text.encode(errors="replace")):
                    self._process.stdin.write(struct.pack(">i", len(part)) + part)
                self._process.stdin.flush()
            if not (line := self._read_line()):
                status = self._process.wait()
                # The JVM answers a signal that it can catch with 128 plus its number.
                raise_if_killed("javac", 128 - status if 128 < status < 160 else status)
        finally:
            if not line:  # Dead, or interrupted with an answer still to come.
                _compiler.cache_clear()
                self.close()
        return line.rstrip("\n") if line else "0 javac crashed"

    def close(self) -> None:
        if self._process.returncode is None:
            self._process.kill()
            self._process.communicate()

    def _read_line(self) -> str:
        assert self._process.stdout
        return self._process.stdout.readline().decode(errors="replace")


@cache
def _compiler() -> _Compiler:
    compiler = _Compiler()
    atexit.register(compiler.close)
    return compiler
