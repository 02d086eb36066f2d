"""Makes the job of a file, from what its manifest and the user say of its launches."""

import json
import logging
import math
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path, PurePath
from typing import NamedTuple

from progsmith.contracts.contract import Contract
from progsmith.contracts.launch import Launch
from progsmith.errors import FormatError, SettingsError, SourceError
from progsmith.execution.batches import Job
from progsmith.execution.sources import KernelFile
from progsmith.store import decode_text

logger = logging.getLogger(__name__)

_HARMLESS_OPTION = re.compile(r"-(cl-|[gOwW])")
_TEXT = re.compile(r"\S")


class GivenLaunch(NamedTuple):
    launch: Launch
    file: str = ""
    """The file that it is for. Without one, it is for every kernel of its name."""


def job_for(file: KernelFile, seed: int, sizes: tuple[int, ...], *, is_as_proved: bool) -> Job:
    launch, contract = file.launch, file.contract
    if contract and launch and not _is_instance(launch, contract):
        contract = None
    if contract and not is_as_proved:
        launch = contract = None
    if contract and not launch:
        launch = contract.launch(contract.least_n, seed)
    return Job(file.text, (launch,) if launch else (), sizes, contract=contract)


def sized_jobs(
    files: Sequence[KernelFile],
    seed: int,
    sizes: tuple[int, ...],
    *,
    scalars: Mapping[str, float],
    launches: Sequence[GivenLaunch],
    is_as_proved: bool = True,
) -> list[Job]:
    """Ask for launches of each size, but for the kernels whose launches the user gives."""
    if wrong := [name for name, value in scalars.items() if not math.isfinite(value)]:
        raise SettingsError(f"the scalar {wrong[0]} must be a finite number")
    jobs, unused = [], {*scalars, *launches}
    for file in files:
        words = set(re.findall(r"\w+", file.text))
        given = [each for each in launches if _is_for(each, file.name, words)]
        fixed = {name: value for name, value in scalars.items() if name in words}
        unused -= {*given, *fixed}
        if not file.contract or any(r.argument.name in fixed for r in file.contract.requirements):
            file = KernelFile(file.name, file.text)  # A launch that stands alone has one size.
        job = replace(job_for(file, seed, sizes, is_as_proved=is_as_proved), scalars=fixed)
        own = tuple(each.launch for each in given)
        jobs.append(replace(job, launches=own, contract=None) if own else job)
    for each in (*scalars, *launches):
        if each in unused and isinstance(each, str):
            raise SettingsError(f"no kernel has a scalar named {each}")
        if each in unused and isinstance(each, GivenLaunch):
            place = f" in {each.file}" if each.file else ""
            raise SettingsError(f"a launch is for {each.launch.kernel}{place}, and there is none")
    return jobs


def warn_of_unused_scalars(scalars: Iterable[str], launches: Iterable[Launch]) -> None:
    """`sized_jobs` refuses a name only if no text has it, which may be that of something else."""
    passed = {a.name for launch in launches for a in launch.arguments if a.kind == "value"}
    for name in scalars:
        if name not in passed:
            logger.warning("no kernel that ran has a scalar parameter named %s", name)


def read_launches(path: Path) -> list[GivenLaunch]:
    """Read launches, or the lines of `drive --describe` or of a manifest, one after another."""
    try:
        text = decode_text(path.read_bytes())
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from None
    try:
        values = list(_json_values(text))
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{path} is not JSON: {error}") from None
    found = []
    for value in values:
        entry = value if isinstance(value, dict) and "launch" in value else {"launch": value}
        if entry["launch"] is not None:
            launch = Launch.from_json(entry["launch"], str(path))
            found.append(GivenLaunch(launch, str(entry.get("file") or "")))
    if not found:
        raise FormatError(f"{path} holds no launch")
    return found


def keeps_meaning(build_options: str) -> bool:
    """Tell whether the options leave a program as it was proved, and warn if they may not."""
    if other := next(filterfalse(_HARMLESS_OPTION.match, shlex.split(build_options)), None):
        logger.warning("contracts are not used, since %s may change what was proved", other)
    return not other


def _json_values(text: str) -> Iterator[object]:
    decoder, end = json.JSONDecoder(), 0
    while start := _TEXT.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        yield from value if isinstance(value, list) else [value]


def _is_for(given: GivenLaunch, name: str, words: set[str]) -> bool:
    """The two paths may start from different folders."""
    if given.launch.kernel not in words:
        return False
    paths = (reversed(PurePath(each).parts) for each in (given.file, name))
    return all(ours == theirs for ours, theirs in zip(*paths, strict=False))


def _is_instance(launch: Launch, contract: Contract) -> bool:
    return launch == contract.launch(contract.n_for(launch.work_items), launch.seed)
