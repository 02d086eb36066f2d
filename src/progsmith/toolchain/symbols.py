"""Finds what each name in a parsed C or OpenCL text refers to."""

from dataclasses import dataclass, field
from enum import Enum, auto

from progsmith.toolchain import libclang
from progsmith.toolchain.libclang import Cursor, CursorKind, ParsedText


class Kind(Enum):
    FUNCTION = auto()
    GLOBAL = auto()
    LOCAL = auto()
    TYPEDEF = auto()
    TAG = auto()
    FIELD = auto()
    ENUMERATOR = auto()
    LABEL = auto()


@dataclass(eq=False)
class DeclaredName:
    """One declared thing, with the offsets of its name."""

    name: str
    kind: Kind
    declarations: list[int] = field(default_factory=list)
    uses: list[int] = field(default_factory=list)
    definition: range | None = None
    """The extent of a function's definition."""
    value: int = 0
    """An enumerator's value, or the length of a global array."""


_DECLARATIONS = {
    CursorKind.FUNCTION_DECL: Kind.FUNCTION,
    CursorKind.VAR_DECL: Kind.LOCAL,
    CursorKind.PARM_DECL: Kind.LOCAL,
    CursorKind.TYPEDEF_DECL: Kind.TYPEDEF,
    CursorKind.STRUCT_DECL: Kind.TAG,
    CursorKind.UNION_DECL: Kind.TAG,
    CursorKind.ENUM_DECL: Kind.TAG,
    CursorKind.FIELD_DECL: Kind.FIELD,
    CursorKind.ENUM_CONSTANT_DECL: Kind.ENUMERATOR,
    CursorKind.LABEL_STMT: Kind.LABEL,
}
_REFERENCES = libclang.cursor_kinds("DECL_REF_EXPR MEMBER_REF_EXPR MEMBER_REF TYPE_REF LABEL_REF")
_NAMING = _REFERENCES.union(_DECLARATIONS)


def find_symbols(parsed: ParsedText) -> list[DeclaredName]:
    """Return all that the text declares. Clang does not show uses in an attribute's arguments."""
    finder = _SymbolFinder(parsed)
    for declaration in parsed.declarations():
        for cursor in parsed.find(declaration, _NAMING):
            finder.add(cursor, at_file_scope=cursor is declaration)
    # Clang declares a built-in function, unseen, at its first use.
    return [
        symbol
        for symbol in finder.symbols.values()
        if symbol.declarations or symbol.kind != Kind.FUNCTION
    ]


def file_scope_names(parsed: ParsedText) -> list[tuple[int, str, bool]]:
    """Return the offset and name of each file-scope declaration, and whether it is a prototype."""
    found = []

    def visit(cursor: Cursor, _: CursorKind) -> int:
        kind = _DECLARATIONS.get(cursor.kind)
        is_inner = kind in (None, Kind.FIELD) or cursor.kind == CursorKind.PARM_DECL
        if is_inner or (kind == Kind.TAG and _is_unnamed(parsed, cursor)):
            return libclang.VISIT_CHILDREN
        is_prototype = kind == Kind.FUNCTION and not cursor.is_definition()
        found.append((parsed.position(cursor), cursor.spelling, is_prototype))
        return libclang.SKIP_CHILDREN if kind == Kind.FUNCTION else libclang.VISIT_CHILDREN

    parsed.visit(visit)
    return found


def defines_function(parsed: ParsedText) -> bool:
    return any(parsed.find(cursor, [CursorKind.COMPOUND_STMT]) for cursor in parsed.declarations())


def _is_unnamed(parsed: ParsedText, tag: Cursor) -> bool:
    return parsed.position(tag) == parsed.span(tag).start


class _SymbolFinder:
    def __init__(self, parsed: ParsedText) -> None:
        self.symbols: dict[tuple[CursorKind, int], DeclaredName] = {}
        self._parsed = parsed
        self._seen: dict[bytes, DeclaredName | None] = {}

    def add(self, cursor: Cursor, at_file_scope: bool) -> None:
        if cursor.kind in _REFERENCES:
            if (target := self._parsed.referenced(cursor)) and (symbol := self._symbol(target)):
                symbol.uses.append(self._parsed.position(cursor))
        elif symbol := self._symbol(cursor):
            symbol.declarations.append(self._parsed.position(cursor))
            if symbol.kind == Kind.FUNCTION and cursor.is_definition():
                symbol.definition = self._parsed.span(cursor)
            elif symbol.kind == Kind.LOCAL and at_file_scope:
                symbol.kind = Kind.GLOBAL
                symbol.value = max(symbol.value, cursor.type.get_array_size())
            elif symbol.kind == Kind.ENUMERATOR:
                symbol.value = libclang.enumerator_value(cursor)

    def _symbol(self, declaration: Cursor) -> DeclaredName | None:
        key = bytes(declaration)  # which is quicker than hashing the cursor
        if key not in self._seen:
            self._seen[key] = self._look_up(declaration)
        return self._seen[key]

    def _look_up(self, declaration: Cursor) -> DeclaredName | None:
        kind = declaration.kind
        if kind not in _DECLARATIONS or not self._parsed.holds(declaration):
            return None
        key = (kind, self._parsed.identity(declaration))
        if key not in self.symbols:
            self.symbols[key] = DeclaredName(declaration.spelling, _DECLARATIONS[kind])
        return self.symbols[key]
