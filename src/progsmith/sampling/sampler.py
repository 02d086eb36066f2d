"""Puts a sampling run together from its parts, and reports on it."""

import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path

import torch

from progsmith.config import SamplingSettings, Settings
from progsmith.languages import get_language
from progsmith.languages.inspection import Probe, describe
from progsmith.models.bundle import Model
from progsmith.observers import Observer
from progsmith.progress import Progress
from progsmith.sampling.batch import Batch, length_limit
from progsmith.sampling.delivery import open_delivery
from progsmith.sampling.filters import Filters
from progsmith.sampling.ledger import Ledger
from progsmith.sampling.loop import Loop
from progsmith.sampling.prompts import check_prompt
from progsmith.sampling.report import SampleReport
from progsmith.sampling.review import Reviewer
from progsmith.sampling.running import RunCheck
from progsmith.sampling.steering import Search, Targets, Tilt
from progsmith.store import digest_of

logger = logging.getLogger(__name__)

DEFAULT_SLOTS = {"cpu": 256, "cuda": 2048}
_MOST_TOKENS_PER_SLOT = 8192  # on average: with a higher limit there are fewer slots
_PREPARING = "Loading the sampler (compiled on first use)"


def sample_programs(
    model: Model,
    count: int | None,
    out: Path | None,
    settings: Settings,
    device: torch.device,
    progress: Progress,
    *,
    observers: Sequence[Observer] = (),
    targets: Targets | None = None,
    run_check: RunCheck | None = None,
) -> SampleReport:
    """Emit programs until `out` holds `count`, or an observer has had enough."""
    settings = settings.model_copy(update={"sampling": _suited(settings.sampling, model)})
    sampling, vocabulary = settings.sampling, model.vocabulary
    language = get_language(model.language, settings)
    slots = _slots(model, count, sampling, device)
    filters = Filters(language, model.memory, sampling, targets.functions if targets else ())
    tilt = Tilt(vocabulary.labels, slots) if targets and vocabulary.kind == "typed" else None
    run = _identity(model, settings, targets)
    probes = _probes(targets, run_check)
    progress(_PREPARING, 0, 1)
    with Reviewer(language, settings.workers, probes, sampling.compiles) as reviewer:
        check_prompt(vocabulary, sampling, reviewer)
        with (
            Batch(
                model.network, vocabulary, model.memory.runs, sampling, slots, device, tilt
            ) as batch,
            open_delivery(out, observers, count, language.suffix, run) as delivery,
        ):
            progress(_PREPARING, 1, 1)
            started = time.perf_counter()
            for text in delivery.earlier_programs():
                filters.admit(describe(language, text, None))
            if delivery.count > delivery.wanted:
                logger.warning("%s already holds %d programs; all are kept", out, delivery.count)
            ledger = Ledger(delivery, filters, model.memory, sampling)
            search = targets and Search(
                targets, sampling.like_attempts, batch, tilt, vocabulary, language
            )
            loop = Loop(batch, reviewer, filters, ledger, settings, search, run_check)
            while not delivery.is_done:
                loop.run_round()
                if count:
                    progress("Sampling", delivery.count, count)
            seconds = time.perf_counter() - started
    compile_rate = loop.tally.compiled_at_once / max(ledger.started, 1)
    return SampleReport(
        out=out,
        emitted=delivery.count,
        resumed=delivery.count - ledger.emitted,
        tokens_generated=batch.tokens_generated,
        tokens_emitted=ledger.tokens_emitted,
        first_try_compile_rate=compile_rate if sampling.compiles else math.nan,
        seconds=seconds,
        rewinds=loop.tally.rewinds,
        funnel=ledger.funnel(),
        losses=ledger.losses(),
        example=ledger.example,
        run_outcomes=dict(loop.tally.run_outcomes.most_common()),
        target_distances=ledger.target_distances,
    )


def _suited(sampling: SamplingSettings, model: Model) -> SamplingSettings:
    """Fills in what was left unset, where the defaults are meant for typed tokens."""
    if model.vocabulary.kind == "subword":
        sampling = sampling.for_unmasked_tokens()
    # A model of a stream has no end token, so unless told otherwise it ends with a block.
    has_an_end = model.network.spec.delimited or sampling.stop_pairs
    if has_an_end or (sampling.stop_length and not sampling.guided):
        return sampling
    has_braces = {"{", "}"} <= model.vocabulary.ids.keys()
    return sampling.model_copy(update={"stop_pairs": (("{", "}"),) * has_braces})


def _slots(
    model: Model, count: int | None, sampling: SamplingSettings, device: torch.device
) -> int:
    most = DEFAULT_SLOTS[device.type]
    room = most * _MOST_TOKENS_PER_SLOT // length_limit(model.network, model.vocabulary, sampling)
    return sampling.batch_size or max(min(most, room, 32 + 2 * (count or 0)), 1)


def _identity(model: Model, settings: Settings, targets: Targets | None) -> str:
    """All that decides which programs a run emits."""
    sampling = settings.sampling
    parts = [sampling.model_dump(mode="json", exclude={"batch_size", "min_acceptance", "like"})]
    if targets:
        parts.append({target.name: target.counts for target in targets.targets})
    if sampling.runnable:
        parts.append(settings.execution.model_dump(mode="json"))
    return digest_of(model.digest, settings.seed, *parts)[:16]


def _probes(targets: Targets | None, run_check: RunCheck | None) -> list[Probe]:
    probes = list(run_check.probes) if run_check else []
    if targets:
        from progsmith.analysis.features.measuring import with_counts

        probes.append(with_counts)
    return probes
