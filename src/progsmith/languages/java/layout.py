"""Lays out a syntax tree: a statement on each line, and two spaces for each level."""

from typing import TYPE_CHECKING

from progsmith.languages.java.syntax import CLASS_BODIES, Lexeme, lexemes

if TYPE_CHECKING:
    from tree_sitter import Node

INDENT = "  "
_MAX_INDENT = 24  # keeps the output linear in the input
_BLOCKS = CLASS_BODIES | {"block", "constructor_body", "switch_block"}
_LISTS = frozenset({"array_initializer", "element_value_array_initializer"})
_GENERICS = frozenset({"type_arguments", "type_parameters"})
_SIGNS = frozenset({"unary_expression", "update_expression"})
_ON_ONE_LINE = frozenset({"for_statement", "resource_specification"})
_CALLS = frozenset({"argument_list", "formal_parameters", "annotation_argument_list"})
_LABELS = frozenset({"switch_block_statement_group", "labeled_statement"})
_AFTER_BRACE = frozenset({"else", "catch", "finally", ")", ",", ";", "."})


def lay_out(root: "Node") -> str:
    """Write the same lexemes, without comments. The tree must have no errors."""
    found = lexemes(root)
    nothing = Lexeme("", "", "")
    lines = _Lines()
    for before, lexeme, after in zip([nothing, *found], found, [*found[1:], nothing], strict=False):
        lines.add(before, lexeme, after)
    return lines.text()


class _Lines:
    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._blocks: list[str] = []  # "case" stands for the statements after a label
        self._in_header = [False]  # of a `for` or a `try`, for each open block
        self._breaks = 0  # before the next lexeme

    def add(self, before: Lexeme, lexeme: Lexeme, after: Lexeme) -> None:
        is_block = lexeme.parent in _BLOCKS
        closes = is_block and lexeme.kind == "}"
        is_label = lexeme.parent == "switch_label" and lexeme.kind in ("case", "default")
        if (closes or is_label) and self._blocks[-1:] == ["case"]:
            self._blocks.pop()
        if closes:
            self._blocks.pop()
            self._in_header.pop()
            self._breaks = int(before.kind != "{")
        if self._breaks:
            self._pieces.append("\n" * self._breaks + INDENT * min(len(self._blocks), _MAX_INDENT))
        elif before.text and _are_apart(before, lexeme, after):
            self._pieces.append(" ")
        self._pieces.append(lexeme.text)
        self._breaks = self._breaks_after(lexeme, after)

    def _breaks_after(self, lexeme: Lexeme, after: Lexeme) -> int:
        kind, parent = lexeme.kind, lexeme.parent
        if kind == "{" and parent in _BLOCKS:
            self._blocks.append(parent)
            self._in_header.append(False)
            return 1
        if kind == ":" and parent == "switch_block_statement_group":
            self._blocks.append("case")
            return 1
        if kind in ("(", ")") and parent in _ON_ONE_LINE:
            self._in_header[-1] = kind == "("
        if kind == ";" and parent == "import_declaration":
            return 1 if after.kind == "import" else 2
        if kind == ";":
            return int(not self._in_header[-1])
        if kind != "}" or parent not in _BLOCKS or after.kind in _AFTER_BRACE:
            return 0
        if after.parent == "do_statement" and after.kind == "while":
            return 0
        return 2 if not self._blocks or self._blocks[-1] in CLASS_BODIES else 1

    def text(self) -> str:
        return "".join(self._pieces) + "\n" if self._pieces else ""


def _are_apart(left: Lexeme, right: Lexeme, after: Lexeme) -> bool:
    if right.kind in (",", ";", ")", "[", "]", ".", "::", "..."):
        return False
    if left.kind in ("(", "[", ".", "::", "@") or (left.kind, right.kind) == ("{", "}"):
        return False
    if left.parent in _SIGNS and left.kind in ("+", "-", "!", "~"):
        return right.text.startswith(left.kind) and left.kind in "+-"
    if left.kind in ("++", "--") and (right.kind in ("identifier", "this", "(")):
        return False
    if right.kind in ("++", "--"):
        return left.kind not in ("identifier", "]") and after.kind in ("identifier", "this", "(")
    if right.kind == "(":
        return right.parent not in _CALLS
    if right.parent in _GENERICS and right.kind in ("<", ">"):
        return right.parent == "type_parameters" and right.kind == "<" and left.kind != "identifier"
    if left.parent in _GENERICS and left.kind == "<":
        return False
    if (left.kind == "{" and left.parent in _LISTS) or (
        right.kind == "}" and right.parent in _LISTS
    ):
        return False
    return right.kind != ":" or right.parent not in _LABELS
