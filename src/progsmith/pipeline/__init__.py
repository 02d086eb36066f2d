"""Joins the stages. Each keeps its result in the work directory, so a rerun does what is left."""

from progsmith.pipeline.jobs import Locations, check_sampling, locate, run, sample, train

__all__ = ["Locations", "check_sampling", "locate", "run", "sample", "train"]
