"""Gives mined files the real standard headers, but with ISO C's macros left as names."""

import re
from functools import lru_cache, partial
from pathlib import Path
from posixpath import normpath

from progsmith.languages.c.words import HEADER_OF, STANDARD_CONSTANTS
from progsmith.languages.frontend.dialect import Library
from progsmith.languages.protocol import Unit
from progsmith.syntax.graphs import reachable
from progsmith.toolchain.headers import c_header_folders

KEPT = "__kept_"
"""Marks a standard macro, so that a file's own `bool` or `errno` is not mistaken for it."""

_INCLUDE = re.compile(r"""include(?:_next)?\s*\(?\s*["<]([\w./+-]{1,100})[">]""")
_DEFINITION = re.compile(
    r"^[ \t]*#[ \t]*define[ \t]+(\w+)(\([^)]*\))?((?:.*\\\n)*.*)", re.MULTILINE
)
_TESTS = """isfinite isinf isnan isnormal signbit isgreater isgreaterequal isless islessequal
    islessgreater isunordered"""
_STAND_INS = {
    "NULL": " ((void*)0)",
    "bool": " _Bool",
    "errno": " (*__errno_location())",
    "assert": "(...) ((void)!(__VA_ARGS__))",
    "fpclassify": "(x) __builtin_isnan(x)",
    **dict.fromkeys(("SIG_DFL", "SIG_ERR", "SIG_IGN"), " ((void (*)(int))0)"),
    **{
        name: f" __builtin_{name}"
        for name in f"offsetof va_arg va_copy va_end va_start {_TESTS}".split()
    },
}
PRELUDE = "".join(
    f"#define {KEPT}{name}{body}\n"
    for name, body in (dict.fromkeys(STANDARD_CONSTANTS, " 0") | _STAND_INS).items()
)
"""Gives the marked names their types."""


def library(unit: Unit, clang: str | None) -> Library:
    headers = c_headers(unit.text, *unit.headers.values())
    return Library(headers={name: _with_marks(text) for name, text in headers.items()})


def c_headers(*texts: str) -> dict[str, str]:
    """Return the C library's headers that the texts might include, directly or not, by name."""
    read = partial(standard_header, folders=c_header_folders())
    names = reachable(names_in(*texts), lambda name: names_in(read(name) or ""))
    return {name: text for name in sorted(names) if (text := read(name)) is not None}


def names_in(*texts: str) -> set[str]:
    return {normpath(name.lower()) for text in texts for name in _INCLUDE.findall(text)}


@lru_cache(maxsize=1024)
def standard_header(name: str, folders: tuple[Path, ...]) -> str | None:
    if not name.startswith(("/", ".")):
        for folder in folders:
            if (path := folder / name).is_file():
                return path.read_text(encoding="utf-8", errors="replace")
    return None


@lru_cache(maxsize=1024)
def _with_marks(header: str) -> str:
    return _DEFINITION.sub(_marked, header)


def _marked(definition: re.Match[str]) -> str:
    name, _, body = definition.groups()
    if name not in HEADER_OF or body.strip() == "(void)0":  # the latter is `assert` under NDEBUG
        return definition[0]
    if name in STANDARD_CONSTANTS:
        # In an `#if`, the mark counts as 0 and the value remains.
        return f"#define {name} ({KEPT}{name} + {body.partition('/*')[0]})"
    return f"#define {name} {KEPT}{name}" if name in _STAND_INS else ""
