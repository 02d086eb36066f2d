"""Sends metrics through one reporter to several channels, and reads them back."""

from progsmith.formats.metrics import Histogram, MetricsReader, Stage
from progsmith.metrics.channel import Channel
from progsmith.metrics.reporter import Reporter, open_reporter

__all__ = ["Channel", "Histogram", "MetricsReader", "Reporter", "Stage", "open_reporter"]
