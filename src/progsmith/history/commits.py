"""Decides which source commits are exported, and writes their counterparts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from progsmith.formats import final_commit
from progsmith.history.packs import PackWriter
from progsmith.history.repository import Repository
from progsmith.history.trees import Tree

SOURCE_TRAILER = b"Source-Commit: "

_KEPT_HEADER = re.compile(rb"^(?:author|committer|encoding) .*\n", re.MULTILINE)
_ENDS_IN_TRAILERS = re.compile(rb"\n\n(?:[\w-]+: .*\n)+\Z")
_DATE = re.compile(rb"^committer .*>(.*)", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Commit:
    id: bytes
    tree: bytes
    parents: Sequence["Commit"]
    generation: int
    """It is greater than that of each ancestor."""

    def descends_from(self, other: "Commit") -> bool:
        seen, waiting = set[Commit](), [self]
        while waiting:
            commit = waiting.pop()
            if other in commit.parents:
                return True
            fresh = {p for p in commit.parents if p.generation > other.generation} - seen
            seen |= fresh
            waiting += fresh
        return False


class CommitWriter:
    def __init__(self, source: Repository, objects: PackWriter) -> None:
        self._source, self._objects = source, objects
        self.counterparts: dict[bytes, Commit] = {}
        """Maps each source commit to the exported one with the same files, once there are any."""

    def export(self, commit: bytes, parents: Sequence[bytes], tree: Tree) -> Commit | None:
        """Write a counterpart, unless the commit neither changes the files nor merges lines."""
        lines = self._distinct_lines(parents)
        if len(lines) == 1 and lines[0].tree == tree.id:
            self.counterparts[commit] = lines[0]
            return None
        if not lines and not tree.children:
            return None
        headers, _, message = self._source.objects.read(commit).partition(b"\n\n")
        kept = b"".join(_KEPT_HEADER.findall(headers + b"\n"))  # a signature would no longer hold
        self.counterparts[commit] = self._write(tree, lines, kept, _with_trailer(message, commit))
        return self.counterparts[commit]

    def final(self, tip: Commit, tree: Tree, commit: bytes) -> Commit:
        """Write the commit of the extra files. It takes `commit`'s date, so reruns agree."""
        date = _DATE.search(self._source.objects.read(commit))
        person = b"progsmith <>" + (date[1] if date else b" 0 +0000")
        headers = b"author %s\ncommitter %s\n" % (person, person)
        return self._write(tree, [tip], headers, final_commit.MESSAGE)

    def _distinct_lines(self, parents: Sequence[bytes]) -> list[Commit]:
        lines = list(dict.fromkeys(filter(None, map(self.counterparts.get, parents))))
        if len(lines) < 2:
            return lines
        return [
            line
            for line in lines
            if not any(o.generation > line.generation and o.descends_from(line) for o in lines)
        ]

    def _write(
        self, tree: Tree, parents: Sequence[Commit], headers: bytes, message: bytes
    ) -> Commit:
        tree_id = tree.id if tree.children else self._objects.add(b"tree", b"")
        links = b"".join(b"parent %s\n" % parent.id for parent in parents)
        data = b"tree %s\n%s%s\n%s" % (tree_id, links, headers, message)
        id_ = self._objects.add(b"commit", data)
        return Commit(id_, tree.id, parents, 1 + max((p.generation for p in parents), default=0))


def _with_trailer(message: bytes, commit: bytes) -> bytes:
    text = message.rstrip(b"\n") + b"\n" if message.strip() else b""
    gap = b"" if _ENDS_IN_TRAILERS.search(text) else b"\n"
    return text + gap + SOURCE_TRAILER + commit + b"\n"
