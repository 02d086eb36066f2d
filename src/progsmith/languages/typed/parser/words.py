"""What each token means to the parser. A token's label alone decides it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from progsmith.languages.typed.parser import groups, rules
from progsmith.languages.typed.parser import values as v

OPEN, CLOSE, OPEN_INDEX, CLOSE_INDEX, OPEN_BLOCK, CLOSE_BLOCK, SEMICOLON, COMMA = range(8)
DOT, ARROW, QUESTION, COLON, OPERATOR, ASSIGN = range(8, 14)
IF, ELSE, FOR, WHILE, DO, SWITCH, CASE, DEFAULT, BREAK, CONTINUE, RETURN, GOTO = range(14, 26)
TYPE, QUALIFIER, STRUCT, ENUM, ATTRIBUTE, LITERAL, BUILTIN, SWIZZLE = range(26, 34)
OPAQUE = 34  # a word that is not modelled, such as a label, a string or a vendor's function
NEW, USE, OLDER, PIECE, SPELLED, PAD, START, SIZE, END = range(35, 44)

# Traits are bits. First, what specifiers say of a declaration, besides its type.
TYPEDEF, KERNEL, STORAGE, VOLATILE, RESTRICT, PRIVATE, ACCESS = (1 << bit for bit in range(7))
SIZE_DEPENDENT, SIGNEDNESS, STATIC, EXTERN, NAMED = (1 << bit for bit in range(7, 12))
# What the rest of the declaration adds.
HAS_TYPE, UNMODELLED, UNSIZED, FROM_ID, LONG_LONG = (1 << bit for bit in range(16, 21))
ARGUMENT = 1 << 21  # a type that a macro takes, as in `va_arg(list, int)`
# What is special about a built-in.
GIVES_ID, HAS_EFFECT, EXACT = (1 << bit for bit in range(24, 27))
VARIADIC, DOES_IO, WRITES_FIRST_ONLY = (1 << bit for bit in range(29, 32))  # `...` is VARIADIC too
# What is special about a swizzle.
REPEATS, HALVES = 1 << 32, 1 << 33

ENUM_TAG, STRUCT_TAG, UNION_TAG = range(3)
MAX_ARGUMENTS = 4

NEW_LABEL, OLDER_LABEL, END_SPELLING = "<new>", "<older>", "<spelled>"
SPELL_WORD, SPELL_NUMBER, IDLE_LABEL = "<word>", "<number>", "<idle>"
SPELL_STRING = "<string>"
ENTRY_LABEL = "<entry>"
"""It has no text, and is to C's entry point what `kernel` is to OpenCL's."""
SIZES = (0, 50, 70, 100, 140, 200, 280, 400, 560, 800, 1100)
"""A program opens with the greatest of these that its size reaches, or with `<idle>`."""


@dataclass(frozen=True)
class Word:
    """What a token means. The fields that do not apply to its kind are 0."""

    kind: int
    value: int = 0  # a type or qualifiers, packed as in `values`
    traits: int = 0
    is_spelling: bool = False  # its characters follow
    mark: int = 0  # its bit, if it is a mark, which is otherwise another START
    operator: int = 0
    number: int = 0  # the integer that it stands for; -1 for another literal, and for `<idle>`
    keyword: int = 0  # of a tag
    group: int = 0
    rank: int = 0
    lanes: int = 0  # a bit for each that a swizzle picks
    width: int = 0  # of a swizzle's result
    first_overload: int = 0  # a built-in's place in the table of signatures
    overloads: int = 0
    format_at: int = 0  # which of a built-in's arguments is a format string


@dataclass(frozen=True)
class Signature:
    result: int
    count: int
    parameters: Annotated[list[int], MAX_ARGUMENTS]


Signatures = Sequence[Signature]


def use_label(group: str, rank: int) -> str:
    return f"<{group} {rank}>"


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
    **{"==": rules.EQUALITY, "!=": rules.EQUALITY, "&&": rules.LOGICAL_AND, "||": rules.LOGICAL_OR},
    **{"!": rules.NOT, "~": rules.INVERT, "++": rules.STEP, "--": rules.STEP},
    "sizeof": rules.SIZE_OF,
}


def fixed_words(
    operators: Mapping[str, int], keywords: Mapping[str, Word], names: Sequence[str]
) -> dict[str, Word]:
    """Give the tokens that all of a dialect's vocabularies have. `names` label its groups."""
    operators = {**_OPERATORS, **_OTHER_OPERATORS, **operators}
    return {
        "<pad>": Word(PAD),
        "<start>": Word(START),
        "<end>": Word(END),
        **_kinds("( ) [ ] { } ; , . -> ? :", OPEN),
        "=": Word(ASSIGN, operator=rules.STORE),
        NEW_LABEL: Word(NEW),
        **{name: Word(OPERATOR, operator=op) for name, op in operators.items()},
        **{f"{name}=": Word(ASSIGN, operator=op) for name, op in _OPERATORS.items()},
        **_kinds("if else for while do switch case default break continue return goto", IF),
        **keywords,
        **{
            use_label(name, rank): Word(USE, group=group, rank=rank)
            for group, name in enumerate(names)
            for rank in range(groups.RANKS[group] if name else 0)
        },
        OLDER_LABEL: Word(OLDER),
        IDLE_LABEL: Word(SIZE, number=-1),
        **{size_label(size): Word(SIZE, number=size) for size in SIZES},
        SPELL_WORD: Word(OPAQUE, is_spelling=True),
        SPELL_NUMBER: Word(LITERAL, v.UNKNOWN | v.FOLDS, is_spelling=True),
        END_SPELLING: Word(SPELLED),
        **{piece_label(chr(code)): Word(PIECE) for code in range(ord(" "), ord("~") + 1)},
    }


TAG_WORDS = {
    "struct": Word(STRUCT, keyword=STRUCT_TAG),
    "union": Word(STRUCT, keyword=UNION_TAG),
    "enum": Word(ENUM, keyword=ENUM_TAG),
}
SIGN_WORDS = {
    "unsigned": Word(TYPE, v.UINT, traits=SIGNEDNESS),
    "signed": Word(TYPE, v.INT, traits=SIGNEDNESS),
}

_INTEGER = re.compile(r"(0x[\da-f]+|0[0-7]*|[1-9]\d*)(u?l?|lu)")
_REAL = re.compile(
    r"(?:(?P<decimal>(?:\d*\.\d+|\d+\.)(?:e[-+]?\d+)?|\d+e[-+]?\d+)|0x[\da-f.]+p[-+]?\d+)([fh]?)"
)


def number_word(text: str) -> Word | None:
    """Give the meaning of a numeric literal in lower case."""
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
            return Word(LITERAL, kind | v.FOLDS | v.ZERO * (number == 0), number=min(number, 2**62))
    return None
