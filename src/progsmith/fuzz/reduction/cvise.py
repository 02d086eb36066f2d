"""Lets C-Vise edit a program, while this process judges its candidates."""

import contextlib
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from progsmith.toolchain.commands import process_group

_FILE, _SOCKET, _POLL_SECONDS = "program.c", "judge", 0.2
# The path of a socket must be short, so the test goes to its folder.
_TEST = f"""\
import os, socket, sys
text = open({_FILE!r}, "rb").read()
os.chdir(sys.argv[1])
judge = socket.socket(socket.AF_UNIX)
judge.connect({_SOCKET!r})
judge.sendall(text)
judge.shutdown(socket.SHUT_WR)
sys.exit(judge.recv(1) != b"y")
"""


def reduce(
    text: str, is_interesting: Callable[[str], bool], has_enough: Callable[[], bool]
) -> None:
    """The first function keeps the best that it is shown. Without C-Vise, nothing happens."""
    if not (cvise := shutil.which("cvise")):
        return
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        socket.socket(socket.AF_UNIX) as server,
    ):
        Path(folder, _FILE).write_text(text, encoding="utf-8")
        test = Path(folder, "test.sh")
        asking = shlex.join([sys.executable, "-I", "-S", "-c", _TEST, folder])
        test.write_text(f"#!/bin/sh\nexec {asking}\n", encoding="utf-8")
        test.chmod(0o700)
        with contextlib.chdir(folder):
            server.bind(_SOCKET)
        server.listen()
        server.settimeout(_POLL_SECONDS)
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        options: dict[str, Any] = {"cwd": folder, "env": os.environ | {"TMPDIR": folder}, **quiet}
        command = [cvise, "--n", "1", "--tidy", "--skip-key-off", str(test), _FILE]
        with (
            process_group() as group,
            subprocess.Popen(command, process_group=group, **options) as process,
        ):
            while process.poll() is None and not has_enough():
                # C-Vise kills a test that it no longer needs.
                with contextlib.suppress(TimeoutError, ConnectionError):
                    _answer(server.accept()[0], is_interesting)
            process.kill()


def _answer(client: socket.socket, is_interesting: Callable[[str], bool]) -> None:
    with client, client.makefile(encoding="utf-8", errors="replace") as candidate:
        client.sendall(b"y" if is_interesting(candidate.read()) else b"n")
