"""Rebuilds the original of a variant, from the changes that its manifest records."""

from collections.abc import Sequence
from dataclasses import dataclass

from progsmith.formats.samples import Change


@dataclass(frozen=True)
class Difference:
    original: str
    removed: set[int]
    """Lines of the original, counted from 1."""
    added: set[int]
    """Lines of the variant."""


def difference(variant: str, changes: Sequence[Change]) -> Difference:
    lines, original, done = variant.splitlines(), list[str](), 0
    removed, added = set[int](), set[int]()
    for change in changes:
        original += lines[done : change.line - 1]
        removed.update(range(len(original) + 1, len(original) + len(change.old) + 1))
        added.update(range(change.line, change.line + len(change.new)))
        original += change.old
        done = max(done, change.line - 1 + len(change.new))
    return Difference("".join(f"{line}\n" for line in original + lines[done:]), removed, added)
