"""Carves chosen files, with their history, out of a git repository into a small one."""

from progsmith.history.export import HistoryReport, export_history
from progsmith.history.rules import Rules

__all__ = ["HistoryReport", "Rules", "export_history"]
