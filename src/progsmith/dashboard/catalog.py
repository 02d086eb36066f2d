"""Finds what the pages can show, by id. An id is looked up, and never becomes a path."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from progsmith.dashboard.background import Background
from progsmith.dashboard.samples import read_sample
from progsmith.errors import FormatError, SettingsError
from progsmith.formats import samples, token_cache
from progsmith.formats.corpus import is_corpus
from progsmith.formats.line_index import LineIndex
from progsmith.formats.run import RunSummary, read_run
from progsmith.formats.samples_note import SamplesNote
from progsmith.formats.sweep import TRIAL_RUN, trial_folders
from progsmith.inventory import scan
from progsmith.workers import Pool

_COMPILER_SECONDS, _TOKENISER_SECONDS, _SEARCH_SECONDS = 60, 900, 900
_LANGUAGES = {".cl": "opencl", ".c": "c", ".cpp": "c++", ".java": "java"}
_LANGUAGES |= {".py": "python", ".rs": "rust", ".cu": "cuda"}


@dataclass(frozen=True)
class SampleFolder:
    id: str
    note: SamplesNote
    problem: str = ""
    is_of_a_trial: bool = False

    @property
    def path(self) -> Path:
        return self.note.folder

    @property
    def is_being_written(self) -> bool:
        return samples.is_being_written(self.path)

    @cached_property
    def manifest(self) -> LineIndex:
        if self.problem:
            raise FormatError(self.problem)
        return samples.manifest_lines(self.path)

    @cached_property
    def language(self) -> str:
        if self.note.language or not len(self.manifest):
            return self.note.language or "text"
        suffix = Path(read_sample(self.manifest, 0).entry.file).suffix
        return _LANGUAGES.get(suffix, f"text{suffix}")


class Catalog:
    """Use it in a `with` block. It writes nothing in the work directory or the samples' folders."""

    def __init__(self, work_dir: Path, sample_folders: Sequence[Path] = ()) -> None:
        self.work_dir = work_dir.absolute()
        scan(self.work_dir, ["samples"])  # A work directory that is a file fails here.
        self._given = [SamplesNote(folder=folder.resolve()) for folder in sample_folders]
        for folder in sample_folders:
            if not samples.has_manifest(folder):
                state = f"has no {samples.MANIFEST}" if folder.is_dir() else "is not a folder"
                raise SettingsError(f"{folder} {state}; `progsmith sample --out` writes one")
        self.background = Background()
        self.compiler = Pool(1, timeout_seconds=_COMPILER_SECONDS)
        self.tokeniser = Pool(1, timeout_seconds=_TOKENISER_SECONDS, memory_bytes=None)
        self.searcher = Pool(1, timeout_seconds=_SEARCH_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.compiler.close()
        self.tokeniser.close()
        self.searcher.close()

    def paths(self, kind: str) -> dict[str, Path]:
        """Map the ids of the work directory's entries of one kind to their paths, newest first."""
        return {entry.id: entry.path for entry in scan(self.work_dir, [kind])}

    def runs(self) -> list[RunSummary]:
        return list(map(read_run, self.paths("models").values()))

    def run(self, name: str) -> RunSummary | None:
        """A trial's run is named by its sweep and its number, as in `0123456789abcdef-0007`."""
        sweep, _, number = name.partition("-")
        if not number:
            folders = self.paths("models")
        else:
            trials = trial_folders(path) if (path := self.paths("sweeps").get(sweep)) else []
            folders = {f"{sweep}-{trial.name}": trial / TRIAL_RUN for trial in trials}
        return read_run(folders[name], name) if name in folders else None

    def corpora(self) -> dict[str, Path]:
        """Map digests to corpora. A run may have trained on a built corpus that lies elsewhere."""
        found = self.paths("corpora")
        for run in self.runs():
            if run.corpus.digest and run.corpus.path and is_corpus(run.corpus.path):
                found.setdefault(run.corpus.digest, run.corpus.path)
        return found

    def token_stores(self, corpus: str) -> dict[str, Path]:
        return {
            name: path / token_cache.TOKENS
            for name, path in self.paths("tokens").items()
            if token_cache.corpus_of(path) == corpus
        }

    def folders(self) -> dict[str, SampleFolder]:
        """The folders that were given come first, then those with a note, the newest first."""
        found = {note.id: SampleFolder(note.id, note) for note in self._given}
        for name, path in self.paths("samples").items():
            try:
                found[name] = self._with_its_trial(SampleFolder(name, SamplesNote.read(path)))
            except FormatError as error:
                found.setdefault(name, SampleFolder(name, SamplesNote(folder=path), str(error)))
        return found

    def _with_its_trial(self, folder: SampleFolder) -> SampleFolder:
        with suppress(ValueError):
            sweep, _, trial, _ = folder.path.relative_to(self.work_dir.resolve() / "sweeps").parts
            note = folder.note.model_copy(update={"run": f"{sweep}-{trial}"})
            return replace(folder, note=note, is_of_a_trial=True)
        return folder
