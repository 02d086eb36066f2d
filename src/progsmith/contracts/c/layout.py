"""Where the numbers and pointers lie in an object. Each of those is one cell of `memory`."""

from collections.abc import Iterator

from progsmith.contracts.c.faults import NotModelled
from progsmith.syntax import types
from progsmith.syntax.types import Array, Field, Pointer, Qualifier, Record, Type

CHAR, BYTE = types.NUMBERS["char"], types.NUMBERS["unsigned char"]
_NUMBERS = types.NUMBERS | {"signed char": CHAR}


def canonical(of: Type) -> Type:
    """Strip a type of typedefs and qualifiers at every level. Equal numbers become one object."""
    match plain := of.plain:
        case types.Builtin(name):
            return _NUMBERS.get(name, plain)
        case Pointer(element):
            return Pointer(canonical(element))
        case Array(element, length, is_variable):
            return Array(canonical(element), length, is_variable)
    return plain


def decayed(of: Type) -> Type:
    """Give the canonical type of a value or a parameter, in which an array is a pointer."""
    return Pointer(of.element) if isinstance(of := canonical(of), Array) else of


def is_aggregate(of: Type) -> bool:
    return isinstance(of, Array | Record)


def fields_of(record: Record) -> tuple[Field, ...]:
    """Give the fields of a plain struct."""
    if record.is_union:
        raise NotModelled("a union")
    for field in record.fields:
        if field.bits is not None or not field.name:
            raise NotModelled("a bit-field or an anonymous member")
        if field.type.qualifiers & (Qualifier.CONST | Qualifier.RESTRICT):
            raise NotModelled("a const or restrict member")
    return record.fields


def cells_of(of: Type, offset: int = 0) -> Iterator[tuple[int, Type]]:
    """Yield the offset and the type of each cell of a canonical type."""
    if isinstance(of, Array):
        for index in range(of.length or 0):
            yield from cells_of(of.element, offset + index * of.element.size)
    elif isinstance(of, Record):
        for field in fields_of(of):
            yield from cells_of(canonical(field.type), offset + field.offset)
    else:
        yield offset, of


def designator(of: Type, offset: int) -> tuple[str, Type]:
    """Give the path to a cell, as in `[2].x`, and its type."""
    path = ""
    while True:
        if isinstance(of, Array):
            index, offset = divmod(offset, of.element.size)
            path, of = f"{path}[{index}]", of.element
        elif isinstance(of, Record):
            field = next(f for f in reversed(of.fields) if f.offset <= offset and f.type.size)
            path, of, offset = f"{path}.{field.name}", canonical(field.type), offset - field.offset
        else:
            return path, of
