"""Cues: what a parser knows after a token, which a network is told along with that token.

A small model spends much of itself on counting brackets, and still miscounts. An input to the
network is a 64-bit integer: the token's id in the low bits, then each cue. A cue of 0 says nothing.
"""

TOKEN_BITS, CUE_BITS, MOST_CUES = 18, 5, 9
TOKEN_MASK, CUE_VALUES = (1 << TOKEN_BITS) - 1, 1 << CUE_BITS
