"""Searches the graphs of calls, uses and includes."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Vertex = TypeVar("Vertex")


def reachable(
    roots: Iterable[Vertex], successors: Callable[[Vertex], Iterable[Vertex]]
) -> set[Vertex]:
    """Return the roots and all that they lead to. `successors` is called once for each."""
    reached = set(roots)
    waiting = list(reached)
    while waiting:
        fresh = set(successors(waiting.pop())) - reached
        reached |= fresh
        waiting += fresh
    return reached
