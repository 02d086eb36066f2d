"""Exact search for near copies among functions, each given as its set of n-gram hashes."""

from progsmith.analysis.groups import near_copy_groups
from progsmith.analysis.index import NearCopyIndex

__all__ = ["NearCopyIndex", "near_copy_groups"]
