"""The words of OpenCL C."""

import re
from collections.abc import Sequence
from itertools import pairwise

from progsmith.languages.opencl.words import RESERVED
from progsmith.languages.typed.dialects import builtins
from progsmith.languages.typed.dialects.dialect import Prototype, TypedDialect
from progsmith.languages.typed.parser import groups, rules
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.features import Features
from progsmith.languages.typed.parser.words import Word

_QUALIFIERS = {
    **{"const": (v.CONST, 0), "global": (v.GLOBAL, 0), "local": (v.LOCAL, 0)},
    **{"constant": (v.CONSTANT, 0), "private": (0, w.PRIVATE), "volatile": (0, w.VOLATILE)},
    **{"restrict": (0, w.RESTRICT), "typedef": (0, w.TYPEDEF), "kernel": (0, w.KERNEL)},
    **{"read_only": (0, w.ACCESS), "write_only": (v.WRITE_ONLY, w.ACCESS)},
    **{"read_write": (v.READ_WRITE, w.ACCESS)},
    **dict.fromkeys(("static", "extern", "inline"), (0, w.STORAGE)),
}
_KEYWORDS = {
    **{name: Word(w.QUALIFIER, value, traits=bits) for name, (value, bits) in _QUALIFIERS.items()},
    **{
        name: Word(w.TYPE, value, traits=w.SIZE_DEPENDENT * (name in builtins.SIZE_TYPES))
        for name, value in builtins.TYPES.items()
    },
    **w.SIGN_WORDS,
    **w.TAG_WORDS,
    "__attribute__": Word(w.ATTRIBUTE),
    **dict.fromkeys(("reqd_work_group_size", "aligned", "packed", "overloadable"), Word(w.OPAQUE)),
}


class _OpenCL(TypedDialect):
    features = Features(kernels=True, address_spaces=True, folded_constants=True)
    fixed = w.fixed_words({"vec_step": rules.LANES_OF}, _KEYWORDS, groups.LABELS)
    always = ("0", "1", "x", "y", "z", "w", "xy", "xyz", "CLK_LOCAL_MEM_FENCE")
    group_names, reserved = groups.LABELS, RESERVED

    def word_of(self, label: str) -> Word | None:
        if label in self.fixed:
            return self.fixed[label]
        if label in builtins.CONSTANTS:
            return Word(w.LITERAL, builtins.CONSTANTS[label] | v.FOLDS, number=-1)
        if overloads := builtins.signatures(label):
            return Word(w.BUILTIN, overloads=len(overloads), traits=_traits(label))
        return w.number_word(label.lower()) or _swizzle(label)

    def signatures(self, name: str) -> Sequence[Prototype]:
        return builtins.signatures(name)

    def is_keyword(self, name: str) -> bool:
        return name in self.fixed or name in builtins.CONSTANTS

    def candidates(self, lexemes: Sequence[str]) -> set[str]:
        members = {after for before, after in pairwise(lexemes) if before == "."}
        return {lexeme for lexeme in set(lexemes) if lexeme in members or not _swizzle(lexeme)}


OPENCL = _OpenCL()


def _traits(name: str) -> int:
    is_fence = name == "barrier" or name.endswith("mem_fence")
    has_effect = is_fence or name in (*builtins.WRITERS, "wait_group_events", "prefetch")
    return (
        w.GIVES_ID * name.endswith("_id")
        | w.HAS_EFFECT * has_effect
        | w.EXACT * name.startswith("as_")
    )


def _swizzle(text: str) -> Word | None:
    if text in ("lo", "hi", "even", "odd"):
        return Word(w.SWIZZLE, lanes=0x5555 if text in ("lo", "even") else 0xAAAA, traits=w.HALVES)
    if re.fullmatch(r"[xyzw]+", text):
        lanes = ["xyzw".index(letter) for letter in text]
    elif re.fullmatch(r"[sS][\da-fA-F]+", text):
        lanes = [int(digit, 16) for digit in text[1:]]
    else:
        return None
    if len(lanes) not in builtins.WIDTHS:
        return None
    mask = sum(1 << lane for lane in set(lanes))
    repeats = len(set(lanes)) < len(lanes)
    return Word(w.SWIZZLE, lanes=mask, width=len(lanes), traits=w.REPEATS * repeats)
