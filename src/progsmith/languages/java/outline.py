"""Lists the methods of a program, with what can be told of them without a compiler."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from progsmith.languages.java import syntax
from progsmith.languages.java.members import PRIMITIVES, methods_of
from progsmith.languages.java.syntax import Lexeme

if TYPE_CHECKING:
    from tree_sitter import Node

_CALLS = frozenset({"method_invocation", "method_reference"})
_IGNORED = frozenset({"(", ")", "static", "final"})


@dataclass(frozen=True)
class Method:
    node: "Node"
    shape: list[str]
    """Its lexemes, blind to literals, to number types and to the program's own names."""
    size: int
    is_entry_point: bool


def outline(root: "Node") -> list[Method]:
    """Entry points are the last method of the top-level classes, and those that nothing calls."""
    found = sorted(methods_of(root.children), key=lambda method: method.node.start_byte)
    own = {method.name for method in found}
    lexemes = [syntax.lexemes(method.node) for method in found]
    called = {
        lexeme.text
        for method, listed in zip(found, lexemes, strict=True)
        for lexeme in listed
        if lexeme.parent in _CALLS and lexeme.text != method.name
    }
    outermost = [method for method in found if not method.owner.outer]
    entry_points = {*outermost[-1:], *(m for m in outermost if m.name not in called)}
    return [
        Method(method.node, _shape(listed, own), len(listed), method in entry_points)
        for method, listed in zip(found, lexemes, strict=True)
    ]


def has_effect(method: "Node") -> bool:
    """Say whether it returns a value, calls something, or stores beyond its own variables."""
    nodes = [node for node, _ in syntax.descendants(method)]
    local = {syntax.field(node, "name") for node in nodes if node.type != "method_invocation"}
    for node in nodes:
        if node.type == "method_invocation":
            return True
        if node.type == "return_statement" and node.named_child_count:
            return True
        is_store = node.type in ("assignment_expression", "update_expression")
        if is_store and syntax.text_of(node.named_children[0]) not in local:
            return True
    return False


def _shape(lexemes: list[Lexeme], own: set[str]) -> list[str]:
    following = [lexeme.kind for lexeme in lexemes[1:]] + [""]
    return [
        _blinded(lexeme, is_library_call=after == "(" and lexeme.text not in own)
        for lexeme, after in zip(lexemes, following, strict=True)
        if lexeme.kind not in _IGNORED
    ]


def _blinded(lexeme: Lexeme, *, is_library_call: bool) -> str:
    if lexeme.kind.endswith("_literal") and lexeme.kind != "null_literal":
        return "0"
    if lexeme.text in PRIMITIVES:
        return "int"
    return "$" if lexeme.kind == "identifier" and not is_library_call else lexeme.text
