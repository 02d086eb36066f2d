"""A built corpus: a folder of plain files that can be moved between machines."""

import hashlib
import re
import shutil
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import TypeAdapter, ValidationError

from progsmith.arguments import checked
from progsmith.corpus.trees import MAX_FILE_BYTES
from progsmith.errors import FormatError, SettingsError
from progsmith.formats.corpus_export import export_programs
from progsmith.formats.corpus_records import CorpusProgram, FileRecord, Summary
from progsmith.store import atomic_write, digest_of, read_json, write_json

FORMAT, VERSION = "progsmith corpus", 2
PROGRAMS, FILES, MANIFEST = "programs.jsonl", "files.jsonl", "corpus.json"
TEXTS = "sources.bin"
"""The candidates' texts, each compressed on its own. Version 1 has none."""
_MAX_TEXT_BYTES = 4 * MAX_FILE_BYTES
Record = TypeVar("Record")


def is_corpus(path: str | Path) -> bool:
    """Whether a folder is a built corpus, even one that has lost a file."""
    return sum(Path(path, name).is_file() for name in (PROGRAMS, FILES, MANIFEST)) >= 2


@dataclass(frozen=True)
class Corpus:
    """Distinct programs in a fixed order. `digest` covers all that the folder holds."""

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
        manifest = read_json(path / MANIFEST, FORMAT, VERSION)
        if manifest.pop("digest", None) != (digest := _digest(path, manifest)):
            raise FormatError(f"the corpus {path} is damaged: its files do not match its digest")
        try:
            corpus = TypeAdapter(cls).validate_python(manifest | {"path": path, "digest": digest})
        except ValidationError as error:
            raise _damaged(path / MANIFEST, error) from None
        if not re.fullmatch(r"(\.[\w+]+)*", corpus.suffix):
            raise FormatError(f"{path / MANIFEST} is damaged: {corpus.suffix!r} is no suffix")
        return corpus

    def programs(self) -> Iterator[CorpusProgram]:
        return _records(self.path / PROGRAMS, CorpusProgram)

    def files(self) -> Iterator[FileRecord]:
        """Every file of the sources, in the same order as the programs."""
        return _records(self.path / FILES, FileRecord)

    def source_text(self, record: FileRecord) -> str | None:
        """A candidate's text as it was mined. None for a file that was skipped or dropped."""
        if record.text_at is None:
            return None
        offset, size = record.text_at
        try:
            with (self.path / TEXTS).open("rb") as file:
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
        targets = [Path(folder, name) for name in (PROGRAMS, FILES, TEXTS, MANIFEST)]
        try:
            for target in targets:
                if target.exists() and not is_corpus(folder):
                    raise SettingsError(f"cannot copy the corpus: {target} is in the way")
            for target in targets:
                if target.name == TEXTS and not (self.path / TEXTS).exists():
                    target.unlink(missing_ok=True)
                    continue
                with atomic_write(target) as temporary:
                    shutil.copyfile(self.path / target.name, temporary)
        except OSError as error:
            raise SettingsError(f"cannot copy the corpus to {folder}: {error.strerror}") from None
        return self.open(folder)


def seal(folder: Path, language: str, suffix: str, summary: Summary) -> str:
    """Add the manifest to a folder that holds the records, and return the corpus's digest."""
    manifest = {"language": language, "suffix": suffix, "summary": asdict(summary)}
    digest = _digest(folder, manifest)
    write_json(folder / MANIFEST, FORMAT, VERSION, {"digest": digest, **manifest})
    return digest


def _digest(folder: Path, manifest: dict[str, Any]) -> str:
    names = [PROGRAMS, FILES, TEXTS] if (folder / TEXTS).exists() else [PROGRAMS, FILES]
    return digest_of(manifest, *(_sha256(folder / name) for name in names))


def _sha256(path: Path) -> str:
    try:
        if not path.is_file():
            raise FormatError(f"the corpus {path.parent} is damaged: {path.name} is missing")
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise FormatError(f"cannot read {path}: {error.strerror}") from None


def _records(path: Path, kind: type[Record]) -> Iterator[Record]:
    adapter = TypeAdapter(kind)
    with path.open("rb") as lines:
        try:
            yield from map(adapter.validate_json, lines)
        except ValidationError as error:
            raise _damaged(path, error) from None


def _damaged(path: Path, error: ValidationError) -> FormatError:
    problem = error.errors()[0]
    return FormatError(f"{path} is damaged: {'.'.join(map(str, problem['loc']))} {problem['msg']}")
