"""Expands a unit's own macros and includes, and leaves OpenCL's standard macros as names."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from posixpath import normpath

from progsmith.config import CorpusSettings
from progsmith.errors import ToolchainError
from progsmith.languages.opencl.compiler import DIALECT
from progsmith.languages.protocol import Rejection, Unit
from progsmith.toolchain import preprocessor
from progsmith.toolchain.libclang import header_folder

_ROOT = "/unit/"
_PRELUDE = "/prelude/standard.h"
_ARGUMENTS = (*DIALECT, "-D__OPENCL_VERSION__=120")

# A directive, a line splice, a digraph, a trigraph, a byte order mark or a predefined macro.
_NEEDS_PREPROCESSOR = re.compile(r"[#\\\r\ufeff]|%:|\?\?|_Pragma|__[A-Z]|__half|kernel_exec")
_DEFINITION = re.compile(r"^#define (\w+)(.*)", re.MULTILINE)
_EXPANDED_AS_USUAL = re.compile(r"_|cl_|CL_VERSION|kernel_exec")
_VALUE_WANTED = re.compile(r"warning: '(\w+)' is not defined, evaluates to 0")
_ERROR = re.compile(r"^(.*?):(\d+):\d+: (?:fatal )?error: (.*)", re.MULTILINE)
_LINE_MARKER = re.compile(r'# (\d+) "(.*)"[ \d]*')
_PRAGMA = re.compile(r"\s*#\s*(?:pragma|ident)\b")
_BINDING_PRAGMA = re.compile(
    r"\s*#pragma (pack|align|options|ms_struct|redefine_extname|weak|clang attribute)\b"
)


class Rejected(Exception):
    def __init__(self, cause: str, detail: str = "") -> None:
        self.rejection = Rejection(cause, detail)


def cause_of(message: str) -> str:
    """A compiler's message without what is particular to one file."""
    blanked = re.sub(r"'[^']*'(?: \((?:aka|vector of) [^)]*\))?", "'_'", message)
    return re.sub(r"\b\d+\b", "N", blanked)


@dataclass(frozen=True)
class Expanded:
    """Text without directives, and the file and line that each of its lines comes from."""

    text: str
    origins: Sequence[tuple[str, int]]

    def where(self, offset: int) -> str:
        path, line = self.origins[self.text.count("\n", 0, max(offset, 0))]
        return f"{path}:{line}"


def expand(unit: Unit, settings: CorpusSettings) -> Expanded:
    """Raises Rejected if the unit does not preprocess."""
    if not settings.defines and not _NEEDS_PREPROCESSOR.search(unit.text):
        return _without_markers(unit.text, unit.path)
    standard = _standard_macros(settings.clang)
    valued: set[str] = set()
    while True:
        result = _run(unit, settings, _prelude(standard, valued))
        wanted = (standard.keys() & _VALUE_WANTED.findall(result.messages)) - valued
        if not wanted:
            break
        valued |= wanted
    if result.succeeded:
        return _without_markers(result.text, unit.path)
    if not (error := _ERROR.search(result.messages)):
        raise Rejected("the preprocessor failed", f"{unit.path}: {result.messages[:200]}")
    path, line, message = error.groups()
    raise Rejected(cause_of(message), f"{path.removeprefix(_ROOT)}:{line}: {message}")


def _run(unit: Unit, settings: CorpusSettings, prelude: str) -> preprocessor.Preprocessed:
    texts = {**unit.headers, unit.path: unit.text}
    files = {normpath(_ROOT + path): text for path, text in texts.items()} | {_PRELUDE: prelude}
    arguments = [
        *_ARGUMENTS,
        *("-Wno-everything", "-Wundef", "-include", _PRELUDE),
        *(f"-I{normpath(_ROOT + folder)}" for folder in unit.include_dirs),
        *(f"-D{define}" for define in settings.defines),
        normpath(_ROOT + unit.path),
    ]
    try:
        return preprocessor.preprocess(
            files, arguments, clang=settings.clang, timeout_seconds=settings.timeout_seconds
        )
    except preprocessor.PreprocessorStopped as stop:
        raise Rejected(str(stop), unit.path) from stop


@cache
def _standard_macros(clang: str | None) -> dict[str, str]:
    """The definitions that the standard header leaves in force."""
    header = (header_folder() / "opencl-c-base.h").read_text(encoding="utf-8")
    result = preprocessor.preprocess(
        {_PRELUDE: header}, [*_ARGUMENTS, "-dM", _PRELUDE], clang=clang, timeout_seconds=60
    )
    if not result.succeeded:
        raise ToolchainError(f"clang cannot preprocess OpenCL: {result.messages.strip()}")
    return dict(_DEFINITION.findall(result.text))


def _prelude(standard: Mapping[str, str], valued: Container[str]) -> str:
    """A macro that stands for its own name counts as defined, yet stays in the text."""
    return "".join(
        f"#ifndef {name}\n#define {name}"
        f"{body if name in valued or _EXPANDED_AS_USUAL.match(name) else ' ' + name}\n#endif\n"
        for name, body in (*standard.items(), ("true", ""), ("false", ""))
    )


def _without_markers(text: str, path: str) -> Expanded:
    lines, origins, number = [], [], 1
    for line in text.split("\n"):
        if "#" in line:
            if marker := _LINE_MARKER.fullmatch(line):
                number, path = int(marker[1]), marker[2].removeprefix(_ROOT)
                continue
            if binding := _BINDING_PRAGMA.match(line):
                cause = f"#pragma {binding[1]} changes what the code means"
                raise Rejected(cause, f"{path}:{number}: {line.strip()}")
            if _PRAGMA.match(line):
                line = ""
        lines.append(line)
        origins.append((path, number))
        number += 1
    return Expanded("\n".join(lines), origins)
