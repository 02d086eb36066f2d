"""Renames Java code, and puts braces round each branch and loop body that lacks them.

The renamer finds the scopes, and what each identifier can stand for. A naming scheme says what
to call it: there is one for corpora in `naming`, and one among CLgen's passes.
"""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from progsmith.languages.java import members
from progsmith.languages.java.syntax import CLASS_BODIES, QUOTED, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

Spelling = TypeVar("Spelling", covariant=True)

TYPES = members.TYPES | {"annotation_type_declaration"}
LOOPS = frozenset({"for_statement", "enhanced_for_statement", "while_statement", "do_statement"})
SCOPES = CLASS_BODIES | frozenset(
    """block constructor_body switch_block catch_clause lambda_expression enhanced_for_statement
    method_declaration constructor_declaration""".split()
)
_VARIABLES = """formal_parameter catch_formal_parameter variable_declarator enhanced_for_statement
    resource instanceof_expression""".split()
_JUMPS = ("labeled_statement", "break_statement", "continue_statement")
_CONSTRUCTIONS = ("object_creation_expression", "explicit_constructor_invocation")


class NameRole(Enum):
    TYPE = auto()
    METHOD = auto()
    VARIABLE = auto()
    LABEL = auto()
    CONSTRUCTOR = auto()


Name = tuple[NameRole, str]
_DECLARED_BY = dict.fromkeys(TYPES, NameRole.TYPE) | dict.fromkeys(_VARIABLES, NameRole.VARIABLE)
_DECLARED_BY["method_declaration"] = NameRole.METHOD


class Scope(NamedTuple):
    names: ChainMap[Name, Any]
    """What a scheme has declared so far. The members of the classes around map to None."""
    is_in_class: bool = False
    """Whether it is inside a class body that is itself among the renamed nodes."""


class Token(NamedTuple):
    """A lexeme. An added brace covers no bytes, nor does the end of a call of a constructor."""

    text: str
    byte_range: tuple[int, int]
    parent: "Node"
    scope: Scope
    roles: tuple[NameRole, ...] = ()
    """What an identifier can stand for in its place, likeliest first."""
    is_declaration: bool = False
    receiver: "Node | None" = None
    """What comes before its dot."""


class NamingScheme(Protocol[Spelling]):
    scopes: frozenset[str]
    """The kinds of node that open a scope."""
    skipped: frozenset[str]
    """The kinds of node that are left out."""

    def spell(self, token: Token) -> Spelling:
        """Return what to write for a token. They come in the order of the source."""


def rename(
    nodes: Sequence["Node"], scheme: NamingScheme[Spelling]
) -> list[tuple[int, int, Spelling]]:
    """Return the byte range and the new spelling of each token."""
    return [(*token.byte_range, scheme.spell(token)) for token in tokens(nodes, scheme)]


def tokens(nodes: Sequence["Node"], scheme: NamingScheme[object]) -> Iterator[Token]:
    """Yield the tokens in order. This uses no recursion, as a tree can be very deep."""
    scope = Scope(ChainMap())
    steps = [_visit(node, node.parent or node, None, scope, scheme) for node in reversed(nodes)]
    while steps:
        if (step := next(steps[-1], None)) is None:
            steps.pop()
        elif isinstance(step, Token):
            yield step
        else:
            steps.append(step)


def _visit(
    node: "Node", parent: "Node", field: str | None, scope: Scope, scheme: NamingScheme[object]
) -> Iterator[Token | Iterator[Any]]:
    """Yield the node's own tokens, and for each child an iterator like this one."""
    kind, (start, end) = node.type, node.byte_range
    if kind in scheme.skipped:
        return
    if needs_braces := _lacks_braces(node, parent, field):
        yield Token("{", (start, start), parent, scope)
    if kind in ("identifier", "type_identifier"):
        declared = _declared_role(kind, parent, field)
        roles, receiver = ((declared,), None) if declared else _usage(node, parent, field)
        yield Token(text_of(node), (start, end), parent, scope, roles, bool(declared), receiver)
    elif kind in QUOTED or not node.child_count:
        yield Token(text_of(node), (start, end), parent, scope)
    else:
        inner = _scope_of(node, scope) if kind in scheme.scopes else scope
        for index, child in enumerate(node.children):
            yield _visit(child, node, node.field_name_for_child(index), inner, scheme)
    if kind in _CONSTRUCTIONS:
        yield Token("", (end, end), node, scope, (NameRole.CONSTRUCTOR,))
    if needs_braces:
        yield Token("}", (end, end), parent, scope)


def _scope_of(node: "Node", outer: Scope) -> Scope:
    """Open a scope. A class's members are in it from the start."""
    is_class = node.type in CLASS_BODIES
    names = {
        (NameRole.VARIABLE if kind == "field" else NameRole.METHOD, name): None
        for declaration in members.declarations_in(node if is_class else None)
        for kind, name, _ in members.declared(declaration)
        if kind in ("field", "method")
    }
    return Scope(outer.names.new_child(names), outer.is_in_class or is_class)


def _declared_role(kind: str, parent: "Node", field: str | None) -> NameRole | None:
    if parent.type == "labeled_statement":
        return NameRole.LABEL
    is_listed = parent.type in ("inferred_parameters", "type_pattern") and kind == "identifier"
    if is_listed or (parent.type, field) == ("lambda_expression", "parameters"):
        return NameRole.VARIABLE
    return _DECLARED_BY.get(parent.type) if field == "name" else None


def _usage(
    node: "Node", parent: "Node", field: str | None
) -> tuple[tuple[NameRole, ...], "Node | None"]:
    """Return the roles that an identifier can have where it is used, and its receiver."""
    kind, receiver = parent.type, None if parent.child(0) == node else parent.child(0)
    if kind in _JUMPS:
        return (NameRole.LABEL,), None
    if kind in ("scoped_type_identifier", "scoped_identifier"):
        return (NameRole.TYPE,), receiver
    if node.type == "type_identifier":
        return (NameRole.TYPE,), None
    if (kind, field) == ("method_invocation", "name"):
        return (NameRole.METHOD,), parent.child_by_field_name("object")
    if kind == "method_reference" and receiver:
        return (NameRole.METHOD,), receiver
    if field == "name" and kind.endswith(("constructor_declaration", "annotation")):
        return (NameRole.TYPE,), None
    if field in ("name", "key") or kind == "package_declaration":
        return (), None
    return (NameRole.VARIABLE, NameRole.TYPE), receiver if kind == "field_access" else None


def _lacks_braces(node: "Node", parent: "Node", field: str | None) -> bool:
    if field == "body":
        return parent.type in LOOPS and node.type != "block"
    is_branch = field == "consequence" or (field == "alternative" and node.type != "if_statement")
    return is_branch and parent.type == "if_statement" and node.type != "block"
