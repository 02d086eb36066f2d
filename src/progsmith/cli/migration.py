"""Defines `config convert`, and the commands that stand in for CLgen's side programs."""

import hashlib
import io
import itertools
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import progsmith
from progsmith.cli.bars import showing_progress
from progsmith.cli.options import AsJson, Out, load_settings, with_settings
from progsmith.cli.terminal import plain, print_notice, print_result
from progsmith.errors import SourceError

if TYPE_CHECKING:
    from progsmith import Corpus, Settings

_UNCHANGED_FILES = {
    "corpus.whole_files": True,
    "corpus.keep_duplicates": True,
    "corpus.drop_secrets": False,
}


def convert(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Read this CLgen config.")],
    as_json: AsJson = False,
) -> None:
    """Print a CLgen config as the TOML settings that do the same."""
    settings = load_settings(file)
    if as_json:
        print_result((), settings.model_dump(mode="json", exclude_unset=True), as_json)
    else:
        print(settings.to_toml(), end="")


@with_settings()
def preprocess(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Read the files in DIR.")],
    *,
    out: Out,
    preprocessors: Annotated[
        str, typer.Option(metavar="A,B", help="Run these, named as in a CLgen config.")
    ],
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Run CLgen's preprocessors on files, and write the accepted ones under their own names."""
    from progsmith.clgen import passes

    if not folder.is_dir():
        raise SourceError(f"{folder} is not a folder")
    names = [name.strip() for name in preprocessors.split(",") if name.strip()]
    changes = {
        "corpus.passes": list(map(passes.resolve, names)),
        "language": passes.language_of(names),
    }
    corpus = _build(folder, settings.updated(changes))
    out.mkdir(parents=True, exist_ok=True)
    written = 0
    for program in corpus.programs():
        if "/" not in program.file and not (path := out / program.file).exists():
            path.write_bytes(program.text.encode())
            written += 1
    if left := corpus.summary.programs - written:
        print_notice("warning", f"{left:,} files are not written: they lie in subfolders, or exist")
    print_result([plain(f"Wrote {written:,} files into {out}")], {"files": written}, as_json)


@with_settings()
def export(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="Read this database or corpus.")],
    *,
    out: Out,
    suffix: Annotated[str, typer.Option(metavar=".EXT", help="End the names in this.")] = ".txt",
    archive: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Pack each N files into a .tar.bz2.")
    ] = None,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Write each distinct text as it is stored, to a file named by its SHA-256."""
    seen: set[str] = set()

    def distinct(corpus: "Corpus") -> Iterator[tuple[str, bytes]]:
        for program in corpus.programs():
            if program.sha256 not in seen:
                seen.add(program.sha256)
                yield program.sha256 + suffix, program.text.encode()

    files = distinct(_build(source, settings))
    out.mkdir(parents=True, exist_ok=True)
    while archive and (batch := dict(itertools.islice(files, archive))):
        _pack(batch, out)
    for name, data in files:
        (out / name).write_bytes(data)
    print_result([plain(f"Wrote {len(seen):,} texts into {out}")], {"files": len(seen)}, as_json)


def _build(source: str | Path, settings: "Settings") -> "Corpus":
    with showing_progress() as progress:
        return progsmith.build_corpus(source, settings.updated(_UNCHANGED_FILES), progress)


def _pack(files: dict[str, bytes], folder: Path) -> None:
    name = hashlib.sha256("".join(files).encode()).hexdigest()
    with tarfile.open(folder / f"{name}.tar.bz2", "w:bz2") as archive:
        for member, data in files.items():
            info = tarfile.TarInfo(member)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
