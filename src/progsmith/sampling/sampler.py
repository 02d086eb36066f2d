"""Puts a sampling run together from its parts, and reports on it."""

import logging
import math
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from pathlib import Path

import torch

from progsmith.config import SamplingSettings, Settings
from progsmith.config.identity import identity_of
from progsmith.contracts.proving import PROVERS
from progsmith.languages import get_language
from progsmith.languages.inspection import describe
from progsmith.models.bundle import Model
from progsmith.models.pretrained.prompted import PromptedModel
from progsmith.observers import Observer
from progsmith.progress import Progress
from progsmith.sampling.distributed import DistributedLoop
from progsmith.sampling.emitter import open_emitter
from progsmith.sampling.filters import Filters
from progsmith.sampling.infilling.variants import Variation
from progsmith.sampling.ledger import Ledger
from progsmith.sampling.loop import SamplingLoop
from progsmith.sampling.loop_factory import LoopFactory
from progsmith.sampling.prompts import with_expanded_prompt
from progsmith.sampling.rejections import RejectionLog
from progsmith.sampling.report import SampleReport
from progsmith.sampling.running import OpenRunCheck
from progsmith.sampling.steering import Targets
from progsmith.store import digest_of
from progsmith.syntax.lexer import lex

logger = logging.getLogger(__name__)

_PREPARING = "Loading the sampler (compiled on first use)"


def sample_in_rounds(
    model: Model | PromptedModel,
    count: int | None,
    out: Path | None,
    settings: Settings,
    pick_device: Callable[[str], torch.device],
    progress: Progress,
    *,
    observers: Sequence[Observer] = (),
    targets: Targets | None = None,
    variation: Variation | None = None,
    open_run_check: OpenRunCheck | None = None,
) -> Generator[None, None, SampleReport]:
    """Emit programs until `out` holds `count`, or an observer has had enough.

    It yields after each round, so that a caller can take what the observers have got so far.
    """
    language, prompt = get_language(model.language, settings), settings.sampling.prompt
    sampling = with_expanded_prompt(language, model.vocabulary, settings)
    sampling = _with_defaults(sampling, model, is_checked=bool(settings.text.check))
    settings = settings.model_copy(update={"sampling": sampling})
    run = _identity(model, settings, prompt, targets, variation)
    factory = LoopFactory(settings, count, targets, open_run_check, prompt, variation)
    progress(_PREPARING, 0, 1)
    opening: AbstractContextManager[SamplingLoop | DistributedLoop]
    if isinstance(model, PromptedModel):
        opening = factory.open_pausing_loop(model, pick_device(settings.device))
    elif settings.cluster:
        opening = closing(DistributedLoop(factory, model))
    else:
        opening = factory.open_loop(model, pick_device(settings.device))
    with opening as loop, open_emitter(out, observers, count, language.suffix, run) as emitter:
        progress(_PREPARING, 1, 1)
        started = time.perf_counter()
        filters = Filters(language, model.novelty, sampling)
        for text, entry in emitter.earlier_programs():
            filters.remember(replace(describe(language, text, None), ir=entry.ir))
        if emitter.count > emitter.wanted:
            logger.warning("%s already holds %d programs; all are kept", out, emitter.count)
        prover, in_order = PROVERS.get(language.name), isinstance(model, Model)
        ledger = Ledger(emitter, filters, model.novelty, sampling, prover, in_order)
        losses = RejectionLog(ledger, loop.stats)
        with losses.when_stopped():
            while not emitter.is_done:
                loop.run_round(ledger)
                if count:
                    progress("Sampling", emitter.count, count)
                losses.log_if_due()
                yield
        seconds = time.perf_counter() - started
    compile_rate = loop.stats.compiled_at_once / max(ledger.started, 1)
    return SampleReport(
        out=out,
        emitted=emitter.count,
        resumed=emitter.count - ledger.emitted,
        tokens_generated=loop.stats.tokens_generated,
        tokens_emitted=ledger.tokens_emitted,
        first_try_compile_rate=compile_rate if sampling.compiles else math.nan,
        seconds=seconds,
        rewinds=loop.stats.faults.total(),
        funnel=ledger.funnel(),
        losses=ledger.losses(),
        example=ledger.example,
        run_outcomes=dict(loop.stats.run_outcomes.most_common()),
        target_distances=ledger.target_distances,
    )


def _with_defaults(
    sampling: SamplingSettings, model: Model | PromptedModel, is_checked: bool
) -> SamplingSettings:
    """Fill in what was left unset, where the defaults are meant for typed tokens."""
    if isinstance(model, PromptedModel):
        return sampling.for_a_pretrained_model(model.language)
    if sampling.has_holes and "max_tokens" not in sampling.model_fields_set:
        sampling = sampling.with_room_for(len(lex(sampling.prompt)))
    if model.training.get("reinforcement_rounds") and not is_checked:
        sampling = sampling.for_a_reinforced_model()
    if model.vocabulary.kind == "subword":
        sampling = sampling.for_unmasked_tokens()
    # A model of a stream has no end token, so unless told otherwise it ends with a block.
    has_an_end = model.network.spec.delimited or sampling.stop_pairs
    if has_an_end or (sampling.stop_length and not sampling.guided):
        return sampling
    has_braces = {"{", "}"} <= model.vocabulary.ids.keys()
    return sampling.model_copy(update={"stop_pairs": (("{", "}"),) * has_braces})


def _identity(
    model: Model | PromptedModel,
    settings: Settings,
    given_prompt: str,
    targets: Targets | None,
    variation: Variation | None,
) -> str:
    """Hash all that decides which programs a run emits."""
    sampling = settings.sampling
    parts = [identity_of(sampling, exclude={"batch_size", "min_acceptance", "like"})]
    if lex(given_prompt) == lex(sampling.prompt):  # as in folders from before it was expanded
        parts[0]["prompt"] = given_prompt
    if settings.text.check and not model.language.startswith("text"):
        parts.append({"check": settings.text.check})
    if targets:
        parts.append(dict(targets.identity))
    if variation:
        parts.append({"originals": [original.text for original in variation.originals]})
    if sampling.runnable:
        parts.append(identity_of(settings.execution))
    return digest_of(model.digest, settings.seed, *parts)[:16]
