"""Typed tokens for OpenCL and C, and the parser behind their masks.

`parser` follows tokens and judges each; `codec` uses it to resolve and to give names; `guide`
adds `lookahead`, `pressure` and `echoes` for sampling. A `dialect` says what the words mean.
"""

from progsmith.languages.typed.c_dialect import C
from progsmith.languages.typed.codec import Codec, choose_labels, stores_to_global
from progsmith.languages.typed.guide import TypedGuide
from progsmith.languages.typed.opencl_dialect import OPENCL

__all__ = [
    "OPENCL",
    "C",
    "Codec",
    "TypedGuide",
    "choose_labels",
    "stores_to_global",
]
