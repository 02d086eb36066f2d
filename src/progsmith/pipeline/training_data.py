"""Turns sources into what training and the novelty check need: token rows and an index."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from progsmith.analysis.groups import near_copy_groups
from progsmith.config import Settings, TokenSettings
from progsmith.corpus import Corpus, build_corpus
from progsmith.errors import FormatError, SourceError
from progsmith.formats import token_cache
from progsmith.languages import Language, get_language
from progsmith.languages.protocol import Fingerprint
from progsmith.models import derive_context
from progsmith.models.novelty import NoveltyIndex, Origin
from progsmith.progress import Progress
from progsmith.store import HashCache, digest_of
from progsmith.tokens.foreign import import_tokens, is_token_file
from progsmith.tokens.kinds import choose_kind, fit_vocabulary
from progsmith.tokens.selection import TrainingText, build_store
from progsmith.tokens.store import TokenStore

logger = logging.getLogger(__name__)

_LOADING = "Loading the tokeniser (compiled on first use)"
MAX_INDEXED_TOKENS = 5_000_000  # of a user's token file

Sources = Sequence[str | Path]


@dataclass(frozen=True)
class DataLocation:
    """Says where prepared training data lies, and what it was made from."""

    folder: Path
    store: Path
    language: str
    source: Path
    """The built corpus, or the user's file of tokens."""
    source_digest: str


@dataclass(frozen=True)
class TrainingData:
    store: TokenStore
    novelty: NoveltyIndex
    language: Language
    location: DataLocation


def prepare(sources: Sources, settings: Settings, progress: Progress) -> TrainingData:
    """Build the corpus and its tokens, or find them in the work directory."""
    token_files = [Path(source) for source in sources if is_token_file(Path(source))]
    if token_files and len(sources) > 1:
        raise SourceError(
            f"{token_files[0]} holds tokens, so it cannot be mixed with other sources"
        )
    source = token_files[0] if token_files else build_corpus(sources, settings, progress)
    location = _location(source, settings)
    language, folder = get_language(location.language, settings), location.folder
    try:
        return open_prepared(location, settings)
    except FormatError:
        pass  # not built yet, or damaged: either way it can be built again
    if isinstance(source, Corpus):
        store, novelty = _from_corpus(source, location.store, settings, progress)
    else:
        store, novelty = _from_token_file(source, location.store, settings, progress)
    token_cache.finish(folder, novelty.to_bytes(), store.digest, location.source_digest)
    return TrainingData(store, novelty, language, replace(location, store=store.path))


def open_prepared(location: DataLocation, settings: Settings) -> TrainingData:
    """Open training data that has been prepared, perhaps by another process."""
    novelty = NoveltyIndex.from_bytes(token_cache.read_novelty(location.folder))
    language = get_language(location.language, settings)
    return TrainingData(TokenStore.open(location.store), novelty, language, location)


def _location(source: Corpus | Path, settings: Settings) -> DataLocation:
    chosen = settings.tokens.model_dump(mode="json", exclude_defaults=True)
    shaping = [token_cache.VERSION, chosen, derive_context(settings.model)]
    if isinstance(source, Corpus):
        path, language, digest = source.path, source.language, source.digest
        identity = digest_of(digest, settings.seed, *shaping)
    else:
        files = [source, *filter(None, [settings.tokens.vocabulary_file])]
        with HashCache(settings.work_dir / "cache" / "hashes.sqlite") as hashes:
            digest = digest_of([hashes.digest(file) for file in files if file.is_file()])
        path, language = source, settings.language
        identity = digest_of(digest, language, *shaping)
    folder = settings.work_dir / "tokens" / identity[:16]
    return DataLocation(folder, folder / token_cache.TOKENS, language, path.absolute(), digest)


def _from_corpus(
    corpus: Corpus, path: Path, settings: Settings, progress: Progress
) -> tuple[TokenStore, NoveltyIndex]:
    language, indexed = get_language(corpus.language, settings), []
    for program in corpus.programs():
        origin = Origin(program.origin, program.name, program.sha256)
        indexed.append((origin, language.fingerprints(program.text)))
        progress("Indexing programs", len(indexed), corpus.summary.programs)
    chosen, is_stream = settings.tokens, settings.tokens.layout == "stream"
    groups = _groups([found for _, found in indexed], chosen)
    condenses = not is_stream if chosen.condense is None else chosen.condense
    condense = language.condense if condenses else str
    programs = (
        TrainingText(condense(program.text), program.origin, group)
        for program, group in zip(corpus.programs(), groups, strict=True)
    )
    after = [chosen.stream_separator] if is_stream else []
    texts = chain.from_iterable([program.text, *after] for program in corpus.programs())
    vocabulary = fit_vocabulary(choose_kind(chosen, language), texts, chosen)
    progress(_LOADING, 0, 1)
    vocabulary.encode("")
    progress(_LOADING, 1, 1)
    context = derive_context(settings.model)
    store = build_store(path, programs, vocabulary, context, chosen, settings.seed, progress)
    return store, NoveltyIndex.of(
        indexed, vocabulary.index_runs(store.programs(), store.train_tokens)
    )


def _groups(programs: Sequence[Sequence[Fingerprint]], chosen: TokenSettings) -> Sequence[int]:
    """Find the near-copy group of each program, if anything depends on it."""
    if chosen.layout == "stream" and not chosen.validation_share and not chosen.max_per_group:
        return range(len(programs))
    # A program's entry point comes last, and stands for it.
    nothing = np.zeros(0, np.uint64)
    return near_copy_groups([found[-1].grams if found else nothing for found in programs])


def _from_token_file(
    source: Path, path: Path, settings: Settings, progress: Progress
) -> tuple[TokenStore, NoveltyIndex]:
    store = import_tokens(source, path, derive_context(settings.model), settings.tokens, progress)
    language, vocabulary = get_language(settings.language, settings), store.vocabulary

    def indexed() -> Iterator[tuple[Origin, list[Fingerprint]]]:
        tokens = 0
        for number, ids in enumerate(store.programs()):
            yield (
                Origin(source.name, f"program {number}", ""),
                language.fingerprints(vocabulary.decode(ids)),
            )
            if (tokens := tokens + len(ids)) > MAX_INDEXED_TOKENS:
                logger.warning("the novelty check covers only the first %s tokens", f"{tokens:,}")
                return

    return store, NoveltyIndex.of(
        indexed(), vocabulary.index_runs(store.programs(), store.train_tokens)
    )
