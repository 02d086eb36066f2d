"""progsmith learns from real source code and writes new programs that compile."""

__version__ = "0.1.0"
