"""Samples the raw model after each epoch, for the metric channels."""

import logging

from progsmith.config import SamplingSettings, Settings
from progsmith.errors import ToolchainError
from progsmith.sampling import Reviewer, raw_samples
from progsmith.tokens.vocabulary import Vocabulary
from progsmith.training import EpochReport

logger = logging.getLogger(__name__)

_MAX_TOKENS = 256


class Previews:
    """Training calls this after each epoch. Without a compiler it reports no compile rate."""

    def __init__(self, vocabulary: Vocabulary, reviewer: Reviewer, settings: Settings) -> None:
        self._vocabulary, self._reviewer, self._settings = vocabulary, reviewer, settings
        self._can_compile = settings.sampling.compiles
        self._sampling = SamplingSettings(
            guided=False,
            max_tokens=_MAX_TOKENS,
            stop_length=settings.metrics.preview_tokens,
            **settings.sampling.model_dump(include={"temperature", "verbatim"}),
            # Only a stream needs one: its model has no way to begin a program.
            prompt=settings.sampling.prompt if settings.tokens.layout == "stream" else "",
        )

    def __call__(self, report: EpochReport) -> None:
        count = self._settings.metrics.previews
        if not count:
            return
        texts = raw_samples(
            report.network, self._vocabulary, self._sampling, count, self._settings.seed
        )
        lay_out = str if self._sampling.verbatim else self._reviewer.language.format
        for number, text in enumerate(texts):
            report.reporter.text("other", report.step, f"preview/{number}", lay_out(text))
        if not self._can_compile:
            return
        try:
            reviews = self._reviewer.submit(texts)()
        except ToolchainError as error:
            logger.warning("previews are not compiled: %s", error)
            self._can_compile = False
            return
        rate = sum(review.compiles for review in reviews) / count
        report.reporter.scalars("other", report.step, {"preview": {"compile_rate": rate}})
