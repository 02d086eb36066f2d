"""Rewrites one member for a corpus: its variables get new names, and its annotations go.

So do comments and most modifiers. Its uses of other members stay open, as their names depend on
the program that it goes into.
"""

from string import ascii_lowercase
from typing import TYPE_CHECKING, NamedTuple

from progsmith.languages.java import members
from progsmith.languages.java.members import Kind, Member, best_overload, declared_type
from progsmith.languages.java.renaming import LOOPS, SCOPES, NameRole, Scope, Token, rename
from progsmith.languages.java.syntax import COMMENTS, field, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

WRAPPER = "A"
Piece = str | Member

_LITERAL_TYPES = {
    "string_literal": "String",
    "character_literal": "char",
    "decimal_integer_literal": "int",
    "decimal_floating_point_literal": "double",
    "true": "boolean",
    "false": "boolean",
}


class _Local(NamedTuple):
    name: str
    type: str


def wrapper_of(member: Member, normalises: bool) -> str:
    """Name the class of a member's program."""
    owner = member.owner
    while owner.outer:
        owner = owner.outer
    return WRAPPER if normalises else owner.name


def rewrite(member: Member, normalises: bool = True) -> list[Piece]:
    node, before, after = member.node, list[Piece](), list[Piece]()
    nodes = [node]
    if member.kind == "field" and node.parent:  # One declaration may hold several fields.
        nodes, after = [*node.parent.children_by_field_name("type"), node], [";"]
        if node.parent.type == "constant_declaration":
            before = ["static", "final"]
        else:
            nodes[:0] = (child for child in node.parent.children if child.type == "modifiers")
    pieces = (piece for _, _, piece in rename(nodes, _CorpusNames(member, normalises)) if piece)
    return [*before, *pieces, *after]


class _CorpusNames:
    """Names local variables a, b and so on, and gives a use of a member as that Member."""

    scopes = SCOPES | LOOPS | {"try_with_resources_statement"}
    skipped = COMMENTS | {"annotation", "marker_annotation"}

    def __init__(self, member: Member, normalises: bool) -> None:
        self._member, self._owner = member, member.owner
        self._normalises, self._locals = normalises, 0

    def spell(self, token: Token) -> Piece:
        text, parent = token.text, token.parent
        if parent.type == "modifiers":
            return text if self._keeps_modifier(token) else ""
        if parent == self._member.node and _is_name(token):
            return self._member
        if _declares_local(token):
            number, self._locals = self._locals, self._locals + 1
            fresh = ascii_lowercase[number] if number < len(ascii_lowercase) else f"v{number + 1}"
            fresh = fresh if self._normalises else text
            token.scope.names[NameRole.VARIABLE, text] = _Local(fresh, declared_type(parent))
            return fresh
        return text if token.is_declaration else self._use(token) or text

    def _keeps_modifier(self, token: Token) -> bool:
        """Keep `static`, and what an inner class needs to override or a constant to be a `case`."""
        modifier, holder = token.text, token.parent.parent.type if token.parent.parent else ""
        if token.scope.is_in_class:
            return modifier != "final" or holder in members.FIELDS
        if holder in members.FIELDS and modifier == "final":
            return self._member.node.child_by_field_name("value") is not None
        return modifier == "static" or (modifier == "abstract" and holder in members.TYPES)

    def _use(self, token: Token) -> Piece | None:
        """Return what a name stands for, unless that is outside the program or keeps its name."""
        name, parent, scope, receiver = token.text, token.parent, token.scope, token.receiver
        match token.roles:
            case (NameRole.TYPE,) if not _is_name(token):
                return self._type(name)
            case (NameRole.CONSTRUCTOR,) if parent.type == "object_creation_expression":
                return self._overload("constructor", declared_type(parent), token)
            case (NameRole.CONSTRUCTOR,) if field(parent, "constructor") == "this":
                is_own = not scope.is_in_class
                return self._overload("constructor", self._owner.name, token) if is_own else None
            case _ if receiver and not self._is_own(receiver, scope):
                return None
            case (NameRole.METHOD,) if parent.type == "method_reference":
                return self._find("method", name)
            case (NameRole.METHOD,) if receiver or (NameRole.METHOD, name) not in scope.names:
                return self._overload("method", name, token)
            case (NameRole.VARIABLE, NameRole.TYPE) if receiver:
                return self._find("field", name) or self._find("type", name)
            case (NameRole.VARIABLE, NameRole.TYPE) if local := _local(name, scope):
                return local.name
            case (NameRole.VARIABLE, NameRole.TYPE):
                return self._find("field", name) or self._type(name)
        return None

    def _find(self, kind: Kind, name: str) -> Member | None:
        return next(iter(self._owner.find(kind, name)), None)

    def _type(self, name: str) -> Piece | None:
        if self._owner.is_within(name):
            return wrapper_of(self._member, self._normalises)
        return self._find("type", name)

    def _overload(self, kind: Kind, name: str, call: Token) -> Member | None:
        listed = call.parent.child_by_field_name("arguments")
        arguments = [n for n in (listed.named_children if listed else ()) if n.type not in COMMENTS]
        types = [self._type_of(argument, call.scope) for argument in arguments]
        return best_overload(self._owner.find(kind, name), types, self._member)

    def _is_own(self, receiver: "Node", scope: Scope) -> bool:
        """Say whether what stands before a dot is the class itself, or one of its objects."""
        if receiver.type == "this":
            return not scope.is_in_class
        name = self._type_of(receiver, scope) or text_of(receiver).removesuffix(".this")
        return self._owner.is_within(name)

    def _type_of(self, node: "Node", scope: Scope) -> str:
        """Return an expression's type if it is plain to see, or else an empty string."""
        subscripts = 0
        while node.type in ("parenthesized_expression", "array_access"):
            subscripts += node.type == "array_access"
            node = node.named_children[0]
        found = _LITERAL_TYPES.get(node.type, "")
        if node.type in ("cast_expression", "object_creation_expression"):
            found = declared_type(node)
        elif node.type == "identifier" and (local := _local(text_of(node), scope)):
            found = local.type
        elif node.type == "identifier" and (member := self._find("field", text_of(node))):
            found = declared_type(member.node)
        return found.replace("[]", "", subscripts)


def _local(name: str, scope: Scope) -> _Local | None:
    """Look up a variable that the member declares. The fields of inner classes keep their names."""
    key = NameRole.VARIABLE, name
    return (scope.names[key] or _Local(name, "")) if key in scope.names else None


def _is_name(token: Token) -> bool:
    name = token.parent.child_by_field_name("name")
    return name is not None and name.byte_range == token.byte_range


def _declares_local(token: Token) -> bool:
    if token.parent.type == "record_pattern_component":
        return NameRole.VARIABLE in token.roles
    if not (token.is_declaration and NameRole.VARIABLE in token.roles and token.parent.parent):
        return False
    return token.parent.parent.type not in members.FIELDS and not members.is_component(token.parent)
