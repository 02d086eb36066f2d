"""Typed tokens for OpenCL and C.

`parser` says what is valid, and `guidance` what is refused all the same. A dialect is data for
both, and `codec` uses the parser to turn text into tokens and back.
"""

from progsmith.languages.typed.codec import Codec, choose_labels, stores_to_global
from progsmith.languages.typed.dialects.c import C
from progsmith.languages.typed.dialects.opencl import OPENCL

__all__ = ["OPENCL", "C", "Codec", "choose_labels", "stores_to_global"]
