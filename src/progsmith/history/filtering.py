"""Makes the filtered tree of each source commit from that of its first parent and their diff."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from progsmith.errors import SettingsError
from progsmith.history.companions import Companions
from progsmith.history.packs import PackWriter
from progsmith.history.pointers import PointerCheck
from progsmith.history.renames import earlier_names
from progsmith.history.repository import Graph, Repository
from progsmith.history.rules import PathSelector, Rules
from progsmith.history.trees import EMPTY, File, Tree
from progsmith.store.git_objects import ABSENT, FOLDER, FileChange, TreeEntry

Paths = frozenset[bytes]
Updates = dict[bytes, TreeEntry | None]  # by path in the source


@dataclass(frozen=True)
class _State:
    """A commit's tree, and the paths in it that the selector alone would not take."""

    tree: Tree = EMPTY
    followed: Paths = frozenset()
    companions: Paths = frozenset()


class TreeFilter:
    def __init__(
        self,
        source: Repository,
        rules: Rules,
        selector: PathSelector,
        objects: PackWriter,
        pointers: PointerCheck,
    ) -> None:
        self._pointers = pointers
        self._source, self._rules, self._selector, self._objects = source, rules, selector, objects
        has_companions = rules.includes or rules.notices
        self._companions = Companions(rules, selector, source) if has_companions else None

    def trees(self, graph: Graph) -> Iterator[tuple[bytes, Tree]]:
        follows = self._rules.follow_renames
        followed = earlier_names(self._source, graph, self._selector) if follows else {}
        children = Counter(parents[0] for parents in graph.values() if parents)
        states: dict[bytes, _State] = {}
        diffs = self._source.diffs([commit, *parents[:1]] for commit, parents in graph.items())
        for (commit, parents), changes in zip(graph.items(), diffs, strict=True):
            before = _State()
            if parents:
                children[parents[0]] -= 1
                before = states[parents[0]] if children[parents[0]] else states.pop(parents[0])
            state = self._next(before, commit, changes, followed.get(commit, frozenset()))
            if children[commit]:
                states[commit] = state
            yield commit, state.tree

    def _next(
        self, before: _State, commit: bytes, changes: Sequence[FileChange], followed: Paths
    ) -> _State:
        takes = self._selector.takes
        exported = [
            change
            for change in changes
            if takes(change.path)
            or change.path in before.followed
            or change.path in before.companions
        ]
        updates: Updates = {c.path: None if c.after.mode == ABSENT else c.after for c in exported}
        companions = before.companions
        if followed != before.followed:
            updates |= self._switched(before.followed, followed, commit)
        if self._companions and (
            followed != before.followed or self._companions.may_change(changes, exported)
        ):
            files = {file.origin: file.entry for _, file in before.tree.files()} | updates
            chosen = {p: e for p, e in files.items() if e and (takes(p) or p in followed)}
            companions = self._companions.of(chosen, self._source.root_of(commit))
            updates |= self._switched(
                before.followed | before.companions, followed | companions, commit
            )
        return _State(self._updated(before.tree, updates, commit), followed, companions)

    def _switched(self, old: Paths, new: Paths, commit: bytes) -> Updates:
        """Remove the paths that only `old` has, and bring in those of `new`."""
        root = self._source.root_of(commit)
        wanted = {path: self._source.find(root, path) for path in new}
        files = {path: e if e and e.mode != FOLDER else None for path, e in wanted.items()}
        return dict.fromkeys(old - new) | files

    def _updated(
        self, tree: Tree, updates: Mapping[bytes, TreeEntry | None], commit: bytes
    ) -> Tree:
        edits: dict[bytes, File | None] = {}
        # Removals go first, since another file may take the place that one leaves.
        for origin, entry in sorted(updates.items(), key=lambda update: update[1] is not None):
            path = self._selector.destination(origin)
            there = edits[path] if path in edits else tree.get(path)
            if not there or there.origin == origin:
                if (file := File(origin, entry) if entry else None) != there:
                    edits[path] = file
            elif entry:
                first, second, both = map(os.fsdecode, (there.origin, origin, path))
                raise SettingsError(
                    f"in {commit.decode():.12}, both {first} and {second} would be {both}"
                )
        tree = tree.edited(edits, self._objects) if edits else tree
        self._pointers.note(commit, edits, tree)
        return tree
