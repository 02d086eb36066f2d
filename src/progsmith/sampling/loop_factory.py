"""All that a sampling loop is made from, in this process or on a node of a cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch

from progsmith.config import Settings
from progsmith.contracts.proving import PROVERS
from progsmith.languages import get_language
from progsmith.languages.inspection import Probe, inspect
from progsmith.languages.text.checked import with_check_command
from progsmith.models.bundle import Model
from progsmith.sampling.batch import Batch, length_limit
from progsmith.sampling.filters import Filters
from progsmith.sampling.loop import SamplingLoop
from progsmith.sampling.prompts import check_prompt
from progsmith.sampling.review import Reviewer
from progsmith.sampling.running import OpenRunCheck, RunCheck
from progsmith.sampling.steering import FeatureBias, Targets, TargetSearch
from progsmith.tidying.tidier import Tidier

DEFAULT_SLOTS = {"cpu": 256, "cuda": 2048}
_MOST_TOKENS_PER_SLOT = 8192  # on average: with a higher limit there are fewer slots


@dataclass(frozen=True)
class LoopFactory:
    settings: Settings
    count: int | None
    """About how many programs this loop is to give."""
    targets: Targets | None
    open_run_check: OpenRunCheck | None

    @contextmanager
    def open_loop(self, model: Model, device: torch.device) -> Iterator[SamplingLoop]:
        settings, targets, vocabulary = self.settings, self.targets, model.vocabulary
        sampling, language = settings.sampling, get_language(model.language, settings)
        slots = self.slots(model, device.type)
        filters = Filters(language, model.novelty, sampling, targets.functions if targets else ())
        is_biased = targets and vocabulary.kind == "typed"
        bias = FeatureBias(vocabulary.labels, slots) if is_biased else None
        with ExitStack() as stack:
            enter = stack.enter_context
            run_check = enter(self.open_run_check(settings)) if self.open_run_check else None
            prover = PROVERS.get(language.name) if sampling.proves else None
            probes = _probes(targets, None if prover else run_check)
            checked = with_check_command(language, settings)
            needs_tree = sampling.tidies or sampling.refuses_flaws or prover
            inspector = (
                Tidier(sampling, prover.prove if prover else None) if needs_tree else inspect
            )
            reviewer = enter(
                Reviewer(checked, settings.workers, probes, sampling.compiles, inspector)
            )
            check_prompt(vocabulary, sampling, reviewer, delimited=model.network.spec.delimited)
            batch = enter(Batch(model.network, vocabulary, sampling, slots, device, bias))
            search, attempts = None, sampling.like_attempts
            if targets:
                search = TargetSearch(targets, attempts, batch, bias, vocabulary, language)
            yield SamplingLoop(batch, reviewer, filters, settings, search, run_check)

    def slots(self, model: Model, device_type: str) -> int:
        sampling, most = self.settings.sampling, DEFAULT_SLOTS[device_type]
        limit = length_limit(model.network, model.vocabulary, sampling)
        room = most * _MOST_TOKENS_PER_SLOT // limit
        return sampling.batch_size or max(min(most, room, 32 + 2 * (self.count or 0)), 1)


def _probes(targets: Targets | None, run_check: RunCheck | None) -> list[Probe]:
    probes = list(run_check.probes) if run_check else []
    if targets:
        from progsmith.analysis.features.measuring import with_counts

        probes.append(with_counts)
    return probes
