"""How long work reports its advance, without knowing who is watching."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with a task's label, the units done, and the total if it is known."""


def silent(label: str, done: int, total: int | None) -> None:
    """Report to nobody."""
