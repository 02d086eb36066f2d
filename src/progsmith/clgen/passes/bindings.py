"""Finds the names in a C, C++ or OpenCL text that stand for its own functions and variables."""

from bisect import bisect_right
from typing import NamedTuple

from progsmith.languages.clike.names import Role
from progsmith.toolchain import libclang
from progsmith.toolchain.libclang import Cursor, CursorKind, ParsedText, TypeKind, cursor_kinds

_FREE_FUNCTIONS = cursor_kinds("FUNCTION_DECL FUNCTION_TEMPLATE")
_FUNCTIONS = _FREE_FUNCTIONS | cursor_kinds("CXX_METHOD CONSTRUCTOR DESTRUCTOR CONVERSION_FUNCTION")
_VARIABLES = cursor_kinds("VAR_DECL PARM_DECL")
_FILE_SCOPES = cursor_kinds("TRANSLATION_UNIT NAMESPACE LINKAGE_SPEC")
_USES = cursor_kinds("DECL_REF_EXPR VARIABLE_REF OVERLOADED_DECL_REF")
_OWN_NAME_SPACE = cursor_kinds("LABEL_STMT LABEL_REF MEMBER_REF")
_OTHER_NAMES = cursor_kinds("MEMBER_REF_EXPR NAMESPACE CLASS_TEMPLATE") | {
    kind for kind in CursorKind if kind.name.endswith(("_DECL", "_REF", "_PARAMETER"))
}
_NAMED = _FUNCTIONS | _OWN_NAME_SPACE | _OTHER_NAMES | _USES | {CursorKind.LAMBDA_EXPR}

# The language or its library calls these by name, on a class.
_CALLED_UNSEEN = frozenset({"begin", "end", "get", "swap"})


class Name(NamedTuple):
    """A name is all that is spelled alike at file scope, or in one function and its overloads."""

    role: Role
    spelling: str
    function: str = ""


class ResolvedNames:
    """Finds what each name in a text refers to. A macro's body is at the place of the macro."""

    def __init__(self, parsed: ParsedText, is_cpp: bool, may_include: bool) -> None:
        self.declarations: dict[tuple[int, str], Name] = {}
        self.uses: dict[tuple[int, str], Name] = {}
        self.others: set[tuple[int, str]] = set()
        """Names of types, members, and whatever else is not the text's to rename."""
        self.harmless: set[int] = set()
        """Names that no function or variable can hide or clash with."""
        self.fixed: set[Name] = set()
        """Those that headers know by name."""
        self._parsed = parsed
        self._is_cpp = is_cpp
        self._may_include = may_include
        self._functions: list[tuple[range, str]] = []
        self._targets: dict[bytes, tuple[int, str]] = {}
        self._references: list[tuple[int, tuple[int, str]]] = []
        for declaration in parsed.declarations():
            for cursor in parsed.find(declaration, _NAMED):
                self._visit(cursor)
        for place, target in self._references:
            if name := self.declarations.get(target):
                self.uses[place, name.spelling] = name
            else:
                self.others.add((place, target[1]))

    def function_at(self, place: int) -> str:
        """Return the name of the outermost function around a place, or ""."""
        index = bisect_right(self._functions, place, key=lambda function: function[0].start)
        span, name = self._functions[index - 1] if index else (range(0), "")
        return name if place in span else ""

    def _visit(self, cursor: Cursor) -> None:
        kind = cursor.kind
        # An #include may stand inside braces.
        is_included = self._may_include and not self._parsed.holds(cursor)
        place = -1 if is_included else self._parsed.position(cursor)
        if kind in _USES:
            self._use(cursor, place)
        elif is_included:
            return
        elif kind in _VARIABLES:
            self._variable(cursor, place)
        elif kind in _FUNCTIONS:
            self._function(cursor, place)
        elif kind == CursorKind.LAMBDA_EXPR:
            self._enter(cursor, f"lambda at {place}")
        elif kind in _OWN_NAME_SPACE or (kind == CursorKind.FIELD_DECL and not self._is_cpp):
            self.harmless.add(place)
        else:
            self.others.add((place, (cursor.referenced or cursor).spelling))

    def _use(self, cursor: Cursor, place: int) -> None:
        if (referenced := self._parsed.referenced(cursor)) is None:
            return
        targets = [self._target(found) for found in libclang.overloads(referenced)]
        self._references += [(place, target) for target in targets]
        if referenced.kind == CursorKind.OVERLOADED_DECL_REF:
            # In a template, an overload from a header may turn out to be the one that is called.
            self.fixed |= {Name(Role.FUNCTION, spelling) for at, spelling in targets if at < 0}

    def _target(self, declaration: Cursor) -> tuple[int, str]:
        """Return a declaration's place, or -1 if it is not in the text, and its spelling."""
        key = bytes(declaration)
        if key not in self._targets:
            place = self._parsed.position(declaration) if self._parsed.holds(declaration) else -1
            self._targets[key] = place, declaration.spelling
        return self._targets[key]

    def _variable(self, cursor: Cursor, place: int) -> None:
        spelling, function = cursor.spelling, self.function_at(place)
        is_parameter = cursor.kind == CursorKind.PARM_DECL
        is_extern = cursor.storage_class == libclang.StorageClass.EXTERN
        if is_extern or (not function and not is_parameter and _at_file_scope(cursor)):
            self._declare(cursor, place, Name(Role.GLOBAL, spelling))
        elif function and spelling:
            self.declarations[place, spelling] = Name(Role.VARIABLE, spelling, function)
        else:
            self.others.add((place, spelling))

    def _function(self, cursor: Cursor, place: int) -> None:
        spelling = cursor.spelling
        is_free = cursor.kind in _FREE_FUNCTIONS and _at_file_scope(cursor)
        self._enter(
            cursor, spelling if is_free else f"{cursor.semantic_parent.get_usr()} {spelling}"
        )
        if not is_free or not spelling.replace("$", "_").isidentifier():
            self.others.add((place, spelling))
            return
        name = Name(Role.FUNCTION, spelling)
        self._declare(cursor, place, name)
        if self._is_cpp and spelling in _CALLED_UNSEEN and _takes_a_class(cursor):
            self.fixed.add(name)

    def _declare(self, cursor: Cursor, place: int, name: Name) -> None:
        self.declarations[place, name.spelling] = name
        origins = filter(None, (cursor.canonical, cursor.specialized_template))
        if any(origin.location.is_in_system_header for origin in origins):
            self.fixed.add(name)

    def _enter(self, cursor: Cursor, function: str) -> None:
        span = self._parsed.span(cursor)
        if not self._functions or span.start >= self._functions[-1][0].stop:
            self._functions.append((span, function))


def _at_file_scope(cursor: Cursor) -> bool:
    return cursor.semantic_parent.kind in _FILE_SCOPES


def _takes_a_class(function: Cursor) -> bool:
    types = (
        c.type.get_canonical() for c in function.get_children() if c.kind == CursorKind.PARM_DECL
    )
    values = (t.get_pointee() if t.kind.name.endswith("REFERENCE") else t for t in types)
    return any(t.kind in (TypeKind.RECORD, TypeKind.UNEXPOSED) for t in values)
