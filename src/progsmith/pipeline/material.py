"""From sources to what training and the novelty check need: token rows and an index."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from progsmith.analysis.groups import near_copy_groups
from progsmith.config import Settings
from progsmith.corpus import Corpus, build_corpus
from progsmith.errors import FormatError, SourceError
from progsmith.languages import Language, get_language
from progsmith.languages.protocol import Fingerprint
from progsmith.models import derive_context
from progsmith.models.novelty import Memory, Origin
from progsmith.progress import Progress
from progsmith.store import HashCache, atomic_write, digest_of, read_json, write_json
from progsmith.tokens.foreign import import_tokens, is_token_file
from progsmith.tokens.kinds import choose_kind, fit_vocabulary
from progsmith.tokens.selection import build_store
from progsmith.tokens.store import TokenStore

logger = logging.getLogger(__name__)

FORMAT, VERSION = "progsmith training material", 1  # raise it when the tokens or grams change
_TOKENS, _MEMORY, _RECEIPT = "tokens.h5", "novelty.safetensors", "material.json"
_LOADING = "Loading the tokeniser (compiled on first use)"
MAX_INDEXED_TOKENS = 5_000_000  # of a user's token file

Sources = Sequence[str | Path]


@dataclass(frozen=True)
class Material:
    store: TokenStore
    memory: Memory
    language: Language


@dataclass(frozen=True)
class _Grouped:
    text: str
    origin: str
    group: int


def prepare(sources: Sources, settings: Settings, progress: Progress) -> Material:
    """Build the corpus and its tokens, or find them in the work directory."""
    token_files = [Path(source) for source in sources if is_token_file(Path(source))]
    if token_files and len(sources) > 1:
        raise SourceError(
            f"{token_files[0]} holds tokens, so it cannot be mixed with other sources"
        )
    source = token_files[0] if token_files else build_corpus(sources, settings, progress)
    name = source.language if isinstance(source, Corpus) else settings.language
    language = get_language(name, settings)
    folder = settings.work_dir / "tokens" / _identity(source, settings)[:16]
    try:
        return _open(folder, language)
    except FormatError:
        pass  # not built yet, or damaged: either way it can be built again
    if isinstance(source, Corpus):
        store, memory = _from_corpus(source, folder / _TOKENS, settings, progress)
    else:
        store, memory = _from_token_file(source, folder / _TOKENS, settings, progress)
    with atomic_write(folder / _MEMORY) as temporary:
        temporary.write_bytes(safetensors.numpy.save(memory.to_arrays()))
    write_json(folder / _RECEIPT, FORMAT, VERSION, {"tokens": store.digest})
    return Material(store, memory, language)


def _identity(source: Corpus | Path, settings: Settings) -> str:
    shaping = [VERSION, settings.tokens.model_dump(mode="json"), derive_context(settings.model)]
    if isinstance(source, Corpus):
        return digest_of(source.digest, settings.seed, *shaping)
    files = [source, *filter(None, [settings.tokens.vocabulary_file])]
    with HashCache(settings.work_dir / "cache" / "hashes.sqlite") as hashes:
        contents = [hashes.digest(file) for file in files if file.is_file()]
    return digest_of(contents, settings.language, *shaping)


def _open(folder: Path, language: Language) -> Material:
    read_json(folder / _RECEIPT, FORMAT, VERSION)
    try:
        memory = Memory.from_arrays(safetensors.numpy.load_file(folder / _MEMORY))
    except (OSError, safetensors.SafetensorError, LookupError, ValueError) as error:
        raise FormatError(f"{folder / _MEMORY} is damaged: {error}") from None
    return Material(TokenStore.open(folder / _TOKENS), memory, language)


def _from_corpus(
    corpus: Corpus, path: Path, settings: Settings, progress: Progress
) -> tuple[TokenStore, Memory]:
    language, indexed = get_language(corpus.language, settings), []
    for program in corpus.programs():
        origin = Origin(program.origin, program.name, program.sha256)
        indexed.append((origin, language.fingerprints(program.text)))
        progress("Indexing programs", len(indexed), corpus.summary.programs)
    # A program's entry point comes last, and stands for it.
    nothing = np.zeros(0, np.uint64)
    groups = near_copy_groups([found[-1].grams if found else nothing for _, found in indexed])
    condense = str if settings.tokens.condense is False else language.condense
    programs = (
        _Grouped(condense(program.text), program.origin, group)
        for program, group in zip(corpus.programs(), groups, strict=True)
    )
    texts = (program.text for program in corpus.programs())
    vocabulary = fit_vocabulary(choose_kind(settings.tokens, language), texts, settings.tokens)
    progress(_LOADING, 0, 1)
    vocabulary.encode("")
    progress(_LOADING, 1, 1)
    context = derive_context(settings.model)
    store = build_store(
        path, programs, vocabulary, context, settings.tokens, settings.seed, progress
    )
    return store, Memory.of(indexed, vocabulary.index_runs(store.programs(), store.train_tokens))


def _from_token_file(
    source: Path, path: Path, settings: Settings, progress: Progress
) -> tuple[TokenStore, Memory]:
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

    return store, Memory.of(indexed(), vocabulary.index_runs(store.programs(), store.train_tokens))
