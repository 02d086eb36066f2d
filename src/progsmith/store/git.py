"""Runs git so that nothing of a repository's own runs with it, and nothing waits for a person."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

from progsmith.errors import SourceError, ToolchainError

_CONFIGURATION = (
    *("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false"),
    *("http.lowSpeedLimit=1", "http.lowSpeedTime=120"),
)
_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_FLUSH": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "LC_ALL": "C",
}
# These are set inside a hook, and would point git at that hook's repository.
_ABOUT_ANOTHER_REPOSITORY = re.compile(r"GIT_(\w*DIR|WORK_TREE|INDEX_FILE|\w*OBJECT_\w+|NAMESPACE)")


class MissingObject(SourceError):
    """A repository lacks an object, or it is damaged."""


def start_git(git_dir: Path, *arguments: str, **streams: Any) -> "subprocess.Popen[bytes]":
    """In a session of its own, git and ssh have no terminal to ask for a password on."""
    options = [word for setting in _CONFIGURATION for word in ("-c", setting)]
    inherited = {k: v for k, v in os.environ.items() if not _ABOUT_ANOTHER_REPOSITORY.fullmatch(k)}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **streams}
    try:
        return subprocess.Popen(
            ["git", *options, f"--git-dir={git_dir}", *arguments],
            env=inherited | _ENVIRONMENT,
            start_new_session=True,
            restore_signals=False,  # At a limit of file size git then says so, and drops its locks.
            **streams,
        )
    except FileNotFoundError:
        raise ToolchainError("this needs git; install it") from None


def run_git(
    git_dir: Path,
    *arguments: str,
    timeout_seconds: float | None = None,
    input: bytes | None = None,
    **streams: Any,
) -> str:
    """Return what the command prints. If it fails, a SourceError holds git's message."""
    if input is not None:
        streams["stdin"] = subprocess.PIPE
    with start_git(git_dir, *arguments, stderr=subprocess.PIPE, **streams) as git:
        try:
            output, errors = git.communicate(input, timeout=timeout_seconds)
        except subprocess.TimeoutExpired:
            raise SourceError(f"git gave no answer in {timeout_seconds} seconds") from None
        finally:
            if git.poll() is None:
                os.killpg(git.pid, signal.SIGTERM)
    if git.returncode:
        said = " ".join(errors.decode(errors="replace").split())[:1000]
        raise SourceError(said or f"git {arguments[0]} ended with status {git.returncode}")
    return os.fsdecode(output or b"").removesuffix("\n")


def git_fields(git_dir: Path, *arguments: str, **streams: Any) -> Iterator[bytes]:
    """Yield what a command prints between NULs, as it comes."""
    with start_git(git_dir, *arguments, stderr=subprocess.DEVNULL, **streams) as git:
        rest = b""
        while chunk := cast(IO[bytes], git.stdout).read(1 << 16):
            *fields, rest = (rest + chunk).split(b"\0")
            yield from fields
    if git.returncode:
        raise MissingObject(f"git cannot read {git_dir}: an object is missing or damaged")


def find_commit(git_dir: Path, ref: str) -> str | None:
    try:
        return run_git(
            git_dir, "rev-parse", "--verify", "-q", "--end-of-options", f"{ref}^{{commit}}"
        )
    except SourceError:
        return None
