"""Gives one spelling to what OpenCL lets people write in many ways."""

import re
from collections.abc import Sequence
from itertools import groupby

from progsmith.languages.clike.brackets import closing, split_at
from progsmith.languages.frontend.binding import Item, Token
from progsmith.languages.opencl import words
from progsmith.toolchain.symbols import DeclaredName, Kind

_SYNONYMS = {"__attribute": "__attribute__", "_Bool": "bool"} | {
    f"__{word}{tail}": word
    for word in (*words.QUALIFIERS, "kernel", "inline", "signed")
    for tail in ("", "__")
}
_MEANINGFUL_ATTRIBUTES = frozenset(
    {"aligned", "packed", "overloadable", "ext_vector_type", "vector_size", "mode"}
    | {"reqd_work_group_size", "address_space", "transparent_union", "cleanup"}
)
_FUNCTION_HINTS = ("static", "inline", "extern", "_Noreturn")
_INTEGER_WORDS = frozenset({"signed", "unsigned", "char", "short", "int", "long"})

_SPECIFIER_ORDER = (
    {"typedef", "static", "extern"},
    {"kernel"},
    words.ACCESS_QUALIFIERS,
    words.ADDRESS_SPACES,
    {"const"},
    {"volatile"},
    words.TYPE_NAMES | words.TAG_KEYWORDS | _INTEGER_WORDS,
    {"restrict"},
)
_RANKS: dict[Token, int] = {
    word: rank for rank, group in enumerate(_SPECIFIER_ORDER) for word in group
}

_FENCES = frozenset({"barrier", "mem_fence", "read_mem_fence", "write_mem_fence"})
# Each field is a bit mask, with the names of the values under it.
_FENCE_FLAGS = [(1, {1: "CLK_LOCAL_MEM_FENCE", 0: ""}), (2, {2: "CLK_GLOBAL_MEM_FENCE", 0: ""})]
_ADDRESS_MODES = ("NONE", "CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT")
_SAMPLER_FLAGS = [
    (0x01, {0: "CLK_NORMALIZED_COORDS_FALSE", 1: "CLK_NORMALIZED_COORDS_TRUE"}),
    (0x0E, {2 * n: f"CLK_ADDRESS_{mode}" for n, mode in enumerate(_ADDRESS_MODES)}),
    (0x30, {0x10: "CLK_FILTER_NEAREST", 0x20: "CLK_FILTER_LINEAR"}),
]
_SMALL_INTEGER = re.compile(r"(0[xX][\da-fA-F]{1,8}|[1-9]\d{0,8}|0)[uU]?")


def respell(items: Sequence[Item]) -> None:
    """Rewrite the items of a file in place, in order, since later ones use earlier typedefs."""
    aliases: dict[Token, Token] = dict(_SYNONYMS.items())
    for item in items:
        tokens = [aliases.get(token, token) for token in item.tokens]
        if "__attribute__" in tokens:
            tokens = _without_hints(tokens)
        if item.function:
            tokens = _with_plain_head(tokens)
        tokens = _with_ordered_specifiers(tokens)
        if "typedef" in tokens:
            tokens = _with_ordered_specifiers(_without_plain_typedefs(tokens, aliases))
        if "__builtin_astype" in tokens:
            tokens = _with_as_type(tokens)
        item.tokens = _with_named_flags(tokens)


def _without_hints(tokens: list[Token]) -> list[Token]:
    kept: list[Token] = []
    index = 0
    while index < len(tokens):
        if tokens[index] != "__attribute__":
            kept.append(tokens[index])
            index += 1
            continue
        end = closing(tokens, index + 1)
        for attribute in split_at(",", tokens[index + 3 : end - 1]):
            if (name := str(attribute[0]).strip("_")) in _MEANINGFUL_ATTRIBUTES:
                kept += ["__attribute__", "(", "(", name, *attribute[1:], ")", ")"]
        index = end + 1
    return kept


def _with_plain_head(tokens: list[Token]) -> list[Token]:
    """Move a function's attributes to the front, and drop its linkage."""
    attributes: list[Token] = []
    head: list[Token] = []
    index = 0
    while index < len(tokens) and tokens[index] != "{":
        token = tokens[index]
        end = index + 1
        if token == "__attribute__":
            end = closing(tokens, index + 1) + 1
            attributes += tokens[index:end]
        elif token not in _FUNCTION_HINTS:
            end = closing(tokens, index) + 1 if token == "(" else end
            head += tokens[index:end]
        index = end
    return attributes + head + tokens[index:]


def _with_ordered_specifiers(tokens: list[Token]) -> list[Token]:
    ordered: list[Token] = []
    run: list[Token] = []
    for token in tokens:
        if token in _RANKS or (
            isinstance(token, DeclaredName) and _continues_type(token, run, ordered)
        ):
            run.append(token)
            continue
        if run:
            ordered += run if len(run) == 1 and run[0] not in _INTEGER_WORDS else _ordered(run)
            run = []
        ordered.append(token)
    return ordered + run


def _continues_type(symbol: DeclaredName, run: Sequence[Token], before: Sequence[Token]) -> bool:
    """Tell whether a name is a type specifier here, and not the typedef that is being declared."""
    if symbol.kind != Kind.TYPEDEF:
        return symbol.kind == Kind.TAG
    has_type = any(_RANKS.get(token, _RANKS["int"]) == _RANKS["int"] for token in run)
    return not has_type and not (before and before[-1] == "*")


def _ordered(run: Sequence[Token]) -> list[Token]:
    integer = [token for token in run if token in _INTEGER_WORDS]
    if integer and integer.count("long") < 2 and "double" not in run:
        base = next((size for size in ("char", "short", "long") if size in integer), "int")
        run = [token for token in run if token not in _INTEGER_WORDS]
        run.append("u" + base if "unsigned" in integer else base)
    ranked = sorted(run, key=lambda token: _RANKS.get(token, _RANKS["int"]))
    return ranked if "long" in ranked else [token for token, _ in groupby(ranked)]


def _without_plain_typedefs(tokens: list[Token], aliases: dict[Token, Token]) -> list[Token]:
    kept: list[Token] = []
    start = None
    for token in tokens:
        kept.append(aliases.get(token, token))
        if token == "typedef":
            start = len(kept) - 1
        elif token == ";" and start is not None:
            if alias := _plain_typedef(kept[start + 1 : -1]):
                aliases[alias[0]] = alias[1]
                del kept[start:]
            start = None
    return kept


def _plain_typedef(declaration: list[Token]) -> tuple[Token, str] | None:
    """Return the name and the built-in type, if a typedef merely gives that type another name."""
    width = ""
    if "ext_vector_type" in declaration:
        at = declaration.index("ext_vector_type")
        width = str(declaration[at + 2])
        declaration = declaration[: at - 3] + declaration[at + 6 :]
    match declaration:
        case [str(base), name] if base + width in words.SCALAR_TYPES | words.VECTOR_TYPES:
            return name, base + width
    return None


def _with_as_type(tokens: list[Token]) -> list[Token]:
    tokens = list(tokens)
    for index in reversed([i for i, token in enumerate(tokens) if token == "__builtin_astype"]):
        end = closing(tokens, index + 1)
        target = tokens[end - 1]
        if tokens[end - 2] == "," and target in words.ELEMENT_TYPES | words.VECTOR_TYPES:
            operand = tokens[index + 2 : end - 2]
            is_wrapped = operand[0] == "(" and closing(operand, 0) == len(operand) - 1
            if is_wrapped and len(list(split_at(",", operand[1:-1]))) == 1:
                operand = operand[1:-1]
            tokens[index:end] = [f"as_{target}", "(", *operand]
    return tokens


def _with_named_flags(tokens: list[Token]) -> list[Token]:
    places = [i for i, token in enumerate(tokens) if token in _FENCES or token == "sampler_t"]
    for index in reversed(places):
        if tokens[index] in _FENCES:
            start, end, fields = index + 2, closing(tokens, index + 1), _FENCE_FLAGS
        elif tokens[index + 2 : index + 3] == ["="]:
            start, end, fields = index + 3, tokens.index(";", index), _SAMPLER_FLAGS
        else:
            continue
        tokens[start:end] = _flag_names(tokens[start:end], fields) or tokens[start:end]
    return tokens


def _flag_names(
    expression: Sequence[Token], fields: Sequence[tuple[int, dict[int, str]]]
) -> Sequence[Token]:
    """Return the flags that add up to a literal expression such as `1 | 2`, if there are any."""
    value = 0
    for token in expression:
        if isinstance(token, str) and (literal := _SMALL_INTEGER.fullmatch(token)):
            value |= int(literal[1], 0)
        elif token not in ("|", "(", ")"):
            return []
    if value & ~sum(mask for mask, _ in fields) or any(
        value & mask not in names for mask, names in fields
    ):
        return []
    chosen = filter(None, (names[value & mask] for mask, names in fields))
    return [token for name in chosen for token in ("|", name)][1:]
