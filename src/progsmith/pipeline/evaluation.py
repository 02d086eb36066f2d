"""Reads samples and human programs through the same front end, and has them compared."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from heapq import nsmallest
from pathlib import Path
from typing import TypeVar

from progsmith.analysis.inputs import OPENCL_SUFFIXES, read_programs
from progsmith.arguments import checked
from progsmith.config import Settings
from progsmith.corpus import Corpus, FileRecord, build_corpus, is_corpus
from progsmith.corpus.extractor import Extractor, front_end_digest
from progsmith.corpus.finder import FoundFile
from progsmith.errors import SourceError
from progsmith.evaluation import EvaluationReport
from progsmith.evaluation.inspection import inspect_all
from progsmith.evaluation.specimens import Specimen
from progsmith.extras import needing
from progsmith.languages import Language, get_language, is_text
from progsmith.languages.protocol import Unit
from progsmith.progress import Progress, silent
from progsmith.store import DiskCache

logger = logging.getLogger(__name__)

MAX_SAMPLES, MAX_HUMANS = 2000, 20_000
Item = TypeVar("Item")
_Programs = list[tuple[str, str]]  # the text of each, and its file


@checked
def evaluate_samples(
    samples: str | Path,
    against: Sequence[str | Path] | str | Path,
    *,
    auc_only: bool = False,
    settings: Settings | None = None,
    progress: Progress = silent,
) -> EvaluationReport:
    """Compare a folder or archive of samples with the human programs of some sources.

    With `auc_only`, only the classifier is run, which is the quickest measure.
    """
    with needing("evaluate", "the evaluation"):
        from progsmith.evaluation.samples import Evaluation

    settings, samples = settings or Settings(), Path(samples)
    if not samples.exists():
        raise SourceError(f"{samples} does not exist")
    corpus = build_corpus(against, settings, progress)
    language = get_language(corpus.language, settings)
    if is_corpus(samples):
        made, left_out = _built_samples(samples, corpus, settings.seed), dict[str, int]()
    else:
        made, left_out = _mined_samples(samples, language, settings, progress)
    humans = _programs_of(corpus, MAX_HUMANS, settings.seed)
    if not settings.corpus.whole_files and all(language.format(t) != t for t, _ in humans[:5]):
        logger.warning("the corpus is not normalised, so its spelling alone may give it away")
    specimens: list[Specimen] = []
    for text, file in [*made, *humans]:
        specimens.append(Specimen.of(language, text, file, is_sample=len(specimens) < len(made)))
        progress("Indexing programs", len(specimens), len(made) + len(humans))
    evaluation = Evaluation(language, specimens, settings.seed)
    report = replace(evaluation.classify(progress), left_out=left_out)
    if auc_only:
        return report
    report = replace(report, nearness=evaluation.nearness())
    if is_text(language.name):
        return report
    inspections = inspect_all(language, evaluation.texts, settings, progress)
    return replace(
        report,
        flaws=evaluation.flaws([each.flaws for each in inspections]),
        constructs=evaluation.constructs(),
        features=evaluation.features([each.counts for each in inspections]),
    )


def _at_most(count: int, items: Iterable[Item], seed: int) -> list[Item]:
    """Choose items at random, without holding the others in memory."""
    draw = random.Random(seed).random
    return nsmallest(count, items, key=lambda _: draw())


def _programs_of(corpus: Corpus, most: int, seed: int) -> _Programs:
    return [(program.text, program.origin) for program in _at_most(most, corpus.programs(), seed)]


def _built_samples(folder: Path, humans: Corpus, seed: int) -> _Programs:
    if (corpus := Corpus.open(folder)).language != humans.language:
        raise SourceError(f"{folder} is a corpus of {corpus.language}, not {humans.language}")
    return _programs_of(corpus, MAX_SAMPLES, seed)


def _mined_samples(
    folder: Path, language: Language, settings: Settings, progress: Progress
) -> tuple[_Programs, dict[str, int]]:
    """Normalise the samples as a corpus's files are, but without repair. Count those that fail."""
    usual = OPENCL_SUFFIXES if language.name == "opencl" else language.suffixes
    suffixes = list(dict.fromkeys([*map(str.lower, usual), ".txt"]))  # CLgen writes .txt files
    try:
        files = _at_most(MAX_SAMPLES, read_programs([folder], suffixes), settings.seed)
    except SourceError as error:
        raise SourceError(f"{error}, and the human programs are {language.name}") from None
    kind = language.name.partition(".")[0]  # A corpus of plain text is named as in `text.py`.
    settings = settings.updated({"language": kind, "corpus.repair": False})
    found = (
        FoundFile(
            FileRecord("", file.name, "skipped"), unit=Unit(f"sample{language.suffix}", file.text)
        )
        for file in files
    )
    results = {}
    with (
        DiskCache(settings.work_dir / "cache" / "corpus.sqlite") as cache,
        closing(Extractor(settings, front_end_digest(settings), cache)) as extractor,
    ):
        for index, _, extraction in extractor.as_completed(found):
            results[index] = extraction
            progress("Normalising samples", len(results), len(files))
    programs, causes = [], Counter[str]()
    for index, file in enumerate(files):
        extraction = results[index]
        assert extraction
        programs += [(program.text, file.name) for program in extraction.programs]
        if not extraction.programs:
            causes[next((each.cause for each in extraction.rejections), "no program")] += 1
    if not programs:
        [(cause, _)] = causes.most_common(1)
        raise SourceError(f"{folder} holds no valid {language.name} program, mostly for: {cause}")
    return _at_most(MAX_SAMPLES, programs, settings.seed), dict(causes.most_common())
