"""Which names of a C, C++ or OpenCL text stand for its own functions and variables."""

from bisect import bisect_right
from typing import NamedTuple

from progsmith.languages.clike.names import Role
from progsmith.toolchain.libclang import VISIT_CHILDREN, ParsedText, cindex

_Kind = cindex.CursorKind


def _ids(*kinds: cindex.CursorKind) -> frozenset[int]:
    return frozenset(kind.value for kind in kinds)


_FREE_FUNCTIONS = _ids(_Kind.FUNCTION_DECL, _Kind.FUNCTION_TEMPLATE)
_FUNCTIONS = _FREE_FUNCTIONS | _ids(
    _Kind.CXX_METHOD, _Kind.CONSTRUCTOR, _Kind.DESTRUCTOR, _Kind.CONVERSION_FUNCTION
)
_VARIABLES = _ids(_Kind.VAR_DECL, _Kind.PARM_DECL)
_FILE_SCOPES = _ids(_Kind.TRANSLATION_UNIT, _Kind.NAMESPACE, _Kind.LINKAGE_SPEC)
_USES = _ids(_Kind.DECL_REF_EXPR, _Kind.VARIABLE_REF, _Kind.OVERLOADED_DECL_REF)
_OWN_NAME_SPACE = _ids(_Kind.LABEL_STMT, _Kind.LABEL_REF, _Kind.MEMBER_REF)
_OTHER_NAMES = _ids(
    *(kind for kind in _Kind if kind.name.endswith(("_DECL", "_REF", "_PARAMETER"))),
    *(_Kind.MEMBER_REF_EXPR, _Kind.NAMESPACE, _Kind.CLASS_TEMPLATE),
)
_NAMED = _FUNCTIONS | _OWN_NAME_SPACE | _OTHER_NAMES | _USES | _ids(_Kind.LAMBDA_EXPR)

# The language or its library calls these by name, on a class.
_CALLED_UNSEEN = frozenset({"begin", "end", "get", "swap"})


class Name(NamedTuple):
    """All that is spelled alike at file scope, or in one function with its overloads."""

    role: Role
    spelling: str
    function: str = ""


class Bindings:
    """Places are offsets. What comes out of a macro's body is at the place of the macro."""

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
        self._library = cindex.conf.lib
        self._starts: list[int] = []
        self._functions: list[tuple[int, str]] = []
        self._targets: dict[bytes, tuple[int, str]] = {}
        self._references: list[tuple[int, tuple[int, str]]] = []
        parsed.visit(self._visit)
        for place, target in self._references:
            if name := self.declarations.get(target):
                self.uses[place, name.spelling] = name
            else:
                self.others.add((place, target[1]))

    def function_at(self, place: int) -> str:
        """The outermost function around a place, or nothing."""
        index = bisect_right(self._starts, place) - 1
        if index < 0 or place >= self._functions[index][0]:
            return ""
        return self._functions[index][1]

    def _visit(self, cursor: cindex.Cursor, _: cindex.Cursor) -> int:
        kind = cursor._kind_id
        if kind not in _NAMED:
            return VISIT_CHILDREN
        # An #include may stand inside braces.
        is_included = self._may_include and not self._parsed.holds(cursor)
        place = -1 if is_included else self._parsed.position(cursor)
        if kind in _USES:
            self._use(cursor, place)
        elif is_included:
            return VISIT_CHILDREN
        elif kind in _VARIABLES:
            self._variable(cursor, place)
        elif kind in _FUNCTIONS:
            self._function(cursor, place)
        elif kind == _Kind.LAMBDA_EXPR.value:
            self._enter(cursor, f"lambda at {place}")
        elif kind in _OWN_NAME_SPACE or (kind == _Kind.FIELD_DECL.value and not self._is_cpp):
            self.harmless.add(place)
        else:
            self.others.add((place, (cursor.referenced or cursor).spelling))
        return VISIT_CHILDREN

    def _use(self, cursor: cindex.Cursor, place: int) -> None:
        target = self._library.clang_getCursorReferenced(cursor)
        if target._kind_id != _Kind.OVERLOADED_DECL_REF.value:
            self._references.append((place, self._target(target)))
            return
        # In a template, any of them may turn out to be the one that is called.
        count = self._library.clang_getNumOverloadedDecls(target)
        found = [
            self._target(self._library.clang_getOverloadedDecl(target, n)) for n in range(count)
        ]
        self._references += [(place, overload) for overload in found]
        self.fixed |= {Name(Role.FUNCTION, spelling) for at, spelling in found if at < 0}

    def _target(self, declaration: cindex.Cursor) -> tuple[int, str]:
        """Its place, or -1 if it is not in the text, and its spelling."""
        key = bytes(declaration)
        if key not in self._targets:
            place = self._parsed.position(declaration) if self._parsed.holds(declaration) else -1
            spelling = self._library.clang_getCursorSpelling(declaration)
            self._targets[key] = place, cindex._CXString.from_result(spelling)
        return self._targets[key]

    def _variable(self, cursor: cindex.Cursor, place: int) -> None:
        spelling, function = cursor.spelling, self.function_at(place)
        is_parameter = cursor.kind == _Kind.PARM_DECL
        is_extern = cursor.storage_class == cindex.StorageClass.EXTERN
        if is_extern or (not function and not is_parameter and _at_file_scope(cursor)):
            self._declare(cursor, place, Name(Role.GLOBAL, spelling))
        elif function and spelling:
            self.declarations[place, spelling] = Name(Role.VARIABLE, spelling, function)
        else:
            self.others.add((place, spelling))

    def _function(self, cursor: cindex.Cursor, place: int) -> None:
        spelling = cursor.spelling
        is_free = cursor._kind_id in _FREE_FUNCTIONS and _at_file_scope(cursor)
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

    def _declare(self, cursor: cindex.Cursor, place: int, name: Name) -> None:
        self.declarations[place, name.spelling] = name
        origins = [cursor.canonical, self._library.clang_getSpecializedCursorTemplate(cursor)]
        if any(self._is_in_header(origin) for origin in origins):
            self.fixed.add(name)

    def _is_in_header(self, cursor: cindex.Cursor) -> bool:
        location = self._library.clang_getCursorLocation(cursor)
        return bool(self._library.clang_Location_isInSystemHeader(location))

    def _enter(self, cursor: cindex.Cursor, function: str) -> None:
        start, end = map(self._parsed.offset, (cursor.extent.start, cursor.extent.end))
        if not self._functions or start >= self._functions[-1][0]:
            self._starts.append(start)
            self._functions.append((end, function))


def _at_file_scope(cursor: cindex.Cursor) -> bool:
    return cursor.semantic_parent._kind_id in _FILE_SCOPES


def _takes_a_class(function: cindex.Cursor) -> bool:
    types = (c.type.get_canonical() for c in function.get_children() if c.kind == _Kind.PARM_DECL)
    values = (t.get_pointee() if t.kind.name.endswith("REFERENCE") else t for t in types)
    return any(t.kind in (cindex.TypeKind.RECORD, cindex.TypeKind.UNEXPOSED) for t in values)
