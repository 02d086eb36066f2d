"""Lays C++ out with clang-format."""

import json
import shutil
import subprocess
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from progsmith.errors import ToolchainError
from progsmith.toolchain.kills import raise_if_killed

_TIMEOUT_SECONDS = 10
_STYLE = {
    "BasedOnStyle": "Chromium",
    "ColumnLimit": 100,
    "Standard": "c++17",
    "AlignAfterOpenBracket": "DontAlign",
    "AllowShortFunctionsOnASingleLine": "Empty",
    "BinPackParameters": True,
    "BreakStringLiterals": False,
    "FixNamespaceComments": False,
    "SeparateDefinitionBlocks": "Always",
    "SortUsingDeclarations": False,
}


def formatted(text: str) -> str:
    """Text that clang-format cannot cope with comes back as it is."""
    # At the root, no .clang-format-ignore of the user's applies.
    command = [formatter_path(), "--assume-filename=/program.cpp", f"--style={json.dumps(_STYLE)}"]
    try:
        return subprocess.run(
            command,
            input=text + "\n",
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
            check=True,
        ).stdout
    except subprocess.CalledProcessError as error:
        raise_if_killed("clang-format", error.returncode)
        return text + "\n"
    except subprocess.TimeoutExpired:
        return text + "\n"
    except OSError as error:
        raise ToolchainError(f"clang-format does not run: {error}") from error


def formatter_version() -> str:
    from importlib.metadata import version

    formatter_path()
    return version("clang-format")


@cache
def formatter_path() -> str:
    """The wheel's binary. Its `clang-format` command would start Python for every file."""
    spec = find_spec("clang_format")
    folder = Path(spec.origin).parent / "data" / "bin" if spec and spec.origin else None
    if folder and (path := shutil.which("clang-format", path=folder)):
        return path
    raise ToolchainError("formatting needs clang-format: run `pip install clang-format`")
