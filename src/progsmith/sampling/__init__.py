"""From a trained model to checked programs on disk."""

from progsmith.sampling.prompts import check_prompt, warn_about_prompt, with_expanded_prompt
from progsmith.sampling.raw import raw_samples
from progsmith.sampling.report import SampleReport
from progsmith.sampling.review import Reviewer
from progsmith.sampling.running import Run
from progsmith.sampling.sampler import sample_programs
from progsmith.sampling.steering import Targets, read_targets

__all__ = [
    "Reviewer",
    "Run",
    "SampleReport",
    "Targets",
    "check_prompt",
    "raw_samples",
    "read_targets",
    "sample_programs",
    "warn_about_prompt",
    "with_expanded_prompt",
]
