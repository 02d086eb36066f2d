"""Gives the sampler what other stages have: targets to steer towards, and the driver."""

import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from progsmith.config import Settings
from progsmith.contracts.contract import Contract
from progsmith.errors import SettingsError
from progsmith.formats.samples import new_output
from progsmith.formats.samples_note import SamplesNote
from progsmith.languages import Language
from progsmith.languages.inspection import Probe, Review
from progsmith.models.bundle import Model
from progsmith.models.pretrained.network import PretrainedNetwork
from progsmith.models.pretrained.prompted import PromptedModel
from progsmith.observers import Observer
from progsmith.pipeline.prompting import fine_tuned_model
from progsmith.pipeline.targets import read_targets
from progsmith.progress import Progress
from progsmith.sampling import Run, SampleReport, Targets, Variation, sample_in_rounds
from progsmith.training import pick_device
from progsmith.workers import join_cluster

if TYPE_CHECKING:
    from progsmith.execution import Driver

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _DriverCheck:
    driver: "Driver"

    @property
    def probes(self) -> Sequence[Probe]:
        from progsmith.execution.screening import screened

        return (screened,)

    def submit(self, reviews: Sequence[Review]) -> Callable[[], list[Run]]:
        contracts = [
            Contract.from_json(each.proof["contract"]) if each.proof else None for each in reviews
        ]
        wait = self.driver.check([each.text for each in reviews], contracts=contracts)

        def runs() -> list[Run]:
            return [
                Run(
                    verdict.passed,
                    verdict.outcome,
                    {
                        "outcome": verdict.outcome,
                        "launch": verdict.launch and verdict.launch.to_json(),
                    },
                )
                for verdict in wait()
            ]

        return runs


@dataclass(frozen=True)
class Sampler:
    settings: Settings
    targets: Targets | None
    open_run_check: Callable[[Settings], AbstractContextManager[_DriverCheck]] | None
    variation: Variation | None = None

    def sample(
        self,
        model: Model | PromptedModel,
        count: int | None,
        out: Path | None,
        observers: Sequence[Observer],
        progress: Progress,
    ) -> SampleReport:
        if not (out or observers):
            with new_output() as folder:
                logger.info("Writing into the new folder %s", folder)
                return self.sample(model, count, folder, observers, progress)
        rounds = self.rounds(model, count, out, observers, progress)
        try:
            while True:
                next(rounds)
        except StopIteration as end:
            report: SampleReport = end.value
            return report

    def rounds(
        self,
        model: Model | PromptedModel,
        count: int | None,
        out: Path | None,
        observers: Sequence[Observer],
        progress: Progress,
    ) -> Generator[None, None, SampleReport]:
        if isinstance(model, Model) and isinstance(model.network, PretrainedNetwork):
            model = fine_tuned_model(model, self.settings)
        if out:
            self._leave_note(model, out)
        return sample_in_rounds(
            *(model, count, out, self.settings, pick_device, progress),
            observers=observers,
            targets=self.targets,
            variation=self.variation,
            open_run_check=self.open_run_check,
        )

    def _leave_note(self, model: Model | PromptedModel, out: Path) -> None:
        """Samples lie outside the work directory. The note is how the dashboard finds them."""
        note = SamplesNote(
            folder=out.resolve(),
            language=model.language,
            run=model.training.get("run"),
            corpus=model.training.get("corpus"),
            sampling=self.settings.sampling.model_dump(mode="json", exclude_defaults=True),
        )
        try:
            note.write(self.settings.work_dir)
        except OSError as error:
            logger.debug("the dashboard will not list %s: %s", out, error)


@contextmanager
def open_sampler(language: Language, settings: Settings) -> Iterator[Sampler]:
    """Bad targets or a missing device show here, which `run` does before it trains."""
    if settings.cluster:
        join_cluster(settings)
    like = settings.sampling.like
    targets = read_targets(like.expanduser(), language, settings) if like else None
    if not settings.sampling.runnable:
        yield Sampler(settings, targets, None)
        return
    if language.name != "opencl":
        raise SettingsError(f"only OpenCL can be run, and the model is of {language.name}")
    if settings.cluster:  # Each Ray worker runs its own samples.
        yield Sampler(settings, targets, _open_run_check)
        return
    with _open_run_check(settings) as check:
        yield Sampler(settings, targets, lambda _: nullcontext(check))


@contextmanager
def _open_run_check(settings: Settings) -> Iterator[_DriverCheck]:
    from progsmith.execution import Driver

    with Driver(settings) as driver:
        logger.info("Kernels are run on %s", driver.device_name)  # fails now if there is none
        yield _DriverCheck(driver)
