"""Joins the stages. Each keeps its result in the work directory, so a rerun does what is left."""

from progsmith.pipeline.jobs import Locations, locate, run, sample, train

__all__ = ["Locations", "locate", "run", "sample", "train"]
