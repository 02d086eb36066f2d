"""A kernel's parameters, as arguments that can be made."""

import re
from collections.abc import Iterator
from typing import Any

from clang.cindex import Cursor, CursorKind, Type, TypeKind

from progsmith.execution.launch import Argument, Kind

MAX_FIELDS = 4096
_NUMBERS = {
    **dict.fromkeys("CHAR_S SCHAR SHORT INT LONG LONGLONG ENUM".split(), "int"),
    **dict.fromkeys("CHAR_U UCHAR USHORT UINT ULONG ULONGLONG".split(), "uint"),
    **dict.fromkeys("HALF FLOAT16 FLOAT DOUBLE".split(), "float"),
}
VECTORS = (TypeKind.EXTVECTOR, TypeKind.VECTOR)
_IMAGE = re.compile(r"\bimage(1d|1d_array|2d|2d_array|3d)_t\b")
_SPACES: dict[int, Kind] = {1: "global", 2: "local", 3: "constant"}  # clang's LangAS

Field = tuple[int, str, int]


class Unsupported(Exception):
    """No argument can be made for a parameter."""


def number_family(of: Type) -> str:
    """`int`, `uint` or `float` for a canonical number or vector, and otherwise nothing."""
    kind = of.kind
    return _NUMBERS.get(
        (of.element_type.get_canonical().kind if kind in VECTORS else kind).name, ""
    )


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
    if not (kind := _SPACES.get(element.get_address_space())):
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
    return tuple(_fields(of, 0))


def _fields(of: Type, offset: int) -> Iterator[Field]:
    """Padding is left out, and so are pointers, which stay null."""
    of = of.get_canonical()
    if of.kind in VECTORS or of.kind == TypeKind.CONSTANTARRAY:
        yield from _repeated(of.element_type, of.element_count, offset)
    elif family := number_family(of):
        yield offset, f"{family}{8 * of.get_size()}", 1
    elif of.kind == TypeKind.BOOL:
        yield offset, "bool", 1
    elif of.kind == TypeKind.RECORD:
        members = list(of.get_fields())
        if of.get_declaration().kind == CursorKind.UNION_DECL:
            members = sorted(members, key=lambda member: -member.type.get_size())[:1]
        for member in members:
            yield from _fields(member.type, offset + member.get_field_offsetof() // 8)
    elif of.kind not in (TypeKind.POINTER, TypeKind.INCOMPLETEARRAY):
        raise Unsupported(f"no value can be made for {of.spelling}")


def _repeated(element: Type, count: int, offset: int) -> Iterator[Field]:
    inner, stride = list(_fields(element, 0)), element.get_size()
    if len(inner) == 1 and _bytes(inner[0]) == stride:
        if count:
            yield offset, inner[0][1], inner[0][2] * count
    elif len(inner) * count > MAX_FIELDS:
        raise Unsupported(f"an array of {element.spelling} has over {MAX_FIELDS:,} fields")
    else:
        for start in range(offset, offset + count * stride, stride or 1):
            yield from ((start + at, of, length) for at, of, length in inner)


def _bytes(field: Field) -> int:
    return int(re.sub(r"\D", "", field[1]) or 8) // 8 * field[2]
