"""Parallel, aligned batches from HDF5 files.

One plan maps a batch number to rows, for all datasets together. Threads only fill requests, and
the consumer takes their results from a bounded queue of futures. No thread waits for its turn or
for the end of a pass, so the end of the data cannot hang a stream or misalign its datasets.
"""

from progsmith.stream.errors import StreamError
from progsmith.stream.stream import HDF5Stream

__all__ = ["HDF5Stream", "StreamError"]
