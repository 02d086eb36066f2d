"""The fix-its that spell out the conversions which lenient drivers make by themselves."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from progsmith.languages.opencl.words import ELEMENT_TYPES, VECTOR_TYPES
from progsmith.languages.repair.code import BOUNDARIES, Code
from progsmith.languages.repair.compilation import Compilation
from progsmith.languages.repair.edits import Edit, cast, insert
from progsmith.languages.repair.fixits import FixIt
from progsmith.toolchain.libclang import CursorKind, Type, TypeKind

_INTEGERS = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong")
_RANKS = {name: rank for rank, name in enumerate((*_INTEGERS, "half", "float", "double"))}
_DOUBLE = re.compile(r"(?:\d*\.\d+|\d+\.|\d+(?=[eE]))(?:[eE][-+]?\d+)?|M_(?!\w*_[FH]$)[A-Z\d_]+")
_VECTOR = r"vector of (\d+) '([\w ]+)' values"


@lru_cache(maxsize=1)
def _unresolved_calls(compiled: Compilation) -> dict[int, list[str]]:
    """Return the argument types of each call that clang could not resolve, by its offset."""
    parsed, prelude = compiled.parsed, len(compiled.dialect.prelude)
    return {
        parsed.position(parts[0]) - prelude: [_spelled(part.type) for part in parts[1:]]
        for declaration in parsed.declarations()
        for call in parsed.find(declaration, [CursorKind.UNEXPOSED_EXPR])
        if len(parts := list(call.get_children())) > 1
    }


def _spelled(found: Type) -> str:
    found = found.get_canonical()
    if found.kind == TypeKind.EXTVECTOR:
        return f"{_spelled(found.element_type)}{found.element_count}"
    name: str = found.kind.name.lower()
    return {"char_s": "char", "schar": "char", "bool": "int"}.get(name, name)


def _convert_arguments(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    code = compiled.code
    arguments, types = code.arguments(at + 1), _unresolved_calls(compiled).get(code.offsets[at], [])
    if not types or len(types) != len(arguments) or not {*types} <= ELEMENT_TYPES | VECTOR_TYPES:
        return
    if found[1] == "abs" and types[0].startswith(("float", "double")):
        yield Edit(at, at + 1, "fabs")
    elif "double" in types and (edits := _as_floats(code, range(at, arguments[-1].stop))):
        yield from edits
    else:
        common = _common_type(found[1], types)
        for argument, own in zip(arguments, types, strict=True):
            if own != common and own in _RANKS:
                yield from cast(argument, common)


def _common_type(function: str, types: Sequence[str]) -> str:
    """Return the type that C's usual conversions give, if the function takes it."""
    if vectors := [name for name in types if name in VECTOR_TYPES]:
        return re.sub(r"\d+", "", vectors[0])
    common = max(types, key=_RANKS.__getitem__)
    if function.endswith("24"):
        return "uint" if common[0] == "u" else "int"
    # Arguments of one type are ambiguous only to a function of reals.
    return "float" if len({*types}) == 1 and common != "double" else common


def _as_floats(code: Code, span: range) -> list[Edit]:
    """Make double literals floats, which is how a device without doubles reads them."""
    return [
        Edit(index, index + 1, code[index] + ("_F" if code[index][0] == "M" else "f"))
        for index in span
        if _DOUBLE.fullmatch(code[index]) and code[index - 1] not in (".", "->")
    ]


def _narrow_scalar(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    """Give the scalar operand of the operator at `at` the type of the vector's elements."""
    code = compiled.code
    statement = range(code.statement_start(at), code.next_of(BOUNDARIES, at))
    element = found[3].replace("unsigned ", "u")
    if element == "float" and (edits := _as_floats(code, statement)):
        yield from edits
    elif " and '" not in found[1]:
        yield from cast(_operand(code, at + 1), element)
    elif code[at - 2] in ("=", "(", ",", "+", "-", "return"):
        yield from cast(range(at - 1, at), element)


def _convert_vector(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    code = compiled.code
    if found[1] == found[3] and code[at] == "(" and code[at + 1] in VECTOR_TYPES:
        yield Edit(at, at + 3, f"convert_{code[at + 1]}(")
        yield insert(_operand(code, at + 3).stop, ")")


def _cast_as_in_c(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    code = compiled.code
    if code[at] in ELEMENT_TYPES | VECTOR_TYPES and code[at + 1] == "(" and at + 1 in code.matching:
        yield Edit(at, at + 1, f"(({code[at]})")
        yield insert(code.matching[at + 1] + 1, ")")


def _operand(code: Code, start: int) -> range:
    """Span a name, literal or parenthesis, with its signs, subscripts, arguments and members."""
    end = start
    while code[end] in ("-", "*", "~"):
        end += 1
    end = code.matching.get(end, end) + 1
    while code[end] in ("[", "(", ".", "->"):
        end = code.matching.get(end, end + 1) + 1
    return range(start, end)


_KIND = "spelled out a conversion"
CONVERSION_FIXITS = (
    FixIt(_KIND, r"call to '(\w+)' is ambiguous", _convert_arguments),
    FixIt(_KIND, rf"scalar operand type has greater rank(.*?){_VECTOR}", _narrow_scalar),
    FixIt(_KIND, rf"conversion between ext-vector type .*?{_VECTOR}.*?{_VECTOR}", _convert_vector),
    FixIt(_KIND, r"expected expression$", _cast_as_in_c),
)
