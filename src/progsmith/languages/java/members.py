"""Finds the classes of a file, their members, and which member a name or a call means."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from progsmith.languages.java import syntax

if TYPE_CHECKING:
    from tree_sitter import Node

TYPES = frozenset(f"{kind}_declaration" for kind in ("class", "interface", "enum", "record"))
FIELDS = frozenset({"field_declaration", "constant_declaration"})
PRIMITIVES = frozenset("boolean byte char short int long float double".split())
MOST_NESTED_CLASSES = 50
Kind = Literal["type", "field", "constructor", "method"]


@dataclass(eq=False)
class Member:
    kind: Kind
    name: str
    node: "Node"
    """For a field, its declarator."""
    owner: "Class"

    def parameter_types(self) -> list[str]:
        """Return the parameters' types. The last ends in `...` if it takes any number."""
        parameters = self.node.child_by_field_name("parameters")
        return [
            declared_type(child) + ("..." if child.type == "spread_parameter" else "")
            for child in (parameters.named_children if parameters else ())
            if child.type in ("formal_parameter", "spread_parameter")
        ]


@dataclass(eq=False)
class Class:
    node: "Node"
    outer: "Class | None"
    members: dict[tuple[Kind, str], list[Member]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return syntax.field(self.node, "name")

    def is_within(self, name: str) -> bool:
        """Say whether this class, or one around it, has that name."""
        return name == self.name or bool(self.outer and self.outer.is_within(name))

    def find(self, kind: Kind, name: str) -> list[Member]:
        return self.members.get((kind, name)) or (self.outer.find(kind, name) if self.outer else [])


def methods_of(
    nodes: Sequence["Node"], outer: Class | None = None, depth: int = 0
) -> Iterator[Member]:
    """Yield the methods that have a body, in the named classes among and inside these nodes."""
    for node in nodes:
        if node.type in TYPES and depth < MOST_NESTED_CLASSES:
            owner = Class(node, outer)
            declarations = declarations_in(node.child_by_field_name("body"))
            found = [Member(*entry, owner) for child in declarations for entry in declared(child)]
            for member in found:
                owner.members.setdefault((member.kind, member.name), []).append(member)
            methods = (member for member in found if member.kind == "method")
            yield from (method for method in methods if method.node.child_by_field_name("body"))
            yield from methods_of(declarations, owner, depth + 1)


def is_component(variable: "Node") -> bool:
    """Say whether a variable's declaration is that of a record's component."""
    holder = variable.parent and variable.parent.parent
    return holder is not None and holder.type == "record_declaration"


def declarations_in(body: "Node | None") -> list["Node"]:
    return [
        declaration
        for child in (body.named_children if body else ())
        for declaration in (
            child.named_children if child.type == "enum_body_declarations" else [child]
        )
    ]


def declared(node: "Node") -> Iterator[tuple[Kind, str, "Node"]]:
    if node.type in FIELDS:
        for declarator in node.children_by_field_name("declarator"):
            yield "field", syntax.field(declarator, "name"), declarator
    elif node.type == "method_declaration":
        yield "method", syntax.field(node, "name"), node
    elif node.type == "constructor_declaration":
        yield "constructor", syntax.field(node, "name"), node
    elif node.type in TYPES:
        yield "type", syntax.field(node, "name"), node


def declared_type(node: "Node") -> str:
    """Return a variable's type without type arguments, given the node that holds its name."""
    holder = node.parent if node.type == "variable_declarator" and node.parent else node
    written = holder.child_by_field_name("type")
    if holder.type == "spread_parameter":  # whose type has no field
        written = next(child for child in holder.named_children if child.type != "modifiers")
    text = syntax.text_of(written) + syntax.field(node, "dimensions")
    is_spread = holder is not node and holder.type == "spread_parameter"
    return text.partition("<")[0].partition("[")[0].strip() + "[]" * (text.count("[") + is_spread)


def best_overload(
    overloads: Sequence[Member], arguments: Sequence[str], caller: Member
) -> Member | None:
    """Guess the overload from the arguments' types, of which unknown ones are empty."""
    scores = {member: _fit(member.parameter_types(), arguments) for member in overloads}
    fitting = {member: score for member, score in scores.items() if score is not None}
    return max(fitting, key=lambda member: (fitting[member], member is not caller), default=None)


def _fit(parameters: list[str], arguments: Sequence[str]) -> float | None:
    penalty = 0.0
    if parameters and parameters[-1].endswith("..."):
        element, extra = parameters[-1].removesuffix("..."), len(arguments) - len(parameters) + 1
        spread = [element + "[]"] if list(arguments[-1:]) == [element + "[]"] else [element] * extra
        parameters, penalty = parameters[:-1] + spread, 0.25
    if len(parameters) != len(arguments):
        return None
    return sum(map(_likeness, parameters, arguments)) - penalty


def _likeness(parameter: str, argument: str) -> float:
    if not argument:
        return 0
    if parameter == argument:
        return 1
    is_primitive = [name.rstrip("[]") in PRIMITIVES for name in (parameter, argument)]
    is_alike = is_primitive[0] == is_primitive[1] and parameter.count("[") == argument.count("[")
    return 0.5 if parameter == "Object" else 0 if is_alike else -1
