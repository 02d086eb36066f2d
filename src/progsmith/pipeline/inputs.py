"""Takes the programs that a user hands to a job which builds no corpus of them."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from progsmith.config import Settings
from progsmith.corpus import Corpus, build_corpus
from progsmith.errors import SettingsError
from progsmith.formats.samples import MANIFEST
from progsmith.observers import Sample

Program = str | os.PathLike[str] | Sample | Mapping[str, Any]
"""A path, source text, a sample, or a row with a `text`."""

_FOR_COMPILING = {"include_dirs", "defines", "repair", "clang", "timeout_seconds"}
_FOR_RUNNING = ("launch", "contract")


@contextmanager
def mined(path: Path, language: str, settings: Settings, normalise: bool) -> Iterator[Corpus]:
    """Preprocess, repair and cut up the files at a path, and keep nothing in the work directory."""
    corpus = settings.corpus.model_dump(include=_FOR_COMPILING)
    corpus |= {"keep_duplicates": True, "drop_secrets": False, "normalise": normalise}
    with tempfile.TemporaryDirectory() as folder:
        own = Settings(language=language, work_dir=folder, workers=settings.workers, corpus=corpus)
        yield build_corpus(path.absolute(), own)


@contextmanager
def as_paths(
    programs: Program | Iterable[Program], suffix: str
) -> Iterator[tuple[list[Path], dict[str, int]]]:
    """Give a path for each program, and the positions of those that had to be written to one."""
    if hasattr(programs, "columns") and hasattr(programs, "to_dict"):  # a DataFrame
        programs = programs.to_dict("records")
    is_one = isinstance(programs, str | os.PathLike | Mapping) or not isinstance(programs, Iterable)
    listed: list[Any] = [programs] if is_one else list(programs)  # type: ignore[arg-type]
    if not listed:
        raise SettingsError("no program was given")
    paths, written, entries = [], {}, []
    with tempfile.TemporaryDirectory() as folder:
        for number, program in enumerate(listed):
            if _is_a_path(program):
                paths.append(Path(program).expanduser())
                continue
            text, facts = _text_and_facts(program)
            paths.append(path := Path(folder, f"{number + 1:06}{suffix}"))
            path.write_bytes(text.encode(errors="replace"))
            written[str(path)] = number
            known = {key: facts[key] for key in _FOR_RUNNING if isinstance(facts.get(key), dict)}
            entries.append(json.dumps({"file": path.name, **known}) + "\n")
        Path(folder, MANIFEST).write_text("".join(entries), encoding="utf-8")
        yield paths, written


def _is_a_path(program: object) -> bool:
    if isinstance(program, str):
        return "{" not in program or os.path.lexists(program)
    return isinstance(program, os.PathLike)


def _text_and_facts(program: object) -> tuple[str, Mapping[str, Any]]:
    match program:
        case str():
            return program, {}
        case Sample():
            return program.text, program.facts
        case {"text": str(text), **rest}:
            facts = rest.get("facts")
            return text, facts if isinstance(facts, Mapping) else rest  # type: ignore[return-value]
    raise SettingsError(
        f"programs must be paths, source texts, samples or rows with a text, not {program!r:.80}"
    )
