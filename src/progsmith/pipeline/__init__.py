"""Joins the stages. Each keeps its result in the work directory, so a rerun does what is left.

The jobs load on first use, because they import torch and not every module here needs that.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from progsmith.pipeline.jobs import Locations, check_sampling, locate, run, sample, train

__all__ = ["Locations", "check_sampling", "locate", "run", "sample", "train"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from progsmith.pipeline import jobs

    return getattr(jobs, name)
