"""Gathers what the templates show of the work directory, models and sweeps."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from progsmith.dashboard import charts
from progsmith.dashboard.background import Answer
from progsmith.dashboard.catalog import SampleFolder
from progsmith.dashboard.loader import Loader
from progsmith.formats.run import RunSummary
from progsmith.formats.samples import MANIFEST, has_manifest, manifest_lines
from progsmith.formats.sweep import TRIAL_RUN, SweepSummary, trial_folder
from progsmith.inventory import Entry, describe, scan
from progsmith.store.files import file_stamp

TRIALS_PER_PAGE, CURVES_COMPARED = 100, 8
Item = TypeVar("Item")
View = dict[str, Any]


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: Sequence[Item]
    number: int
    pages: int
    total: int


def page_of(items: Sequence[Item], number: int, size: int) -> Page[Item]:
    """A number that is out of range gives the nearest page."""
    pages = max(math.ceil(len(items) / size), 1)
    number = min(max(number, 1), pages)
    return Page(items[(number - 1) * size : number * size], number, pages, len(items))


def overview(loader: Loader) -> View:
    catalog = loader.catalog
    corpora = [Entry("corpora", name, path, (path,)) for name, path in catalog.corpora().items()]
    return {
        "work_dir": catalog.work_dir,
        "runs": catalog.runs(),
        "corpora": [(entry, describe(entry)) for entry in corpora],
        "sweeps": [(entry, describe(entry)) for entry in scan(catalog.work_dir, ["sweeps"])],
        "campaigns": [(entry, describe(entry)) for entry in scan(catalog.work_dir, ["campaigns"])],
        "folders": [
            (folder, _count(loader, folder))
            for folder in catalog.folders().values()
            # Trials' samples are on their own pages, and deleted folders on none.
            if not folder.is_of_a_trial and folder.path.exists()
        ],
    }


def model_view(loader: Loader, run: RunSummary) -> View:
    answer = loader.curves(run.path)
    curves = answer.value
    return {
        "run": run,
        "curves": answer,
        # The run's own file is only as new as its last checkpoint.
        "steps": max(run.steps, *curves.loss, 0) if curves else run.steps,
        "charts": [charts.loss_chart(curves), charts.gradient_chart(curves)] if curves else [],
        "previewed": [epoch for epoch in curves.epochs if epoch["previews"]] if curves else [],
        "network": list(flattened(run.network)),
        # Where the work is kept and by how many processes is no property of the model.
        "settings": [
            row for row in flattened(run.settings) if row[0] not in ("work_dir", "workers")
        ],
        "has_corpus": run.corpus.digest in loader.catalog.corpora(),
        "folders": [
            folder
            for folder in loader.catalog.folders().values()
            if folder.note.run == run.id and has_manifest(folder.path)
        ],
    }


def sweep_view(loader: Loader, name: str, path: Path, page: int) -> View:
    sweep, by_trial = SweepSummary.read(path), {}
    for trial in sweep.trials[:CURVES_COMPARED]:
        if curves := loader.curves(trial_folder(path, trial.number) / TRIAL_RUN).value:
            by_trial[trial.number] = curves
    compared = [charts.trial_curves(by_trial)] if by_trial else []
    return vars(sweep) | {
        "name": name,
        "trials": page_of(list(enumerate(sweep.trials, 1)), page, TRIALS_PER_PAGE),
        "charts": [*compared, *charts.trial_charts(sweep.trials, sweep.objective)],
    }


def flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield the settings that have a value, under their dotted names."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        elif value not in (None, [], ""):
            yield prefix + name, value if isinstance(value, str) else json.dumps(value)


def _count(loader: Loader, folder: SampleFolder) -> Answer[int]:
    stamp = file_stamp(folder.path / MANIFEST)
    return loader.ask(("count", folder.path), stamp, lambda: len(manifest_lines(folder.path)))
