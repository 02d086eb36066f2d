"""Metric channels behind one reporter, and a reader for what they stored."""

from progsmith.metrics.channel import Channel, Stage
from progsmith.metrics.reporter import Reporter, open_reporter
from progsmith.metrics.sqlite import MetricsReader
from progsmith.metrics.values import Histogram

__all__ = ["Channel", "Histogram", "MetricsReader", "Reporter", "Stage", "open_reporter"]
