"""Steers samples towards the Grewe features of target kernels."""

from progsmith.sampling.steering.search import Search
from progsmith.sampling.steering.targets import Targets, read_targets
from progsmith.sampling.steering.tilt import Tilt

__all__ = ["Search", "Targets", "Tilt", "read_targets"]
