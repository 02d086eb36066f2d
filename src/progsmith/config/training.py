"""Settings of training."""

from pydantic import PositiveInt

from progsmith.config.section import Section


class TrainingSettings(Section):
    epochs: PositiveInt | None = None
    """Passes over the corpus; by default derived from its size."""
