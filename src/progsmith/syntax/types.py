"""The types of C and OpenCL C, and the symbols that declarations introduce.

A type is kept as it is written, with its typedefs and qualifiers, and `plain` looks through both.
A symbol, struct or enum equals only itself, so giving it a new `name` renames every use of it.
Sizes are in bytes, for a target with 64-bit pointers. An incomplete type has the size 0.
"""

import enum
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property


class Qualifier(enum.Flag):
    """OpenCL's address spaces count as qualifiers. The default address space has none."""

    GLOBAL = enum.auto()
    LOCAL = enum.auto()
    CONSTANT = enum.auto()
    PRIVATE = enum.auto()
    CONST = enum.auto()
    VOLATILE = enum.auto()
    RESTRICT = enum.auto()


_NONE = Qualifier(0)


class Type:
    size: int
    is_unsigned = False

    @property
    def plain(self) -> "Type":
        """The type without its outermost typedefs and qualifiers."""
        return self

    @property
    def qualifiers(self) -> Qualifier:
        return _NONE

    @property
    def scalar(self) -> "Type":
        """The plain type of one lane of a vector, of an atomic's value, or else of this type."""
        return plain.element.plain if isinstance(plain := self.plain, Vector | Atomic) else plain


@dataclass(frozen=True)
class Builtin(Type):
    """A type that the compiler knows by name, such as `void` or `event_t`."""

    name: str
    size: int


@dataclass(frozen=True)
class Bool(Builtin):
    pass


@dataclass(frozen=True)
class SamplerType(Builtin):
    pass


@dataclass(frozen=True)
class Integer(Builtin):
    is_unsigned: bool = False


@dataclass(frozen=True)
class Floating(Builtin):
    pass


@dataclass(frozen=True)
class Vector(Builtin):
    element: Type
    length: int


@dataclass(frozen=True)
class Atomic(Builtin):
    element: Type


@dataclass(frozen=True)
class Image(Builtin):
    """Its name includes its access qualifier, as in `read_only image2d_t`."""

    dimensions: str
    """The middle of its name: `2d` or `1d_array`, for example."""
    is_writable: bool


@dataclass(frozen=True)
class Pointer(Type):
    element: Type
    size = 8


@dataclass(frozen=True)
class Array(Type):
    element: Type
    length: int | None
    is_variable: bool = False
    """Whether its length is an expression, which its declarator holds."""

    @cached_property
    def size(self) -> int:  # type: ignore[override]
        return self.element.size * (self.length or 0)

    @property
    def qualifiers(self) -> Qualifier:
        return self.element.qualifiers


@dataclass(frozen=True)
class FunctionType(Type):
    result: Type
    parameters: tuple[Type, ...] | None
    """None if the function has no prototype."""
    is_variadic: bool = False
    size = 0


@dataclass(frozen=True)
class Qualified(Type):
    type: Type
    added: Qualifier

    @cached_property
    def size(self) -> int:  # type: ignore[override]
        return self.type.size

    @property
    def plain(self) -> Type:
        return self.type.plain

    @property
    def qualifiers(self) -> Qualifier:
        return self.added | self.type.qualifiers


@dataclass(eq=False)
class Tag(Type):
    """A struct, union or enum. Its name is empty if it has none."""

    name: str
    size: int


@dataclass(eq=False)
class Record(Tag):
    is_union: bool
    fields: "tuple[Field, ...]" = field(default=(), repr=False)


class Enumeration(Tag):
    pass


@dataclass(eq=False)
class Symbol:
    """What a name stands for. All declarations of one thing, and all uses, share its symbol."""

    name: str
    type: Type


class Variable(Symbol):
    """A variable or a parameter. A parameter that is written as an array keeps that type."""


class Function(Symbol):
    pass


@dataclass(eq=False)
class Enumerator(Symbol):
    value: int


@dataclass(eq=False)
class Field(Symbol):
    offset: int = 0
    """The bytes from the start of its record."""
    bits: int | None = None
    """The width of a bit-field."""


class Typedef(Symbol, Type):
    def __init__(self, name: str, type: Type) -> None:
        super().__init__(name, type)
        # They are copied, since a chain of typedefs can be too long to recurse over.
        self.size, self._plain, self._qualifiers = type.size, type.plain, type.qualifiers

    @property
    def plain(self) -> Type:
        return self._plain

    @property
    def qualifiers(self) -> Qualifier:
        return self._qualifiers


_INTEGER_SIZES = {"char": 1, "short": 2, "int": 4, "long": 8, "long long": 8}
NUMBERS: dict[str, Type] = {
    **{name: Integer(name, size) for name, size in _INTEGER_SIZES.items()},
    **{f"unsigned {n}": Integer(f"unsigned {n}", size, True) for n, size in _INTEGER_SIZES.items()},
    **{name: Floating(name, size) for name, size in {"half": 2, "float": 4, "double": 8}.items()},
}
INT, VOID = NUMBERS["int"], Builtin("void", 0)


def qualified(of: Type, added: Qualifier) -> Type:
    """Add qualifiers to a type. Those of an array go to its elements, as they do in C."""
    if not (added := added & ~of.qualifiers):
        return of
    if isinstance(of, Array):
        return replace(of, element=qualified(of.element, added))
    if isinstance(of, Qualified):
        return Qualified(of.type, of.added | added)
    return Qualified(of, added)


def layers(of: Type) -> Iterator[Type]:
    """Yield the type, then what it points to, holds, returns or qualifies, down to a name."""
    while True:
        yield of
        match of:
            case Pointer(inner) | Array(inner) | FunctionType(inner) | Qualified(inner):
                of = inner
            case _:
                return
