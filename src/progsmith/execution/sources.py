"""Reads kernel files, with their includes inlined and what a manifest says of their launches."""

import hashlib
import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from progsmith.arguments import checked
from progsmith.config import CorpusSettings
from progsmith.contracts.contract import Contract
from progsmith.contracts.launch import Launch
from progsmith.formats.samples import MANIFEST, saved_entry
from progsmith.store import decode_text, is_archive
from progsmith.toolchain.includes import IncludeResolver

if TYPE_CHECKING:
    from progsmith.analysis.inputs import ProgramFile

_HEADER_SUFFIXES = (".h", ".clh", ".inc", ".hcl")


@dataclass(frozen=True)
class KernelFile:
    name: str
    text: str
    """The source, with its includes inlined and the user's macros defined."""
    launch: Launch | None = None
    contract: Contract | None = None
    """It gives the launches of all sizes, unless `launch` is not one of its own."""


@checked
def read_kernel_files(
    paths: Sequence[str | Path], settings: CorpusSettings
) -> Iterator[KernelFile]:
    """Read files, folders and archives. A manifest beside a file gives its launch and contract."""
    from progsmith.analysis.inputs import OPENCL_SUFFIXES, read_programs

    def from_path(path: Path, files: Iterable["ProgramFile"]) -> Iterator[KernelFile]:
        members = {}
        if not path.is_dir() and is_archive(path):
            everything = read_programs([path], OPENCL_SUFFIXES + _HEADER_SUFFIXES)
            members = {posixpath.normpath(member.name): member.text for member in everything}
        for file in files:
            yield _with_saved(self_contained(file, settings, members), file.folder)

    opened = [(Path(path), read_programs([path], OPENCL_SUFFIXES)) for path in paths]
    return (file for path, files in opened for file in from_path(path, files))


def self_contained(
    file: "ProgramFile", settings: CorpusSettings, members: Mapping[str, str] | None = None
) -> KernelFile:
    """Inline a file's includes, from disk or from the `members` of the archive that holds it."""
    # A file on disk is a Path, and a member of the archive is a string.
    main = file.folder / Path(file.name).name if file.folder else file.name
    archive = members or {}

    def search_path(includer: Path | str) -> list[Path | str]:
        own = (f.parent if isinstance(f, Path) else posixpath.dirname(f) for f in (includer, main))
        return [*own, *settings.include_dirs]

    def find(folder: Path | str, name: str) -> Path | str | None:
        if isinstance(folder, Path):
            return (folder / name).resolve() if (folder / name).is_file() else None
        member = posixpath.normpath(f"/{folder}/{name}").lstrip("/")
        return member if member in archive else None

    def read(header: Path | str, most_bytes: int) -> str:
        if isinstance(header, str):
            return archive[header]
        try:
            with header.open("rb") as stream:
                return decode_text(stream.read(most_bytes))
        except OSError as error:
            return f"#error cannot read a header: {error.strerror}"

    text = IncludeResolver(search_path, find).inline(main, file.text, read)
    defines = [(*define.split("=", 1), "1")[:2] for define in settings.defines]
    prelude = "".join(f"#define {name} {value}\n" for name, value in defines)
    return KernelFile(file.name, f"{prelude}#line 1\n{text}" if prelude else text)


def _with_saved(file: KernelFile, folder: Path | None) -> KernelFile:
    if not folder or not (entry := saved_entry(folder / Path(file.name).name)):
        return file
    where = f"of {entry.file} in {folder / MANIFEST}"
    if entry.contract:
        if entry.sha256 not in (None, hashlib.sha256(file.text.encode()).hexdigest()):
            return (
                file  # After an edit or a macro's definition, it is not the text that was proved.
            )
        file = replace(file, contract=Contract.from_json(entry.contract, f"the contract {where}"))
    if entry.launch:
        file = replace(file, launch=Launch.from_json(entry.launch, f"the launch {where}"))
    return file
