"""Writes a corpus as one file for each program.

A file's name ends in a digest of the rest of its name and its text. So an export can be told
from a user's file, even an edited or renamed copy of one, without a list kept beside it.
"""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from progsmith.formats.corpus_records import CorpusProgram
from progsmith.store import digest_of

_EXPORTED_NAME = re.compile(r"(?P<stem>\w+)-(?P<tag>[0-9a-f]{16})(\..*)?")


def export_programs(programs: Iterable[CorpusProgram], folder: Path, suffix: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    stale = {path.name for path in folder.iterdir()}
    copies: Counter[str] = Counter()
    for program in programs:
        stem = re.sub(r"\W", "_", program.name, flags=re.ASCII)[:64] or "program"
        tag = _tag(stem, program.text)
        copies[tag] += 1
        if copies[tag] > 1:  # A corpus may keep its duplicates.
            stem += f"_{copies[tag]}"
        path = folder / f"{stem}-{_tag(stem, program.text)}{suffix}"
        stale.discard(path.name)
        if not _is_export(path):
            path.unlink(missing_ok=True)  # It may be a link, which must not be written through.
            path.write_bytes(program.text.encode())
    for name in stale:
        if _is_export(folder / name):
            (folder / name).unlink()


def _tag(stem: str, text: str) -> str:
    return digest_of(stem, text)[:16]


def _is_export(path: Path) -> bool:
    name = _EXPORTED_NAME.fullmatch(path.name)
    if not name or not path.is_file():
        return False
    return name["tag"] == _tag(name["stem"], path.read_bytes().decode(errors="replace"))
