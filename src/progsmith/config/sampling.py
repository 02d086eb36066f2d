"""Settings of the sampler and its filters."""

from progsmith.config.section import Section


class SamplingSettings(Section):
    pass
