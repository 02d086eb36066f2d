"""Metric channels behind one reporter, and a reader for what they stored."""

from progsmith.formats.metrics import Histogram, MetricsReader, Stage
from progsmith.metrics.channel import Channel
from progsmith.metrics.reporter import Reporter, open_reporter

__all__ = ["Channel", "Histogram", "MetricsReader", "Reporter", "Stage", "open_reporter"]
