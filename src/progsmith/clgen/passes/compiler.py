"""libclang on text that may still hold directives, in a file system with only its headers."""

import json
import posixpath
import tempfile
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from progsmith.clgen.passes.renaming import rename
from progsmith.languages.protocol import Unit
from progsmith.toolchain.libclang import CompilerCrashed, ParsedText, header_folder

_ROOT = "/unit"
_PRELUDE = "/prelude.h"


@dataclass(frozen=True)
class Compiler:
    arguments: tuple[str, ...]
    reserved: Set[str]
    prelude: str = ""
    system_folders: tuple[str, ...] = ()
    is_cpp: bool = False

    def parse(self, text: str, unit: Unit | None = None) -> ParsedText:
        """To libclang all headers are the system's, which sets their declarations apart."""
        files, folders = {_PRELUDE: f"#pragma clang system_header\n{self.prelude}"}, []
        if unit and "#" in text:
            texts = {**unit.headers, unit.path: text}
            files |= {f"{_ROOT}/{path}": content for path, content in texts.items()}
            folders = [f"{_ROOT}/{f}" for f in (posixpath.dirname(unit.path), *unit.include_dirs)]
        search = [f"-isystem{folder}" for folder in (*folders, *self.system_folders)]
        arguments = (*self.arguments, "-nostdinc", *search, "-include", _PRELUDE)
        return _parse(text, arguments, tuple(files.items()), self.system_folders)

    def first_error(self, text: str, unit: Unit | None = None) -> str | None:
        error = next(self.parse(text, unit).diagnostics(), None)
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
    with tempfile.TemporaryDirectory(prefix="progsmith-") as name:
        overlay = _write_overlay(dict(files), (*folders, str(header_folder())), Path(name))
        try:
            return ParsedText(text, (*arguments, "-ivfsoverlay", str(overlay)))
        except CompilerCrashed:
            raise ValueError("the compiler crashed") from None


def _write_overlay(files: Mapping[str, str], folders: Sequence[str], into: Path) -> Path:
    roots = [{"type": "directory-remap", "name": f, "external-contents": f} for f in folders]
    for number, (path, text) in enumerate(files.items()):
        copy = into / str(number)
        copy.write_bytes(text.encode(errors="replace"))
        roots.append({"type": "file", "name": path, "external-contents": str(copy)})
    overlay = {"version": 0, "fallthrough": False, "use-external-names": False, "roots": roots}
    overlay["case-sensitive"] = len(set(map(str.lower, files))) < len(files)  # as in preprocessing
    (into / "overlay").write_text(json.dumps(overlay, ensure_ascii=False), encoding="utf-8")
    return into / "overlay"
