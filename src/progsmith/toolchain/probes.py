"""Finds the compilers. Each function raises ToolchainError if its tool is missing or broken."""

import re
import shutil
import subprocess
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from progsmith.errors import ToolchainError


def in_package(package: str, path: str) -> Path | None:
    """Return a path within an installed package, without importing the package."""
    spec = find_spec(package)
    return Path(spec.origin).parent / path if spec and spec.origin else None


@cache
def clang_command(clang: str | None = None) -> tuple[str, ...]:
    """Return the command that starts the named clang, or else the one in the ziglang wheel."""
    if clang is not None:
        if path := shutil.which(clang):
            return (path,)
        raise ToolchainError(f"the setting corpus.clang names {clang!r}, which is not a program")
    if (folder := in_package("ziglang", ".")) and (path := shutil.which("zig", path=folder)):
        return (path, "clang")
    raise ToolchainError(
        "preprocessing needs clang: run `pip install ziglang`, or name one in corpus.clang"
    )


@cache
def clang_version(clang: str | None = None) -> str:
    """Return the version of the clang that preprocesses."""
    command = [*clang_command(clang), "--version"]
    try:
        said = subprocess.run(command, capture_output=True, errors="replace", timeout=60).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ToolchainError(f"{command[0]} does not run: {error}") from error
    return _version_in(said, command[0])


def libclang_version() -> str:
    """Return the version of the library that parses and checks."""
    from progsmith.toolchain.libclang import version_banner

    return _version_in(version_banner(), "libclang")


def _version_in(banner: str, tool: str) -> str:
    if found := re.search(r"clang version (\S+)", banner):
        return found[1]
    raise ToolchainError(f"{tool} does not say that it is clang")
