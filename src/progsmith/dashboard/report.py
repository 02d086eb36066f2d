"""Writes one run as one HTML file, which needs no server and no network."""

from collections import ChainMap
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from progsmith.arguments import checked
from progsmith.dashboard import corpus_views, sample_views, views
from progsmith.dashboard.background import Deadline
from progsmith.dashboard.catalog import Catalog, SampleFolder
from progsmith.dashboard.corpora import CorpusIndex, FileRow
from progsmith.dashboard.loader import Loader
from progsmith.dashboard.rendering import ASSETS, hash_source, policy, render
from progsmith.errors import FormatError, SettingsError
from progsmith.formats.corpus import is_corpus
from progsmith.formats.model import is_model
from progsmith.formats.run import RunSummary, has_description, read_run, run_of_model
from progsmith.formats.samples import has_manifest
from progsmith.inventory import find, scan
from progsmith.store import atomic_write

SAMPLES, FOLDERS, FILES, EPOCHS, PREVIEWS = 200, 3, 8, 10, 4
"""A report holds at most so many of each. The samples are shared among the folders."""
FILES_WITH_ERRORS = 300
"""It holds at most so many files for each outcome."""


@dataclass(frozen=True)
class Report:
    path: Path
    run: str | None
    corpus: str | None
    samples: int
    """The number of samples that it shows."""


@checked
def write_report(
    work_dir: str | Path, out: str | Path, subject: str | Path | None = None
) -> Report:
    """`subject` is a folder of samples, a model's folder or a run's id.

    By default it is the newest run or, if nothing was trained, the newest folder of samples.
    """
    out = Path(out)
    if out.is_dir():
        raise SettingsError(f"{out} is a folder; name a file, such as {out / 'report.html'}")
    given = [Path(subject)] if subject and has_manifest(Path(subject)) else []
    with Catalog(Path(work_dir), given) as catalog:
        loader = Loader(catalog, Deadline(None))
        if given or (not subject and not catalog.paths("models") and catalog.folders()):
            folders = [next(iter(catalog.folders().values()))]
            run = catalog.run(folders[0].note.run or "")
        else:
            run, folders = _run_named(catalog, subject), []
        model = views.model_view(loader, run) if run else None
        folders = folders or (model["folders"][:FOLDERS] if model else [])
        samples = [_samples(loader, folder, SAMPLES // len(folders)) for folder in folders]
        corpus = _corpus(loader, run, samples)
        view = {
            "model": model and _with_previews(loader, model),
            "corpus": corpus,
            "samples": samples,
            "programs": dict(ChainMap(*(own["programs"] for own in samples))),
        }
        html = render("report.html", view | _assets(), offline=True)
    try:
        with atomic_write(out) as temporary:
            temporary.write_bytes(html)
    except OSError as error:
        raise SettingsError(f"cannot write {out}: {error.strerror}") from None
    digest = corpus["corpus"].digest if corpus and "corpus" in corpus else None
    return Report(out, run.id if run else None, digest, sum(len(v["cards"]) for v in samples))


def _run_named(catalog: Catalog, subject: str | Path | None) -> RunSummary:
    entries = scan(catalog.work_dir, ["models"])
    if not subject:
        if not entries:
            raise SettingsError(f"{catalog.work_dir} holds no run; `progsmith train` makes one")
        return read_run(entries[0].path)
    path = Path(subject)
    if is_model(path):
        saved = run_of_model(path)
        beside = read_run(path.parent) if has_description(path.parent) else None
        return catalog.run(saved.id) or (beside if beside and beside.id == saved.id else saved)
    if has_description(path):
        return read_run(path.resolve())
    if path.exists():
        raise SettingsError(f"{path} is not a folder of samples, of a model or of a run")
    return catalog.run(str(subject)) or read_run(find(entries, str(subject)).path)


def _with_previews(loader: Loader, model: views.View) -> views.View:
    epochs = [model["previewed"][at] for at in _spread(len(model["previewed"]), EPOCHS)]
    texts = (loader.previews(model["run"].path, epoch["step"]).value or [] for epoch in epochs)
    return model | {"by_epoch": [(e, own[:PREVIEWS]) for e, own in zip(epochs, texts, strict=True)]}


def _samples(loader: Loader, folder: SampleFolder, most: int) -> views.View:
    return (
        sample_views.search_view(loader, folder, "", "first", "", 1)
        | sample_views.features_view(loader, folder, offline=True)
        | sample_views.cards_view(loader, folder, _spread(len(folder.manifest), most))
    )


def _corpus(loader: Loader, run: RunSummary | None, samples: list[views.View]) -> views.View | None:
    paths = [
        loader.catalog.corpora().get(run.corpus.digest or "") if run else None,
        run and run.corpus.path,
        *(view["corpus"].value.corpus.path for view in samples if view["corpus"].value),
    ]
    if not (path := next((path for path in paths if path and is_corpus(path)), None)):
        return None
    try:
        view = corpus_views.corpus_view(loader, path)
    except (FormatError, OSError) as error:
        return {"problem": str(error)}
    index, store = view["index"].value, run.tokens.folder.name if run and run.tokens.folder else ""
    if not index:
        return view | {"accepted": [], "with_errors": {}}
    rows = [row for row in index.rows if row.programs and not row.causes]
    chosen = (rows[at].number for at in _spread(len(rows), FILES))
    return view | {
        "accepted": [corpus_views.file_view(loader, index, number, 1, store) for number in chosen],
        "with_errors": {name: _with_errors(index, name) for _, _, name in view["outcomes"]},
    }


def _with_errors(index: CorpusIndex, outcome: str) -> tuple[list[views.View], int]:
    """Choose some of the files with this outcome and an error, and count them all."""
    rows = [row for row in index.rows if row.outcome == outcome and row.causes]
    examples = [cause.example for cause in index.causes[: corpus_views.CAUSES_SHOWN]]
    chosen: set[FileRow] = {row for row in examples if row.outcome == outcome}
    rest = [row for row in rows if row not in chosen]
    chosen.update(rest[at] for at in _spread(len(rest), FILES_WITH_ERRORS - len(chosen)))
    return [corpus_views.findings_view(index, row.number) for row in sorted(chosen)], len(rows)


def _spread(count: int, most: int) -> list[int]:
    """Choose at most so many positions, evenly from the first to the last."""
    return sorted(
        {round(at * (count - 1) / max(most - 1, 1)) for at in range(most)} if count else ()
    )


def _assets() -> views.View:
    texts = {name: asset.read_text("utf-8") for name, asset in ASSETS.items()}
    # Either would change where the script element ends. In a script, both are inside literals.
    scripts = [
        texts[name].replace("</script", r"\x3c/script").replace("<!--", r"\x3c!--")
        for name in ("plotly.js", "charts.js", "page.js")
    ]
    return {
        "policy": policy(" ".join(map(hash_source, scripts)), hash_source(texts["style.css"])),
        "style": Markup(texts["style.css"]),
        "scripts": list(map(Markup, scripts)),
    }
