"""Exported trees are immutable, so a commit shares all untouched folders with its parent."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from progsmith.errors import SettingsError
from progsmith.history.packs import PackWriter
from progsmith.store.git_objects import FOLDER, SUBMODULE, TreeEntry

MAX_DEPTH = 400


class File(NamedTuple):
    origin: bytes
    """Its path in the source."""
    entry: TreeEntry


Edits = Mapping[bytes, File | None]
"""Maps paths in the destination to their new files. None removes a file."""


@dataclass(frozen=True)
class Tree:
    """A folder of the export. A subfolder's key ends in a slash, so keys sort as git wants."""

    children: "Mapping[bytes, Tree | File]"
    records: Mapping[bytes, bytes]
    """Each child as the tree object spells it."""
    id: bytes = b""
    data: bytes = b""

    def get(self, path: bytes) -> File | None:
        name, slash, rest = path.partition(b"/")
        child = self.children.get(name + slash)
        return child.get(rest) if isinstance(child, Tree) else child

    def files(self, folder: bytes = b"") -> Iterator[tuple[bytes, File]]:
        """Yield each file with its path in the destination."""
        for key, child in self.children.items():
            path = folder + key
            yield from child.files(path) if isinstance(child, Tree) else [(path, child)]

    def edited(self, edits: Edits, objects: PackWriter, folder: bytes = b"") -> "Tree":
        if folder.count(b"/") > MAX_DEPTH:
            raise SettingsError(f"a path is more than {MAX_DEPTH} folders deep")
        changed: dict[bytes, Tree | File | None] = {}
        deeper: dict[bytes, dict[bytes, File | None]] = defaultdict(dict)
        for path, file in edits.items():
            name, slash, rest = path.partition(b"/")
            if slash:
                deeper[name + slash][rest] = file
            else:
                changed[name] = file
        for key, inner in deeper.items():
            before = self.children.get(key)
            after = (before if isinstance(before, Tree) else EMPTY).edited(
                inner, objects, folder + key
            )
            changed[key] = after if after.children else None
        return self._with(changed, objects, folder)

    def _with(
        self, changed: "Mapping[bytes, Tree | File | None]", objects: PackWriter, folder: bytes
    ) -> "Tree":
        children, records = dict(self.children), dict(self.records)
        for key, child in changed.items():
            if child is None:
                children.pop(key, None)
                records.pop(key, None)
                continue
            mode, id_ = (FOLDER, child.id) if isinstance(child, Tree) else child.entry
            if mode not in (FOLDER, SUBMODULE):
                objects.copy_blob(id_)
            children[key] = child
            records[key] = b"%s %s\0%s" % (mode, key.rstrip(b"/"), bytes.fromhex(id_.decode()))
        for name in (key.rstrip(b"/") for key in changed):
            if name in children and name + b"/" in children:
                raise SettingsError(f"{os.fsdecode(folder + name)} would be a file and a folder")
        if not children:
            return EMPTY
        data = b"".join(map(records.__getitem__, sorted(records)))
        return Tree(children, records, objects.add(b"tree", data, like=(self.id, self.data)), data)


EMPTY = Tree({}, {})
