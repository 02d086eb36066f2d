"""Typed tokens for OpenCL C, and the parser behind their masks.

`parser` follows tokens and judges each; `codec` uses it to resolve and to give names; `guide`
adds `lookahead`, `pressure` and `echoes` for sampling.
"""

from progsmith.languages.typed.codec import Codec, choose_labels, stores_to_global
from progsmith.languages.typed.guide import TypedGuide

__all__ = ["Codec", "TypedGuide", "choose_labels", "stores_to_global"]
