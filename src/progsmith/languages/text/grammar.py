"""Reads a text with a tree-sitter grammar, and sorts its parts by the captures of a query."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING

from progsmith.errors import SettingsError, ToolchainError
from progsmith.extras import install_command, needing

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

_BUILT_IN = ("tree_sitter_python", "tree_sitter_rust", "tree_sitter_cuda")
_DEFINING = ("entry", "function", "definition", "keep")
_MOST_NESTED = 50


@dataclass(eq=False)
class Definition:
    """Stands for a part of a file that a program can be without."""

    node: "Node"
    roles: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    body: "Node | None" = None
    """What holds its members, if it can be without some of those."""
    members: list["Definition"] = field(default_factory=list)

    @property
    def is_function(self) -> bool:
        return bool(self.roles & {"entry", "function"})

    def with_members(self) -> Iterator["Definition"]:
        yield self
        for member in self.members:
            yield from member.with_members()


class Outline:
    """Any text has one, valid or not. Offsets count bytes of `data`."""

    def __init__(self, text: str, grammar: str, query: str) -> None:
        language, compiled = _loaded(grammar, query)
        from tree_sitter import Parser, QueryCursor

        self.data = text.encode(errors="replace")
        self.root = Parser(language).parse(self.data).root_node
        self.captured: dict[str, set[Node]] = defaultdict(set)
        self._found: dict[Node, Definition] = {}
        for _, captures in QueryCursor(compiled).matches(self.root):
            for role, nodes in captures.items():
                self.captured[role].update(nodes)
                for node in nodes if role in _DEFINING else ():
                    definition = self._found.setdefault(node, Definition(node))
                    definition.roles.add(role)
                    definition.names.update(map(self.text_of, captures.get("name", ())))
                    definition.body = next(iter(captures.get("members", ())), definition.body)

    @cached_property
    def definitions(self) -> list[Definition]:
        """List those at the top level."""
        return self._definitions_in(self.root, 0)

    def text_of(self, node: "Node") -> str:
        return self.data[node.start_byte : node.end_byte].decode(errors="replace")

    def lexemes(self, root: "Node") -> list["Node"]:
        """List the leaves, but none that is to be dropped. A string is one leaf."""
        leaves, waiting = [], [root]
        while waiting:
            node = waiting.pop()
            is_comment = node.is_extra and not node.is_error
            if is_comment or node in self.captured["drop"]:
                continue
            if node.child_count and "string" not in node.type:
                waiting += reversed(node.children)
            elif node.end_byte > node.start_byte:
                leaves.append(node)
        return leaves

    def holds(self, definition: Definition, role: str) -> bool:
        start, end = definition.node.byte_range
        return any(start <= node.start_byte < end for node in self.captured[role])

    def _definitions_in(self, parent: "Node", depth: int) -> list[Definition]:
        found = [self._found[child] for child in parent.named_children if child in self._found]
        for definition in found:
            if definition.body and depth < _MOST_NESTED:
                definition.members = self._definitions_in(definition.body, depth + 1)
        return found


def all_of(definitions: Sequence[Definition]) -> list[Definition]:
    return [each for definition in definitions for each in definition.with_members()]


@cache
def _loaded(grammar: str, query: str) -> tuple["Language", "Query"]:
    with needing("languages", "a language with a grammar"):
        from tree_sitter import Language, Query, QueryError

    try:
        language = Language(import_module(grammar).language())
    except ModuleNotFoundError:
        own = f"pip install {grammar.replace('_', '-')}"
        remedy = install_command("languages") if grammar in _BUILT_IN else own
        raise ToolchainError(f"the grammar {grammar} is missing; run {remedy}") from None
    except (AttributeError, ValueError) as error:
        raise ToolchainError(f"the grammar {grammar} cannot be used: {error}") from None
    try:
        compiled = Query(language, query)
    except QueryError as error:
        raise SettingsError(f"text.query does not suit {grammar}: {error}") from None
    if "entry" not in map(compiled.capture_name, range(compiled.capture_count)):
        raise SettingsError("text.query must capture the functions to make programs of, as @entry")
    return language, compiled
