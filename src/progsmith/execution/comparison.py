"""Times kernels under several choices, on this machine and with the same launches.

A machine's speed drifts, so the choices take turns. In each round every one of them times each
launch briefly, and a launch stays in the rounds until all its times have settled.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import count

from progsmith.config import Settings
from progsmith.contracts.launch import Launch
from progsmith.errors import SettingsError
from progsmith.execution.batches import CheckedFile, CheckedKernel, Job
from progsmith.execution.choices import Choice
from progsmith.execution.measurements import Measurement
from progsmith.execution.outcomes import Failure, Outcome, Verdict, failure_of
from progsmith.execution.running import Timing
from progsmith.execution.testbed import LEAST_BATCH, Testbed, batches_for

_LEAST_ROUNDS, _MOST_ROUNDS = 5, 9
_LEAST_LONG_ROUNDS, _ENOUGH_SECONDS = 3, 0.3
"""A launch stops early once each choice has, on average, run it for so long."""

Build = tuple[str, str]
"""A device and its build options. Choices that differ only in the work-group share them."""
Checked = dict[Build, list[CheckedFile]]


@dataclass(frozen=True)
class MeasuredLaunch:
    launch: Launch
    note: str
    """Why it is smaller than was asked, if it is."""
    measurements: Sequence[Measurement]
    """One for each choice."""


@dataclass
class MeasuredKernel:
    name: str
    failures: list[Failure | None]
    """The first failure under each choice."""
    launches: list[MeasuredLaunch] = field(default_factory=list)


MeasuredFile = list[MeasuredKernel]


class Comparison:
    def __init__(self, settings: Settings, choices: Sequence[Choice]) -> None:
        self._choices, self._workers = choices, settings.workers
        self._least_runs = settings.execution.runs
        self._testbeds: dict[Build, Testbed] = {}
        with ExitStack() as stack:
            for device, options in dict.fromkeys(map(_build, choices)):
                own = settings.updated({"execution.build_options": options})
                self._testbeds[device, options] = testbed = Testbed(own, device)
                stack.callback(testbed.close)
            self._require_comparable()
            self._stack = stack.pop_all()
        self.devices = [self._testbeds[_build(choice)].device.name for choice in choices]
        """The name of each choice's device."""
        self.files_at_once = LEAST_BATCH * settings.workers

    def close(self) -> None:
        self._stack.close()

    def measure(self, waves: Iterable[Sequence[Job]]) -> Iterator[list[MeasuredFile]]:
        return (self.time(self.check(jobs)) for jobs in waves)

    def check(self, jobs: Sequence[Job]) -> Checked:
        """The first device derives the launches, within the limits of all. The others replay."""
        peers = tuple(testbed.device for testbed in self._testbeds.values())
        groups = tuple(dict.fromkeys(c.work_group for c in self._choices if c.work_group))
        jobs = [replace(job, peers=peers, work_groups=groups) for job in jobs]
        results: dict[object, list[CheckedFile]] = {}
        checked: Checked = {}
        for build, testbed in self._testbeds.items():
            # The check runs on one thread, so devices that differ only in threads share it.
            if (key := (testbed.device.address.serial(), build[1])) not in results:
                futures = list(map(testbed.check, batches_for(self._workers, jobs)))
                results[key] = [kernels for future in futures for kernels in future.result()]
            if not checked:
                jobs = list(map(_replay, jobs, results[key]))
            checked[build] = results[key]
        return checked

    def time(self, checked: Checked) -> list[MeasuredFile]:
        """Time the kernels that passed everywhere."""
        files: list[MeasuredFile] = []
        trials: list[_Trial] = []
        timed: Checked = {build: [] for build in checked}
        for n, derived in enumerate(next(iter(checked.values()))):
            files.append([])
            for own in timed.values():
                own.append([])
            for kernel in derived:
                found = {build: _same(kernel, each[n]) for build, each in checked.items()}
                failures = [failure_of(found[_build(choice)].verdict) for choice in self._choices]
                files[n].append(measured := MeasuredKernel(kernel.verdict.kernel, failures))
                if not any(failures):
                    trials += [_Trial(n, kernel, each, measured) for each in kernel.launches]
                    for build, own in timed.items():
                        own[n].append(replace(kernel, source=found[build].source))
        if trials:
            self._run_rounds(timed, trials)
        for trial in trials:
            if not trial.has_failed:
                note, times = trial.kernel.launches[trial.launch], self._measurements(trial)
                trial.result.launches.append(MeasuredLaunch(trial.launch, note, times))
        return files

    def _run_rounds(self, timed: Checked, trials: Sequence["_Trial"]) -> None:
        with ExitStack() as stack:
            timers = {
                build: stack.enter_context(testbed.timing_in_rounds(timed[build]))
                for build, testbed in self._testbeds.items()
            }
            for rounds in count(1):
                for index, choice in enumerate(self._choices):
                    live = [(t, (t.file, t.launch_for(choice))) for t in trials if not t.has_failed]
                    results = timers[_build(choice)]({place for _, place in live})
                    for trial, place in live:
                        trial.add(index, results[place])
                if not (trials := [t for t in trials if not self._is_done(t, rounds)]):
                    return

    def _is_done(self, trial: "_Trial", rounds: int) -> bool:
        if trial.has_failed:
            return True
        if any(sum(map(len, own)) < self._least_runs for own in trial.rounds.values()):
            return False
        if rounds >= _MOST_ROUNDS:
            return True
        if trial.seconds > _ENOUGH_SECONDS * len(self._choices):
            return rounds >= _LEAST_LONG_ROUNDS
        return rounds >= _LEAST_ROUNDS and all(m.has_settled for m in self._measurements(trial))

    def _measurements(self, trial: "_Trial") -> list[Measurement]:
        """On one device the transfers are the same for every choice, and would only add noise."""
        with_transfers = len(set(self.devices)) > 1
        return [Measurement.of(own, with_transfers=with_transfers) for own in trial.rounds.values()]

    def _require_comparable(self) -> None:
        seen: dict[Build, str] = {}
        for (asked, options), testbed in self._testbeds.items():
            name = testbed.device.name
            if not testbed.device.is_timed:
                raise SettingsError(f"{name} is a simulator, which cannot be timed")
            if (other := seen.setdefault((name, options), asked)) != asked:
                raise SettingsError(f"{other!r} and {asked!r} are the same device, {name}")


@dataclass
class _Trial:
    """Collects the rounds of one launch, by the indices of the choices."""

    file: int
    kernel: CheckedKernel
    launch: Launch
    result: MeasuredKernel
    rounds: dict[int, list[list[Timing]]] = field(default_factory=dict)
    seconds: float = 0
    has_failed: bool = False

    def launch_for(self, choice: Choice) -> Launch:
        size = choice.work_group
        return self.kernel.regrouped[self.launch][size] if size else self.launch

    def add(self, index: int, result: list[Timing] | Failure) -> None:
        if isinstance(result, Failure):
            self.has_failed = True
            self.result.failures[index] = self.result.failures[index] or result
        else:
            self.rounds.setdefault(index, []).append(result)
            self.seconds += sum(each.kernel_ns + each.transfer_ns for each in result) / 1e9


def _build(choice: Choice) -> Build:
    return choice.device, choice.build_options


def _replay(job: Job, derived: CheckedFile) -> Job:
    launches = tuple(kernel.verdict.launch for kernel in derived if kernel.verdict.launch)
    return Job(job.text, launches, contract=job.contract if launches == job.launches else None)


def _same(kernel: CheckedKernel, others: CheckedFile) -> CheckedKernel:
    """Find the kernel's result on another device, or that of its whole file."""
    name = kernel.verdict.kernel
    absent = CheckedKernel(Verdict(Outcome.NO_KERNELS_IN_PROGRAM)) if name else kernel
    return next((other for other in others if other.verdict.kernel in (name, "")), absent)
