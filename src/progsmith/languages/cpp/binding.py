"""Ties the names in a declaration to what they stand for, when it is first needed.

Things that share a name and a namespace get one symbol. So overloads, overriders, specialisations
and constructors stay in step, and so do the names that only a template's arguments will decide.
"""

from collections import defaultdict
from collections.abc import Hashable

from progsmith.languages.cpp import tree as trees
from progsmith.languages.cpp.tree import Decl, DeclTree
from progsmith.languages.cpp.words import FROM_C, IN_STD, PROTOCOL_NAMES
from progsmith.languages.frontend.binding import Token
from progsmith.toolchain import libclang
from progsmith.toolchain.libclang import Cursor, CursorKind, cursor_kinds
from progsmith.toolchain.symbols import DeclaredName, Kind

_TEMPLATE_PARAMETERS = cursor_kinds(
    "TEMPLATE_TYPE_PARAMETER TEMPLATE_NON_TYPE_PARAMETER TEMPLATE_TEMPLATE_PARAMETER"
)
_KINDS = {
    **dict.fromkeys(trees.CLASSES | trees.TYPE_NAMES | _TEMPLATE_PARAMETERS, Kind.TAG),
    **dict.fromkeys(trees.FUNCTIONS, Kind.FUNCTION),
    **dict.fromkeys(trees.FIELDS, Kind.FIELD),
    **dict.fromkeys(trees.VARIABLES | {CursorKind.TEMPLATE_NON_TYPE_PARAMETER}, Kind.GLOBAL),
    **dict.fromkeys(trees.ENUMERATORS, Kind.ENUMERATOR),
    CursorKind.PARM_DECL: Kind.LOCAL,
    CursorKind.LABEL_STMT: Kind.LABEL,
}
_REFERENCES = cursor_kinds(
    """DECL_REF_EXPR MEMBER_REF_EXPR CALL_EXPR MEMBER_REF TYPE_REF TEMPLATE_REF LABEL_REF
    VARIABLE_REF OVERLOADED_DECL_REF"""
)
_AFTER_OBJECT = (".", "->")


class Bindings:
    """Maps the index of each lexeme to what it names."""

    def __init__(self, tree: DeclTree) -> None:
        self.targets: dict[int, list[Decl]] = defaultdict(list)
        """The declarations that are used there, also unseen, as a constructor is."""
        self.undecided: set[int] = set()
        """Names that depend on a template's arguments, or that clang does not show."""
        self.filled: dict[int, Decl] = {}
        """The class that an initialiser list fills."""
        self._tree = tree
        self._tokens: dict[int, Token] = {}
        self._symbols: dict[Hashable, DeclaredName] = {}
        self._members: set[int] = set()  # that keep their names
        self._bound: set[Decl] = set()

    def token(self, index: int) -> Token:
        return self._tokens.get(index, self._tree.lexemes[index])

    def in_std(self, index: int) -> bool:
        """Tell whether a name lacks the `std::` that a `using` stood in for."""
        name, before = self.token(index), self._tree.lexemes[index - 1]
        is_free = before not in (*_AFTER_OBJECT, "::", "template", "~")
        return is_free and name in IN_STD and name not in FROM_C and index not in self._members

    def bind(self, node: Decl) -> None:
        """Bind the names in a declaration, or only those in its head if it is a class."""
        if node in self._bound:
            return
        self._bound.add(node)
        end = node.body if node.is_class and node.body else node.end
        own: dict[str, DeclaredName] = {}

        def visit(cursor: Cursor, _: object = None) -> int:
            kind = cursor.kind
            if node.is_class and self._tree.index_of(cursor) > end:
                return libclang.SKIP_CHILDREN
            if kind in _KINDS:
                if symbol := self._name(self._tree.index_of(cursor), cursor, node):
                    own.setdefault(symbol.name, symbol)
            elif kind in _REFERENCES:
                self._refer(cursor, node)
            elif kind == CursorKind.INIT_LIST_EXPR and (
                filled := self._node_of(cursor.type.get_canonical().get_declaration())
            ):
                self.filled[self._tree.index_of(cursor)] = filled
            return libclang.VISIT_CHILDREN

        for cursor in node.cursors:
            visit(cursor)
            self._tree.parsed.visit(visit, cursor)
        for index in range(node.start, end):
            if index not in self._tokens:
                self._guess(index, node, own)

    def _refer(self, cursor: Cursor, node: Decl) -> None:
        index = self._tree.index_of(cursor)
        for declaration in libclang.overloads(self._tree.parsed.referenced(cursor)):
            if target := self._node_of(declaration):
                if target is not node:
                    self.targets[index].append(target)
                self._name(index, declaration, node)
            elif declaration.spelling == self._tree.lexemes[index]:
                self._tokens.setdefault(index, declaration.spelling)
                if _parent(declaration).kind in trees.CLASSES:
                    self._members.add(index)

    def _node_of(self, declaration: Cursor | None) -> Decl | None:
        if declaration is None or not self._tree.parsed.holds(declaration):
            return None
        return self._tree.node_at(self._tree.index_of(declaration))

    def _name(self, index: int, declaration: Cursor, node: Decl) -> DeclaredName | None:
        """Bind the lexeme, if it spells the declaration's name."""
        spelling, parent = declaration.spelling.partition("<")[0], _parent(declaration)
        is_special = spelling.lstrip("~") == parent.spelling and parent.kind in trees.CLASSES
        if is_special and declaration.kind in trees.FUNCTIONS:
            index += self._tree.lexemes[index] == "~"
            return self._name(index, parent, node)
        is_spelled = spelling == self._tree.lexemes[index] != "operator"
        if not is_spelled or declaration.kind not in _KINDS:
            return None
        kind, scope = _KINDS[declaration.kind], self._scope(declaration, parent)
        is_in_function = parent.kind in trees.FUNCTIONS and scope != "template"
        if kind == Kind.LOCAL or (kind == Kind.GLOBAL and is_in_function):
            kind, scope = Kind.LOCAL, node
        if scope == "member" and spelling in PROTOCOL_NAMES:
            self._tokens[index] = spelling
            self._members.add(index)
            return None
        symbol = self._symbols.setdefault((kind, scope, spelling), DeclaredName(spelling, kind))
        self._tokens[index] = symbol
        return symbol

    def _scope(self, declaration: Cursor, parent: Cursor) -> Hashable:
        if declaration.kind in _TEMPLATE_PARAMETERS:
            return "template"
        if parent.kind in trees.CLASSES:
            return "member"
        return parent.spelling if parent.kind in trees.NAMESPACES else ""

    def _guess(self, index: int, node: Decl, own: dict[str, DeclaredName]) -> None:
        """Bind a name that clang does not show to something of that name."""
        lexemes = self._tree.lexemes
        name, is_member = lexemes[index], lexemes[index - 1] in (*_AFTER_OBJECT, "::")
        if name in self._tree.namespaces and lexemes[index + 1] == "::":
            return
        if name in own and not is_member:
            self._tokens[index] = own[name]
        elif name in self._tree.named and lexemes[index - 2 : index] != ["std", "::"]:
            candidates = self._tree.named[name]
            _, cursor = min(candidates, key=lambda found: (found[0].parent is None) == is_member)
            self._name(index, cursor, node)
            self.undecided.add(index)
        elif symbol := self._symbols.get((Kind.TAG, "template", name)):
            self._tokens[index] = symbol


def _parent(declaration: Cursor) -> Cursor:
    return declaration.semantic_parent or declaration.translation_unit.cursor
