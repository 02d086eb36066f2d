"""The one pool of killable processes, for compilers and whatever else may hang or crash."""

from progsmith.workers.pool import Pool
from progsmith.workers.process import WorkerLost

__all__ = ["Pool", "WorkerLost"]
