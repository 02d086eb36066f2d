"""Builds a corpus, or finds that it has been built."""

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain, groupby
from pathlib import Path
from typing import cast

from progsmith import __version__
from progsmith.arguments import checked
from progsmith.config import Settings
from progsmith.corpus.extractor import Extractor, front_end_digest
from progsmith.corpus.filtering import ContentFilter
from progsmith.corpus.finder import Finder
from progsmith.corpus.locating import locate_all
from progsmith.corpus.mining import mine
from progsmith.corpus.passes import pass_digest
from progsmith.corpus.sources import Source
from progsmith.corpus.spool import Spool
from progsmith.corpus.trees import Exclusions, WatchedFolder
from progsmith.corpus.writer import Mined, reopen, write_corpus
from progsmith.errors import FormatError, SettingsError, SourceError
from progsmith.formats.corpus import VERSION, Corpus
from progsmith.languages import get_language
from progsmith.progress import Progress, silent
from progsmith.store import DiskCache, HashCache, digest_of

logger = logging.getLogger(__name__)


@checked
def build_corpus(
    sources: Sequence[str | Path] | str | Path,
    settings: Settings | None = None,
    progress: Progress = silent,
) -> Corpus:
    """Mine folders, archives, repositories, packages and tables, and merge in built corpora.

    A built corpus on its own is returned as it is. Work that was done before is not done again.
    """
    settings = settings or Settings()
    if isinstance(sources, str | Path):
        sources = [sources]
    sources = sources or settings.corpus.sources
    ContentFilter(settings.corpus)  # Bad settings fail before anything is fetched.
    for step in (*settings.corpus.passes, *settings.corpus.program_passes):
        pass_digest(step)
    try:
        with HashCache(settings.work_dir / "cache" / "hashes.sqlite") as hashes:
            distinct = locate_all(sources, settings, hashes)
            is_built = len(distinct) == 1 and not settings.corpus.licences
            if is_built and isinstance(distinct[0], Corpus):
                if "language" in settings.model_fields_set:
                    _check_language(distinct[0], settings)
                return distinct[0]
            with DiskCache(settings.work_dir / "cache" / "corpus.sqlite") as cache:
                return _Build(distinct, settings, hashes, cache).run(progress)
    except OSError as error:  # The sources' own faults have become SourceErrors by now.
        raise SettingsError(f"cannot build in the work dir {settings.work_dir}: {error}") from error


def _check_language(corpus: Corpus, settings: Settings) -> None:
    if not settings.names_language(corpus.language):
        raise SourceError(
            f"{corpus.path} is a corpus of {corpus.language}, not {settings.language}"
        )


class _Build:
    def __init__(
        self,
        sources: Sequence[Source | Corpus],
        settings: Settings,
        hashes: HashCache,
        cache: DiskCache,
    ) -> None:
        self._sources = sources
        self._settings = settings
        self._hashes = hashes
        self._cache = cache
        self._corpora = settings.work_dir.absolute() / "corpora"
        self._excluded = Exclusions(settings.corpus.exclude)
        self._include_dirs = [self._include_dir(path) for path in settings.corpus.include_dirs]
        self._content_filter = ContentFilter(settings.corpus)
        built = [source for source in sources if isinstance(source, Corpus)]
        for corpus in built:
            _check_language(corpus, settings)
        # Merging built corpora needs no compiler.
        self._front_end = front_end_digest(settings) if len(built) < len(sources) else ""

    def run(self, progress: Progress) -> Corpus:
        key = self._key()
        if corpus := self._cached(key):
            return corpus
        settings = self._settings
        self._corpora.mkdir(parents=True, exist_ok=True)
        language = get_language(settings.language, settings)
        finder = Finder(language, settings.corpus, self._include_dirs, self._corpora)
        with (
            closing(Spool(self._corpora)) as spool,
            closing(Extractor(settings, self._front_end, self._cache)) as extractor,
            closing(self._mined(finder, extractor, spool, progress)) as mined,
        ):
            corpus = write_corpus(mined, language, self._corpora, settings.corpus.keep_duplicates)
        if extractor.all_final and key == self._key():  # A source may change during the build.
            folders = [*self._include_dirs, *finder.watched]
            watched = [(str(folder.root), folder.seen) for folder in folders]
            self._cache.put(key, {"corpus": corpus.digest, "watched": watched})
        return corpus

    def _key(self) -> str:
        """Digest all inputs but the watched folders' files."""
        sources = [
            source.digest
            if isinstance(source, Corpus)
            else [source.label, source.identity, source.fingerprint(self._hashes)]
            for source in self._sources
        ]
        include_dirs = [str(folder.root) for folder in self._include_dirs]
        options = self._settings.corpus.model_dump(
            mode="json", exclude={"sources", "timeout_seconds"}
        )
        return digest_of(__version__, VERSION, self._front_end, sources, include_dirs, options)

    def _cached(self, key: str) -> Corpus | None:
        earlier = self._cache.get(key)
        if earlier and all(
            WatchedFolder(Path(root), self._excluded).still_holds(seen)
            for root, seen in earlier["watched"]
        ):
            try:
                return Corpus.open(self._corpora / earlier["corpus"])
            except FormatError as error:
                logger.info("building again, as %s", error)
        return None

    def _include_dir(self, path: Path) -> WatchedFolder:
        if not path.expanduser().is_dir():
            raise SettingsError(f"corpus.include_dirs: {path} is not a folder")
        return WatchedFolder(path.expanduser(), self._excluded)

    def _mined(
        self, finder: Finder, extractor: Extractor, spool: Spool, progress: Progress
    ) -> Generator[Mined, None, None]:
        for is_built, sources in groupby(self._sources, lambda s: isinstance(s, Corpus)):
            if is_built:
                for corpus in cast(Iterator[Corpus], sources):
                    yield from map(self._content_filter.licensed, reopen(corpus))
            else:
                found_files = map(finder.found_files, cast(Iterator[Source], sources))
                yield from mine(chain.from_iterable(found_files), extractor, spool, progress)
