"""The sampling loop: decode, have the compiler check, rewind or accept, and refill."""

import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Protocol

from progsmith.config import Settings
from progsmith.languages.inspection import Review
from progsmith.languages.protocol import Problem
from progsmith.languages.text.checked import Refusal
from progsmith.sampling.batch import Drafts
from progsmith.sampling.filters import Filters
from progsmith.sampling.outcomes import Candidate, Outcome, RejectedSample
from progsmith.sampling.rejections import kind_of
from progsmith.sampling.review import Reviewer
from progsmith.sampling.running import Run, RunCheck
from progsmith.sampling.steering import TargetSearch

_EARLY = 0.8  # of a text that was cut off; a later error may be due only to the cut


@dataclass
class OpenSample:
    number: int
    slot: int
    started_at: float = field(default_factory=time.time)
    spelling: Sequence[str] = ()
    rewound_to: list[int] = field(default_factory=list)
    is_first_try: bool = True
    unproved: Candidate | RejectedSample | None = None


class Numbers(Protocol):
    """Gives out the numbers of samples, and takes their outcomes. See `Ledger`."""

    needs_proofs: bool

    def wants_more(self) -> bool: ...

    def open(self) -> int: ...

    def close(self, number: int, outcome: Outcome) -> None: ...


@dataclass
class LoopStats:
    tokens_generated: int = 0
    compiled_at_once: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    """The rewinds, by reason."""
    run_outcomes: Counter[str] = field(default_factory=Counter)

    def add(self, other: "LoopStats") -> None:
        self.tokens_generated += other.tokens_generated
        self.compiled_at_once += other.compiled_at_once
        self.faults += other.faults
        self.run_outcomes += other.run_outcomes


@dataclass
class SamplingLoop:
    batch: Drafts
    reviewer: Reviewer
    filters: Filters
    settings: Settings
    search: TargetSearch | None
    run_check: RunCheck | None
    stats: LoopStats = field(default_factory=LoopStats)

    def __post_init__(self) -> None:
        self._free = list(reversed(range(self.batch.slots)))
        self._samples: dict[int, OpenSample] = {}
        self._in_review: list[OpenSample] = []
        self._reviews: Callable[[], list[Review]] = list
        self._to_run: list[tuple[OpenSample, Candidate]] = []
        self._running: list[tuple[OpenSample, Candidate]] = []
        self._runs: Callable[[], list[Run]] = list
        self._closed: list[tuple[int, Outcome]] = []

    def run_round(self, ledger: Numbers) -> None:
        while self._free and ledger.wants_more():
            self._start(OpenSample(ledger.open(), self._free.pop()))
        ended = [sample for sample in self._advance() if self._is_ready_for_review(sample)]
        drafts = [self.batch.draft(sample.slot, sample.spelling) for sample in ended]
        reviews = self.reviewer.submit(drafts, probes_doubtful=not ledger.needs_proofs)
        for sample, review in zip(self._in_review, self._reviews(), strict=True):
            self._judge(sample, review, ledger.needs_proofs)
        self._in_review, self._reviews = ended, reviews
        if self.run_check:
            self._exchange_runs(self.run_check)
        for number, outcome in self._closed:
            ledger.close(number, outcome)
        self._closed.clear()

    def _advance(self) -> list[OpenSample]:
        """Take a round's steps, and give the samples that stopped."""
        batch, tokens_before = self.batch, self.batch.tokens_generated
        stopped = [slot for _ in range(batch.steps_per_round) for slot in batch.step()]
        self.stats.tokens_generated += batch.tokens_generated - tokens_before
        return [self._samples[slot] for slot in stopped]

    def _start(self, sample: OpenSample) -> None:
        self._samples[sample.slot] = sample
        self.batch.start(sample.slot, self.settings.seed, sample.number)
        if self.search:
            self.search.start(sample.slot, self.settings.seed, sample.number)

    def _has_ended(self, sample: OpenSample) -> bool:
        return self.batch.ending(sample.slot) in ("end", "balanced")

    def _written(self, sample: OpenSample) -> str:
        """Give the sample's text after the prompt."""
        return "".join(sample.spelling[self.batch.opening_lengths[sample.slot] :])

    def _is_ready_for_review(self, sample: OpenSample) -> bool:
        """Say whether the compiler should see a sample that stopped. If it is stuck, rewind it."""
        settings = self.settings.sampling
        if failure := self.batch.failure(sample.slot):
            self._end_attempt(sample, RejectedSample("finished", failure))
            return False
        sample.spelling = self.batch.spelling(sample.slot)
        if self._has_ended(sample) or not (settings.guided and settings.require_compile):
            return True
        if self.batch.ending(sample.slot) == "length":
            return True  # An early error is the usual reason why it found no end.
        self._rewind(sample, Problem(sum(map(len, sample.spelling)), "no way to go on"))
        return False

    def _judge_cut_off(self, sample: OpenSample, fault: Problem | None) -> None:
        if fault and fault.offset < _EARLY * sum(map(len, sample.spelling)):
            self._rewind(sample, fault)
        else:
            limit = "stop_length" if self.settings.sampling.stop_length else "max_tokens"
            self._end_attempt(sample, RejectedSample("finished", f"cut off at {limit}"))

    def _judge(self, sample: OpenSample, review: Review, needs_proof: bool) -> None:
        at_once = sample.is_first_try and self._has_ended(sample)
        self.stats.compiled_at_once += bool(review.compiles and at_once)
        fault, settings = self.filters.fault(review), self.settings.sampling
        if settings.guided and settings.require_compile and not self._has_ended(sample):
            self._judge_cut_off(sample, fault)
            return
        if fault:
            stage = "flawless" if fault is review.flaw else "traits" * (fault is review.mismatch)
            self._rewind(sample, fault, stage)
            return
        if settings.guided and settings.prompt and not self._written(sample).strip():
            self._end_attempt(sample, RejectedSample("finished", "adds nothing to the prompt"))
            return
        if settings.verbatim:
            review = replace(review, text="".join(sample.spelling))
        candidate = Candidate(
            review,
            *self.batch.token_counts(sample.slot),
            ended_by=self.batch.ending(sample.slot),
            rewinds=len(sample.rewound_to),
            started_at=sample.started_at,
            facts=self.batch.facts(sample.slot, review.text),
        )
        loss = self.filters.screen(review)
        if loss or not (review.doubt and needs_proof):
            self._end_attempt(sample, loss or candidate)
            return
        # One that is steered or run has more ahead of it, so it cannot be taken as it stands.
        is_ready = not (self.search or self.run_check)
        unproved = candidate if is_ready else RejectedSample("proved", review.doubt.message)
        sample.unproved = sample.unproved or unproved
        self._rewind(sample, review.doubt, "proved")

    def _rewind(self, sample: OpenSample, problem: Problem, stage: str = "") -> None:
        """Go back to the faulty statement, and further each time that has been tried twice."""
        sample.is_first_try = False
        language, most = self.reviewer.language, self.settings.sampling.max_rewinds
        text, ends = "".join(sample.spelling), list(accumulate(map(len, sample.spelling)))
        is_in_prompt = 0 < problem.offset < len(text) - len(self._written(sample))
        reason = "in the prompt: " * is_in_prompt + problem.message
        offset = language.statement_start(text, problem.offset)
        # If redrawing a statement has not led to a proof, a new sample is the likelier way to one.
        is_futile = stage == "proved" and (is_in_prompt or offset in sample.rewound_to)
        if is_futile or isinstance(problem, Refusal) or len(sample.rewound_to) >= most:
            stage = stage or ("initialised" if problem.compiles else "compiled")
            self._end_attempt(sample, RejectedSample(stage, reason))
            return
        while offset > 0 and sample.rewound_to.count(offset) >= 2:
            offset = language.statement_start(text, len(text[:offset].rstrip()) - 1)
        sample.rewound_to.append(offset)
        self.stats.faults[kind_of(reason)] += 1
        length = min(bisect_right(ends, offset), len(ends) - self._has_ended(sample))
        self.batch.rewind(sample.slot, max(length, int(self.batch.opening_lengths[sample.slot])))

    def _end_attempt(self, sample: OpenSample, outcome: Candidate | RejectedSample) -> None:
        sample.is_first_try, sample.rewound_to = False, []
        final = self.search.consider(sample.slot, outcome) if self.search else outcome
        if self.run_check and isinstance(final, Candidate):
            self._to_run.append((sample, final))
        elif final:
            self._close(sample, final)

    def _exchange_runs(self, run_check: RunCheck) -> None:
        """Start this round's runs before waiting for the last one's, so that none is idle."""
        runs = run_check.submit([candidate.review for _, candidate in self._to_run])
        for (sample, candidate), run in zip(self._running, self._runs(), strict=True):
            self.stats.run_outcomes[run.outcome] += 1
            if run.passed:
                self._close(sample, replace(candidate, facts={**candidate.facts, **run.facts}))
            elif not (self.search and self.search.try_again(sample.slot)):
                self._close(sample, RejectedSample("runs", f"when run: {run.outcome}"))
        self._running, self._runs, self._to_run = self._to_run, runs, []

    def _close(self, sample: OpenSample, outcome: Candidate | RejectedSample) -> None:
        self._free.append(sample.slot)
        self._closed.append((sample.number, Outcome(outcome, sample.unproved)))
