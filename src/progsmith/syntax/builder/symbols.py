"""Converts libclang's types and declarations to types and symbols, each of them once."""

import re
from collections.abc import Callable
from itertools import accumulate, pairwise

from progsmith.syntax import types
from progsmith.syntax.traversal import MAX_DEPTH, TooDeep
from progsmith.syntax.types import Qualifier, Symbol, Type
from progsmith.toolchain import libclang
from progsmith.toolchain.libclang import Cursor, CursorKind, TypeKind

_SIGNED = {TypeKind[name] for name in "CHAR_S SCHAR SHORT INT LONG LONGLONG INT128".split()}
_UNSIGNED = {TypeKind[name] for name in "CHAR_U UCHAR USHORT UINT ULONG ULONGLONG UINT128".split()}
_CLASSES: dict[TypeKind, type[types.Builtin]] = {
    **{TypeKind[name]: types.Floating for name in "HALF FLOAT16 FLOAT DOUBLE LONGDOUBLE".split()},
    TypeKind.BOOL: types.Bool,
    TypeKind.OCLSAMPLER: types.SamplerType,
}
# These are clang's numbers for them.
_ADDRESS_SPACES = {1: Qualifier.GLOBAL, 2: Qualifier.LOCAL, 3: Qualifier.CONSTANT}
_PRIVATE = 4
_QUALIFIER = re.compile(r"\b(?:const|volatile|__(?:private|global|local|constant|generic))\b ?")
_IMAGE = re.compile(r"__(\w+ image(\w+)_t)")


class SymbolTable:
    def __init__(self, text: str, as_written: Callable[[str], str]) -> None:
        self._as_written = as_written
        # libclang does not tell a `private` that is written from one that is deduced.
        self._may_write_private = bool(re.search(r"\b(?:__)?private\b", text))
        self._types: dict[int, Type] = {}
        self._symbols: dict[Cursor, Symbol] = {}
        self._met: dict[bytes, Symbol] = {}  # which is quicker than hashing cursors
        self._tags: dict[Cursor, types.Tag] = {}
        self._depth = 0

    def type(self, of: libclang.Type) -> Type:
        if (key := of.data[0]) not in self._types:
            self._depth += 1
            if self._depth > MAX_DEPTH:
                raise TooDeep
            added = _ADDRESS_SPACES.get(of.get_address_space(), Qualifier(0))
            added |= Qualifier.CONST if of.is_const_qualified() else added
            added |= Qualifier.VOLATILE if of.is_volatile_qualified() else added
            added |= Qualifier.RESTRICT if of.is_restrict_qualified() else added
            self._types[key] = types.qualified(self._unqualified(of), added)
            self._depth -= 1
        return self._types[key]

    def symbol(self, declaration: Cursor) -> Symbol:
        if known := self._met.get(key := bytes(declaration)):
            return known
        first = declaration.canonical
        # A struct that points to itself makes the symbol while this call is making its type.
        symbol = self._symbols.get(first) or self._symbols.setdefault(first, self._new(declaration))
        self._met[key] = symbol
        return symbol

    def tag(self, declaration: Cursor) -> types.Tag:
        if known := self._tags.get(first := declaration.canonical):
            return known
        of, name = declaration.type, declaration.spelling
        # A tag with no name goes by that of its typedef, or by its place.
        name = self._as_written(name) if of.spelling.split()[1:] == [name] else ""
        if declaration.kind == CursorKind.ENUM_DECL:
            return self._tags.setdefault(first, types.Enumeration(name, of.get_size()))
        is_union = declaration.kind == CursorKind.UNION_DECL
        record = self._tags[first] = types.Record(name, max(of.get_size(), 0), is_union)
        cursors = list(of.get_fields())
        record.fields = tuple([self.field(cursor) for cursor in cursors])
        # To tell an offset, libclang visits every nested field, so ask only if there is padding.
        offsets = list(accumulate((field.type.size for field in record.fields), initial=0))
        is_dense = offsets[-1] == record.size and all(f.bits is None for f in record.fields)
        for field, cursor, offset in zip(record.fields, cursors, offsets, strict=False):
            field.offset = offset if is_dense else max(cursor.get_field_offsetof(), 0) // 8
        return record

    def field(self, declaration: Cursor) -> types.Field:
        symbol = self.symbol(declaration)
        assert isinstance(symbol, types.Field)
        return symbol

    def _new(self, declaration: Cursor) -> Symbol:
        name = self._as_written(declaration.spelling)
        match declaration.kind:
            case CursorKind.TYPEDEF_DECL:
                return types.Typedef(name, self.type(declaration.underlying_typedef_type))
            case CursorKind.ENUM_CONSTANT_DECL:
                return types.Enumerator(name, self.type(declaration.type), declaration.enum_value)
            case CursorKind.FIELD_DECL:
                return types.Field(
                    name if name.isidentifier() else "",
                    self.type(declaration.type),
                    bits=declaration.get_bitfield_width() if declaration.is_bitfield() else None,
                )
        # Only the definition is sure to have an array's length and a function's parameters.
        of = self.type((declaration.get_definition() or declaration).type)
        if isinstance(of, types.Array) and declaration.kind == CursorKind.PARM_DECL:
            tokens = pairwise(token.spelling for token in declaration.get_tokens())
            if ("[", "restrict") in tokens:  # libclang's type leaves it out.
                of = types.qualified(types.Pointer(of.element), Qualifier.RESTRICT)
        is_function = declaration.kind == CursorKind.FUNCTION_DECL
        return (types.Function if is_function else types.Variable)(name, of)

    def _unqualified(self, of: libclang.Type) -> Type:
        match kind := of.kind:
            case TypeKind.ELABORATED:
                return self.type(of.get_named_type())
            case TypeKind.TYPEDEF:
                typedef = self.symbol(of.get_declaration())
                assert isinstance(typedef, types.Typedef)
                return typedef
            case TypeKind.RECORD | TypeKind.ENUM:
                return self.tag(of.get_declaration())
            case TypeKind.POINTER:
                element = self.type(pointee := of.get_pointee())
                if self._may_write_private and pointee.get_address_space() == _PRIVATE:
                    element = types.qualified(element, Qualifier.PRIVATE)
                return types.Pointer(element)
            case TypeKind.CONSTANTARRAY:
                return types.Array(self.type(of.element_type), of.element_count)
            case TypeKind.INCOMPLETEARRAY | TypeKind.VARIABLEARRAY:
                return types.Array(self.type(of.element_type), None, kind == TypeKind.VARIABLEARRAY)
            case TypeKind.FUNCTIONNOPROTO:
                return types.FunctionType(self.type(of.get_result()), None)
            case TypeKind.FUNCTIONPROTO:
                parameters = tuple([self.type(parameter) for parameter in of.argument_types()])
                result = self.type(of.get_result())
                return types.FunctionType(result, parameters, of.is_function_variadic())
        # `typeof` and the like stand for another type.
        return self._builtin(of) if (same := of.get_canonical()).kind == kind else self.type(same)

    def _builtin(self, of: libclang.Type) -> Type:
        kind, name = of.kind, _QUALIFIER.sub("", of.spelling).strip()
        # libclang crashes if it is asked for the size of a built-in function.
        size = 0 if kind == TypeKind.UNEXPOSED else max(of.get_size(), 0)
        if kind in _SIGNED or kind in _UNSIGNED:
            return types.Integer(name, size, kind in _UNSIGNED)
        if kind in (TypeKind.EXTVECTOR, TypeKind.VECTOR):
            lane, length = self.type(of.element_type).plain, of.element_count
            if kind == TypeKind.EXTVECTOR and isinstance(lane, types.Builtin):
                name = f"{lane.name.replace('unsigned ', 'u')}{length}"
            return types.Vector(name, size, lane, length)
        if kind == TypeKind.ATOMIC:
            return types.Atomic(name, size, self.type(libclang.atomic_value_type(of)))
        if image := _IMAGE.fullmatch(name):
            return types.Image(image[1], size, image[2], "read_only" not in name)
        return _CLASSES.get(kind, types.Builtin)(name, size)
