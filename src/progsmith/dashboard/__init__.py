"""Web pages over a work directory: read-only, on loopback, and with no outside assets."""

from progsmith.extras import needing

with needing("dashboard", "the dashboard"):
    from progsmith.dashboard.report import Report, write_report
    from progsmith.dashboard.server import serving

__all__ = ["Report", "serving", "write_report"]
