"""The sampling loop of a model whose tokens cost more than a look at its unfinished samples."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol

from progsmith.languages.inspection import Review
from progsmith.languages.protocol import Problem
from progsmith.languages.text.checked import Refusal
from progsmith.sampling.batch import Drafts
from progsmith.sampling.filters import STORES_NOTHING, TOO_SMALL
from progsmith.sampling.loop import OpenSample, SamplingLoop
from progsmith.sampling.pretrained.endings import conclusion_of
from progsmith.sampling.pretrained.examples import Preamble
from progsmith.sampling.pretrained.flaws import first_flaw

_MOST_RETRIES = 3  # for one message in one sample


class PausingDrafts(Drafts, Protocol):
    """A slot also stops after every few lines."""

    def is_paused(self, slot: int) -> bool: ...

    def go_on(self, slot: int) -> None: ...

    def forbid(self, slot: int, offset: int) -> None:
        """After a rewind, keep the token at this character from being drawn there again."""


@dataclass
class PausingLoop(SamplingLoop):
    batch: PausingDrafts
    preamble: Preamble = field(kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._faults: dict[int, Counter[str]] = {}
        self._paused: list[OpenSample] = []
        self._errors: Callable[[], list[Problem | None]] = list

    def _advance(self) -> list[OpenSample]:
        stopped, paused = [], []
        sampling, conventions = self.settings.sampling, self.reviewer.language.conventions
        checks = sampling.guided and sampling.require_compile and conventions.closing is not None
        for sample in super()._advance():
            if not self.batch.is_paused(sample.slot):
                stopped.append(sample)
                continue
            sample.spelling = self.batch.spelling(sample.slot)
            if flaw := self._flaw(sample):
                self._rewind(sample, flaw, "flawless")
            elif checks:
                paused.append(sample)
            else:
                self.batch.go_on(sample.slot)
        errors = self.reviewer.submit_unfinished(["".join(each.spelling) for each in paused])
        for sample, error in zip(self._paused, self._errors(), strict=True):
            if error:
                self._rewind(sample, error)
            else:
                self.batch.go_on(sample.slot)
        self._paused, self._errors = paused, errors
        return stopped

    def _judge(self, sample: OpenSample, review: Review, needs_proof: bool) -> None:
        review = replace(review, flaw=self._flaw(sample) or review.flaw)
        if not self._lengthens(sample, review):
            super()._judge(sample, review, needs_proof)

    def _lengthens(self, sample: OpenSample, review: Review) -> bool:
        """Reopen a valid program that does too little, which costs less than writing another."""
        if self.filters.fault(review) or not self._has_ended(sample):
            return False
        loss, offset = self.filters.screen(review), conclusion_of("".join(sample.spelling))
        if not loss or loss not in (TOO_SMALL, STORES_NOTHING) or offset is None:
            return False
        self.stats.compiled_at_once += sample.is_first_try and review.compiles
        self.batch.forbid(sample.slot, offset)
        self._rewind(sample, Problem(offset, loss.reason, compiles=True), loss.stage)
        return True

    def _start(self, sample: OpenSample) -> None:
        self._faults[sample.slot] = Counter()
        super()._start(sample)

    def _rewind(self, sample: OpenSample, problem: Problem, stage: str = "") -> None:
        """An error that keeps coming back has its cause further up, as in a parameter's type."""
        faults = self._faults[sample.slot]
        faults[problem.message] += 1
        if faults[problem.message] > _MOST_RETRIES:
            problem = Refusal(problem.offset, problem.message, problem.compiles)
        super()._rewind(sample, problem, stage)

    def _flaw(self, sample: OpenSample) -> Problem | None:
        sampling = self.settings.sampling
        if not sampling.refuses_flaws:
            return None
        shown, _ = self.preamble(self.settings.seed, sample.number)
        text, given = "".join(sample.spelling), len(sampling.prompt)
        return first_flaw(text, "".join(shown), given, sampling.min_tokens)
