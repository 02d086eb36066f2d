"""What each name in a parsed text refers to."""

from dataclasses import dataclass, field
from enum import Enum, auto

from progsmith.toolchain.libclang import SKIP_CHILDREN, STOP, VISIT_CHILDREN, ParsedText, cindex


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
class Symbol:
    """One declared thing, with the offsets of its name."""

    name: str
    kind: Kind
    declarations: list[int] = field(default_factory=list)
    uses: list[int] = field(default_factory=list)
    definition: range | None = None
    """The extent of a function's definition."""
    value: int = 0
    """An enumerator's value, or the length of a global array."""


_Cursor = cindex.CursorKind
_DECLARATIONS = {
    _Cursor.FUNCTION_DECL.value: Kind.FUNCTION,
    _Cursor.VAR_DECL.value: Kind.LOCAL,
    _Cursor.PARM_DECL.value: Kind.LOCAL,
    _Cursor.TYPEDEF_DECL.value: Kind.TYPEDEF,
    _Cursor.STRUCT_DECL.value: Kind.TAG,
    _Cursor.UNION_DECL.value: Kind.TAG,
    _Cursor.ENUM_DECL.value: Kind.TAG,
    _Cursor.FIELD_DECL.value: Kind.FIELD,
    _Cursor.ENUM_CONSTANT_DECL.value: Kind.ENUMERATOR,
    _Cursor.LABEL_STMT.value: Kind.LABEL,
}
_REFERENCES = {
    kind.value
    for kind in (
        _Cursor.DECL_REF_EXPR,
        _Cursor.MEMBER_REF_EXPR,
        _Cursor.MEMBER_REF,
        _Cursor.TYPE_REF,
        _Cursor.LABEL_REF,
    )
}


def find_symbols(parsed: ParsedText) -> list[Symbol]:
    """All that the text declares. Clang does not show the names in an attribute's arguments."""
    finder = _Finder(parsed)
    parsed.visit(finder.visit)
    # Clang declares a built-in function, unseen, at its first use.
    return [
        symbol
        for symbol in finder.symbols.values()
        if symbol.declarations or symbol.kind != Kind.FUNCTION
    ]


def file_scope_names(parsed: ParsedText) -> list[tuple[int, str, bool]]:
    """The offset and name of each declaration at file scope, and whether it is a prototype."""
    found = []

    def visit(cursor: cindex.Cursor, _: cindex.Cursor) -> int:
        kind = _DECLARATIONS.get(cursor._kind_id)
        is_inner = kind in (None, Kind.FIELD) or cursor._kind_id == _Cursor.PARM_DECL.value
        if is_inner or (kind == Kind.TAG and _is_unnamed(parsed, cursor)):
            return VISIT_CHILDREN
        is_prototype = kind == Kind.FUNCTION and not cursor.is_definition()
        found.append((parsed.position(cursor), cursor.spelling, is_prototype))
        return SKIP_CHILDREN if kind == Kind.FUNCTION else VISIT_CHILDREN

    parsed.visit(visit)
    return found


def defines_function(parsed: ParsedText) -> bool:
    found = False

    def visit(cursor: cindex.Cursor, _: cindex.Cursor) -> int:
        nonlocal found
        found = cursor._kind_id == _Cursor.COMPOUND_STMT.value
        return STOP if found else VISIT_CHILDREN

    parsed.visit(visit)
    return found


def _is_unnamed(parsed: ParsedText, tag: cindex.Cursor) -> bool:
    return parsed.position(tag) == parsed.offset(tag.extent.start)


class _Finder:
    """Calls the C functions directly: the Python wrappers would triple the time of the walk."""

    def __init__(self, parsed: ParsedText) -> None:
        self.symbols: dict[tuple[int, int], Symbol] = {}
        self._parsed = parsed
        self._library = cindex.conf.lib
        self._seen: dict[bytes, Symbol | None] = {}

    def visit(self, cursor: cindex.Cursor, parent: cindex.Cursor) -> int:
        kind = cursor._kind_id
        if kind in _REFERENCES:
            if symbol := self._symbol(self._library.clang_getCursorReferenced(cursor)):
                symbol.uses.append(self._parsed.position(cursor))
        elif kind in _DECLARATIONS and (symbol := self._symbol(cursor)):
            symbol.declarations.append(self._parsed.position(cursor))
            if symbol.kind == Kind.FUNCTION and self._library.clang_isCursorDefinition(cursor):
                extent = self._library.clang_getCursorExtent(cursor)
                symbol.definition = range(*map(self._parsed.offset, (extent.start, extent.end)))
            elif symbol.kind == Kind.LOCAL and parent.kind == _Cursor.TRANSLATION_UNIT:
                symbol.kind = Kind.GLOBAL
                symbol.value = max(symbol.value, cursor.type.get_array_size())
            elif symbol.kind == Kind.ENUMERATOR:
                symbol.value = self._library.clang_getEnumConstantDeclValue(cursor)
        return VISIT_CHILDREN

    def _symbol(self, declaration: cindex.Cursor) -> Symbol | None:
        key = bytes(declaration)
        if key not in self._seen:
            self._seen[key] = self._look_up(declaration)
        return self._seen[key]

    def _look_up(self, declaration: cindex.Cursor) -> Symbol | None:
        kind = declaration._kind_id
        if kind not in _DECLARATIONS or not self._parsed.holds(declaration):
            return None
        first = self._library.clang_getCanonicalCursor(declaration)
        key = (kind, self._parsed.position(first if self._parsed.holds(first) else declaration))
        if key not in self.symbols:
            name = cindex._CXString.from_result(self._library.clang_getCursorSpelling(declaration))
            self.symbols[key] = Symbol(name, _DECLARATIONS[kind])
        return self.symbols[key]
