"""Reads the program files that a command is given, from files, folders and archives."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from progsmith.errors import SourceError
from progsmith.store import decode_text, is_archive, read_archive, walk

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 16 << 20
OPENCL_SUFFIXES = (".cl", ".ocl", ".opencl")


@dataclass(frozen=True)
class ProgramFile:
    name: str
    """Its path as the user gave it, or its name in an archive."""
    text: str
    folder: Path | None = None
    """Where its includes are looked for. An archive's member has none."""


def read_programs(paths: Iterable[str | Path], suffixes: Sequence[str]) -> Iterator[ProgramFile]:
    """Read each named file, and the files with these suffixes in each folder or archive.

    Every path is looked at before the first file is read.
    """
    checked = [Path(path) for path in paths]
    for path in checked:
        if not (path.is_dir() or path.is_file()):
            state = "is neither a folder nor a regular file" if path.exists() else "does not exist"
            raise SourceError(f"{path} {state}")
    return chain.from_iterable(_read(path, tuple(suffixes)) for path in checked)


def _read(path: Path, suffixes: tuple[str, ...]) -> Iterator[ProgramFile]:
    if path.is_dir():
        files = _in_folder(path, suffixes)
    elif is_archive(path):
        files = _in_archive(path, suffixes)
    else:
        files = iter([_file(path)])
    if (first := next(files, None)) is None:
        raise SourceError(f"{path} holds no file that ends in {' or '.join(suffixes)}")
    return chain([first], files)


def _in_folder(folder: Path, suffixes: tuple[str, ...]) -> Iterator[ProgramFile]:
    for name in sorted(name for name, _ in walk(folder) if _is_wanted(name, suffixes)):
        try:
            yield _file(folder / name)
        except SourceError as error:
            logger.warning("left out: %s", error)


def _in_archive(path: Path, suffixes: tuple[str, ...]) -> Iterator[ProgramFile]:
    for member in read_archive(path):
        if member.kind != "file" or not _is_wanted(member.name, suffixes):
            continue
        if member.size > MAX_FILE_BYTES:
            logger.warning("left out: %s", _too_large(member.name))
        else:
            yield ProgramFile(_printable(member.name), decode_text(b"".join(member.chunks)))


def _is_wanted(name: str, suffixes: tuple[str, ...]) -> bool:
    is_resource_fork = name.rpartition("/")[2].startswith("._")  # macOS leaves these about
    return name.lower().endswith(suffixes) and not is_resource_fork


def _file(path: Path) -> ProgramFile:
    try:
        if not path.is_file():
            raise SourceError(f"{path} is not a regular file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise _too_large(path)
        return ProgramFile(_printable(path), decode_text(path.read_bytes()), path.parent)
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from None


def _too_large(name: str | Path) -> SourceError:
    return SourceError(f"{name} is larger than {MAX_FILE_BYTES >> 20} MiB")


def _printable(name: str | Path) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")
