"""Kernel files made self-contained, each with the launch that was saved for it, if any."""

import hashlib
import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from progsmith.arguments import checked
from progsmith.config import CorpusSettings
from progsmith.contracts.launch import Launch
from progsmith.errors import FormatError
from progsmith.store import decode_text, is_archive

if TYPE_CHECKING:
    from progsmith.analysis.inputs import ProgramFile

MANIFEST = "manifest.jsonl"
MAX_INCLUDED_BYTES = 16 << 20
_HEADER_SUFFIXES = (".h", ".clh", ".inc", ".hcl")
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)
_COMMENT_OR_STRING = re.compile(r'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)


@dataclass(frozen=True)
class KernelFile:
    name: str
    text: str
    """With its includes and the user's macros."""
    launch: Launch | None = None


@checked
def read_kernel_files(
    paths: Sequence[str | Path], settings: CorpusSettings
) -> Iterator[KernelFile]:
    """Files, folders and archives. A file gets the launch that a manifest beside it lists."""
    from progsmith.analysis.inputs import OPENCL_SUFFIXES, read_programs

    def from_path(path: Path, files: Iterable["ProgramFile"]) -> Iterator[KernelFile]:
        members = {}
        if not path.is_dir() and is_archive(path):
            everything = read_programs([path], OPENCL_SUFFIXES + _HEADER_SUFFIXES)
            members = {posixpath.normpath(member.name): member.text for member in everything}
        for file in files:
            text = self_contained(file, settings, members).text
            yield KernelFile(file.name, text, _saved_launch(file))

    opened = [(Path(path), read_programs([path], OPENCL_SUFFIXES)) for path in paths]
    return (file for path, files in opened for file in from_path(path, files))


def self_contained(
    file: "ProgramFile", settings: CorpusSettings, members: Mapping[str, str] | None = None
) -> KernelFile:
    """`members` are the other files of its archive. An include that is not found is left as is."""
    defines = [(*define.split("=", 1), "1")[:2] for define in settings.defines]
    text = _Includer(settings.include_dirs, members or {}).expand(
        file.text, [file.folder / Path(file.name).name if file.folder else file.name]
    )
    prelude = "".join(f"#define {name} {value}\n" for name, value in defines)
    return KernelFile(file.name, f"{prelude}#line 1\n{text}" if prelude else text)


class _Includer:
    """A header is a Path on disk, or a name in the archive."""

    def __init__(self, folders: Sequence[Path], members: Mapping[str, str]) -> None:
        self._folders, self._members, self._room = folders, members, MAX_INCLUDED_BYTES

    def expand(self, text: str, chain: list[Path | str]) -> str:
        def included(match: re.Match[str]) -> str:
            if not (header := self._find(match[1].replace("\\", "/"), chain)):
                return match[0]
            if header in chain:
                return ""
            inner = self._read(header)
            self._room -= len(inner) + 1000
            if self._room < 0 or len(chain) > 100:
                return "#error the includes are too large or too deeply nested\n"
            line = text.count("\n", 0, match.start()) + 1
            return f"{self.expand(_guarded(inner, header), [*chain, header])}\n#line {line}\n"

        if not _INCLUDE.search(text):
            return text
        text = _COMMENT_OR_STRING.sub(_without_comment, text)
        return _INCLUDE.sub(included, text)

    def _find(self, name: str, chain: list[Path | str]) -> Path | str | None:
        for includer in (chain[-1], chain[0]):
            if isinstance(includer, Path):
                if (includer.parent / name).is_file():
                    return (includer.parent / name).resolve()
            elif (member := posixpath.normpath(f"/{includer}/../{name}")[1:]) in self._members:
                return member
        return next(((f / name).resolve() for f in self._folders if (f / name).is_file()), None)

    def _read(self, header: Path | str) -> str:
        if isinstance(header, str):
            return self._members[header]
        try:
            with header.open("rb") as file:
                return decode_text(file.read(max(self._room, 0) + 1))
        except OSError as error:
            return f"#error cannot read a header: {error.strerror}"


def _without_comment(match: re.Match[str]) -> str:
    return match[0] if match[0].startswith('"') else " " + "\\\n" * match[0].count("\n")


def _guarded(text: str, header: Path | str) -> str:
    """`#pragma once` means nothing once the header is part of the text."""
    if not _ONCE.search(text):
        return text
    name = "PROGSMITH_ONCE_" + hashlib.sha256(ascii(header).encode()).hexdigest()[:16]
    return f"#ifndef {name}\n#define {name}\n{_ONCE.sub('', text)}\n#endif"


def _saved_launch(file: "ProgramFile") -> Launch | None:
    if not file.folder or not (manifest := file.folder / MANIFEST).is_file():
        return None
    status, name = manifest.stat(), Path(file.name).name
    saved = _launches(manifest, status.st_mtime_ns, status.st_size).get(name)
    return Launch.from_json(saved, f"the launch of {name} in {manifest}") if saved else None


@lru_cache(maxsize=4)
def _launches(manifest: Path, *version: int) -> dict[str, Any]:
    launches = {}
    for number, line in enumerate(decode_text(manifest.read_bytes()).split("\n"), 1):
        if '"launch"' in line:
            try:
                entry = json.loads(line)
                launches[entry["file"]] = entry.get("launch")
            except (ValueError, KeyError, TypeError, RecursionError):
                raise FormatError(f"{manifest} is damaged at line {number}") from None
    return launches
