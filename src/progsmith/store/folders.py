"""Lists a folder that may hold anything."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

logger = logging.getLogger(__name__)

Skip = Callable[[str], bool]
"""Takes a relative path with slashes, and says whether to leave that file or folder out."""


def walk(root: Path, skip: Skip | None = None) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield all below `root` but folders, with relative names, in no order. No link is followed."""
    prefixes = [""]
    while prefixes:
        prefix = prefixes.pop()
        for entry in _entries(root / prefix):
            name = prefix + entry.name
            if skip and skip(name):
                continue
            if entry.is_dir(follow_symlinks=False):
                prefixes.append(name + "/")
            else:
                yield name, entry


def children(folder: Path, pattern: str) -> list[Path]:
    """List the children whose whole name matches. A folder that cannot be listed has none."""
    try:
        return sorted(path for path in folder.iterdir() if re.fullmatch(pattern, path.name))
    except OSError:
        return []


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            yield from entries
    except OSError as error:
        logger.warning("cannot list %s: %s", folder, error.strerror)
