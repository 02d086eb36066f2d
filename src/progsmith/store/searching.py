"""Looks for a text in the files of a folder."""

import os
from pathlib import Path

from progsmith.store.text import decode_text

_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_USUAL_BYTES = 1 << 14  # A read allocates all that it asks for.


def files_holding(folder: Path, query: str, most_bytes: int) -> set[str]:
    """Name the files whose name or first bytes hold the query, in any letter case.

    Call this in a worker: beside a busy thread, each system call would wait for the interpreter.
    """
    query, found = query.lower(), set()
    parent = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in os.listdir(parent):  # noqa: PTH208 (a Path costs as much as the read)
            try:
                if query in name.lower() or query in _text(parent, name, most_bytes).lower():
                    found.add(name)
            except OSError:  # It is a folder or a link, or has just gone.
                continue
    finally:
        os.close(parent)
    return found


def _text(parent: int, name: str, most_bytes: int) -> str:
    descriptor = os.open(name, _FLAGS, dir_fd=parent)
    try:
        data = os.read(descriptor, _USUAL_BYTES)
        if len(data) == _USUAL_BYTES:
            data += os.read(descriptor, most_bytes - _USUAL_BYTES)
    finally:
        os.close(descriptor)
    # Detecting an encoding takes a hundred times as long as reading the file.
    return data.decode() if data.isascii() and b"\0" not in data else decode_text(data)
