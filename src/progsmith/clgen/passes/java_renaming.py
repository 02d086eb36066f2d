"""CLgen's naming scheme for Java, by spelling and from the syntax tree alone.

A spelling stays as it is wherever one of its uses might mean something outside the file.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from typing import TYPE_CHECKING

from progsmith.clgen.passes.pieces import spliced
from progsmith.clgen.passes.series import series
from progsmith.languages.java.syntax import descendants, field, parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node


class _Role(Enum):
    TYPE = auto()
    METHOD = auto()
    VARIABLE = auto()
    LABEL = auto()


_Name = tuple[_Role, str]

_TYPES = {f"{kind}_declaration" for kind in "class interface enum record annotation_type".split()}
_VARIABLES = set(
    "variable_declarator formal_parameter catch_formal_parameter enhanced_for_statement resource "
    "instanceof_expression".split()
)
_JUMPS = {"labeled_statement", "break_statement", "continue_statement"}
_SHORT_KEYWORDS = frozenset("for int new try var".split())

# Libraries and the virtual machine call these by name.
_KEPT_METHODS = """accept actionPerformed add apply call clear clone close compare compareTo
    contains equals finalize flush forEach get getMessage hashCode hasNext init isEmpty iterator
    length main next notify notifyAll paint paintComponent put read readObject readResolve remove
    run set size start stop test toArray toString update valueOf values wait write writeObject
    writeReplace"""
_KEPT = {(_Role.METHOD, name) for name in _KEPT_METHODS.split()}
_KEPT.add((_Role.VARIABLE, "serialVersionUID"))


def rename(text: str) -> str:
    root = parse(text).root_node
    file = _File(root)
    found = [(node, file.meaning(node)) for node in file.identifiers]
    names = [name for name in file.declared if name not in file.fixed]
    changing = set(names)
    taken = {text_of(node) for node, name in found if name not in changing} | _SHORT_KEYWORDS
    counters: dict[_Role, Iterator[str]] = defaultdict(series)
    new = {}
    for role, old in names:
        spellings = (_spelled(role, letters) for letters in counters[role])
        new[role, old] = next(spelling for spelling in spellings if spelling not in taken)
    edits = [(*node.byte_range, new[name].encode()) for node, name in found if name and name in new]
    return spliced(text.encode(errors="replace"), edits).decode()


def _spelled(role: _Role, letters: str) -> str:
    return {_Role.TYPE: letters.upper(), _Role.METHOD: f"fn_{letters.upper()}"}.get(role, letters)


class _File:
    def __init__(self, root: Node) -> None:
        nodes = (node for node, _ in descendants(root))
        self.identifiers = [n for n in nodes if n.type in ("identifier", "type_identifier")]
        self.declared: dict[_Name, list[Node]] = {}
        """The declarations of each name, in order."""
        self.fixed = set(_KEPT)
        self._scopes: dict[_Name, set[int]] = defaultdict(set)
        for node in self.identifiers:
            if role := _declares(node):
                name = role, text_of(node)
                self.declared.setdefault(name, []).append(_parent(node))
                self._scopes[name].add(_scope(_parent(node)).id)
        for name, declarations in self.declared.items():
            if any(self._is_known_outside(name[0], node) for node in declarations):
                self.fixed.add(name)

    def meaning(self, node: Node) -> _Name | None:
        """What an identifier stands for, if the file declares it. A doubt fixes the name."""
        spelling, parent = text_of(node), _parent(node)
        if role := _declares(node):
            return role, spelling
        if parent.type in _JUMPS:
            return _Role.LABEL, spelling
        roles, receiver = _usage(node)
        names = [(role, spelling) for role in roles if (role, spelling) in self.declared]
        if not names:
            return None
        if receiver:
            is_own = self._is_own(receiver)
            if is_own is None:
                self.fixed.update(names)
            return names[0] if is_own else None
        for name in names:
            if self._is_in_scope(name, node):
                return name
        self.fixed.update(names)
        return None

    def _is_in_scope(self, name: _Name, node: Node) -> bool:
        if name[0] == _Role.TYPE:
            return True
        for outer in _ancestors(node):
            if outer.id in self._scopes[name]:
                return True
            bodies = (parent.child_by_field_name("body") for parent in self._lineage(outer))
            if any(body and body.id in self._scopes[name] for body in bodies):
                return True
        return False

    def _is_known_outside(self, role: _Role, declaration: Node) -> bool:
        """Whether it may override a library's method, or is a record's component and accessor."""
        if role == _Role.VARIABLE:
            return _scope(declaration).type == "record_declaration"
        if role != _Role.METHOD:
            return False
        modifiers = {text_of(word) for word in declaration.children[0].children}
        if not modifiers & {"public", "protected", "@Override"} and not _is_in_interface(
            declaration
        ):
            return False
        return "static" not in modifiers and self._extends_a_library(_owner(declaration))

    def _lineage(self, node: Node) -> list[Node]:
        """A class, named or not, with those of its ancestors that the file declares."""
        found = [node] if node.type in _TYPES or node.type == "object_creation_expression" else []
        for member in found:
            for name in _supertypes(member):
                found += [n for n in self.declared.get((_Role.TYPE, name), ()) if n not in found]
        return found

    def _extends_a_library(self, node: Node) -> bool:
        names = (name for member in self._lineage(node) for name in _supertypes(member))
        return any((_Role.TYPE, name) not in self.declared for name in names)

    def _is_own(self, receiver: Node) -> bool | None:
        """Whether what stands before a dot has only members that the file declares, or none."""
        verdicts = {self._is_own_type(kind) for kind in self._types_of(receiver)}
        return verdicts.pop() if len(verdicts) == 1 else None

    def _is_own_type(self, node: Node | None) -> bool | None:
        if node is None:
            return None
        if node.type in _TYPES or node.type == "object_creation_expression":
            return True
        if node.type == "array_type":
            return False
        spelling = _simple_name(node)
        if (_Role.TYPE, spelling) in self.declared:
            return True
        # An inferred type, a type parameter, or a library's class that one of ours may extend.
        return None if spelling == "var" or len(spelling) <= 2 else False

    def _types_of(self, node: Node) -> list[Node | None]:
        """Each type that an expression may have. None is an unknown one."""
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
            role, part = (_Role.METHOD, "name") if is_call else (_Role.VARIABLE, "field")
            return self._declared_types((role, field(node, part))) or [None]
        if node.type == "identifier":
            is_type = text_of(node)[0].isupper() and not text_of(node).isupper()
            is_type = is_type or (_Role.TYPE, text_of(node)) in self.declared
            return self._declared_types((_Role.VARIABLE, text_of(node))) or [
                node if is_type else None
            ]
        return [node if node.type.endswith(("type", "type_identifier", "literal")) else None]

    def _declared_types(self, name: _Name) -> list[Node | None]:
        types = []
        for declaration in self.declared.get(name, ()):
            typed = (
                _parent(declaration) if declaration.type == "variable_declarator" else declaration
            )
            has_brackets = declaration.child_by_field_name("dimensions")
            types.append(None if has_brackets else typed.child_by_field_name("type"))
        return types


def _declares(node: Node) -> _Role | None:
    parent = _parent(node)
    if parent.type == "labeled_statement":
        return _Role.LABEL
    if parent.type in ("inferred_parameters", "type_pattern") and node.type == "identifier":
        return _Role.VARIABLE
    if parent.type == "lambda_expression" and parent.child_by_field_name("parameters") == node:
        return _Role.VARIABLE
    if parent.child_by_field_name("name") != node:
        return None
    if parent.type in _TYPES:
        return _Role.TYPE
    if parent.type == "method_declaration":
        return _Role.METHOD
    return _Role.VARIABLE if parent.type in _VARIABLES else None


def _usage(node: Node) -> tuple[tuple[_Role, ...], Node | None]:
    """The roles that an identifier can have where it stands, and what comes before its dot."""
    parent = _parent(node)
    receiver = None if parent.children[0] == node else parent.children[0]
    is_name = parent.child_by_field_name("name") == node
    if parent.type in ("scoped_type_identifier", "scoped_identifier"):
        return (_Role.TYPE,), receiver
    if node.type == "type_identifier":
        return (_Role.TYPE,), None
    if parent.type == "method_invocation" and is_name:
        return (_Role.METHOD,), parent.child_by_field_name("object")
    if parent.type == "method_reference" and receiver:
        return (_Role.METHOD,), receiver
    if parent.type == "field_access" and receiver:
        return (_Role.VARIABLE, _Role.TYPE), receiver
    if is_name and parent.type.endswith(("constructor_declaration", "annotation")):
        return (_Role.TYPE,), None
    if is_name or parent.type == "package_declaration" or parent.child_by_field_name("key") == node:
        return (), None
    return (_Role.VARIABLE, _Role.TYPE), None


def _parent(node: Node) -> Node:
    return node.parent or node


def _ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        node = node.parent
        yield node


def _scope(declaration: Node) -> Node:
    """The node within which a declaration can be seen, give or take."""
    if declaration.type in ("lambda_expression", "enhanced_for_statement"):
        return declaration
    ends = ("body", "block", "lambda_expression", "catch_clause")
    callables = ("method_declaration", "constructor_declaration", "record_declaration")
    for outer in _ancestors(declaration):
        if outer.type in callables or outer.type.endswith(ends):
            return outer
    return _parent(declaration)


def _owner(node: Node) -> Node:
    """The class, named or not, whose body holds the node."""
    kinds = ("class_body", "interface_body", "enum_body")
    return next((_parent(outer) for outer in _ancestors(node) if outer.type in kinds), node)


def _is_in_interface(method: Node) -> bool:
    return _parent(method).type == "interface_body"


def _supertypes(node: Node) -> list[str]:
    if kind := node.type == "object_creation_expression" and node.child_by_field_name("type"):
        return [_simple_name(kind)]
    names: list[str] = []
    for clause in node.children:
        if clause.type in ("superclass", "super_interfaces", "extends_interfaces"):
            listed = clause.named_children[-1]
            names += map(
                _simple_name, listed.named_children if listed.type == "type_list" else [listed]
            )
    return names


def _simple_name(kind: Node) -> str:
    return text_of(kind).partition("<")[0].rpartition(".")[2].strip()
