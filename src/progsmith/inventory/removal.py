"""Removes entries: never one in use, nothing behind a link, and nobody else's files."""

import logging
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from progsmith.errors import BusyError, FormatError
from progsmith.formats.run import read_run
from progsmith.formats.samples import is_being_written
from progsmith.formats.samples_note import SamplesNote
from progsmith.formats.sweep import TRIAL_RUN, TRIALS, trial_folders
from progsmith.inventory.entries import Entry, is_real_folder, scan
from progsmith.store.folders import children
from progsmith.store.locks import is_locked, keeping_writers_out

logger = logging.getLogger(__name__)

DAY_SECONDS = 86_400
_CLGEN_LINKS = {"model": "training", "corpus/encoded": "tokens", "corpus/preprocessed": "corpora"}


@dataclass
class Removal:
    entries: list[Entry] = field(default_factory=list)
    kept: dict[Entry, str] = field(default_factory=dict)
    """The entries that may not be removed, each with the reason."""


def older_than(work_dir: Path, days: float) -> list[Entry]:
    """List what has not changed for so long, and is needed by no model or sweep that has."""
    entries, limit = scan(work_dir), time.time() - days * DAY_SECONDS
    recent = {entry for entry in entries if entry.modified() >= limit}
    needed = {name for entry in recent for name in _inputs_of(entry)}
    return [e for e in entries if e not in recent and (e.kind, e.id) not in needed]


def plan_removal(work_dir: Path, wanted: Sequence[Entry]) -> Removal:
    """Sort the entries into those that may go and those that may not. This changes nothing."""
    busy = [entry for entry in scan(work_dir, ["models", "sweeps"]) if is_locked(entry.lock)]
    users = {name: entry for entry in busy for name in _inputs_of(entry)}
    notes, removal = _notes(work_dir), Removal()
    for entry in dict.fromkeys(wanted):
        if user := users.get((entry.kind, entry.id)):
            removal.kept[entry] = f"it is in use by {user.label}"
        elif obstacle := _obstacle(entry, work_dir, notes):
            removal.kept[entry] = obstacle
        else:
            removal.entries.append(entry)
    return removal


def remove(work_dir: Path, plan: Removal) -> Removal:
    """Carry out a plan as far as it still holds, and say what came of it."""
    current = plan_removal(work_dir, plan.entries)
    done = Removal(kept=plan.kept | current.kept)
    for entry in current.entries:
        try:
            with keeping_writers_out(entry.lock):
                _delete(entry)
        except (BusyError, OSError) as error:
            done.kept[entry] = str(error)
        else:
            done.entries.append(entry)
    _clear_dangling_links(work_dir)
    return done


def _inputs_of(entry: Entry) -> Iterator[tuple[str, str]]:
    """Yield the kind and id of the corpus and tokens that a model or a sweep trains on."""
    trials = [trial / TRIAL_RUN for trial in trial_folders(entry.path)]
    for run in map(read_run, {"models": [entry.path], "sweeps": trials}.get(entry.kind, [])):
        if run.corpus.digest:
            yield "corpora", run.corpus.digest
        if run.tokens.folder:
            yield "tokens", run.tokens.folder.name


def _notes(work_dir: Path) -> dict[Entry, SamplesNote]:
    notes = {}
    for entry in scan(work_dir, ["samples"]):
        with suppress(FormatError):
            notes[entry] = SamplesNote.read(entry.path)
    return notes


def _obstacle(entry: Entry, work_dir: Path, notes: dict[Entry, SamplesNote]) -> str | None:
    if _is_behind_a_link(entry.path, work_dir):
        return f"it is a link, or lies behind one, to {entry.path.resolve()}"
    if is_locked(entry.lock) or (entry in notes and is_being_written(notes[entry].folder)):
        return "it is in use by another process"
    if entry.is_scratch and entry.modified() > time.time() - DAY_SECONDS:
        return "it is less than a day old, so it may be in use"
    # A sweep's trials sample for their scores. Any other samples are the user's.
    parts = [p.resolve() for p in entry.parts if is_real_folder(p) and p.name != TRIALS]
    for note in notes.values():
        if any(map(note.folder.is_relative_to, parts)) and note.folder.exists():
            return f"it holds the samples {note.folder}"
    return None


def _is_behind_a_link(path: Path, work_dir: Path) -> bool:
    return path.resolve() != work_dir.resolve() / path.relative_to(work_dir.absolute())


def _delete(entry: Entry) -> None:
    # Folders first, since the small files are how a half-removed entry is recognised.
    for part in sorted(
        entry.parts, key=lambda part: (not is_real_folder(part), part == entry.lock)
    ):
        if is_real_folder(part):
            shutil.rmtree(part)
        else:
            part.unlink(missing_ok=True)
    if is_real_folder(entry.path):
        if others := [path.name for path in children(entry.path, "(?s).*")]:
            logger.warning("%s stays, since it also holds %s", entry.path, ", ".join(others))
        else:
            entry.path.rmdir()


def _clear_dangling_links(work_dir: Path) -> None:
    """The `clgen` command makes these links. Real folders beside them are the original CLgen's."""
    root = work_dir.resolve()
    for folder, target in _CLGEN_LINKS.items():
        if _is_behind_a_link(root / folder, root):
            continue
        for link in children(root / folder, "[0-9a-f]{40}"):
            if link.is_symlink() and not link.exists():
                leads_to = (link.parent / link.readlink()).parent.resolve()
                if leads_to == root / target:
                    link.unlink()
