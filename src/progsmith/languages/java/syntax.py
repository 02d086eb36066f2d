"""Parses Java with tree-sitter. Any text gives a tree."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from progsmith.extras import needing

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Tree

COMMENTS = frozenset({"line_comment", "block_comment"})
CLASS_BODIES = frozenset({"class_body", "interface_body", "enum_body", "annotation_type_body"})
QUOTED = frozenset({"string_literal", "character_literal"})


class Lexeme(NamedTuple):
    text: str
    kind: str
    parent: str
    """The kind of node that it is part of."""


def parse(text: str) -> "Tree":
    """Return the text's tree, whose offsets count bytes of UTF-8."""
    grammar = _grammar()
    from tree_sitter import Parser

    return Parser(grammar).parse(text.encode(errors="replace"))


def text_of(node: "Node | None") -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def field(node: "Node", name: str) -> str:
    return text_of(node.child_by_field_name(name))


def descendants(root: "Node") -> Iterator[tuple["Node", str]]:
    """Yield each node with its parent's kind, but not comments or the insides of strings."""
    waiting = [(root, "")]
    while waiting:
        node, parent = waiting.pop()
        if (kind := node.type) not in COMMENTS:
            yield node, parent
            if kind not in QUOTED:
                waiting += [(child, kind) for child in reversed(node.children)]


def lexemes(root: "Node") -> list[Lexeme]:
    return [
        Lexeme(text, node.type, parent)
        for node, parent in descendants(root)
        if (not node.child_count or node.type in QUOTED) and (text := text_of(node))
    ]


@cache
def _grammar() -> "Language":
    with needing("java", "Java"):
        import tree_sitter_java
        from tree_sitter import Language

    return Language(tree_sitter_java.language())
