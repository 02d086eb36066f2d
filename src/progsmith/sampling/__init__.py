"""From a trained model to checked programs on disk."""

from progsmith.sampling.infilling.variants import Variation
from progsmith.sampling.prompts import check_prompt, warn_about_prompt, with_expanded_prompt
from progsmith.sampling.raw import raw_samples
from progsmith.sampling.report import SampleReport
from progsmith.sampling.review import Reviewer
from progsmith.sampling.running import Run
from progsmith.sampling.sampler import sample_in_rounds
from progsmith.sampling.steering import Targets

__all__ = [
    "Reviewer",
    "Run",
    "SampleReport",
    "Targets",
    "Variation",
    "check_prompt",
    "raw_samples",
    "sample_in_rounds",
    "warn_about_prompt",
    "with_expanded_prompt",
]
