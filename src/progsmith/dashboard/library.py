"""Everything that the pages can show, by id. An id is looked up, and never becomes a path."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from progsmith.corpus import is_corpus
from progsmith.dashboard.background import Background
from progsmith.dashboard.lines import Lines
from progsmith.dashboard.samples import read_sample
from progsmith.dashboard.search import SampleIndex
from progsmith.errors import FormatError, SettingsError
from progsmith.inventory import Note, Run, read_note, read_run, scan, tokens_corpus
from progsmith.inventory.entries import children
from progsmith.inventory.readers import MANIFEST
from progsmith.store import digest_of
from progsmith.workers import Pool

_COMPILER_SECONDS, _TOKENISER_SECONDS = 60, 900
_LANGUAGES = {".cl": "opencl", ".c": "c", ".cpp": "c++", ".java": "java"}


@dataclass(frozen=True)
class Folder:
    """Of samples."""

    id: str
    note: Note
    problem: str = ""
    is_of_a_trial: bool = False

    @property
    def path(self) -> Path:
        return self.note.folder

    @cached_property
    def manifest(self) -> Lines:
        if self.problem:
            raise FormatError(self.problem)
        return Lines.of(self.path / MANIFEST)

    @cached_property
    def language(self) -> str:
        if self.note.language or not len(self.manifest):
            return self.note.language or "text"
        suffix = Path(read_sample(self.manifest, 0).facts.file).suffix
        return _LANGUAGES.get(suffix, f"text{suffix}")


class Library:
    """Use it in a `with` block. It writes nothing in the work directory or the samples' folders."""

    def __init__(self, work_dir: Path, sample_folders: Sequence[Path] = ()) -> None:
        self.work_dir = work_dir.absolute()
        scan(self.work_dir, ["samples"])  # A work directory that is a file fails here.
        self._given = [folder.resolve() for folder in sample_folders]
        for folder in sample_folders:
            if not (folder / MANIFEST).is_file():
                state = f"has no {MANIFEST}" if folder.is_dir() else "is not a folder"
                raise SettingsError(f"{folder} {state}; `progsmith sample --out` writes one")
        self.background = Background()
        self.compiler = Pool(1, timeout_seconds=_COMPILER_SECONDS)
        self.tokeniser = Pool(1, timeout_seconds=_TOKENISER_SECONDS, memory_bytes=None)
        self._indexes: dict[Path, SampleIndex] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.compiler.close()
        self.tokeniser.close()
        for index in list(self._indexes.values()):
            index.close()

    def runs(self) -> list[Run]:
        return [read_run(entry.path) for entry in scan(self.work_dir, ["models"])]

    def run(self, name: str) -> Run | None:
        """A trial's run is named by its sweep and its number, as in `0123456789abcdef-0007`."""
        sweep, _, number = name.partition("-")
        if number:
            trials = (
                children(path / "trials", "[0-9]+") if (path := self.sweeps().get(sweep)) else []
            )
            folders = {f"{sweep}-{trial.name}": trial / "training" for trial in trials}
        else:
            folders = {entry.id: entry.path for entry in scan(self.work_dir, ["models"])}
        return read_run(folders[name], name) if name in folders else None

    def sweeps(self) -> dict[str, Path]:
        return {entry.id: entry.path for entry in scan(self.work_dir, ["sweeps"])}

    def corpora(self) -> dict[str, Path]:
        """By digest. A run may have trained on a built corpus that lies elsewhere."""
        found = {entry.id: entry.path for entry in scan(self.work_dir, ["corpora"])}
        for run in self.runs():
            if run.corpus_digest and run.corpus_path and is_corpus(run.corpus_path):
                found.setdefault(run.corpus_digest, run.corpus_path)
        return found

    def token_stores(self, corpus: str) -> dict[str, Path]:
        entries = scan(self.work_dir, ["tokens"])
        return {e.id: e.path / "tokens.h5" for e in entries if tokens_corpus(e.path) == corpus}

    def folders(self) -> dict[str, Folder]:
        """Those that were given come first, then those with a note, the newest first."""
        given = (Folder(digest_of(str(path))[:16], Note(folder=path)) for path in self._given)
        found = {folder.id: folder for folder in given}
        for entry in scan(self.work_dir, ["samples"]):
            try:
                found[entry.id] = self._with_its_trial(Folder(entry.id, read_note(entry.path)))
            except FormatError as error:
                found.setdefault(entry.id, Folder(entry.id, Note(folder=entry.path), str(error)))
        return found

    def index_of(self, folder: Folder) -> SampleIndex:
        with self._lock:
            if folder.path not in self._indexes:
                self._indexes[folder.path] = SampleIndex(folder.path / MANIFEST)
            return self._indexes[folder.path]

    def _with_its_trial(self, folder: Folder) -> Folder:
        with suppress(ValueError):
            sweep, _, trial, _ = folder.path.relative_to(self.work_dir.resolve() / "sweeps").parts
            note = folder.note.model_copy(update={"run": f"{sweep}-{trial}"})
            return replace(folder, note=note, is_of_a_trial=True)
        return folder
