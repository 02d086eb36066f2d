"""Jobs that need no folder, and give rows that `pandas.DataFrame` takes as they are."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from progsmith.arguments import checked
from progsmith.config import Settings
from progsmith.errors import SettingsError
from progsmith.formats.samples import read_folder
from progsmith.languages import get_language
from progsmith.models.bundle import Model
from progsmith.observers import InMemory, Sample
from progsmith.pipeline.inputs import Program, as_paths
from progsmith.pipeline.jobs import check_request, model_to_sample
from progsmith.pipeline.sampling import open_sampler
from progsmith.pipeline.variation import model_for, write_variants
from progsmith.progress import Progress, silent
from progsmith.sampling import warn_about_prompt

Row = dict[str, Any]


@checked
def iter_samples(
    model: Model | str | Path | None = None,
    count: int | None = None,
    *,
    settings: Settings | None = None,
) -> Iterator[Sample]:
    """Yield the programs that `sample` would write, without end if there is no `count`.

    The model works only while the next one is asked for. Closing the iterator stops the workers.
    """
    settings, ready = settings or Settings(), deque[Sample]()
    check_request(count, None, [ready.append])
    loaded = model_to_sample(model, settings, silent)
    language = get_language(loaded.language, settings)
    warn_about_prompt(language, loaded.vocabulary, settings.sampling)

    def samples() -> Iterator[Sample]:
        with (
            open_sampler(language, settings) as sampler,
            closing(sampler.rounds(loaded, count, None, [ready.append], silent)) as rounds,
        ):
            for _ in rounds:
                while ready:
                    yield ready.popleft()

    return samples()


@checked
def vary(
    program: "Program",
    count: int,
    out: str | Path | None = None,
    *,
    model: Model | str | Path | None = None,
    names: Sequence[str] | str = (),
    stray: float | None = None,
    settings: Settings | None = None,
    progress: Progress = silent,
) -> list[Row]:
    """Give `count` variants of a program's kernels or functions, or of those with these `names`.

    A row has the `text`, and what a manifest says of it. Files are written only if `out` is given.
    """
    settings, kept = settings or Settings(), InMemory()
    if stray is not None:
        settings = settings.updated({"sampling.stray": stray})
    names = [names] if isinstance(names, str) else names
    with as_paths(program, ".c" if settings.names_language("c") else ".cl") as (paths, written):
        if len(paths) > 1:
            raise SettingsError("vary takes one program, file or folder")
        loaded = model_for(paths[0], model, settings)
        if written:
            paths[0] = paths[0].rename(paths[0].with_suffix(get_language(loaded.language).suffix))
        write_variants(paths[0], count, out, loaded, names, [kept], settings, progress)
    made = read_folder(Path(out)) if out else ((each.text, each.facts) for each in kept.samples)
    return [_variant_row(text, dict(facts)) for text, facts in made]


@checked
def features(
    programs: "Program | Iterable[Program]",
    *,
    llvm: bool = True,
    settings: Settings | None = None,
) -> list[Row]:
    """Give each kernel's Grewe features, and unless `llvm` is false its instructions after -O1."""
    from progsmith.pipeline.features import feature_rows

    with as_paths(programs, ".cl") as (paths, written):
        rows = feature_rows(paths, settings or Settings(), 1 if llvm else None)
        return _numbered(rows, written)


@checked
def dataset(
    programs: "Program | Iterable[Program]",
    out: str | Path | None = None,
    *,
    cpu: str | None = None,
    gpu: str | None = None,
    devices: Sequence[str] = (),
    work_groups: Sequence[int] = (),
    build_options: Sequence[str] = (),
    scalars: Mapping[str, int | float] | None = None,
    launches: Sequence[Path] = (),
    settings: Settings | None = None,
    progress: Progress = silent,
) -> list[Row]:
    """Give the kernels' features and their run times under each choice, and write them to `out`."""
    from progsmith.pipeline.dataset import DatasetRequest, measure_dataset, warn_of_failures

    request = DatasetRequest(cpu, gpu, devices, work_groups, build_options, scalars or {}, launches)
    with as_paths(programs, ".cl") as (paths, written):
        table = Path(out) if out else None
        rows, report = measure_dataset(paths, table, request, settings or Settings(), progress)
    warn_of_failures(report)
    return _numbered(rows, written)


def _numbered(rows: Iterable[Row], written: dict[str, int]) -> list[Row]:
    """A program that was given as a text is known by its position, and not by a temporary file."""
    if not written:
        return list(rows)
    return [
        {"program": written.get(row["file"]), **row}
        | ({"file": Path(row["file"]).name} if row["file"] in written else {})
        for row in rows
    ]


def _variant_row(text: str, facts: Row) -> Row:
    original = facts.pop("original")
    return {"original_file": original["file"], "name": original["name"], "text": text, **facts}
