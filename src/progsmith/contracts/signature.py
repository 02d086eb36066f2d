"""A kernel's parameters, as arguments that can be made."""

import re
from typing import Any

from clang.cindex import Cursor, CursorKind, Type, TypeKind

from progsmith.contracts.launch import Argument, Kind
from progsmith.contracts.library import atomic_value
from progsmith.contracts.tree import MAX_DEPTH, TooDeep

MAX_FIELDS = 4096
_NUMBERS = {
    **dict.fromkeys("CHAR_S SCHAR SHORT INT LONG LONGLONG ENUM".split(), "int"),
    **dict.fromkeys("CHAR_U UCHAR USHORT UINT ULONG ULONGLONG".split(), "uint"),
    **dict.fromkeys("HALF FLOAT16 FLOAT DOUBLE".split(), "float"),
}
VECTORS = (TypeKind.EXTVECTOR, TypeKind.VECTOR)
_IMAGE = re.compile(r"\bimage(1d|1d_array|2d|2d_array|3d)_t\b")
SPACES: dict[int, Kind] = {1: "global", 2: "local", 3: "constant"}  # clang's LangAS

Field = tuple[int, str, int]


class Unsupported(Exception):
    """No argument can be made for a parameter."""


def number_family(of: Type) -> str:
    """`int`, `uint` or `float` for a canonical number or vector, and otherwise nothing."""
    kind = of.kind
    if kind in VECTORS:
        kind = of.element_type.get_canonical().kind
    elif kind == TypeKind.ATOMIC:
        kind = atomic_value(of).get_canonical().kind
    return _NUMBERS.get(kind.name, "")


def argument_for(parameter: Cursor, pixel: str) -> Argument:
    """`pixel` is the type of an image's channels, should the parameter be one."""
    name, of = parameter.spelling, parameter.type.get_canonical()
    if image := _IMAGE.search(of.spelling):
        dimensions: Any = image[1]
        return Argument(
            name=name,
            kind="image",
            image=dimensions,
            writable="read_only" not in of.spelling,
            stride=16,
            fields=((0, pixel, 4),),
        )
    if of.kind == TypeKind.OCLSAMPLER:
        return Argument(name=name, kind="sampler")
    if of.kind != TypeKind.POINTER:
        return Argument(name=name, kind="value", stride=of.get_size(), fields=_all_fields(of))
    element = of.get_pointee()
    if not (kind := SPACES.get(element.get_address_space())):
        raise Unsupported(f"{of.spelling} points to no memory that a host can fill")
    opaque = element.kind == TypeKind.VOID or element.get_size() <= 0
    return Argument(
        name=name,
        kind=kind,
        writable=kind == "global" and not element.is_const_qualified(),
        stride=4 if opaque else element.get_size(),
        fields=((0, "uint32", 1),) if opaque else _all_fields(element),
    )


def _all_fields(of: Type) -> tuple[Field, ...]:
    if of.get_size() <= 0:
        raise Unsupported(f"{of.spelling} has no size")
    return tuple(field for field in _fields(of, 0) if field[1])


def _fields(of: Type, depth: int) -> list[Field]:
    """Padding is left out. A pointer, which stays null, has no type."""
    if depth > MAX_DEPTH:
        raise TooDeep
    of = of.get_canonical()
    if of.kind in VECTORS or of.kind == TypeKind.CONSTANTARRAY:
        return _repeated(_fields(of.element_type, depth + 1), of)
    if family := number_family(of):
        return [(0, f"{family}{8 * of.get_size()}", 1)]
    if of.kind == TypeKind.BOOL:
        return [(0, "bool", 1)]
    if of.kind in (TypeKind.POINTER, TypeKind.INCOMPLETEARRAY):
        return [(0, "", 1)]
    if of.kind != TypeKind.RECORD:
        raise Unsupported(f"no value can be made for {of.spelling}")
    members = list(of.get_fields())
    if of.get_declaration().kind == CursorKind.UNION_DECL:
        members = sorted(members, key=lambda member: -member.type.get_size())[:1]
    fields = []
    for member in members:
        fields += _shifted(_fields(member.type, depth + 1), member.get_field_offsetof() // 8)
        _require_few(len(fields), of)
    return fields


def _repeated(inner: list[Field], array: Type) -> list[Field]:
    count, stride = array.element_count, array.element_type.get_size()
    if not inner or not count:
        return []
    if len(inner) == 1 and (not inner[0][1] or _bytes(inner[0]) == stride):
        return [(0, inner[0][1], inner[0][2] * count)]
    _require_few(len(inner) * count, array)
    return [field for n in range(count) for field in _shifted(inner, n * stride)]


def _shifted(fields: list[Field], offset: int) -> list[Field]:
    return [(offset + at, of, length) for at, of, length in fields]


def _require_few(count: int, of: Type) -> None:
    if count > MAX_FIELDS:
        raise Unsupported(f"{of.spelling} has over {MAX_FIELDS:,} fields")


def _bytes(field: Field) -> int:
    return int(re.sub(r"\D", "", field[1]) or 8) // 8 * field[2]
