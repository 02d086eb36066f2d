"""Steers samples towards the features and the structure of target kernels."""

from progsmith.sampling.steering.bias import FeatureBias
from progsmith.sampling.steering.search import TargetSearch
from progsmith.sampling.steering.targets import Target, Targets, farthest_first

__all__ = ["FeatureBias", "Target", "TargetSearch", "Targets", "farthest_first"]
