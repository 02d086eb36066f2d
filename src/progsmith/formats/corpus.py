"""A built corpus is a folder of plain files that can be moved between machines."""

import hashlib
import json
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from progsmith.arguments import checked
from progsmith.errors import FormatError, SettingsError
from progsmith.formats.corpus_export import export_programs
from progsmith.formats.corpus_records import CorpusProgram, FileRecord, Summary
from progsmith.formats.line_index import LineIndex
from progsmith.formats.versions import JsonFormat, Record, parse
from progsmith.store import atomic_write, digest_of
from progsmith.store.locks import LOCK_NAME

VERSION = 2
_FORMAT = JsonFormat("progsmith corpus", VERSION)
MANIFEST, _PROGRAMS, _FILES = "corpus.json", "programs.jsonl", "files.jsonl"
_TEXTS = "sources.bin"
"""Holds the candidates' texts, each compressed on its own. Version 1 has no such file."""
CONTENTS = (_PROGRAMS, _FILES, _TEXTS, MANIFEST)
_MAX_TEXT_BYTES = 32 << 20
_SEARCHED_FOR_SOURCES = 8 << 20


@dataclass(frozen=True)
class Corpus:
    """Holds distinct programs in a fixed order. `digest` covers all that the folder holds."""

    path: Path
    language: str
    suffix: str
    summary: Summary
    digest: str

    @classmethod
    @checked
    def open(cls, path: str | Path) -> Self:
        """Check a corpus against its digest. This writes nothing and needs no compiler."""
        path = Path(path)
        manifest = _FORMAT.read(path / MANIFEST)
        if manifest.pop("digest", None) != (digest := _digest(path, manifest)):
            raise FormatError(f"the corpus {path} is damaged: its files do not match its digest")
        corpus = parse(cls, manifest | {"path": path, "digest": digest}, path / MANIFEST)
        if not re.fullmatch(r"(\.[\w+]+)*", corpus.suffix):
            raise FormatError(f"{path / MANIFEST} is damaged: {corpus.suffix!r} is no suffix")
        return corpus

    def programs(self) -> Iterator[CorpusProgram]:
        return _records(self.path / _PROGRAMS, CorpusProgram)

    def files(self) -> Iterator[FileRecord]:
        """Yield every file of the sources, in the same order as the programs."""
        return _records(self.path / _FILES, FileRecord)

    def source_text(self, record: FileRecord) -> str | None:
        """Return a file's text as it was mined, or None if it was skipped or dropped."""
        if record.text_at is None:
            return None
        offset, size = record.text_at
        try:
            with (self.path / _TEXTS).open("rb") as file:
                file.seek(offset)
                data = file.read(min(size, _MAX_TEXT_BYTES))
            return zlib.decompressobj().decompress(data, _MAX_TEXT_BYTES).decode()
        except (OSError, ValueError, zlib.error) as error:
            raise FormatError(f"cannot read {record.origin} from {self.path}: {error}") from None

    @checked
    def export(self, folder: str | Path) -> None:
        """Write one file for each program, and remove those of earlier exports that are not."""
        try:
            export_programs(self.programs(), Path(folder), self.suffix)
        except OSError as error:
            raise SettingsError(f"cannot export to {folder}: {error.strerror}") from None

    @checked
    def copy_to(self, folder: str | Path) -> Self:
        """Copy the corpus into a folder. It may replace another corpus there, but nothing else."""
        targets = [Path(folder, name) for name in CONTENTS]
        try:
            for target in targets:
                if target.exists() and not is_corpus(folder):
                    raise SettingsError(f"cannot copy the corpus: {target} is in the way")
            for target in targets:
                if target.name == _TEXTS and not (self.path / _TEXTS).exists():
                    target.unlink(missing_ok=True)
                    continue
                with atomic_write(target) as temporary:
                    shutil.copyfile(self.path / target.name, temporary)
        except OSError as error:
            raise SettingsError(f"cannot copy the corpus to {folder}: {error.strerror}") from None
        return self.open(folder)


def is_corpus(path: str | Path) -> bool:
    """Tell whether a folder is a built corpus, even one that has lost a file."""
    return sum(Path(path, name).is_file() for name in (_PROGRAMS, _FILES, MANIFEST)) >= 2


def read_corpus(path: Path) -> Corpus:
    """Open a corpus quickly: unlike `Corpus.open`, this does not hash every file first."""
    return parse(Corpus, _FORMAT.read(path / MANIFEST) | {"path": path}, path / MANIFEST)


def source_names(path: Path) -> list[str]:
    """List a corpus's sources, as far as its first tens of thousands of files show them."""
    names: dict[str, None] = {}
    known_start = b"\n"
    with (path / _FILES).open("rb") as file:
        for line in file.readlines(_SEARCHED_FOR_SOURCES):
            # Most files have the source of the one before, and need not be parsed.
            if not line.startswith(known_start):
                with suppress(FormatError):
                    name = parse(FileRecord, line, path).source
                    names[name], known_start = None, _line({"source": name}).removesuffix(b"}\n")
    return list(names)


class NumberedRecords:
    """Fetches any file or program of a corpus, without parsing those before it."""

    def __init__(self, corpus: Corpus) -> None:
        self._files = LineIndex(corpus.path / _FILES)
        self._programs = LineIndex(corpus.path / _PROGRAMS)

    def file(self, number: int) -> FileRecord:
        return parse(FileRecord, self._files[number], f"{self._files.path}, line {number + 1}")

    def program(self, number: int) -> CorpusProgram:
        lines = self._programs
        return parse(CorpusProgram, lines[number], f"{lines.path}, line {number + 1}")


@dataclass(frozen=True)
class CorpusDraft:
    """A new corpus is written in a scratch folder, since its name is a digest of its contents."""

    folder: Path
    corpora: Path

    def write(
        self, files: Iterable[tuple[FileRecord, str | None, list[CorpusProgram]]]
    ) -> Iterator[FileRecord]:
        """Store each file's record, its text and its programs, and yield the record."""
        with (
            (self.folder / _PROGRAMS).open("wb") as programs,
            (self.folder / _FILES).open("wb") as records,
            (self.folder / _TEXTS).open("wb") as texts,
        ):
            for record, text, own in files:
                programs.writelines(_line(asdict(program)) for program in own)
                at = None
                if text is not None:
                    at = texts.tell(), texts.write(zlib.compress(text.encode(), level=1))
                records.write(_line(asdict(replace(record, text_at=at))))
                yield record

    def publish(self, language: str, suffix: str, summary: Summary) -> Corpus:
        """Add the manifest, and move the corpus to `corpora/<digest>`."""
        import filelock

        manifest = {"language": language, "suffix": suffix, "summary": asdict(summary)}
        path = self.corpora / _digest(self.folder, manifest)
        _FORMAT.write(self.folder / MANIFEST, {"digest": path.name, **manifest})
        # Builds of the same corpus may finish together; a sound copy may be in use, and stays.
        with filelock.FileLock(self.corpora / LOCK_NAME):
            with suppress(FormatError):
                return Corpus.open(path)
            with atomic_write(path) as temporary:
                self.folder.rename(temporary)
            return Corpus.open(path)


@contextmanager
def new_corpus(corpora: Path) -> Iterator[CorpusDraft]:
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=corpora) as scratch:
        Path(scratch, "corpus").mkdir()
        yield CorpusDraft(Path(scratch, "corpus"), corpora)


def _line(content: dict[str, Any]) -> bytes:
    # File names, and messages that quote them, may hold bytes that are not UTF-8.
    return json.dumps(content, ensure_ascii=False).encode(errors="replace") + b"\n"


def _records(path: Path, kind: type[Record]) -> Iterator[Record]:
    with path.open("rb") as lines:
        yield from (parse(kind, line, path) for line in lines)


def _digest(folder: Path, manifest: dict[str, Any]) -> str:
    names = [_PROGRAMS, _FILES, _TEXTS] if (folder / _TEXTS).exists() else [_PROGRAMS, _FILES]
    return digest_of(manifest, *(_sha256(folder / name) for name in names))


def _sha256(path: Path) -> str:
    try:
        if not path.is_file():
            raise FormatError(f"the corpus {path.parent} is damaged: {path.name} is missing")
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise FormatError(f"cannot read {path}: {error.strerror}") from None
