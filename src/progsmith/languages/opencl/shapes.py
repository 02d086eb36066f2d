"""Fingerprints of functions, blind to the changes that leave a function the same."""

import hashlib
import re
from collections.abc import Container, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from progsmith.languages.clike.lexer import is_name
from progsmith.languages.opencl.words import ELEMENT_TYPES, VECTOR_WIDTHS

GRAM_LENGTH = 6

_DROPPED = frozenset({"(", ")", "const", "volatile", "restrict", "unsigned", "signed", "private"})
_MERGED_TYPES = {"size_t": "int", "bool": "int"} | {
    f"{element}{width}": f"{'float' if element in ('half', 'float', 'double') else 'int'}{width}"
    for element in ELEMENT_TYPES
    for width in ("", *VECTOR_WIDTHS)
}
_KEPT_WORDS = (
    {"void", "sampler_t", "struct", "union", "kernel", "global", "local", "constant"}
    | {"read_only", "write_only", "if", "else", "for", "while", "do", "switch", "case", "default"}
    | {"break", "continue", "return", "goto"}
)
_IMAGE_TYPE = re.compile(r"image\w+_t")
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def gram_hashes(function: Sequence[str], defined: Container[str]) -> NDArray[np.uint64]:
    """The sorted, distinct hashes of a function's 6-grams. `defined` are the user's functions."""
    codes = [
        _code(lexeme, following == "(" and lexeme not in defined)
        for lexeme, following in zip(function, [*function[1:], ""], strict=True)
    ]
    shape = np.array([code for code in codes if code], dtype=np.uint64)
    count = max(len(shape) - GRAM_LENGTH + 1, 0)
    hashes = shape[:count]
    for shift in range(1, GRAM_LENGTH):
        hashes = hashes * _MULTIPLIER + shape[shift : shift + count]
    return np.unique(hashes)


@lru_cache(maxsize=2**14)
def _code(lexeme: str, is_built_in_call: bool) -> int:
    """A hash of what is left of a lexeme in a function's shape; 0 if nothing is."""
    word = lexeme.removeprefix("__") or lexeme
    if word in _DROPPED:
        return 0
    if word in _MERGED_TYPES:
        word = _MERGED_TYPES[word]
    elif word.lstrip(".")[:1].isdigit():
        word = "0"
    elif is_name(word) and not (
        is_built_in_call or word in _KEPT_WORDS or _IMAGE_TYPE.fullmatch(word)
    ):
        word = "$"
    digest = hashlib.blake2b(word.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "little") | 1
