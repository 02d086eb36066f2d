"""Makes and times the kernels of the experiment on whether generated data helps a predictor.

Each step leaves its result in the output folder or the work directory, so a rerun goes on.
"""

import logging
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from progsmith.analysis.index import NearCopyIndex
from progsmith.analysis.inputs import OPENCL_SUFFIXES, read_programs
from progsmith.config import Settings
from progsmith.corpus import build_corpus
from progsmith.errors import SettingsError, SourceError
from progsmith.evaluation import estimates
from progsmith.evaluation.augmentation import AugmentationReport, Candidate, compare_trainings
from progsmith.evaluation.mapping import NAMING_OF_SUITES, check_seeds
from progsmith.evaluation.timings import STATIC_COLUMNS, TimingRow, Timings, read_timings, suites_of
from progsmith.extras import needing
from progsmith.formats.corpus_records import CorpusProgram
from progsmith.formats.samples import read_folder
from progsmith.languages import get_language
from progsmith.languages.protocol import Fingerprint
from progsmith.models.bundle import Model
from progsmith.pipeline.dataset import DatasetRequest, measure_dataset
from progsmith.pipeline.inputs import mined
from progsmith.pipeline.jobs import load_model, sample
from progsmith.progress import Progress
from progsmith.store import atomic_write

logger = logging.getLogger(__name__)

_MINED_FOR_EACH, _UNSTEERED_FOR_EACH = 2, 2
"""So many are made for each kernel that is added, so that the seeds add different ones."""


def evaluate_augmentation(
    benchmarks: Path,
    sources: Sequence[str],
    out: Path,
    *,
    model: Path | None,
    count: int,
    seeds: Sequence[int],
    request: DatasetRequest,
    settings: Settings,
    progress: Progress,
) -> AugmentationReport:
    """Add `count` kernels to the benchmarks: from the sources, or from the model in two ways."""
    check_seeds(seeds)
    estimates.check_destination(predictions := out / "predictions.csv")
    with needing("evaluate", "the evaluation"):
        import sklearn  # noqa: F401 - not to find it missing after the timing
    names = [file.name for file in read_programs([benchmarks], OPENCL_SUFFIXES)]
    suites = dict(zip(names, suites_of(names), strict=True))
    if len(set(suites.values())) < 2:
        raise SourceError(f"{benchmarks} holds one suite; {NAMING_OF_SUITES}")
    if (loaded := load_model(model, settings)).language != "opencl":
        raise SettingsError(f"the model is of {loaded.language}, and only OpenCL can be timed")
    request = request.with_devices(settings)
    with mined(benchmarks, "opencl", settings, normalise=False) as corpus:
        humans = list(corpus.programs())
    _write_mined(sources, humans, count * _MINED_FOR_EACH, out / "mined", settings, progress)

    def timed(name: str, path: Path) -> Timings:
        logger.info("Timing the kernels of %s", path)
        measure_dataset([path], out / f"{name}.csv", request, settings, progress)
        return read_timings(out / f"{name}.csv", STATIC_COLUMNS)

    choices, rows = timed("benchmarks", benchmarks)
    seen = {f"{PurePath(p.file).name}-{p.name}" for p in humans if _has_learned(loaded, p)}
    unseen = [replace(row, suite=suites[row.file]) for row in rows if row.benchmark not in seen]
    if len({row.suite for row in unseen}) < 2:
        raise SourceError(
            f"fewer than two suites of {benchmarks} have kernels that run and are new"
        )
    sample(
        loaded, count * _UNSTEERED_FOR_EACH, out / "unsteered", settings=settings, progress=progress
    )
    steering = settings.updated({"sampling.like": benchmarks})
    sample(loaded, len(humans), out / "steered", settings=steering, progress=progress)
    resembled = _resembled_suites(out / "steered", suites)
    candidates = {
        name: _kernels(timed(name, out / name).rows, resembled if name == "steered" else {})
        for name in ("mined", "unsteered", "steered")
    }
    report = compare_trainings(
        Timings(choices, unseen), candidates, count, seeds, predictions, progress
    )
    return replace(report, seen=sorted(seen & {row.benchmark for row in rows}))


def _entry_points(program: CorpusProgram) -> list[Fingerprint]:
    return [f for f in get_language("opencl").fingerprints(program.text) if f.is_entry_point]


def _has_learned(model: Model, program: CorpusProgram) -> bool:
    return any(model.novelty.has_near_copy(each.grams) for each in _entry_points(program))


def _write_mined(
    sources: Sequence[str],
    humans: Sequence[CorpusProgram],
    count: int,
    folder: Path,
    settings: Settings,
    progress: Progress,
) -> None:
    """Choose kernels at random that are no near copies of a benchmark, or of each other."""
    corpus = build_corpus(sources, settings, progress)
    if corpus.language != "opencl":
        raise SourceError(f"the mined programs are {corpus.language}, and only OpenCL can be timed")
    programs, index = list(corpus.programs()), NearCopyIndex()
    for function in (each for program in humans for each in _entry_points(program)):
        index.add(function.grams)
    random.Random(settings.seed).shuffle(programs)
    chosen: dict[Path, str] = {}
    for program in programs:
        functions = _entry_points(program) if len(chosen) < count else []
        if functions and all(index.find_near_copy(each.grams) is None for each in functions):
            index.add(functions[-1].grams)
            chosen[folder / f"{program.sha256[:12]}.cl"] = program.text
    if not chosen:
        raise SourceError("every mined kernel is a near copy of a benchmark")
    if set(folder.glob("*")) - chosen.keys():
        raise SettingsError(f"{folder} holds other kernels than this run would; name another --out")
    for path, text in chosen.items():
        with atomic_write(path) as temporary:
            temporary.write_text(text, encoding="utf-8")


def _resembled_suites(folder: Path, suites: Mapping[str, str]) -> dict[str, frozenset[str]]:
    """A manifest names a target by its file without the folder, which several suites may have."""
    by_name = defaultdict(set)
    for file, suite in suites.items():
        by_name[PurePath(file).name].add(suite)
    return {
        facts["file"]: frozenset(by_name.get(facts["target"].partition(":")[0], suites.values()))
        for _, facts in read_folder(folder)
    }


def _kernels(rows: Sequence[TimingRow], resembled: Mapping[str, frozenset[str]]) -> list[Candidate]:
    by_file = defaultdict(list)
    for row in rows:
        by_file[PurePath(row.file).name].append(row)
    return [Candidate(own, resembled.get(file, frozenset())) for file, own in by_file.items()]
