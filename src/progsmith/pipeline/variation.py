"""The job of `vary`: reads a user's kernels or functions, and samples variants of them."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

from progsmith.config import Settings
from progsmith.corpus import Corpus
from progsmith.errors import SettingsError, SourceError
from progsmith.formats.corpus_records import CorpusProgram
from progsmith.languages import Language, get_language
from progsmith.models.bundle import Model
from progsmith.observers import Observer
from progsmith.pipeline.inputs import mined
from progsmith.pipeline.jobs import check_request, load_model
from progsmith.pipeline.sampling import open_sampler
from progsmith.progress import Progress
from progsmith.reviewing.originals import Original, study
from progsmith.sampling import SampleReport, Variation
from progsmith.sampling.infilling.template import MAX_TOKENS
from progsmith.syntax.lexer import lex
from progsmith.syntax.lines import line_in
from progsmith.tokens.typed import TypedVocabulary
from progsmith.workers import Pool, WorkerLost, results_of

logger = logging.getLogger(__name__)

MAX_ORIGINALS = 5000
_REWINDS = 32  # Each takes back one change.
_MOST_SHOWN = 10


def model_for(path: Path, model: Model | str | Path | None, settings: Settings) -> Model:
    """Without a model or a language, a file's suffix chooses between the ready-made ones."""
    if "language" not in settings.model_fields_set and path.suffix.lower() in (".c", ".h"):
        settings = settings.updated({"language": "c"})
    return load_model(model, settings)


def write_variants(
    path: Path,
    count: int,
    out: str | Path | None,
    model: Model,
    names: Sequence[str],
    observers: Sequence[Observer],
    settings: Settings,
    progress: Progress,
) -> SampleReport:
    folder, vocabulary = check_request(count, out, observers), model.vocabulary
    if not isinstance(vocabulary, TypedVocabulary):
        raise SettingsError(
            f"vary needs a model of OpenCL or C with typed tokens, and this has {vocabulary.kind}"
        )
    if not settings.sampling.guided:
        raise SettingsError("vary needs guided sampling")
    language = get_language(model.language, settings)
    with mined(path, language.name, settings, normalise=False) as corpus:
        originals = _originals(corpus, names, language, vocabulary, settings)
    settings = _for_variants(settings, originals)
    with open_sampler(language, settings) as sampler:
        varying = replace(sampler, variation=Variation(originals, settings.sampling.stray))
        return varying.sample(model, count, folder, observers, progress)


def _for_variants(settings: Settings, originals: Sequence[Original]) -> Settings:
    """Proofs are never given up. An original that has none waives them for its own variants."""
    given = settings.sampling
    changes = {"prompt": "", "like": None, "min_tokens": 0, "sound": given.proves}
    changes |= {} if "max_rewinds" in given.model_fields_set else {"max_rewinds": _REWINDS}
    sampling = given.model_copy(update=changes)
    sampling = sampling.with_room_for(max(len(original.lexemes) for original in originals))
    return settings.model_copy(update={"sampling": sampling})


def _originals(
    corpus: Corpus,
    names: Sequence[str],
    language: Language,
    vocabulary: TypedVocabulary,
    settings: Settings,
) -> list[Original]:
    programs, sampling = _chosen(corpus, names), settings.sampling
    records = {record.file: record for record in corpus.files()}
    originals, refusals, doubts = list[Original](), list[str](), list[str]()
    for program, original in zip(programs, _studied(programs, language, settings), strict=True):
        lexemes = lex(program.text)
        refusal = _refusal(program.name, lexemes, original, vocabulary)
        doubt = None
        if original and original.doubt and sampling.proves and not refusal:
            at = len(lex(program.text[: original.doubt.offset]))
            doubt = at, f"has no proof: {original.doubt.message}"
            refusal = doubt if sampling.sound else None
        if remark := refusal or doubt:
            line = line_in(corpus.source_text(records[program.file]) or "", lexemes, remark[0])
            (refusals if refusal else doubts).append(
                f"{program.file}:{line}: {program.name} {remark[1]}"
            )
        originals += [original] if original and not refusal else []
    if not originals:
        raise SourceError("nothing can be varied: " + "; ".join(refusals[:_MOST_SHOWN]))
    for file in dict.fromkeys(program.file for program in programs):
        for repair in records[file].repairs:
            logger.warning("%s needed a repair: %s", file, f"{repair.kind} {repair.detail}".strip())
    rejections = [each.detail for record in records.values() for each in record.rejections]
    _warn("left out: %s", refusals + ([] if names else list(filter(None, rejections))))
    _warn("%s. Its variants may have none either; --sound leaves it out", doubts)
    return originals


def _chosen(corpus: Corpus, names: Sequence[str]) -> list[CorpusProgram]:
    programs = list(corpus.programs())
    known = dict.fromkeys(program.name for program in programs)
    for name in (name for name in names if name not in known):
        faults = [each.detail for record in corpus.files() for each in record.rejections]
        but = f"; left out: {'; '.join(faults[:_MOST_SHOWN])}" if faults else ""
        raise SourceError(f"there is no {name!r} to vary, only {', '.join([*known][:50])}{but}")
    programs = [program for program in programs if not names or program.name in names]
    if len(programs) > MAX_ORIGINALS:
        raise SourceError(f"vary takes at most {MAX_ORIGINALS:,} functions, not {len(programs):,}")
    return programs


def _studied(
    programs: Sequence[CorpusProgram], language: Language, settings: Settings
) -> Iterator[Original | None]:
    clang = settings.corpus.clang
    with Pool(settings.workers, timeout_seconds=settings.corpus.timeout_seconds) as pool:
        is_small = [len(lex(each.text)) <= MAX_TOKENS for each in programs]
        calls = [(language, p.file, p.name, p.text, clang) for p in compress(programs, is_small)]
        results = results_of(pool, study, calls)
        for found in (next(results) if each else None for each in is_small):
            yield None if isinstance(found, WorkerLost) else found


def _refusal(
    name: str, lexemes: list[str], original: Original | None, vocabulary: TypedVocabulary
) -> tuple[int, str] | None:
    """Give the number of a lexeme, and what is wrong there."""
    head = lexemes.index(name) if name in lexemes else 0
    if len(lexemes) > MAX_TOKENS:
        return head, f"has {len(lexemes):,} tokens, and the limit is {MAX_TOKENS:,}"
    if not original:
        return head, "cannot be analysed"
    if not original.sites:
        return head, "has nothing that could change"
    if (fault := vocabulary.codec.read_lexemes(lexemes, is_whole=True).stop) is not None:
        return fault, f"has code that the model's parser cannot follow, at `{lexemes[fault]}`"
    return None


def _warn(message: str, subjects: Sequence[str]) -> None:
    for subject in subjects[:_MOST_SHOWN]:
        logger.warning(message, subject)
    if len(subjects) > _MOST_SHOWN:
        logger.warning("the same goes for %d more", len(subjects) - _MOST_SHOWN)
