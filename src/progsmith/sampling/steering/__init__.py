"""Steers samples towards the Grewe features of target kernels."""

from progsmith.sampling.steering.bias import FeatureBias
from progsmith.sampling.steering.search import TargetSearch
from progsmith.sampling.steering.targets import Targets, read_targets

__all__ = ["FeatureBias", "TargetSearch", "Targets", "read_targets"]
