"""The sampling loop: decode, have the compiler check, rewind or accept, and refill."""

import logging
import time
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

import torch

from progsmith.config import Settings
from progsmith.languages import get_language
from progsmith.languages.inspection import Review, describe
from progsmith.languages.protocol import Problem
from progsmith.models.bundle import Model
from progsmith.progress import Progress
from progsmith.sampling.batch import Batch
from progsmith.sampling.filters import Filters, Loss
from progsmith.sampling.ledger import Candidate, Ledger
from progsmith.sampling.output import open_output
from progsmith.sampling.prompts import check_prompt
from progsmith.sampling.report import SampleReport
from progsmith.sampling.review import Reviewer
from progsmith.store import digest_of

logger = logging.getLogger(__name__)

# Samples that end in one round are checked during the next, and collected at its end. Counting
# in steps, not seconds, keeps a seeded run the same however long the compiler takes.
STEPS_PER_ROUND = 32
DEFAULT_SLOTS = {"cpu": 256, "cuda": 2048}
_PREPARING = "Loading the sampler (compiled on first use)"


def sample_programs(
    model: Model,
    count: int,
    out: Path,
    settings: Settings,
    device: torch.device,
    progress: Progress,
) -> SampleReport:
    """Fill `out` up to `count` programs."""
    sampling, language = settings.sampling, get_language(model.language, settings)
    shaping = sampling.model_dump(mode="json", exclude={"batch_size", "min_acceptance"})
    run = digest_of(model.digest, settings.seed, shaping)[:16]
    slots = sampling.batch_size or min(DEFAULT_SLOTS[device.type], 32 + 2 * count)
    filters = Filters(language, model.memory, sampling)
    progress(_PREPARING, 0, 1)
    with Reviewer(language, settings.workers) as reviewer:
        check_prompt(model.vocabulary, sampling, reviewer)
        with (
            open_output(out, language.suffix, run) as output,
            Batch(
                model.network, model.vocabulary, model.memory.runs, sampling, slots, device
            ) as batch,
        ):
            progress(_PREPARING, 1, 1)
            started = time.perf_counter()
            for text in output.earlier_programs():
                filters.admit(describe(language, text, None))
            if output.count > count:
                logger.warning("%s already holds %d programs; all are kept", out, output.count)
            ledger = Ledger(output, filters, model.memory, count, sampling.min_acceptance)
            loop = _Loop(batch, slots, reviewer, filters, ledger, settings)
            while not ledger.is_done:
                loop.run_round()
                progress("Sampling", output.count, count)
            seconds = time.perf_counter() - started
    return SampleReport(
        out=out,
        emitted=output.count,
        resumed=output.count - ledger.emitted,
        tokens_generated=batch.tokens_generated,
        tokens_emitted=ledger.tokens_emitted,
        first_try_compile_rate=loop.compiled_at_once / max(ledger.started, 1),
        seconds=seconds,
        rewinds=loop.rewinds,
        funnel=ledger.funnel(),
        losses=ledger.losses(),
        example=ledger.example,
    )


@dataclass
class _Sample:
    number: int
    slot: int
    spelling: Sequence[str] = ()
    rewound_to: list[int] = field(default_factory=list)


class _Loop:
    def __init__(
        self,
        batch: Batch,
        slots: int,
        reviewer: Reviewer,
        filters: Filters,
        ledger: Ledger,
        settings: Settings,
    ) -> None:
        self._batch, self._reviewer, self._filters, self._ledger = batch, reviewer, filters, ledger
        self._seed, self._settings = settings.seed, settings.sampling
        self._language = reviewer.language
        self._free = list(reversed(range(slots)))
        self._samples: dict[int, _Sample] = {}
        self._in_review: list[_Sample] = []
        self._reviews: Callable[[], list[Review]] = list
        self.compiled_at_once = self.rewinds = 0

    def run_round(self) -> None:
        while self._free and self._ledger.wants_more():
            sample = _Sample(self._ledger.open(), self._free.pop())
            self._samples[sample.slot] = sample
            self._batch.start(sample.slot, self._seed, sample.number)
        stopped = [
            self._samples[slot] for _ in range(STEPS_PER_ROUND) for slot in self._batch.step()
        ]
        ended = [sample for sample in stopped if self._is_ready_for_review(sample)]
        reviews = self._reviewer.submit(["".join(sample.spelling) for sample in ended])
        for sample, review in zip(self._in_review, self._reviews(), strict=True):
            self._judge(sample, review)
        self._in_review, self._reviews = ended, reviews

    def _is_ready_for_review(self, sample: _Sample) -> bool:
        """If the sample stopped without ending, deal with that instead."""
        batch, settings = self._batch, self._settings
        sample.spelling = batch.spelling(sample.slot)
        if batch.has_ended(sample.slot) or not (settings.guided and settings.require_compile):
            return True
        if batch.is_full(sample.slot):
            self._close(sample, Loss("finished", "cut off at max_tokens"))
        else:
            self._rewind(sample, Problem(sum(map(len, sample.spelling)), "no way to go on"))
        return False

    def _judge(self, sample: _Sample, review: Review) -> None:
        at_once = not sample.rewound_to and self._batch.has_ended(sample.slot)
        self.compiled_at_once += review.compiles and at_once
        if fault := self._filters.fault(review):
            self._rewind(sample, fault)
        else:
            tokens = self._batch.length(sample.slot) - self._batch.opening_length
            candidate = Candidate(review, tokens, len(sample.rewound_to))
            self._close(sample, self._filters.screen(review) or candidate)

    def _rewind(self, sample: _Sample, problem: Problem) -> None:
        """Go back to the faulty statement, and further each time that has been tried twice."""
        if len(sample.rewound_to) >= self._settings.max_rewinds:
            self._close(
                sample, Loss("initialised" if problem.compiles else "compiled", problem.message)
            )
            return
        text, ends = "".join(sample.spelling), list(accumulate(map(len, sample.spelling)))
        offset = self._language.statement_start(text, problem.offset)
        while offset > 0 and sample.rewound_to.count(offset) >= 2:
            offset = self._language.statement_start(text, len(text[:offset].rstrip()) - 1)
        sample.rewound_to.append(offset)
        self.rewinds += 1
        length = min(bisect_right(ends, offset), len(ends) - self._batch.has_ended(sample.slot))
        self._batch.rewind(sample.slot, max(length, self._batch.opening_length))

    def _close(self, sample: _Sample, outcome: Candidate | Loss) -> None:
        self._free.append(sample.slot)
        self._ledger.close(sample.number, outcome)
