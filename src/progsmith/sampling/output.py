from progsmith.formats.samples import SampleWriter as Output
from progsmith.formats.samples import check_output, open_output

__all__ = ["Output", "check_output", "open_output"]
