"""The small files that say what an entry is.

Their writers import torch, which takes seconds, so the formats' names are repeated here.
"""

import json
import math
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from progsmith.corpus import Corpus
from progsmith.corpus import folder as corpus_folder
from progsmith.errors import FormatError
from progsmith.inventory.entries import children
from progsmith.inventory.locks import is_locked
from progsmith.store import read_json

MANIFEST = "manifest.jsonl"
_BLOCK_BYTES = 1 << 20
_SEARCHED_FOR_SOURCES = 8 << 20
_adapter = cache(TypeAdapter)
Stored = TypeVar("Stored")


class Note(BaseModel):
    """Where a folder of samples is, and what it came from."""

    folder: Path
    language: str | None = None
    run: str | None = None
    corpus: str | None = None
    sampling: dict[str, Any] = {}

    @property
    def is_being_written(self) -> bool:
        return is_locked(self.folder / MANIFEST)


class Trial(BaseModel):
    number: int
    status: str
    values: dict[str, Any] = {}
    reason: str = ""
    score: float | None = None
    validation_loss: float | None = None
    seconds: float | None = None

    @property
    def competes(self) -> bool:
        return self.status == "complete" and self.score is not None and math.isfinite(self.score)


def validated(kind: type[Stored], content: Any, origin: object) -> Stored:
    """Parsed JSON, or the bytes of it, as that type."""
    adapter = _adapter(kind)  # type: ignore[arg-type]
    check = adapter.validate_json if isinstance(content, bytes) else adapter.validate_python
    try:
        return check(content)
    except ValidationError as error:
        problem = error.errors()[0]
        detail = f"{'.'.join(map(str, problem['loc']))} {problem['msg']}".strip()
        raise FormatError(f"{origin} is damaged: {detail}") from None


def read_corpus(folder: Path) -> Corpus:
    """Unlike `Corpus.open`, this does not hash every file first."""
    path = folder / corpus_folder.MANIFEST
    manifest = read_json(path, corpus_folder.FORMAT, corpus_folder.VERSION)
    return validated(Corpus, manifest | {"path": folder}, path)


def corpus_sources(folder: Path) -> list[str]:
    """The sources' names, as far as the first tens of thousands of files show them."""
    with (folder / corpus_folder.FILES).open("rb") as file:
        names = re.findall(rb'\{"source": ("(?:[^"\\]|\\.)*")', file.read(_SEARCHED_FOR_SOURCES))
    try:
        return [json.loads(name) for name in dict.fromkeys(names)]
    except ValueError:
        raise FormatError(f"{folder / corpus_folder.FILES} is damaged") from None


def tokens_corpus(folder: Path) -> str | None:
    """The digest of the corpus that a folder of tokens was made from, if it says."""
    with suppress(FormatError):
        receipt = read_json(folder / "material.json", "progsmith training material", 1)
        return validated(str, receipt.get("corpus"), folder)
    return None


def read_note(path: Path) -> Note:
    return validated(Note, read_json(path, "progsmith samples", 1), path)


def count_lines(path: Path) -> int:
    """Whole ones: a writer may be in the middle of the last."""
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(_BLOCK_BYTES), b""))


def read_trials(sweep: Path) -> list[Trial]:
    """Best first. Those that did not succeed come last."""
    trials = [_read_trial(folder, sweep) for folder in children(sweep / "trials", "[0-9]{4,6}")]
    sign = 1 if objective_of(trials) == "validation_loss" else -1
    return sorted(trials, key=lambda t: sign * (t.score or 0) if t.competes else math.inf)


def objective_of(trials: list[Trial]) -> str:
    """A sweep does not store its objective, but one of the two is the loss itself."""
    is_loss = all(trial.score == trial.validation_loss for trial in trials if trial.competes)
    return "validation_loss" if is_loss else "useful_per_second"


def _read_trial(folder: Path, sweep: Path) -> Trial:
    path, number = folder / "trial.json", int(folder.name)
    if not path.exists():
        status = "running" if is_locked(sweep / ".lock") else "interrupted"
        return Trial(number=number, status=status)
    try:
        return validated(Trial, read_json(path, "progsmith trial", 1), path)
    except FormatError as error:
        return Trial(number=number, status="damaged", reason=str(error))
