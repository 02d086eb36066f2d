"""Exports kernels as benchmarks: finds their launches on a device, and writes each with a host."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path, PurePath
from typing import NamedTuple

from progsmith.analysis.inputs import OPENCL_SUFFIXES
from progsmith.config import Settings
from progsmith.config.unused import warn_unused
from progsmith.contracts.contract import Contract
from progsmith.errors import SettingsError, SourceError
from progsmith.execution import KernelFile, Launch, read_kernel_files
from progsmith.execution.batches import Job
from progsmith.execution.jobs import read_launches, sized_jobs, warn_of_unused_scalars
from progsmith.execution.recording import RecordedKernel, record
from progsmith.execution.testbed import MOST_BATCH, Testbed
from progsmith.export.common_files import KERNEL_FILES, Language, common_files
from progsmith.export.folder import ExportReport, check_output, write
from progsmith.export.functions import export_c
from progsmith.export.host import host_program, obstacle
from progsmith.export.kernels import NoCounterpart, contract_of, translated
from progsmith.export.names import unused_name
from progsmith.progress import Progress
from progsmith.store import walk
from progsmith.workers import Pool, WorkerLost, results_of

_MOST_NAME = 100


class _Found(NamedTuple):
    file: str
    job: Job
    kernel: RecordedKernel
    is_alone: bool
    """Whether its file has no other kernel."""


def export_programs(
    paths: Sequence[Path],
    language: Language,
    out: Path,
    *,
    scalars: Mapping[str, float],
    launches: Sequence[Path],
    settings: Settings,
    progress: Progress,
) -> ExportReport:
    """C files count only where there is no kernel, since a kernel often lies beside its host."""
    functions = [path for path in paths if _holds_only_c(path)]
    if functions and language != "c":
        raise SettingsError(f"{functions[0]} holds C functions, which can be exported only as c")
    if functions and len(functions) < len(paths):
        raise SourceError(f"{functions[0]} holds C functions; export them apart from kernels")
    if functions:
        unread = ("execution", "corpus", "seed", "workers", "work_dir", "--scalar", "--launch")
        warn_unused("C functions are exported with their inputs, and run on no device", *unread)
        return export_c(paths, out, progress)
    if settings.execution.build_options:
        raise SettingsError("a benchmark has no execution.build_options; define macros with -D")
    shared = common_files(language)
    check_output(out, shared["Makefile"])
    given = [launch for path in launches for launch in read_launches(path)]
    files, report = list(read_kernel_files(paths, settings.corpus)), ExportReport(out)
    taken, used = {"common", "build", "objects", "Makefile"}, list[Launch]()
    with Pool(settings.workers, timeout_seconds=settings.corpus.timeout_seconds) as pool:
        files = list(_with_contracts(files, pool, settings, progress))
        sizes = settings.execution.sizes
        jobs = sized_jobs(files, settings.seed, sizes, scalars=scalars, launches=given)
        for wave in _recorded(files, jobs, settings, progress):
            used += (launch for each in wave for launch in each.kernel.checksums)
            texts = _kernel_texts(wave, language, pool, settings)
            for (file, job, kernel, is_alone), text in zip(wave, texts, strict=True):
                if not isinstance(text, str):
                    report.left_out[file if is_alone else f"{file}:{kernel.name}"] = str(text)
                    continue
                name = _fresh_name(PurePath(file).stem + f"-{kernel.name}" * (not is_alone), taken)
                contract = job.contract if kernel.is_proved else None
                tolerance = settings.execution.tolerance
                host = host_program(
                    name, kernel.checksums, contract, kernel.build_options, tolerance
                )
                own = {f"{name}/{KERNEL_FILES[language]}": text, f"{name}/host.c": host}
                for path, content in (own if report.exported else shared | own).items():
                    write(out / path, content)
                report.exported += 1
    warn_of_unused_scalars(scalars, used)
    return report


def _holds_only_c(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix == ".c"
    has_kernels = any(name.lower().endswith(OPENCL_SUFFIXES) for name, _ in walk(path))
    return not has_kernels and any(path.glob("*.c"))


def _with_contracts(
    files: Sequence[KernelFile], pool: Pool, settings: Settings, progress: Progress
) -> Iterator[KernelFile]:
    """A contract gives a benchmark every size, where a search gives it only a few."""
    unproved = [(file.text, settings.corpus) for file in files if not file.contract]
    found = enumerate(results_of(pool, contract_of, unproved), 1)
    for file in files:
        if not file.contract:
            done, contract = next(found)
            progress("Proving kernels", done, len(unproved))
            if isinstance(contract, Contract):
                file = replace(file, launch=None, contract=contract)
        yield file


def _recorded(
    files: Sequence[KernelFile], jobs: Sequence[Job], settings: Settings, progress: Progress
) -> Iterator[list[_Found]]:
    size = MOST_BATCH * settings.workers
    with closing(Testbed(settings, settings.execution.device)) as testbed:
        if not testbed.device.is_timed:
            raise SettingsError(f"{testbed.device.name} is a simulator, and too slow for this")
        for start in range(0, len(files), size):
            progress("Exporting", start, len(files))
            wave = jobs[start : start + size]
            yield [
                _Found(file.name, job, kernel, len(kernels) == 1)
                for file, job, kernels in zip(
                    files[start:], wave, record(testbed, wave), strict=False
                )
                for kernel in kernels
            ]
    progress("Exporting", len(files), len(files))


def _kernel_texts(
    wave: Sequence[_Found], language: Language, pool: Pool, settings: Settings
) -> Iterator[str | NoCounterpart]:
    reasons = [_reason_against(kernel, language) for _, _, kernel, _ in wave]
    wanted = [each for each, reason in zip(wave, reasons, strict=True) if not reason]
    texts: Iterator[str | NoCounterpart | WorkerLost] = (job.text for _, job, _, _ in wanted)
    if language != "opencl":
        calls = [(job.text, kernel.name, language, settings.corpus) for _, job, kernel, _ in wanted]
        texts = results_of(pool, translated, calls)
    for reason in reasons:
        text = NoCounterpart(reason) if reason else next(texts)
        yield NoCounterpart(f"the compiler {text}") if isinstance(text, WorkerLost) else text


def _reason_against(kernel: RecordedKernel, language: Language) -> str:
    if kernel.failure:
        return ", ".join(filter(None, [kernel.failure.outcome, kernel.failure.detail]))
    return obstacle(kernel.checksums, language)


def _fresh_name(wish: str, taken: set[str]) -> str:
    """Give a name that `make` and a shell take as it is."""
    stem = re.sub(r"[^A-Za-z0-9_.+-]+", "_", wish).lstrip(".+-")[:_MOST_NAME] or "kernel"
    taken.add(name := unused_name(stem, taken))
    return name
