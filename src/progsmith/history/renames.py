"""Finds the names that chosen files had before they were renamed."""

from collections import defaultdict

from progsmith.history.repository import Graph, Repository
from progsmith.history.rules import PathSelector
from progsmith.store.git_objects import ABSENT


def earlier_names(
    source: Repository, graph: Graph, selector: PathSelector
) -> dict[bytes, frozenset[bytes]]:
    """Map each commit to its paths that are not chosen but will be renamed into ones that are.

    A name is followed only while it is that file's, and not while another file has it.
    """
    followed: dict[bytes, frozenset[bytes]] = defaultdict(frozenset)
    steps = [(commit, parent) for commit in reversed(graph) for parent in graph[commit]]
    for (commit, parent), changes in zip(steps, source.diffs(steps, renames=True), strict=True):
        names = followed[commit]
        new = {
            c.path
            for c in changes
            if c.path in names and (c.renamed_from or c.before.mode == ABSENT)
        }
        old = {
            change.renamed_from
            for change in changes
            if change.renamed_from
            and (change.path in names or selector.takes(change.path))
            and selector.allows(change.renamed_from)
            and not selector.takes(change.renamed_from)
        }
        names = names - new | old if new or old else names  # most commits share their child's set
        followed[parent] = followed[parent] | names if followed[parent] else names
    return followed
