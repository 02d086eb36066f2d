"""What each token means to the parser. A token's label alone decides it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from progsmith.languages.typed import builtins, groups, rules
from progsmith.languages.typed import values as v
from progsmith.native import Records, record_type

OPEN, CLOSE, OPEN_INDEX, CLOSE_INDEX, OPEN_BLOCK, CLOSE_BLOCK, SEMICOLON, COMMA = range(8)
DOT, ARROW, QUESTION, COLON, OPERATOR, ASSIGN = range(8, 14)
IF, ELSE, FOR, WHILE, DO, SWITCH, CASE, DEFAULT, BREAK, CONTINUE, RETURN, GOTO = range(14, 26)
TYPE, QUALIFIER, STRUCT, ENUM, ATTRIBUTE, LITERAL, BUILTIN, SWIZZLE = range(26, 34)
OPAQUE = 34  # a word that is not modelled, such as a label, a string or a vendor's function
NEW, USE, OLDER, PIECE, SPELLED, PAD, START, SIZE, END = range(35, 44)

# What specifiers say of a declaration, besides its type.
TYPEDEF, KERNEL, STORAGE, VOLATILE, RESTRICT, PRIVATE, ACCESS = (1 << bit for bit in range(7))
SIZE_DEPENDENT, SIGNEDNESS = 1 << 7, 1 << 8
# What is special about a built-in.
GIVES_ID, ACTS, EXACT, TAKES_DIMENSION, TAKES_FENCE = (1 << bit for bit in range(5))
# What is special about a swizzle.
REPEATS, HALVES = 1, 2

MAX_ARGUMENTS = 4
WORD = record_type("kind value number count traits is_spelling")
SIGNATURE = record_type("result count", parameters=(np.int64, MAX_ARGUMENTS))

NEW_LABEL, OLDER_LABEL, END_SPELLING = "<new>", "<older>", "<spelled>"
SPELL_WORD, SPELL_NUMBER, IDLE_LABEL = "<word>", "<number>", "<idle>"
SIZES = (0, 50, 70, 100, 140, 200, 280, 400, 560, 800, 1100)
"""A program opens with the greatest of these that its size reaches, or with `<idle>`."""


@dataclass(frozen=True)
class Word:
    kind: int
    value: int = 0  # a type, qualifiers, or a swizzle's lanes as a bit mask
    number: int = 0  # an operator, an integer's value, a group, a first signature or a size
    count: int = 0  # a rank, or how many signatures or lanes
    traits: int = 0
    is_spelling: bool = False


def use_label(group: int, rank: int) -> str:
    return f"<{groups.LABELS[group]} {rank}>"


def size_label(size: int) -> str:
    return f"<size {max(step for step in SIZES if step <= size)}>"


def piece_label(character: str) -> str:
    return f"<'{character}'>"


def _kinds(lexemes: str, first: int) -> dict[str, Word]:
    return {lexeme: Word(first + at) for at, lexeme in enumerate(lexemes.split())}


_OPERATORS = {
    **{"*": rules.MULTIPLY, "/": rules.DIVIDE, "%": rules.REMAINDER, "+": rules.ADD},
    **{"-": rules.SUBTRACT, "<<": rules.SHIFT, ">>": rules.SHIFT, "&": rules.AND},
    **{"^": rules.XOR, "|": rules.OR},
}
_OTHER_OPERATORS = {
    **dict.fromkeys(("<", ">", "<=", ">="), rules.ORDER),
    **{"==": rules.EQUALITY, "!=": rules.EQUALITY, "&&": rules.BOTH, "||": rules.EITHER},
    **{"!": rules.NOT, "~": rules.INVERT, "++": rules.STEP, "--": rules.STEP},
    **{"sizeof": rules.SIZE_OF, "vec_step": rules.LANES_OF},
}
_QUALIFIERS = {
    **{"const": (v.CONST, 0), "global": (v.GLOBAL, 0), "local": (v.LOCAL, 0)},
    **{"constant": (v.CONSTANT, 0), "private": (0, PRIVATE), "volatile": (0, VOLATILE)},
    **{"restrict": (0, RESTRICT), "typedef": (0, TYPEDEF), "kernel": (0, KERNEL)},
    **{"read_only": (0, ACCESS), "write_only": (v.WRITE_ONLY, ACCESS)},
    **{"read_write": (v.READ_WRITE, ACCESS)},
    **dict.fromkeys(("static", "extern", "inline"), (0, STORAGE)),
}

FIXED: dict[str, Word] = {
    **_kinds("<pad> <start>", PAD),
    "<end>": Word(END),
    **_kinds("( ) [ ] { } ; , . -> ? :", OPEN),
    "=": Word(ASSIGN, number=rules.STORE),
    NEW_LABEL: Word(NEW),
    **{name: Word(OPERATOR, number=op) for name, op in (_OPERATORS | _OTHER_OPERATORS).items()},
    **{f"{name}=": Word(ASSIGN, number=op) for name, op in _OPERATORS.items()},
    **_kinds("if else for while do switch case default break continue return goto", IF),
    **{name: Word(QUALIFIER, value, traits=flags) for name, (value, flags) in _QUALIFIERS.items()},
    **{
        name: Word(TYPE, value, traits=SIZE_DEPENDENT * (name in builtins.SIZE_TYPES))
        for name, value in builtins.TYPES.items()
    },
    "unsigned": Word(TYPE, v.UINT, traits=SIGNEDNESS),
    "signed": Word(TYPE, v.INT, traits=SIGNEDNESS),
    **{"struct": Word(STRUCT, number=1), "union": Word(STRUCT, number=2), "enum": Word(ENUM)},
    "__attribute__": Word(ATTRIBUTE),
    **dict.fromkeys(("reqd_work_group_size", "aligned", "packed", "overloadable"), Word(OPAQUE)),
    **{
        use_label(group, rank): Word(USE, number=group, count=rank)
        for group, ranks in enumerate(groups.RANKS)
        for rank in range(ranks)
    },
    OLDER_LABEL: Word(OLDER),
    IDLE_LABEL: Word(SIZE, number=-1),
    **{size_label(size): Word(SIZE, number=size) for size in SIZES},
    SPELL_WORD: Word(OPAQUE, is_spelling=True),
    SPELL_NUMBER: Word(LITERAL, v.UNKNOWN | v.FOLDS, is_spelling=True),
    END_SPELLING: Word(SPELLED),
    **{piece_label(chr(code)): Word(PIECE) for code in range(ord(" "), ord("~") + 1)},
}
"""The tokens of every typed vocabulary. A corpus adds its literals, built-ins and swizzles."""

_INTEGER = re.compile(r"(0x[\da-f]+|0[0-7]*|[1-9]\d*)(u?l?|lu)")
_REAL = re.compile(
    r"(?:(?P<decimal>(?:\d*\.\d+|\d+\.)(?:e[-+]?\d+)?|\d+e[-+]?\d+)|0x[\da-f.]+p[-+]?\d+)([fh]?)"
)


def word_of(label: str) -> Word | None:
    """The meaning of a token, if it can have one. A built-in's signatures are not yet placed."""
    if label in FIXED:
        return FIXED[label]
    if label in builtins.CONSTANTS:
        flags = TAKES_FENCE * label.endswith("_MEM_FENCE")
        return Word(LITERAL, builtins.CONSTANTS[label] | v.FOLDS, number=-1, traits=flags)
    if overloads := builtins.signatures(label):
        return Word(BUILTIN, count=len(overloads), traits=_traits(label, overloads[0]))
    return _number(label.lower()) or _swizzle(label)


def _traits(name: str, signature: builtins.Signature) -> int:
    is_fence = name == "barrier" or name.endswith("mem_fence")
    acts = is_fence or name in (*builtins.WRITERS, "wait_group_events", "prefetch")
    return (
        GIVES_ID * name.endswith("_id")
        | ACTS * acts
        | EXACT * name.startswith("as_")
        | TAKES_DIMENSION * (name.startswith("get_") and signature[1:] == (v.UINT,))
        | TAKES_FENCE * is_fence
    )


def _number(text: str) -> Word | None:
    if real := _REAL.fullmatch(text):
        kind = {"f": v.FLOAT, "h": v.HALF, "": v.DOUBLE}[real[2]]
        is_zero = real["decimal"] is not None and float(real["decimal"]) == 0
        return Word(LITERAL, kind | v.FOLDS | v.ZERO * is_zero, number=-1)
    if len(text) > 24 or not (integer := _INTEGER.fullmatch(text)):
        return None
    digits, suffix = integer.groups()
    radix = 16 if digits.startswith("0x") else 8 if digits.startswith("0") else 10
    number = int(digits, radix)
    for kind, limit in ((v.INT, 2**31), (v.UINT, 2**32), (v.LONG, 2**63), (v.ULONG, 2**64)):
        is_unsigned = kind in (v.UINT, v.ULONG)
        sign_fits = is_unsigned if "u" in suffix else not is_unsigned or radix != 10
        if number < limit and sign_fits and (kind >= v.LONG or "l" not in suffix):
            return Word(LITERAL, kind | v.FOLDS | v.ZERO * (number == 0), min(number, 2**62))
    return None


def _swizzle(text: str) -> Word | None:
    if text in ("lo", "hi", "even", "odd"):
        return Word(SWIZZLE, 0x5555 if text in ("lo", "even") else 0xAAAA, traits=HALVES)
    if re.fullmatch(r"[xyzw]+", text):
        lanes = ["xyzw".index(letter) for letter in text]
    elif re.fullmatch(r"[sS][\da-fA-F]+", text):
        lanes = [int(digit, 16) for digit in text[1:]]
    else:
        return None
    if len(lanes) not in builtins.WIDTHS:
        return None
    mask = sum(1 << lane for lane in set(lanes))
    return Word(SWIZZLE, mask, count=len(lanes), traits=REPEATS * (len(set(lanes)) < len(lanes)))


def tables(labels: Sequence[str]) -> tuple[Records, Records]:
    """A WORD for each label, and the SIGNATUREs that the built-ins among them point into."""
    words = []
    signatures: list[tuple[int, int, list[int]]] = []
    for label in labels:
        word = word_of(label) or Word(OPAQUE)
        number = len(signatures) if word.kind == BUILTIN else word.number
        words.append((word.kind, word.value, number, word.count, word.traits, word.is_spelling))
        for result, *parameters in builtins.signatures(label) if word.kind == BUILTIN else ():
            padding = [v.UNKNOWN] * (MAX_ARGUMENTS - len(parameters))
            signatures.append((result, len(parameters), parameters + padding))
    return np.array(words, WORD), np.array(signatures, SIGNATURE)
