"""Finding what is progsmith's in a work directory, which may hold anybody's files as well.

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
from progsmith.store import walk
from progsmith.store.files import LOCK_NAME

_ID, _DIGEST = "[0-9a-f]{16}", "[0-9a-f]{64}"
_UNFINISHED = r"\..+\.[0-9a-f]{12}\.tmp"  # of `atomic_write`
_CORPUS = r"corpus\.json|(programs|files)\.jsonl|sources\.bin"
_TOKENS = r"material\.json|tokens\.h5|novelty\.safetensors"
_RUN = (
    r"\.lock|run\.json|training\.log|metrics\.(sqlite(-journal)?|tsv)"
    r"|checkpoints|epochs|model|tensorboard|logs|META\.pbtxt"
)
_SWEEP = r"\.lock|study\.sqlite(-journal)?|trials|best"
_HEAD_BYTES = 4096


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
        """In bytes. A link counts as itself."""
        folders = [part for part in self.parts if is_real_folder(part)]
        inside = (Path(file.path) for folder in folders for _, file in walk(folder))
        files = [*set(self.parts).difference(folders), *inside]
        return sum(status.st_size for status in _statuses(files))


def scan(work_dir: Path, kinds: Iterable[str] | None = None) -> list[Entry]:
    """The entries of these kinds, or of all. Within a kind, the newest comes first."""
    if work_dir.exists() and not work_dir.is_dir():
        raise SettingsError(f"the work directory {work_dir} is not a folder")
    root = work_dir.absolute()
    return [
        entry
        for kind in kinds or KINDS
        for entry in sorted(_FINDERS[kind](root), key=Entry.modified, reverse=True)
    ]


def find(entries: Sequence[Entry], name: str) -> Entry:
    """The entry whose id is `name` or begins with it. `KIND/` may come first."""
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


def children(folder: Path, pattern: str) -> list[Path]:
    """Those whose whole name matches. A folder that cannot be listed has none."""
    try:
        return sorted(path for path in folder.iterdir() if re.fullmatch(pattern, path.name))
    except OSError:
        return []


def _statuses(paths: Iterable[Path]) -> Iterator[os.stat_result]:
    for path in paths:
        with suppress(OSError):  # A writer may have removed it since.
            yield path.lstat()


def _folders(kind: str, parent: Path, name: str, parts: str, proof: str) -> Iterator[Entry]:
    for path in children(parent, name):
        own = children(path, f"{parts}|{_UNFINISHED}")
        if any(re.fullmatch(proof, part.name) for part in own):
            yield Entry(kind, path.name, path, tuple(own), path / LOCK_NAME)


def _has_mark(path: Path, mark: bytes) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return mark in file.read(_HEAD_BYTES)
    return False


def _corpora(root: Path) -> Iterator[Entry]:
    return _folders("corpora", root / "corpora", _DIGEST, _CORPUS, _CORPUS)


def _tokens(root: Path) -> Iterator[Entry]:
    return _folders("tokens", root / "tokens", _ID, _TOKENS, _TOKENS)


def _models(root: Path) -> Iterator[Entry]:
    # Other tools name their runs in hex too, and keep checkpoints and logs there.
    for entry in _folders("models", root / "training", _ID, _RUN, _RUN):
        has_lock_and_log = {LOCK_NAME, "training.log"} <= {part.name for part in entry.parts}
        if has_lock_and_log or _has_mark(entry.path / "run.json", b'"progsmith run"'):
            yield entry


def _samples(root: Path) -> Iterator[Entry]:
    for path in children(root / "samples", rf"{_ID}\.json"):
        if _has_mark(path, b'"progsmith samples"'):
            yield Entry("samples", path.stem, path, (path,))


def _sweeps(root: Path) -> Iterator[Entry]:
    return _folders("sweeps", root / "sweeps", _ID, _SWEEP, r"study\.sqlite")


def _downloads(root: Path) -> Iterator[Entry]:
    yield from _folders("downloads", root / "downloads", r"[a-z0-9-]+==\d.*", _DIGEST, _DIGEST)
    for path in children(root / "downloads" / "git", r"[0-9a-f]{32}\.git"):
        if children(path, "HEAD") and (lock := path.with_suffix(".lock")).exists():
            yield Entry("downloads", path.name, path, (path, lock), lock)


def _caches(root: Path) -> Iterator[Entry]:
    cache = root / "cache"
    for path in children(cache, r"[\w-]+\.sqlite"):
        if _has_mark(path, b"entries_v1 (key TEXT PRIMARY KEY, value BLOB, checksum"):
            parts = children(cache, re.escape(path.name) + "(-journal)?")
            yield Entry("caches", path.name, path, tuple(parts))
    yield from _folders("caches", cache / "tables", _DIGEST, r"\.lock", r"\.lock")
    drafts = [children(root / name, r"\.draft-\w{8}") for name in ("corpora", "downloads")]
    for path in sum(drafts, children(cache / "opencl", r"tmp\w{8}")):
        yield Entry("caches", path.name, path, (path,), is_scratch=True)


_FINDERS: dict[str, Callable[[Path], Iterator[Entry]]] = {
    "corpora": _corpora,
    "tokens": _tokens,
    "models": _models,
    "samples": _samples,
    "sweeps": _sweeps,
    "downloads": _downloads,
    "caches": _caches,
}
KINDS = tuple(_FINDERS)
