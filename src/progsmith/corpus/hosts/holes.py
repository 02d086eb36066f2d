"""Marks the holes that a host would fill in at run time, and tells kernels from other strings.

A hole becomes an undefined name, such as HOST_TILE, whose meaning repair can infer.
"""

import re

_HOLE = "\1[^\1\2]*\2"
_ALONE_ON_A_LINE = re.compile(rf"(?m)\A(?:{_HOLE})+|^[ \t]*(?:{_HOLE}[ \t]*)+;?[ \t]*$")
_NUMBER_SUFFIX = re.compile(r"\x02(?:\.0*[fF]?|[fFuU])(?![\w.])")
_KERNEL = re.compile(
    r"(?:\b(?:__)?(?:kernel|KERNEL)\b[^;{}.\"]{0,200}?\bvoid\b|\bvoid\s+(?:__)?kernel\s+\w)"
    r"[^;{}]{0,200}?\([^{}]{0,8000}+\{"
)
_DEFINITION = re.compile(
    r"#[ \t]*define[ \t]+\w|\btypedef\s|\b(?:struct|enum)[\w\s]{0,80}\{|constant\s[^;=]{1,200}="
    r"|\w[\s*]++\w++\s*+\([^(){};]{0,2000}+\)\s*+\{"
)


def defines_something(text: str) -> bool:
    """Say whether the text defines a macro, a type, a constant or a function."""
    return _DEFINITION.search(text) is not None


def defines_kernel(text: str) -> bool:
    return _KERNEL.search(text) is not None


def hole(expression: str) -> str:
    """Return a marker that `close_holes` will turn into a name."""
    words = re.findall(r"[A-Za-z0-9]+", expression.removeprefix("self.")[:60])
    return f"\1HOST_{'_'.join(words).upper()}\2"


def close_holes(text: str) -> str:
    """Turn holes into names, but drop one with a line to itself, which stood for statements."""
    text = _NUMBER_SUFFIX.sub("", _ALONE_ON_A_LINE.sub("", text))
    return re.sub("[\0\1\2]", "", text).encode(errors="replace").decode()
