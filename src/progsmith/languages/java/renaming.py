"""Rewrites one member: new names for its variables, and no comments, annotations or modifiers.

Its uses of other members stay open, as their names depend on the program that it goes into.
"""

from collections import ChainMap
from collections.abc import Iterator
from string import ascii_lowercase
from typing import TYPE_CHECKING, NamedTuple

from progsmith.languages.java import members
from progsmith.languages.java.members import Kind, Member, best_overload, declared_type
from progsmith.languages.java.syntax import COMMENTS, QUOTED, field, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

WRAPPER = "A"
Piece = str | Member

_DROPPED = COMMENTS | {"annotation", "marker_annotation"}
_LOOPS = frozenset({"for_statement", "enhanced_for_statement", "while_statement", "do_statement"})
_BODIES = frozenset({"class_body", "interface_body", "enum_body"})
_SCOPES = (_LOOPS | _BODIES) | frozenset(
    """block constructor_body switch_block catch_clause lambda_expression method_declaration
    constructor_declaration try_with_resources_statement""".split()
)
_DECLARING = frozenset(
    """formal_parameter catch_formal_parameter variable_declarator enhanced_for_statement resource
    instanceof_expression""".split()
)
_PATTERNS = frozenset({"inferred_parameters", "type_pattern", "record_pattern_component"})
_LABELLED = frozenset({"labeled_statement", "break_statement", "continue_statement"})
_LITERAL_TYPES = {
    "string_literal": "String",
    "character_literal": "char",
    "decimal_integer_literal": "int",
    "decimal_floating_point_literal": "double",
    "true": "boolean",
    "false": "boolean",
}


class _Variable(NamedTuple):
    name: str
    type: str


def rewrite(member: Member) -> list[Piece]:
    return _Rewriter(member).pieces()


class _Rewriter:
    def __init__(self, member: Member) -> None:
        self._member, self._owner = member, member.owner
        self._out: list[Piece] = []
        self._scope: ChainMap[str, _Variable] = ChainMap()  # inner methods are under "name()"
        self._variables = self._inner_classes = 0

    def pieces(self) -> list[Piece]:
        node = self._member.node
        if self._member.kind == "field" and node.parent:
            if node.parent.type == "constant_declaration":
                self._out += ["static", "final"]
            else:
                self._walk_all(
                    [child for child in node.parent.children if child.type == "modifiers"]
                )
            self._walk_all([*node.parent.children_by_field_name("type"), node])
            return [*self._out, ";"]
        self._walk_all([node])
        return self._out

    def _walk_all(self, nodes: list["Node"]) -> None:
        """Each step yields the nodes to walk before it goes on, so no depth overflows the stack."""
        steps: list[Iterator[Node]] = [iter(nodes)]
        while steps:
            if node := next(steps[-1], None):
                steps.append(self._walk(node))
            else:
                steps.pop()

    def _walk(self, node: "Node") -> Iterator["Node"]:
        kind = node.type
        if kind in _DROPPED:
            return
        if kind == "modifiers":
            self._out += [child.type for child in node.children if self._keeps(child.type, node)]
        elif kind == "type_identifier":
            self._out.append(self._type(text_of(node)) or text_of(node))
        elif kind in QUOTED or not node.child_count:
            self._out.append(text_of(node))
        elif kind in _SCOPES:
            yield from self._walk_scope(node)
        else:
            yield from self._walk_children(node)
            self._out += self._constructor_used_by(node)

    def _walk_scope(self, node: "Node") -> Iterator["Node"]:
        is_class = node.type in _BODIES
        self._scope = self._scope.new_child()
        self._inner_classes += is_class
        for declaration in members.declarations_in(node if is_class else None):
            for kind, name, _ in members.declared(declaration):
                self._scope[name if kind == "field" else f"{name}()"] = _Variable(name, "")
        yield from self._walk_children(node)
        self._inner_classes -= is_class
        self._scope = self._scope.parents

    def _walk_children(self, node: "Node") -> Iterator["Node"]:
        for index, child in enumerate(node.children):
            role = node.field_name_for_child(index)
            if child.type == "identifier":
                self._out.append(self._identifier(child, node, role))
            elif _lacks_braces(child, node, role):
                self._out.append("{")
                yield child
                self._out.append("}")
            else:
                yield child

    def _keeps(self, modifier: str, modifiers: "Node") -> bool:
        """An inner class's methods may override others, and a constant may be a `case`."""
        holder = modifiers.parent.type if modifiers.parent else ""
        if modifier in _DROPPED:
            return False
        if self._inner_classes:
            return modifier != "final" or holder in members.FIELDS
        if holder in members.FIELDS and modifier == "final":
            return self._member.node.child_by_field_name("value") is not None
        return modifier == "static" or (modifier == "abstract" and holder in members.TYPES)

    def _identifier(self, node: "Node", parent: "Node", role: str | None) -> Piece:
        name, kind = text_of(node), parent.type
        if role == "name" and parent == self._member.node:
            return self._member
        if _declares_variable(parent, role):
            return self._declare(name, declared_type(parent))
        if kind == "method_invocation" and role == "name":
            return self._method(name, parent) or name
        if kind == "field_access" and role == "field":
            is_own = self._is_own(parent.child_by_field_name("object"))
            return (is_own and (self._find("field", name) or self._find("type", name))) or name
        if kind == "method_reference" and node != parent.children[0]:
            return (self._is_own(parent.children[0]) and self._find("method", name)) or name
        if role == "name" or kind in _LABELLED:
            return name
        if name in self._scope:
            return self._scope[name].name
        return self._find("field", name) or self._type(name) or name

    def _declare(self, name: str, type_name: str) -> str:
        number, self._variables = self._variables, self._variables + 1
        fresh = ascii_lowercase[number] if number < len(ascii_lowercase) else f"v{number + 1}"
        self._scope[name] = _Variable(fresh, type_name)
        return fresh

    def _find(self, kind: Kind, name: str) -> Member | None:
        return next(iter(self._owner.find(kind, name)), None)

    def _type(self, name: str) -> Piece | None:
        return WRAPPER if self._owner.is_within(name) else self._find("type", name)

    def _method(self, name: str, call: "Node") -> Member | None:
        receiver = call.child_by_field_name("object")
        is_own = self._is_own(receiver) if receiver else f"{name}()" not in self._scope
        return self._overload("method", name, call) if is_own else None

    def _constructor_used_by(self, node: "Node") -> list[Piece]:
        """A use that has no name to stand in: it is dropped when the program is spelled."""
        name = ""
        if node.type == "object_creation_expression":
            name = declared_type(node)
        elif node.type == "explicit_constructor_invocation" and not self._inner_classes:
            name = self._owner.name if field(node, "constructor") == "this" else ""
        constructor = name and self._overload("constructor", name, node)
        return [constructor] if constructor else []

    def _overload(self, kind: Kind, name: str, call: "Node") -> Member | None:
        listed = call.child_by_field_name("arguments")
        arguments = [n for n in (listed.named_children if listed else ()) if n.type not in COMMENTS]
        types = list(map(self._type_of, arguments))
        return best_overload(self._owner.find(kind, name), types, self._member)

    def _is_own(self, receiver: "Node | None") -> bool:
        """Whether what stands before a dot is the class itself, or one of its objects."""
        if not receiver or receiver.type == "this":
            return not self._inner_classes
        name = self._type_of(receiver) or text_of(receiver).removesuffix(".this")
        return self._owner.is_within(name)

    def _type_of(self, node: "Node") -> str:
        """Empty unless it is plain to see."""
        subscripts = 0
        while node.type in ("parenthesized_expression", "array_access"):
            subscripts += node.type == "array_access"
            node = node.named_children[0]
        return self._type_of_operand(node).replace("[]", "", subscripts)

    def _type_of_operand(self, node: "Node") -> str:
        if node.type == "identifier":
            if variable := self._scope.get(text_of(node)):
                return variable.type
            member = self._find("field", text_of(node))
            return declared_type(member.node) if member else ""
        if node.type in ("cast_expression", "object_creation_expression"):
            return declared_type(node)
        return _LITERAL_TYPES.get(node.type, "")


def _declares_variable(parent: "Node", role: str | None) -> bool:
    kind = parent.type
    if kind in _PATTERNS or (kind, role) == ("lambda_expression", "parameters"):
        return True
    if role != "name" or kind not in _DECLARING or not (holder := parent.parent):
        return False
    is_component = holder.parent is not None and holder.parent.type == "record_declaration"
    return holder.type not in members.FIELDS and not is_component


def _lacks_braces(child: "Node", parent: "Node", role: str | None) -> bool:
    if parent.type == "if_statement":
        is_body = role == "consequence" or (role == "alternative" and child.type != parent.type)
    else:
        is_body = role == "body" and parent.type in _LOOPS
    return is_body and child.type != "block"
