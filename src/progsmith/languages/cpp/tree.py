"""Reads a file's declarations as a tree without namespaces, whose only inner nodes are classes."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from progsmith.languages.clike.brackets import closing, opening
from progsmith.languages.frontend.binding import Item
from progsmith.syntax.lexer import lex_with_offsets
from progsmith.toolchain import libclang
from progsmith.toolchain.libclang import Cursor, CursorKind, ParsedText, cursor_kinds
from progsmith.toolchain.symbols import DeclaredName, Kind

CLASSES = cursor_kinds(
    "STRUCT_DECL UNION_DECL CLASS_DECL CLASS_TEMPLATE CLASS_TEMPLATE_PARTIAL_SPECIALIZATION"
)
FUNCTIONS = cursor_kinds(
    "FUNCTION_DECL CXX_METHOD CONSTRUCTOR DESTRUCTOR CONVERSION_FUNCTION FUNCTION_TEMPLATE"
)
FUNCTION_TEMPLATES = cursor_kinds("FUNCTION_TEMPLATE")
TYPE_NAMES = cursor_kinds("ENUM_DECL TYPEDEF_DECL TYPE_ALIAS_DECL TYPE_ALIAS_TEMPLATE_DECL")
FIELDS = cursor_kinds("FIELD_DECL")
VARIABLES = cursor_kinds("VAR_DECL UNEXPOSED_DECL")  # the latter: variable templates, and bindings
USING = cursor_kinds("USING_DECLARATION")
ENUMERATORS = cursor_kinds("ENUM_CONSTANT_DECL")
NAMESPACES = cursor_kinds("NAMESPACE NAMESPACE_ALIAS")
_TRANSPARENT = cursor_kinds("LINKAGE_SPEC FRIEND_DECL")
_NODES = CLASSES | FUNCTIONS | TYPE_NAMES | FIELDS | VARIABLES | USING


@dataclass(eq=False)
class Decl:
    """One declaration: the lexemes from `start` up to `end`."""

    cursors: list[Cursor]
    """Several for `int a, b;` and `typedef struct {} c;`."""
    name: str
    start: int
    end: int
    body: int | None
    """Where a class's members begin, or a function's initialisers or else its body."""
    parent: "Decl | None"
    members: list["Decl"] = field(default_factory=list)

    @property
    def kind(self) -> CursorKind:
        return self.cursors[0].kind

    @property
    def is_class(self) -> bool:
        """Tell whether members can be left out of it."""
        return self.kind in CLASSES and self.body is not None


class DeclTree:
    def __init__(self, source: str, parsed: ParsedText) -> None:
        self.parsed = parsed
        self.lexemes, self.offsets = lex_with_offsets(source, cpp=True)
        self.namespaces: set[str] = set()
        self.nodes: list[Decl] = []
        """In the order of the text, so a class comes before its members."""
        self.named: dict[str, list[tuple[Decl, Cursor]]] = defaultdict(list)
        self._redeclarations: dict[int, list[Decl]] = defaultdict(list)
        self._open: list[Decl] = []
        parsed.visit(self._visit)

    def index_of(self, cursor: Cursor) -> int:
        """Return the index of the lexeme that is the cursor's name."""
        return bisect_left(self.offsets, self.parsed.position(cursor))

    def node_at(self, index: int) -> Decl | None:
        at = bisect_right(self.nodes, index, key=lambda node: node.start)
        node = self.nodes[at - 1] if at else None
        while node and index >= node.end:
            node = node.parent
        return node

    def redeclarations(self, node: Decl) -> list[Decl]:
        """Return all the declarations of the same thing, in order."""
        return self._redeclarations[self.parsed.identity(node.cursors[0])] or [node]

    def _visit(self, cursor: Cursor, parent: CursorKind) -> int:
        kind = cursor.kind
        if kind in NAMESPACES:
            self.namespaces.add(cursor.spelling)
            return libclang.SKIP_CHILDREN if cursor.spelling == "std" else libclang.VISIT_CHILDREN
        if kind in ENUMERATORS:
            self.named[cursor.spelling].append((self.nodes[-1], cursor))
        if kind not in _NODES:
            return libclang.VISIT_CHILDREN if kind in _TRANSPARENT else libclang.SKIP_CHILDREN
        is_friend_class = kind in CLASSES and parent == CursorKind.FRIEND_DECL
        if not is_friend_class:
            self._add(cursor)
        has_members = kind in CLASSES or cursor.kind == CursorKind.ENUM_DECL
        return libclang.VISIT_CHILDREN if has_members else libclang.SKIP_CHILDREN

    def _add(self, cursor: Cursor) -> None:
        span = self.parsed.span(cursor)
        start, end = bisect_left(self.offsets, span.start), bisect_left(self.offsets, span.stop)
        while start and self.lexemes[start - 1] not in (";", "{", "}", ":", '"C"', '"C++"'):
            start -= 1  # over what a declaration shares with an earlier one, or `friend`
        while self._open and start >= self._open[-1].end:
            self._open.pop()
        outer = self._open[-1] if self._open else None
        if outer and (not outer.is_class or start == outer.start):
            node = outer
            node.cursors.append(cursor)
        elif cursor.kind in USING and not outer:
            return
        else:
            node = self._new_node(cursor, start, end, outer)
        self.named[cursor.spelling].append((node, cursor))
        self._redeclarations[self.parsed.identity(cursor)].append(node)

    def _new_node(self, cursor: Cursor, start: int, end: int, outer: Decl | None) -> Decl:
        lexemes, kind, body = self.lexemes, cursor.kind, None
        if lexemes[end - 1] == "}" and kind in FUNCTIONS:
            body = self._body_of_function(self.index_of(cursor), end)
        else:
            if lexemes[end - 1] == "}" and kind in CLASSES and lexemes[end] == ";":
                is_plain = "typedef" not in lexemes[start : start + 2]
                body = opening(lexemes, end - 1) if is_plain else None
            end = next(at for at in self._outermost(start) if lexemes[at] == ";") + 1
        node = Decl([cursor], cursor.spelling, start, end, body, outer)
        if outer:
            outer.members.append(node)
        self.nodes.append(node)
        self._open.append(node)
        return node

    def _body_of_function(self, name: int, end: int) -> int:
        ends = ("{", ":", "try")
        return next((at for at in self._outermost(name) if self.lexemes[at] in ends), end - 1)

    def _outermost(self, index: int) -> Iterator[int]:
        """Yield the indices from here on, without those inside brackets."""
        while index < len(self.lexemes):
            yield index
            index = (closing(self.lexemes, index) if self.lexemes[index] in "([{" else index) + 1


@dataclass(eq=False)
class Definition(Item):
    """An item that leaves its tokens in the tree."""

    node: Decl
    tree: DeclTree


def find_items(source: str, parsed: ParsedText) -> list[Item]:
    """Return an item for each definition of a function."""
    tree = DeclTree(source, parsed)
    return [
        Definition(
            [], set(), DeclaredName(node.name, Kind.FUNCTION), tree.offsets[node.start], node, tree
        )
        for node in tree.nodes
        if node.kind in FUNCTIONS and node.body is not None
    ]
