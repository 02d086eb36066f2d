"""Names Java's types, methods, variables and labels as CLgen does, one spelling at a time.

A spelling stays as it is wherever one of its uses might mean something outside the file.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count, product
from string import ascii_lowercase
from typing import TYPE_CHECKING

from progsmith.languages.java.members import FIELDS, is_component
from progsmith.languages.java.renaming import SCOPES, TYPES, Name, NameRole, Token, tokens
from progsmith.languages.java.syntax import CLASS_BODIES, field, text_of
from progsmith.syntax.graphs import reachable

if TYPE_CHECKING:
    from tree_sitter import Node

_CLASSES = TYPES | {"object_creation_expression"}
_SHORT_KEYWORDS = frozenset("for int new try var".split())

# Libraries and the virtual machine call these by name.
_KEPT_METHODS = """accept actionPerformed add apply call clear clone close compare compareTo
    contains equals finalize flush forEach get getMessage hashCode hasNext init isEmpty iterator
    length main next notify notifyAll paint paintComponent put read readObject readResolve remove
    run set size start stop test toArray toString update valueOf values wait write writeObject
    writeReplace"""
_KEPT = {(NameRole.METHOD, name) for name in _KEPT_METHODS.split()}
_KEPT.add((NameRole.VARIABLE, "serialVersionUID"))


class ClgenNames:
    """Names types A, B and so on, methods fn_A, fn_B, and variables and labels a, b."""

    scopes = SCOPES
    skipped = frozenset[str]()

    def __init__(self, root: Node) -> None:
        found = list(tokens([root], self))
        self._declared: dict[Name, list[Node]] = {}
        for token in (token for token in found if token.is_declaration):
            name = token.roles[0], token.text
            self._declared.setdefault(name, []).append(token.parent)
            if name[0] == NameRole.VARIABLE and token.scope.names.maps[1:]:  # Not at the top level.
                token.scope.names[name] = token.parent
        self._fixed = _KEPT | {
            name
            for name, declarations in self._declared.items()
            if any(self._is_known_outside(name[0], node) for node in declarations)
        }
        meanings = [(token, self._meaning(token)) for token in found]
        changing = self._declared.keys() - self._fixed
        taken = {token.text for token, name in meanings if name not in changing} | _SHORT_KEYWORDS
        fresh = {role: (s for s in _spellings(role) if s not in taken) for role in NameRole}
        new = {name: next(fresh[name[0]]) for name in self._declared if name in changing}
        self._new = {t.byte_range: new[name] for t, name in meanings if name and name in new}

    def spell(self, token: Token) -> bytes:
        return self._new.get(token.byte_range, token.text).encode()

    def _meaning(self, token: Token) -> Name | None:
        """Return what an identifier stands for, if the file declares it. A doubt fixes the name."""
        names = [(role, token.text) for role in token.roles if (role, token.text) in self._declared]
        if not names:
            return None
        if token.is_declaration or NameRole.LABEL in token.roles:
            return names[0]
        if token.receiver:
            if (is_own := self._is_own(token.receiver)) is not None:
                return names[0] if is_own else None
        elif visible := [name for name in names if self._is_visible(name, token)]:
            return visible[0]
        self._fixed.update(names)
        return None

    def _is_visible(self, name: Name, token: Token) -> bool:
        """Say whether a name is in scope, inherited, or declared outside any class."""
        if name[0] == NameRole.TYPE or name in token.scope.names:
            return True
        classes = (c for outer in _with_ancestors(token.parent) for c in self._lineage(outer))
        holders = {_holder(declaration) for declaration in self._declared[name]}
        is_top_level = any(holder.type == "program" for holder in holders)
        return is_top_level or not holders.isdisjoint(classes)

    def _is_known_outside(self, role: NameRole, declaration: Node) -> bool:
        """Say whether it may override a library's method, or is a record's component."""
        if role == NameRole.VARIABLE:
            is_spread = _parent(declaration).type == "spread_parameter"
            return is_component(_parent(declaration) if is_spread else declaration)
        if role != NameRole.METHOD:
            return False
        modifiers = {text_of(word) for word in declaration.children[0].children}
        is_in_interface = _parent(declaration).type == "interface_body"
        is_public = is_in_interface or bool(modifiers & {"public", "protected", "@Override"})
        supertypes = (name for c in self._lineage(_owner(declaration)) for name in _supertypes(c))
        extends_library = any((NameRole.TYPE, name) not in self._declared for name in supertypes)
        return is_public and "static" not in modifiers and extends_library

    def _lineage(self, node: Node) -> set[Node]:
        """Return a class, named or not, with those of its ancestors that the file declares."""

        def parents(member: Node) -> Iterator[Node]:
            for name in _supertypes(member):
                yield from self._declared.get((NameRole.TYPE, name), ())

        return reachable([node] if node.type in _CLASSES else [], parents)

    def _is_own(self, receiver: Node) -> bool | None:
        """Say whether a receiver's class is the file's or a library's, or return None if unsure."""
        verdicts = {self._is_own_type(kind) for kind in self._types_of(receiver)}
        return verdicts.pop() if len(verdicts) == 1 else None

    def _is_own_type(self, node: Node | None) -> bool | None:
        if node is None:
            return None
        if node.type in _CLASSES:
            return True
        if node.type == "array_type":
            return False
        spelling = _simple_name(node)
        if (NameRole.TYPE, spelling) in self._declared:
            return True
        # An inferred type, a type parameter, or a library's class that one of ours may extend.
        return None if spelling == "var" or len(spelling) <= 2 else False

    def _types_of(self, node: Node) -> list[Node | None]:
        """Return each type that an expression may have. None is an unknown one."""
        if node.type == "this":
            return [_owner(node)]
        if node.type in ("object_creation_expression", "cast_expression"):
            return [node.child_by_field_name("type")]
        if node.type == "parenthesized_expression":
            return self._types_of(node.named_children[0])
        if node.type == "array_access" and (array := node.child_by_field_name("array")):
            return [kind and kind.child_by_field_name("element") for kind in self._types_of(array)]
        if node.type in ("field_access", "method_invocation"):
            receiver = node.child_by_field_name("object")
            if receiver and not self._is_own(receiver):
                return [node if text_of(receiver) == "System" else None]
            is_call = node.type == "method_invocation"
            role, part = (NameRole.METHOD, "name") if is_call else (NameRole.VARIABLE, "field")
            return self._declared_types((role, field(node, part))) or [None]
        if node.type == "identifier":
            is_type = text_of(node)[0].isupper() and not text_of(node).isupper()
            is_type = is_type or (NameRole.TYPE, text_of(node)) in self._declared
            declared = self._declared_types((NameRole.VARIABLE, text_of(node)))
            return declared or [node if is_type else None]
        return [node if node.type.endswith(("type", "type_identifier", "literal")) else None]

    def _declared_types(self, name: Name) -> list[Node | None]:
        types = []
        for declaration in self._declared.get(name, ()):
            is_listed = declaration.type == "variable_declarator"
            typed = _parent(declaration) if is_listed else declaration
            has_brackets = declaration.child_by_field_name("dimensions")
            types.append(None if has_brackets else typed.child_by_field_name("type"))
        return types


def _spellings(role: NameRole) -> Iterator[str]:
    words = ("".join(w) for length in count(1) for w in product(ascii_lowercase, repeat=length))
    series = (word for word in words if word not in ("do", "if"))
    prefix = "fn_" if role == NameRole.METHOD else ""
    return (prefix + s.upper() if role in (NameRole.TYPE, NameRole.METHOD) else s for s in series)


def _parent(node: Node) -> Node:
    return node.parent or node


def _with_ancestors(node: Node | None) -> Iterator[Node]:
    while node:
        yield node
        node = node.parent


def _holder(declaration: Node) -> Node:
    """Return the class of a field or method, and for anything else a node that is no class."""
    is_field = _parent(declaration).type in FIELDS
    is_method = declaration.type == "method_declaration"
    return _owner(declaration) if is_field or is_method else declaration


def _owner(node: Node) -> Node:
    """Return the class, named or not, whose body holds the node; or else the root."""
    *_, root = ancestors = list(_with_ancestors(node))
    return next((_parent(outer) for outer in ancestors if outer.type in CLASS_BODIES), root)


def _supertypes(node: Node) -> list[str]:
    if kind := node.type == "object_creation_expression" and node.child_by_field_name("type"):
        return [_simple_name(kind)]
    names: list[str] = []
    for clause in node.children:
        if clause.type in ("superclass", "super_interfaces", "extends_interfaces"):
            listed = clause.named_children[-1]
            types = listed.named_children if listed.type == "type_list" else [listed]
            names += map(_simple_name, types)
    return names


def _simple_name(kind: Node) -> str:
    return text_of(kind).partition("<")[0].rpartition(".")[2].strip()
