"""Checks and renames text that may still hold directives, and can read only its own headers."""

import posixpath
from collections.abc import Set
from dataclasses import dataclass
from functools import lru_cache

from progsmith.clgen.passes.renaming import rename
from progsmith.languages.protocol import Unit
from progsmith.toolchain.libclang import CompilerCrashed, ParsedText, header_folder
from progsmith.toolchain.overlay import only_files

_ROOT = "/unit"
_PRELUDE = "/prelude.h"


@dataclass(frozen=True)
class PassCompiler:
    arguments: tuple[str, ...]
    reserved: Set[str]
    prelude: str = ""
    system_folders: tuple[str, ...] = ()
    is_cpp: bool = False

    def parse(self, text: str, unit: Unit | None = None) -> ParsedText:
        """Parse a text. All headers count as the system's, which sets their declarations apart."""
        files, folders = {_PRELUDE: f"#pragma clang system_header\n{self.prelude}"}, []
        if unit and "#" in text:
            texts = {**unit.headers, unit.path: text}
            files |= {f"{_ROOT}/{path}": content for path, content in texts.items()}
            folders = [f"{_ROOT}/{f}" for f in (posixpath.dirname(unit.path), *unit.include_dirs)]
        search = [f"-isystem{folder}" for folder in (*folders, *self.system_folders)]
        arguments = (*self.arguments, "-nostdinc", *search, "-include", _PRELUDE)
        return _parse(text, arguments, tuple(files.items()), self.system_folders)

    def first_error(self, text: str, unit: Unit | None = None) -> str | None:
        error = self.parse(text, unit).first_error()
        return error.message if error else None

    def check(self, text: str, unit: Unit | None) -> str:
        if error := self.first_error(text, unit):
            raise ValueError(f"it does not compile: {error}")
        return text

    def rename(self, text: str, unit: Unit | None) -> str:
        headers = unit.headers.values() if unit and "#" in text else ()
        return rename(text, self.parse(text, unit), headers, self.reserved, self.is_cpp)


@lru_cache(maxsize=1)  # A chain checks a text and then renames it.
def _parse(
    text: str,
    arguments: tuple[str, ...],
    files: tuple[tuple[str, str], ...],
    folders: tuple[str, ...],
) -> ParsedText:
    with only_files(dict(files), (*folders, str(header_folder()))) as overlay:
        try:
            return ParsedText(text, (*arguments, *overlay))
        except CompilerCrashed:
            raise ValueError("the compiler crashed") from None
