"""Finds what is progsmith's in a work directory, which may hold anybody's files as well.

An entry must have both the name and the contents that progsmith gives one. Even then, only the
files that progsmith writes there are its `parts`, and only parts are ever counted or removed.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from progsmith.errors import SettingsError
from progsmith.formats import campaign, corpus, run, sweep, token_cache
from progsmith.formats.samples_note import find_notes
from progsmith.store import walk
from progsmith.store.cache import is_cache
from progsmith.store.files import UNFINISHED
from progsmith.store.folders import children
from progsmith.store.locks import LOCK_NAME

_ID, _DIGEST = "[0-9a-f]{16}", "[0-9a-f]{64}"


@dataclass(frozen=True)
class Entry:
    kind: str
    id: str
    path: Path
    parts: tuple[Path, ...]
    lock: Path | None = None
    is_scratch: bool = False
    """A process that has no lock works in it, or was killed before it could tidy up."""

    @property
    def label(self) -> str:
        return f"{self.kind}/{self.id[:16] if self.kind == 'corpora' else self.id}"

    def modified(self) -> float:
        return max((status.st_mtime for status in _statuses(self.parts)), default=0)

    def size(self) -> int:
        """Count the bytes of its parts. A link counts as itself."""
        folders = [part for part in self.parts if is_real_folder(part)]
        inside = (Path(file.path) for folder in folders for _, file in walk(folder))
        files = [*set(self.parts).difference(folders), *inside]
        return sum(status.st_size for status in _statuses(files))


def scan(work_dir: Path, kinds: Iterable[str] | None = None) -> list[Entry]:
    """List the entries of these kinds, or of all. Within a kind, the newest comes first."""
    if work_dir.exists() and not work_dir.is_dir():
        raise SettingsError(f"the work directory {work_dir} is not a folder")
    root = work_dir.absolute()
    return [
        entry
        for kind in kinds or KINDS
        for entry in sorted(_FINDERS[kind](root), key=Entry.modified, reverse=True)
    ]


def find(entries: Sequence[Entry], name: str) -> Entry:
    """Find the entry whose id is `name` or begins with it. `KIND/` may come first."""
    kind, _, prefix = name.lower().rpartition("/")
    found = [e for e in entries if prefix and e.id.startswith(prefix) and kind in ("", e.kind)]
    found = [entry for entry in found if entry.id == prefix] or found
    if not found:
        raise SettingsError(f"no id begins with {name!r}; `progsmith list` shows them")
    if len(found) > 1:
        raise SettingsError(f"{name!r} could be any of {', '.join(e.label for e in found)}")
    return found[0]


def is_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _statuses(paths: Iterable[Path]) -> Iterator[os.stat_result]:
    for path in paths:
        with suppress(OSError):  # A writer may have removed it since.
            yield path.lstat()


def _folders(kind: str, parent: Path, name: str, parts: str, proof: str = "") -> Iterator[Entry]:
    """Find the folders that hold a file matching `proof`, which by default is any of `parts`."""
    for path in children(parent, name):
        own = children(path, f"{parts}|{UNFINISHED}")
        if any(re.fullmatch(proof or parts, part.name) for part in own):
            yield Entry(kind, path.name, path, tuple(own), path / LOCK_NAME)


def _any_of(*names: str) -> str:
    return "|".join(map(re.escape, names))


def _corpora(root: Path) -> Iterator[Entry]:
    return _folders("corpora", root / "corpora", _DIGEST, _any_of(*corpus.CONTENTS))


def _tokens(root: Path) -> Iterator[Entry]:
    return _folders("tokens", root / "tokens", _ID, _any_of(*token_cache.CONTENTS))


def _models(root: Path) -> Iterator[Entry]:
    found = _folders("models", root / "training", _ID, _any_of(LOCK_NAME, *run.CONTENTS))
    return (entry for entry in found if run.is_run(entry.path))


def _samples(root: Path) -> Iterator[Entry]:
    return (Entry("samples", path.stem, path, (path,)) for path in find_notes(root))


def _campaigns(root: Path) -> Iterator[Entry]:
    return (Entry("campaigns", path.stem, path, (path,)) for path in campaign.find_notes(root))


def _sweeps(root: Path) -> Iterator[Entry]:
    parts = _any_of(LOCK_NAME, *sweep.CONTENTS)
    return _folders("sweeps", root / "sweeps", _ID, parts, _any_of(sweep.STUDY))


def _downloads(root: Path) -> Iterator[Entry]:
    yield from _folders("downloads", root / "downloads", r"[a-z0-9-]+==\d.*", _DIGEST)
    for path in children(root / "downloads" / "git", r"[0-9a-f]{32}\.git"):
        if children(path, "HEAD") and (lock := path.with_suffix(".lock")).exists():
            yield Entry("downloads", path.name, path, (path, lock), lock)


def _caches(root: Path) -> Iterator[Entry]:
    cache = root / "cache"
    for path in children(cache, r"[\w-]+\.sqlite"):
        if is_cache(path):
            parts = children(cache, re.escape(path.name) + "(-journal)?")
            yield Entry("caches", path.name, path, tuple(parts))
    yield from _folders("caches", cache / "tables", _DIGEST, _any_of(LOCK_NAME))
    drafts = [children(root / name, r"\.draft-\w{8}") for name in ("corpora", "downloads")]
    for path in sum(drafts, children(cache / "opencl", r"tmp\w{8}")):
        yield Entry("caches", path.name, path, (path,), is_scratch=True)


_FINDERS: dict[str, Callable[[Path], Iterator[Entry]]] = {
    "corpora": _corpora,
    "tokens": _tokens,
    "models": _models,
    "samples": _samples,
    "sweeps": _sweeps,
    "campaigns": _campaigns,
    "downloads": _downloads,
    "caches": _caches,
}
KINDS = tuple(_FINDERS)
