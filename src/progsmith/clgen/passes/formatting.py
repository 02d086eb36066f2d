"""Runs clang-format in CLgen's style."""

from progsmith.toolchain import formatter
from progsmith.toolchain.formatter import formatter_version as formatter_version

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


def clang_format(text: str, suffix: str, **changes: object) -> str:
    """Lay the text out as a file with this suffix. `changes` override options of the style."""
    return formatter.clang_format(text, suffix, _STYLE | changes, TIMEOUT_SECONDS)
