"""Logs one short line for each evaluation, and the final metrics."""

import logging
from collections.abc import Mapping
from itertools import islice

from progsmith.metrics.channel import Channel, Stage

logger = logging.getLogger(__name__)

VALUES_PER_LINE = 6


class ConsoleChannel(Channel):
    name = "console"
    stages = ("eval", "test")

    def scalars(self, stage: Stage, step: int, values: Mapping[str, float]) -> None:
        if stage == "eval" and values:
            shown = islice(values.items(), VALUES_PER_LINE)
            phrases = ", ".join(_phrase(*item) for item in shown)
            logger.info("validation at step %d: %s", step, phrases)

    def text(self, stage: Stage, step: int, tag: str, text: str) -> None:
        if stage == "test":
            logger.info("%s:\n%s", tag, text)


def _phrase(tag: str, value: float) -> str:
    return f"{tag} {value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{tag} {value:.4g}"
