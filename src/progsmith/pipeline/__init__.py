"""Joins the stages. Each keeps its result in the work directory, so a rerun does what is left."""

from progsmith.pipeline.jobs import run, sample, train

__all__ = ["run", "sample", "train"]
