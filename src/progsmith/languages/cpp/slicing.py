"""Gathers the least that one function needs in order to compile."""

from collections.abc import Iterator

from progsmith.languages.cpp import tree as trees
from progsmith.languages.cpp.binding import Bindings
from progsmith.languages.cpp.tree import Decl, DeclTree
from progsmith.languages.cpp.words import PROTOCOL_NAMES

# In lexemes. Functions beyond these become prototypes, and variables `extern`.
LARGEST_HELPER = 60
ALL_HELPERS = 150
LONGEST_INITIALISER = 48

_ACCESS = ("public", "protected", "private")

# The index of one of the file's lexemes, or a new lexeme.
Part = int | str


class Slice:
    """What a function needs. A `generous` slice adds the members that templates may use unseen."""

    def __init__(self, entry: Decl, tree: DeclTree, bindings: Bindings, *, generous: bool) -> None:
        self._entry = entry
        self._tree = tree
        self._bindings = bindings
        self._generous = generous
        self._limit = _outermost(entry).start
        self._room = ALL_HELPERS
        self._kept: dict[Decl, list[Part]] = {}
        self._waiting: list[Decl] = []
        self._member_names: set[str] = set()
        self._filled: set[Decl] = set()
        self._keep(entry)
        self._keep_template_of(entry)
        if (first := tree.redeclarations(entry)[0]).parent:
            self._keep(first)
        while self._waiting:
            while self._waiting:
                self._read(self._waiting.pop(0))
            for member in [m for node in self._kept for m in node.members if self._is_implied(m)]:
                self._use(member, member.start)

    def declarations(self) -> Iterator[tuple[Decl, list[Part]]]:
        """Yield the kept declarations in order. A class comes as its head, members and end."""
        yield from self._in_order([node for node in self._kept if node.parent is None])

    def _in_order(self, nodes: list[Decl]) -> Iterator[tuple[Decl, list[Part]]]:
        for node in sorted(nodes, key=lambda node: (node is self._entry, node.start)):
            yield node, self._kept[node]
            if node.is_class:
                yield from self._in_order([m for m in node.members if m in self._kept])
                yield node, ["}", ";"]

    def _read(self, node: Decl) -> None:
        bindings = self._bindings
        bindings.bind(node)
        for index in self._kept[node]:
            if isinstance(index, str):
                continue
            for target in bindings.targets.get(index, ()):
                self._use(target, index)
            if index in bindings.filled:
                self._filled.add(bindings.filled[index])
            if index in bindings.undecided:
                name = self._tree.lexemes[index]
                self._member_names.add(name)
                for target, _ in self._tree.named[name]:
                    if target.parent is None and self._tree.lexemes[index - 1] not in (".", "->"):
                        self._use(target, index)

    def _use(self, node: Decl, index: int) -> None:
        """Keep the right ones among the declarations of something that is used at `index`."""
        found = self._tree.redeclarations(node)
        first = next((n for n in found if self._tree.lexemes[n.start] != "friend"), found[0])
        if node.kind in trees.FUNCTIONS:
            self._keep(first)
            self._keep_template_of(first)
            for other in found:
                if other.body and self._needs_body(other):
                    self._keep(other)
            if node.parent and "virtual" in self._head(first):
                self._member_names.add(node.name)
            return
        if node.kind in trees.VARIABLES or len(found) == 1:
            self._keep(node if node.kind in trees.CLASSES else first)
        else:
            whole = next((n for n in found if "{" in self._tree.lexemes[n.start : n.end]), first)
            is_late = _outermost(whole).start > self._limit
            if not is_late:
                self._keep(whole)
            if is_late or index < whole.start or first.parent is not whole.parent:
                self._keep(first)
        if self._tree.lexemes[node.start] == "template":
            for other, _ in self._tree.named[node.name]:
                is_special = other.kind in trees.CLASSES and other.parent is node.parent
                if is_special and other.start <= self._limit:
                    self._keep(other)

    def _keep_template_of(self, function: Decl) -> None:
        if self._head(function)[:3] == ["template", "<", ">"]:
            for other, _ in self._tree.named[function.name]:
                if other.kind in trees.FUNCTION_TEMPLATES and other.start < function.start:
                    self._keep(self._tree.redeclarations(other)[0])

    def _keep(self, node: Decl) -> None:
        if node not in self._kept:
            self._kept[node] = self._pieces(node)
            self._waiting.append(node)
            if node.parent:
                self._use(node.parent, node.start)
                self._keep(node.parent)

    def _is_implied(self, member: Decl) -> bool:
        """Tell whether a member of a kept class matters, though nothing is seen to use it."""
        if member in self._kept:
            return False
        if member.kind in trees.FIELDS and member.parent in self._filled:
            return True
        if member.name in self._member_names:
            return True
        assert member.parent
        is_special = member.name.partition("<")[0].lstrip("~") == member.parent.name
        return self._generous and (
            is_special
            or member.kind in trees.USING | trees.FIELDS
            or member.name.startswith("operator")
            or member.name in PROTOCOL_NAMES
            or "virtual" in self._head(member)
        )

    def _pieces(self, node: Decl) -> list[Part]:
        lexemes, size = self._tree.lexemes, node.end - node.start
        if node.is_class and node.body:
            return [at for at in range(node.start, node.body + 1) if lexemes[at] not in _ACCESS]
        if node.body and node is not self._entry and not self._needs_body(node):
            is_earlier = _outermost(node).start <= self._limit
            if not is_earlier or size > min(LARGEST_HELPER, self._room):
                return [*range(node.start, node.body), ";"]
            self._room -= size
        elif node.kind in trees.VARIABLES and size > LONGEST_INITIALISER and not node.parent:
            head = self._head(node)
            if "=" in head and len(node.cursors) == 1 and not {"constexpr", "auto"} & {*head}:
                return ["extern", *range(node.start, node.start + head.index("=")), ";"]
        return list(range(node.start, node.end))

    def _needs_body(self, function: Decl) -> bool:
        head = self._head(function)
        is_deduced = "auto" in head and "->" not in head
        return "constexpr" in head or is_deduced or (self._generous and "template" in head)

    def _head(self, node: Decl) -> list[str]:
        return self._tree.lexemes[node.start : node.body or node.end]


def _outermost(node: Decl) -> Decl:
    return _outermost(node.parent) if node.parent else node
