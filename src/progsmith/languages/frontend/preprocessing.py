"""Expands a unit's own macros and includes, and leaves the language's standard macros as names."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from posixpath import normpath

from progsmith.config import CorpusSettings
from progsmith.errors import ToolchainError
from progsmith.languages.frontend.dialect import PREDEFINED, STANDARD_FOLDER, Dialect, Library
from progsmith.languages.frontend.rejecting import Rejected, Unrepairable, cause_of
from progsmith.languages.protocol import Unit
from progsmith.toolchain import preprocessor

_ROOT = "/unit/"

# A directive, a line splice, a digraph, a trigraph, a byte order mark or a predefined macro.
_NEEDS_PREPROCESSOR = re.compile(r"[#\\\r\ufeff]|%:|\?\?|_Pragma|__[A-Z]|__half|kernel_exec")
_DEFINITION = re.compile(r"^#define (\w+)(.*)", re.MULTILINE)
_VALUE_WANTED = re.compile(r"warning: '(\w+)' is not defined, evaluates to 0")
_ERROR = re.compile(r"^(.*?):(\d+):\d+: (?:fatal )?error: (.*)", re.MULTILINE)
_LINE_MARKER = re.compile(r'# (\d+) "(.*)"[ \d]*')
_PRAGMA = re.compile(r"\s*#\s*(?:pragma|ident)\b")
_BINDING_PRAGMA = re.compile(
    r"\s*#pragma (pack|align|options|ms_struct|redefine_extname|weak|clang attribute)\b"
)


@dataclass(frozen=True)
class Expanded:
    """Text without directives, and the file and line that each of its lines comes from."""

    text: str
    origins: Sequence[tuple[str, int]]
    imported: Mapping[int, frozenset[str]] = field(default_factory=dict)
    """By index, the lines that repair took from another file, and the names that needed each."""

    def where(self, offset: int) -> str:
        path, line = self.origins[self._line(offset)]
        return f"{path}:{line}"

    def imported_for(self, offset: int) -> frozenset[str]:
        return self.imported.get(self._line(offset), frozenset()) if self.imported else frozenset()

    def _line(self, offset: int) -> int:
        return self.text.count("\n", 0, max(offset, 0))


def expand(unit: Unit, settings: CorpusSettings, dialect: Dialect) -> Expanded:
    """Preprocess a unit. Raises Rejected if that fails."""
    if not settings.defines and not _NEEDS_PREPROCESSOR.search(unit.text):
        return _without_markers(unit.text, unit.path, dialect)
    return _without_markers(_preprocessed(unit, settings, dialect), unit.path, dialect)


def macros_in(unit: Unit, settings: CorpusSettings, dialect: Dialect) -> dict[str, str]:
    """Map each macro that is in force at the end of a unit to the rest of its `#define`."""
    return dict(_DEFINITION.findall(_preprocessed(unit, settings, dialect, "-dM")))


def _preprocessed(unit: Unit, settings: CorpusSettings, dialect: Dialect, *options: str) -> str:
    library = dialect.library(unit, settings.clang)
    valued: set[str] = set()
    while True:
        result = _run(unit, settings, dialect, _standard_files(library, valued), options)
        wanted = (library.macros.keys() & _VALUE_WANTED.findall(result.messages)) - valued
        if not wanted:
            break
        valued |= wanted
    if result.succeeded:
        return result.text
    if not (error := _ERROR.search(result.messages)):
        raise Unrepairable("the preprocessor failed", f"{unit.path}: {result.messages[:200]}")
    path, line, message = error.groups()
    raise Rejected(cause_of(message), f"{_in_unit(path)}:{line}: {message}")


def macros_of(
    files: Mapping[str, str], arguments: Sequence[str], clang: str | None
) -> dict[str, str]:
    """Return the macros that standard headers define, starting from the file PREDEFINED."""
    result = preprocessor.preprocess(
        files, [*arguments, "-dM", PREDEFINED], clang=clang, timeout_seconds=60
    )
    if not result.succeeded:
        raise ToolchainError(f"clang cannot preprocess its own headers: {result.messages.strip()}")
    return dict(_DEFINITION.findall(result.text))


def _run(
    unit: Unit,
    settings: CorpusSettings,
    dialect: Dialect,
    standard: Mapping[str, str],
    options: Sequence[str],
) -> preprocessor.Preprocessed:
    texts = {**unit.headers, unit.path: unit.text}
    files = {normpath(_ROOT + path): text for path, text in texts.items()} | dict(standard)
    arguments = [
        *(*dialect.preprocessor_arguments, dialect.version, *options),
        *("-Wno-everything", "-Wundef", "-include", PREDEFINED, "-isystem", STANDARD_FOLDER),
        *(f"-I{normpath(_ROOT + folder)}" for folder in unit.include_dirs),
        *(f"-D{define}" for define in settings.defines),
        normpath(_ROOT + unit.path),
    ]
    try:
        return preprocessor.preprocess(
            files, arguments, clang=settings.clang, timeout_seconds=settings.timeout_seconds
        )
    except preprocessor.PreprocessorStopped as stop:
        raise Unrepairable(str(stop), unit.path) from stop


def _standard_files(library: Library, valued: Container[str]) -> dict[str, str]:
    """Return the library's files. A kept macro expands to itself, yet counts as defined."""
    predefined = "".join(
        f"#ifndef {name}\n#define {name}"
        f"{' ' + name if name in library.kept and name not in valued else body}\n#endif\n"
        for name, body in library.macros.items()
    )
    headers = {f"{STANDARD_FOLDER}/{name}": text for name, text in library.headers.items()}
    return headers | {PREDEFINED: predefined}


def _in_unit(path: str) -> str:
    return normpath(path).removeprefix(_ROOT)


def _without_markers(text: str, path: str, dialect: Dialect) -> Expanded:
    lines, origins, number = [], [], 1
    for line in text.split("\n"):
        if "#" in line:
            if marker := _LINE_MARKER.fullmatch(line):
                number, path = int(marker[1]), _in_unit(marker[2])
                continue
            if dialect.keeps_layout and (binding := _BINDING_PRAGMA.match(line)):
                cause = f"#pragma {binding[1]} changes what the code means"
                raise Rejected(cause, f"{path}:{number}: {line.strip()}")
            if _PRAGMA.match(line):
                line = ""
        lines.append(line)
        origins.append((path, number))
        number += 1
    return Expanded("\n".join(lines), origins)
