"""Runs clang-format."""

import json
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache

from progsmith.errors import ToolchainError
from progsmith.toolchain.kills import raise_if_killed
from progsmith.toolchain.probes import in_package


class NotFormatted(ValueError):
    """clang-format failed on a text, or ran out of time."""


def clang_format(text: str, suffix: str, style: Mapping[str, object], seconds: float) -> str:
    """Lay the text out as a file with this suffix."""
    # At the root, no .clang-format-ignore of the user's applies.
    options = [f"--assume-filename=/input{suffix}", f"--style={json.dumps(style)}"]
    source = text.encode(errors="replace")
    try:
        done = subprocess.run(
            [_path(), *options], input=source, capture_output=True, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise NotFormatted("clang-format ran out of time") from None
    except OSError as error:
        raise ToolchainError(f"clang-format does not run: {error}") from error
    if done.returncode:
        raise_if_killed("clang-format", done.returncode)
        raise NotFormatted(f"clang-format failed: {done.stderr.decode(errors='replace')[:200]}")
    return done.stdout.decode(errors="replace")


def formatter_version() -> str:
    from importlib.metadata import version

    _path()
    return version("clang-format")


@cache
def _path() -> str:
    """Find the wheel's binary. Its `clang-format` command would start Python for every file."""
    folder = in_package("clang_format", "data/bin")
    if folder and (path := shutil.which("clang-format", path=folder)):
        return path
    raise ToolchainError("formatting needs clang-format: run `pip install clang-format`")
