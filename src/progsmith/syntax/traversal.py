"""Walks and rewrites trees. Only a `Visitor` recurses, and `deep_recursion` makes room for it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Generic, TypeVar

from progsmith.syntax.nodes import Case, Compound, Node, Switch

MAX_DEPTH = 2_000
"""The most levels that a tree may have."""
_FRAMES_PER_LEVEL = 16

Root = TypeVar("Root", bound=Node)
Result = TypeVar("Result")
Method = TypeVar("Method", bound=Callable[..., Any])


class TooDeep(Exception):
    def __init__(self) -> None:
        super().__init__(f"it is nested more than {MAX_DEPTH:,} levels deep, progsmith's limit")


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Allow recursion over any tree that the builder accepts.

    A call from Python to Python takes none of the machine's stack, but one through `map` or a
    generator does. So a recursive function uses loops and list comprehensions.
    """
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + _FRAMES_PER_LEVEL * MAX_DEPTH)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def _fields(node: Node) -> tuple[str, ...]:
    """Return the names of its fields, but for its span and its type."""
    return node.__match_args__


def children(node: Node) -> list[Node]:
    """Return the nodes directly below this one, in the order of its fields."""
    found = []
    for name in _fields(node):
        if isinstance(value := getattr(node, name), Node):
            found.append(value)
        elif isinstance(value, tuple):
            found += [part for part in value if isinstance(part, Node)]
    return found


def walk(root: Node) -> Iterator[Node]:
    """Yield each node once, before its children."""
    seen, pending = set(), [root]
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            yield node
            pending += reversed(children(node))


def postorder(root: Node) -> Iterator[Node]:
    """Yield each node once, after its children."""
    seen, pending = set(), [(root, False)]
    while pending:
        node, is_opened = pending.pop()
        if is_opened:
            yield node
        elif node not in seen:
            seen.add(node)
            pending += [(node, True), *((child, False) for child in reversed(children(node)))]


def holds_a_case(node: Node) -> bool:
    """Tell whether it is or holds a label of the `switch` around it."""
    inner = {part for each in walk(node) if isinstance(each, Switch) for part in walk(each)}
    return any(isinstance(part, Case) and part not in inner for part in walk(node))


def are_equal(one: Node, other: Node) -> bool:
    """Tell whether two trees have the same form, symbols and values, whatever their types."""
    pending: list[tuple[Any, Any]] = [(one, other)]
    while pending:
        a, b = pending.pop()
        if a is b:
            continue
        if isinstance(a, Node) and type(a) is type(b):
            pending += [(getattr(a, name), getattr(b, name)) for name in _fields(a)]
        elif isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
            pending += zip(a, b, strict=True)
        elif a != b:
            return False
    return True


def rewrite(root: Root, rule: Callable[[Node], Node | tuple[Node, ...]]) -> Root:
    """Apply a rule to each node below the root, children first, and give the new tree.

    The rule sees a node whose children are already rewritten, and returns what replaces it. It
    returns a tuple to put several nodes in its place, or none; where only one statement fits, they
    become a block. Unchanged subtrees are shared with the old tree, which stays as it was.
    """
    return rewrite_pairs(root, lambda _, node: rule(node))


def rewrite_pairs(root: Root, rule: Callable[[Node, Node], Node | tuple[Node, ...]]) -> Root:
    """Do the same with a rule that first gets the node as it is in the old tree."""
    results: dict[Node, Any] = {}

    def rewritten(value: Any) -> Any:
        if isinstance(value, Node):
            return Compound(new) if isinstance(new := results[value], tuple) else new
        if not isinstance(value, tuple):
            return value
        parts: list[Any] = []
        for part in value:
            new = results[part] if isinstance(part, Node) else [part]
            parts += [new] if isinstance(new, Node) else new
        return tuple(parts)

    def rebuilt(node: Any) -> Any:
        if all(results[child] is child for child in children(node)):
            return node
        return replace(node, **{name: rewritten(getattr(node, name)) for name in _fields(node)})

    for node in list(postorder(root))[:-1]:
        results[node] = rule(node, rebuilt(node))
    return rebuilt(root)


def visits(*classes: type[Node]) -> Callable[[Method], Method]:
    """Mark a method of a `Visitor` as the one for nodes of exactly these classes."""

    def mark(method: Method) -> Method:
        method.visited_classes = classes  # type: ignore[attr-defined]
        return method

    return mark


class Visitor(Generic[Result]):
    """Dispatches on the class of a node, to the method that `@visits` it."""

    methods: ClassVar[dict[type[Node], Callable[[Any, Any], Any]]] = {}

    def __init_subclass__(cls) -> None:
        cls.methods = cls.methods | {
            visited: method
            for method in vars(cls).values()
            for visited in getattr(method, "visited_classes", ())
        }

    def visit(self, node: Node) -> Result:
        result: Result = self.methods[type(node)](self, node)
        return result
