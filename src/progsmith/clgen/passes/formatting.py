"""clang-format, in CLgen's style."""

import json
import subprocess
from importlib.metadata import version

from progsmith.errors import ToolchainError
from progsmith.toolchain.formatter import formatter_path

TIMEOUT_SECONDS = 60

_STYLE = {
    "BasedOnStyle": "Google",
    "ColumnLimit": 5000,
    "IndentWidth": 2,
    "PointerAlignment": "Left",
    "BreakAfterJavaFieldAnnotations": True,
    "DerivePointerAlignment": False,
    "BreakBeforeTernaryOperators": False,
    "BreakInheritanceList": "BeforeColon",
    "AllowShortBlocksOnASingleLine": "Never",
    "AllowShortCaseLabelsOnASingleLine": False,
    "AllowShortFunctionsOnASingleLine": "None",
    "AllowShortLoopsOnASingleLine": False,
    "AllowShortIfStatementsOnASingleLine": "Never",
    "AlwaysBreakAfterReturnType": "None",
    "AlwaysBreakAfterDefinitionReturnType": "None",
    "IncludeBlocks": "Preserve",  # as Google's style had it in CLgen's day
}


def formatter_version() -> str:
    formatter_path()
    return version("clang-format")


def clang_format(text: str, suffix: str, **changes: object) -> str:
    """Lay the text out as a file with this suffix. `changes` override options of the style."""
    style = json.dumps(_STYLE | changes)
    # At the root, so that no .clang-format-ignore of the user's applies.
    command = [formatter_path(), f"--assume-filename=/input{suffix}", f"--style={style}"]
    try:
        result = subprocess.run(
            command,
            input=text.encode(errors="replace"),
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ValueError("clang-format ran out of time") from None
    except OSError as error:
        raise ToolchainError(f"{command[0]} does not run: {error}") from error
    if result.returncode != 0:
        raise ValueError(f"clang-format failed: {result.stderr.decode(errors='replace')[:200]}")
    return result.stdout.decode(errors="replace")
