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
from progsmith.errors import FormatError, SettingsError, SourceError
from progsmith.formats import token_cache
from progsmith.languages import Language, get_language
from progsmith.languages.protocol import Fingerprint
from progsmith.models import derive_context
from progsmith.models.bundle import Model
from progsmith.models.novelty import NoveltyIndex, Origin
from progsmith.models.pretrained.files import BaseFiles
from progsmith.pipeline.marking import can_mark, marked
from progsmith.pipeline.starting import check_start
from progsmith.progress import Progress
from progsmith.store import HashCache, digest_of
from progsmith.tokens.characters import GivenVocabulary
from progsmith.tokens.foreign import import_tokens, is_token_file
from progsmith.tokens.inheritance import inherit_vocabulary
from progsmith.tokens.kinds import choose_kind, fit_vocabulary
from progsmith.tokens.marks import EXEMPLARY
from progsmith.tokens.selection import TrainingText, build_store
from progsmith.tokens.store import TokenStore
from progsmith.tokens.vocabulary import Vocabulary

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
    start: Path | None
    """The saved model whose vocabulary the tokens extend."""
    version: int
    base: BaseFiles | None = None
    """The pretrained model whose tokens they are."""


@dataclass(frozen=True)
class TrainingData:
    store: TokenStore
    novelty: NoveltyIndex
    language: Language
    location: DataLocation
    start: Model | None


@dataclass(frozen=True)
class Material:
    """Holds all that tokens are made from, besides the settings."""

    source: Corpus | Path
    validation: Corpus | None = None
    start: Path | None = None
    version: int = token_cache.VERSION
    """Version 1 weighs and holds out programs without regard to their packages and files."""
    base: BaseFiles | None = None


def gather(sources: Sources, settings: Settings, progress: Progress) -> Material:
    """Build the corpora to train and to validate on, or find them in the work directory."""
    token_files = [Path(source) for source in sources if is_token_file(Path(source))]
    if token_files and len(sources) > 1:
        raise SourceError(
            f"{token_files[0]} holds tokens, so it cannot be mixed with other sources"
        )
    named = settings.training.validation_sources
    if token_files:
        if named or settings.base.name or settings.training.start_from not in ("auto", "scratch"):
            raise SettingsError(
                f"{token_files[0]} holds tokens, and --base, training.start_from and "
                "training.validation_sources need programs"
            )
        return Material(token_files[0])
    corpus = build_corpus(sources, settings, progress)
    if not named:
        return Material(corpus)
    # What may be trained on does not limit what may be measured on.
    unfiltered = {f"corpus.{name}": () for name in ("include", "exclude", "licences")}
    settings = settings.updated(unfiltered | {"language": corpus.language})
    return Material(corpus, build_corpus(named, settings, progress))


def prepare(material: Material, settings: Settings, progress: Progress) -> TrainingData:
    """Make the tokens and the index, or find them in the work directory."""
    start = Model.load(material.start) if material.start else None
    location = locate_data(material, settings, start)
    language, folder = get_language(location.language, settings), location.folder
    if start:
        check_start(start, language, settings)
    try:
        return open_prepared(location, settings, start)
    except FormatError:
        pass  # not built yet, or damaged: either way it can be built again
    if isinstance(material.source, Corpus):
        store, novelty = _from_corpus(material, start, location.store, settings, progress)
    else:
        store, novelty = _from_token_file(material.source, location.store, settings, progress)
    token_cache.finish(folder, novelty.to_bytes(), store.digest, location.source_digest)
    return TrainingData(store, novelty, language, replace(location, store=store.path), start)


def open_prepared(
    location: DataLocation, settings: Settings, start: Model | None = None
) -> TrainingData:
    """Open training data that has been prepared, perhaps by another process."""
    novelty = NoveltyIndex.from_bytes(token_cache.read_novelty(location.folder))
    language = get_language(location.language, settings)
    start = start or (Model.load(location.start) if location.start else None)
    return TrainingData(TokenStore.open(location.store), novelty, language, location, start)


def locate_data(material: Material, settings: Settings, start: Model | None = None) -> DataLocation:
    source, chosen = material.source, settings.tokens.model_dump(mode="json", exclude_defaults=True)
    shaping = [material.version, chosen, _context(settings, start)]
    if start:
        shaping.append({"start": start.digest})
    if material.base:
        shaping.append({"base": material.base.revision})
    if material.validation:
        shaping.append({"validation": material.validation.digest})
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
    made_from = language, path.absolute(), digest, material.start, material.version
    return DataLocation(folder, folder / token_cache.TOKENS, *made_from, material.base)


def _context(settings: Settings, start: Model | None) -> int:
    if start:
        return settings.model.context or start.network.spec.context
    return derive_context(settings.model)


def _from_corpus(
    material: Material, start: Model | None, path: Path, settings: Settings, progress: Progress
) -> tuple[TokenStore, NoveltyIndex]:
    corpus = material.source
    assert isinstance(corpus, Corpus)
    corpora, trained = [corpus, *filter(None, [material.validation])], corpus.summary.programs
    language = get_language(corpus.language, settings)
    indexed = fingerprinted(corpora, language, progress)
    chosen, is_stream = settings.tokens, settings.tokens.layout == "stream"
    needs_groups = not is_stream or chosen.validation_share or chosen.max_per_group
    groups: Sequence[int] = range(len(indexed))
    if needs_groups or material.validation:
        groups = _groups([found for _, found in indexed])
    condenses = not is_stream if chosen.condense is None else chosen.condense
    condense = language.condense if condenses else str
    heading = language.conventions.heading() if material.base else ""

    def texts(corpus: Corpus, groups: Sequence[int]) -> Iterator[TrainingText]:
        for program, group in zip(corpus.programs(), groups, strict=True):
            yield TrainingText(
                heading + condense(program.text), program.origin, group, program.source
            )

    vocabulary: Vocabulary
    if material.base:
        from progsmith.models.pretrained.loading import read_tokenizer

        vocabulary = read_tokenizer(material.base)[0]
    else:
        vocabulary = _vocabulary(corpora, start, language, chosen)
    progress(_LOADING, 0, 1)
    vocabulary.encode("")
    progress(_LOADING, 1, 1)
    programs = texts(corpus, groups[:trained])
    if EXEMPLARY in vocabulary.ids:
        programs = marked(programs, language, settings)
    store = build_store(
        *(path, programs, vocabulary, _context(settings, start)),
        *(chosen, settings.seed, progress),
        validation=texts(material.validation, groups[trained:]) if material.validation else (),
        by_origin=material.version > 1,
    )
    return store, NoveltyIndex.of(indexed[:trained])


def fingerprinted(
    corpora: Sequence[Corpus], language: Language, progress: Progress
) -> list[tuple[Origin, list[Fingerprint]]]:
    indexed, total = [], sum(each.summary.programs for each in corpora)
    for program in chain.from_iterable(each.programs() for each in corpora):
        origin = Origin(program.origin, program.name, program.sha256)
        indexed.append((origin, language.fingerprints(program.text)))
        progress("Indexing programs", len(indexed), total)
    return indexed


def _vocabulary(
    corpora: Sequence[Corpus], start: Model | None, language: Language, chosen: TokenSettings
) -> Vocabulary:
    """Fit a vocabulary to the first corpus. The others add only characters that it cannot spell."""
    after = [chosen.stream_separator] if chosen.layout == "stream" else []

    def texts(corpora: Sequence[Corpus]) -> Iterator[str]:
        return (text for each in corpora for one in each.programs() for text in (one.text, *after))

    kind = choose_kind(chosen, language)
    if start:
        keeps_marks = EXEMPLARY in start.vocabulary.ids and can_mark()
        vocabulary = inherit_vocabulary(start.vocabulary, kind, texts(corpora[:1]), keeps_marks)
    else:
        vocabulary = fit_vocabulary(kind, texts(corpora[:1]), chosen)
    if corpora[1:] and isinstance(vocabulary, GivenVocabulary):
        return inherit_vocabulary(vocabulary, kind, texts(corpora[1:]))
    return vocabulary


def _groups(programs: Sequence[Sequence[Fingerprint]]) -> list[int]:
    """Find the near-copy group of each program. Its entry point comes last, and stands for it."""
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

    return store, NoveltyIndex.of(indexed())
