"""Reads what `sampling.like` names: kernels, which are mined like a corpus, or a table."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from progsmith.analysis.features.instructions import OPCODE_COLUMNS
from progsmith.analysis.features.profiles import Profile
from progsmith.analysis.features.table import measure_files
from progsmith.analysis.features.vectors import GreweCounts
from progsmith.analysis.inputs import OPENCL_SUFFIXES, ProgramFile, read_programs
from progsmith.config import Settings
from progsmith.errors import SettingsError, SourceError
from progsmith.formats.corpus_records import CorpusProgram
from progsmith.languages import Language
from progsmith.pipeline.inputs import mined
from progsmith.reviewing.targets import cleaned_profile
from progsmith.sampling.steering import Target, Targets, farthest_first
from progsmith.store.tables import TableRow, not_a_kernel, read_table
from progsmith.workers import Pool, WorkerLost, results_of

MAX_COUNT = 1_000_000
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".xlsx", ".ods")


def read_targets(path: Path, language: Language, settings: Settings) -> Targets:
    if language.name != "opencl":
        raise SettingsError(
            f"steering is by features of OpenCL, and the model is of {language.name}"
        )
    if path.name.lower().endswith(_TABLE_SUFFIXES) and not path.is_dir():
        targets = farthest_first(map(_from_row, read_table(path, GreweCounts._fields)), path)
        found = Targets(targets, (), {target.name: target.counts for target in targets})
    else:
        found = _from_kernels(path, language, settings)
    if not found.targets:
        raise SourceError(f"{path} holds no kernel to steer towards")
    return found


def _from_kernels(path: Path, language: Language, settings: Settings) -> Targets:
    """A kernel that compiles but is not fit for a corpus is still a target, by its counts alone."""
    files, programs = list(read_programs([path], OPENCL_SUFFIXES)), list[CorpusProgram]()
    # If it gives no program, each file's fault is reported below.
    with suppress(SourceError), mined(path, language.name, settings, normalise=True) as corpus:
        programs += corpus.programs()
    profiled = list(_profiled(programs, language, settings))
    names = {target.name for target in profiled}
    repaired = {Path(program.file).name for program in programs}
    plain = farthest_first(_as_they_are(files, repaired, settings), path)
    targets = farthest_first([*profiled, *(t for t in plain if t.name not in names)], path)
    texts = [file.text for file in files] + [program.text for program in programs]
    functions = [function for text in texts for function in language.fingerprints(text)]
    # Folders from the first release know their targets by the counts of the unrepaired files.
    return Targets(targets, functions, {target.name: target.counts for target in plain or targets})


def _profiled(
    programs: list[CorpusProgram], language: Language, settings: Settings
) -> Iterator[Target]:
    with Pool(settings.workers, timeout_seconds=settings.corpus.timeout_seconds) as pool:
        clang = settings.corpus.clang
        found = results_of(pool, cleaned_profile, [(language, p.text, clang) for p in programs])
        for program, measured in zip(programs, found, strict=True):
            if measured and not isinstance(measured, WorkerLost):
                yield Target(f"{Path(program.file).name}:{program.name}", *measured)


def _as_they_are(
    files: list[ProgramFile], repaired: set[str], settings: Settings
) -> Iterator[Target]:
    excused = {file.name for file in files if Path(file.name).name in repaired}
    for function in measure_files(files, settings, excused=excused):
        if function.is_kernel:
            yield Target(f"{Path(function.file).name}:{function.name}", Profile(function.counts))


def _from_row(row: TableRow) -> Target:
    opcodes = [column for column in OPCODE_COLUMNS if column in row and row.text(column)]
    counts = {column: row.number(column) for column in (*GreweCounts._fields, *opcodes)}
    if not all(0 <= count <= MAX_COUNT for count in counts.values()):
        raise SourceError(f"{row.path}, line {row.line}: counts must be from 0 to {MAX_COUNT:,}")
    names = [row.text(column) for column in ("benchmark", "file", "kernel") if column in row]
    if names and not any(names):
        raise not_a_kernel(row.path, row.line, "")
    grewe = GreweCounts(*(round(counts[column]) for column in GreweCounts._fields))
    instructions = {column: round(counts[column]) for column in opcodes}
    return Target(":".join(names) or f"line {row.line}", Profile(grewe, None, instructions))
