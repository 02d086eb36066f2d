"""Joins the stages. Each leaves its result in the work directory, so a rerun does what is missing."""

from progsmith.pipeline.jobs import run, sample, train

__all__ = ["run", "sample", "train"]
