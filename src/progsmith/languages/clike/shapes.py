"""Fingerprints functions, ignoring their names, numbers and qualifiers."""

import hashlib
from collections.abc import Callable, Container, Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from progsmith.languages.clike.keywords import STATEMENT_KEYWORDS
from progsmith.syntax.lexer import is_name

GRAM_LENGTH = 6

_DROPPED = frozenset({"(", ")", "const", "volatile", "restrict", "unsigned", "signed", "private"})
_KEPT_WORDS = STATEMENT_KEYWORDS | {"void", "int", "float", "struct", "union"}
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Fingerprinter:
    """Hashes functions. `merged` maps like types to one, and `is_kept` names more keywords."""

    def __init__(self, merged: Mapping[str, str], is_kept: Callable[[str], bool]) -> None:
        self._merged = merged
        self._is_kept = is_kept
        self._code = lru_cache(maxsize=2**14)(self._hash)

    def gram_hashes(self, function: Sequence[str], own: Container[str]) -> NDArray[np.uint64]:
        """Return the sorted, distinct hashes of a function's 6-grams. `own` are its own names."""
        codes = [
            self._code(lexeme, following == "(" and lexeme not in own)
            for lexeme, following in zip(function, [*function[1:], ""], strict=True)
        ]
        shape = np.array([code for code in codes if code], dtype=np.uint64)
        count = max(len(shape) - GRAM_LENGTH + 1, 0)
        hashes = shape[:count]
        for shift in range(1, GRAM_LENGTH):
            hashes = hashes * _MULTIPLIER + shape[shift : shift + count]
        return np.unique(hashes)

    def _hash(self, lexeme: str, is_built_in_call: bool) -> int:
        """Hash what a fingerprint keeps of a lexeme, or return 0 if it keeps nothing."""
        word = lexeme.removeprefix("__") or lexeme
        if word in _DROPPED:
            return 0
        if word in self._merged:
            word = self._merged[word]
        elif word.lstrip(".")[:1].isdigit():
            word = "0"
        elif is_name(word) and not (is_built_in_call or word in _KEPT_WORDS or self._is_kept(word)):
            word = "$"
        digest = hashlib.blake2b(word.encode(errors="replace"), digest_size=8).digest()
        return int.from_bytes(digest, "little") | 1
