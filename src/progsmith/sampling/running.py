"""The interface through which the sampler has its programs run on a device."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from progsmith.config import Settings
from progsmith.languages.inspection import Probe, Review


@dataclass(frozen=True)
class Run:
    passed: bool
    outcome: str
    facts: Mapping[str, Any]
    """What the manifest is to record of the run."""


class RunCheck(Protocol):
    @property
    def probes(self) -> Sequence[Probe]:
        """Static checks that find the statement to which an unproved program should be rewound."""

    def submit(self, reviews: Sequence[Review]) -> Callable[[], list[Run]]:
        """Start running. The function that is returned waits for the results."""


OpenRunCheck = Callable[[Settings], AbstractContextManager[RunCheck]]
"""It is called where the loop runs, which may be another machine."""
