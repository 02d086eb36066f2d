"""Finds out what each source is, and fetches it if need be."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import cast

from progsmith.config import Settings
from progsmith.config.addresses import GIT_URL, OTHER_URL, anchored
from progsmith.config.unused import warn_unused
from progsmith.corpus import databases, datasets, git, lists, pypi
from progsmith.corpus.licences import may_state_licence
from progsmith.corpus.secrets import without_password
from progsmith.corpus.sources import ArchiveSource, FileSource, FolderSource, Source
from progsmith.corpus.trees import Exclusions
from progsmith.errors import FormatError, SourceError
from progsmith.formats.corpus import Corpus, is_corpus
from progsmith.formats.corpus_records import FileRecord
from progsmith.languages.protocol import Rejection
from progsmith.store import HashCache, is_archive

logger = logging.getLogger(__name__)

MAX_LIST_DEPTH = 20
_UNREACHABLE = Rejection("source that cannot be read")


def locate_all(
    sources: Iterable[str | Path], settings: Settings, hashes: HashCache
) -> list[Source | Corpus]:
    """Return the distinct sources, with lists and folders of tables replaced by their entries."""
    locator = _Locator(settings, hashes)
    distinct: dict[str, Source | Corpus] = {}
    for source in sources:
        for found in locator.expand(str(source)):
            key = str(found.path) if isinstance(found, Corpus) else found.identity
            distinct.setdefault(key, found)
    if not distinct:
        raise SourceError("no source was given")
    kinds = [s.source if isinstance(s, lists.OptionalSource) else s for s in distinct.values()]
    corpus = settings.corpus
    if corpus.git_history and not any(isinstance(source, git.GitSource) for source in kinds):
        warn_unused("no source is a git repository", "corpus.git_history")
    if corpus.text_column and not any(isinstance(source, datasets.Dataset) for source in kinds):
        warn_unused("no source is JSON Lines or Parquet", "corpus.text_column")
    return list(_joined(distinct.values()))


class _Locator:
    def __init__(self, settings: Settings, hashes: HashCache) -> None:
        self._settings = settings
        self._hashes = hashes
        self._excluded = Exclusions(settings.corpus.exclude)
        self._lists_read: set[Path] = set()
        self._licence_files = cache(self._list_licence_files)

    def expand(self, source: str, depth: int = 0) -> list[Source | Corpus]:
        try:
            if (prefix := lists.PREFIX.match(source)) and not os.path.lexists(source):
                return list(self._listed(_real_path(source[prefix.end() :]), depth))
            found = self._locate(source)
            return (isinstance(found, FolderSource) and list(self._shards(found))) or [found]
        except OSError as error:
            shown = without_password(source)
            raise SourceError(f"cannot read the source {shown}: {error.strerror}") from None

    def _listed(self, path: Path, depth: int) -> Iterator[Source | Corpus]:
        if path in self._lists_read:
            return
        if depth == MAX_LIST_DEPTH:
            raise SourceError(f"{path}: lists may nest only {MAX_LIST_DEPTH} deep")
        self._lists_read.add(path)
        for number, entry in lists.entries_of(path):
            where = FileRecord(path.name, f"line {number}", "rejected", (_UNREACHABLE,))
            try:
                for found in self.expand(anchored(entry, path.parent), depth + 1):
                    is_ready = isinstance(found, Corpus | lists.OptionalSource)
                    yield found if is_ready else self._optional(cast(Source, found), where)
            except (SourceError, FormatError) as error:
                logger.warning("%s, line %d: %s", path.name, number, error)
                yield lists.OptionalSource(path.name, path, self._excluded, where, None)

    def _shards(self, folder: FolderSource) -> Iterator[Source | Corpus]:
        column = self._settings.corpus.text_column
        for name in datasets.shards_among(folder.regular_files()):
            table = datasets.Parquet if name.lower().endswith(".parquet") else datasets.JsonLines
            shard = table(f"{folder.label}/{name}", folder.path / name, self._excluded, column)
            yield self._optional(shard, FileRecord(folder.label, name, "rejected", (_UNREACHABLE,)))

    def _optional(self, source: Source, where: FileRecord) -> Source:
        return lists.OptionalSource(source.label, source.path, self._excluded, where, source)

    def _locate(self, source: str) -> Source | Corpus:
        if source.startswith(pypi.PREFIXES):
            file = pypi.fetch_package(source, self._settings.work_dir / "downloads", self._hashes)
            return ArchiveSource(source.partition("#")[0], file, self._excluded)
        if GIT_URL.match(source):
            return git.fetch_repository(*git.split_ref(source), self._settings)
        if source.startswith(git.PREFIX):
            address = source.removeprefix(git.PREFIX)
            return git.fetch_repository(*git.split_ref(address), self._settings)
        if OTHER_URL.match(source):
            return databases.locate_database(source, self._excluded)
        path = _real_path(source)
        return self._folder(path) if path.is_dir() else self._file(path, Path(source).name)

    def _folder(self, path: Path) -> Source | Corpus:
        options = self._settings.corpus
        if is_corpus(path):
            return Corpus.open(path)
        if git.is_bare(path) or (options.git_history and (path / ".git").exists()):
            return git.fetch_repository(str(path), None, self._settings)
        work_dir = self._settings.work_dir.resolve()
        return FolderSource(path.name, path, self._excluded, work_dir, options.whole_files)

    def _file(self, path: Path, name: str) -> Source:
        if not path.is_file():
            raise SourceError(f"the source {path} is neither a folder nor a regular file")
        if not path.stat().st_size:
            raise SourceError(f"the source {path} is empty")
        column = self._settings.corpus.text_column
        if databases.is_sqlite(path):
            return databases.locate_database(str(path), self._excluded)
        if datasets.is_parquet(path):
            return datasets.Parquet(name, path, self._excluded, column)
        if datasets.JSON_LINES.fullmatch(name):
            return datasets.JsonLines(name, path, self._excluded, column)
        if is_archive(path):
            return ArchiveSource(name, path, self._excluded)
        if lists.looks_like_list(path):
            raise SourceError(f"{name} looks like a list of sources; give it as @{path}")
        folder = path.parent
        licence_files = self._licence_files(folder)
        return FileSource(folder.name, folder, self._excluded, (path.name,), licence_files)

    def _list_licence_files(self, folder: Path) -> list[str]:
        names = (path.name for path in folder.glob("*"))
        return sorted(n for n in names if may_state_licence(n) and not self._excluded(n))


def _real_path(source: str) -> Path:
    path = Path(os.path.expanduser(source))  # noqa: PTH111 - never raises
    if not source or not os.path.exists(path):  # noqa: PTH110 - never raises
        raise SourceError(f"the source {without_password(source)!r} does not exist")
    return path.resolve()


def _joined(sources: Iterable[Source | Corpus]) -> Iterator[Source | Corpus]:
    """Files of one folder that come in a row, as from `kernels/*.cl`, become one source."""
    for folder, run in groupby(sources, lambda s: s.path if isinstance(s, FileSource) else None):
        if folder:
            files = cast(list[FileSource], list(run))
            yield replace(files[0], names=tuple(name for file in files for name in file.names))
        else:
            yield from run
