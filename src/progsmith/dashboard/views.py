"""What the templates are given about the work directory, models and sweeps."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from progsmith.dashboard import charts
from progsmith.dashboard.background import Answer, version_of
from progsmith.dashboard.library import Folder
from progsmith.dashboard.visit import Visit
from progsmith.inventory import (
    Run,
    count_lines,
    describe,
    objective_of,
    read_trials,
    scan,
)
from progsmith.inventory.entries import Entry
from progsmith.inventory.readers import MANIFEST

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


def overview(visit: Visit) -> View:
    library = visit.library
    corpora = [Entry("corpora", name, path, (path,)) for name, path in library.corpora().items()]
    return {
        "work_dir": library.work_dir,
        "runs": library.runs(),
        "corpora": [(entry, describe(entry)) for entry in corpora],
        "sweeps": [(entry, describe(entry)) for entry in scan(library.work_dir, ["sweeps"])],
        "folders": [
            (folder, _count(visit, folder))
            for folder in library.folders().values()
            # Trials' samples are on their own pages, and deleted folders on none.
            if not folder.is_of_a_trial and folder.path.exists()
        ],
    }


def model_view(visit: Visit, run: Run) -> View:
    answer = visit.history(run.path)
    history = answer.value
    return {
        "run": run,
        "history": answer,
        # The run's own file is only as new as its last checkpoint.
        "steps": max(run.steps, *history.loss, 0) if history else run.steps,
        "charts": [charts.loss_chart(history), charts.gradient_chart(history)] if history else [],
        "previewed": [epoch for epoch in history.epochs if epoch["previews"]] if history else [],
        "network": list(flattened(run.network)),
        # Where the work is kept and by how many processes is no property of the model.
        "settings": [
            row for row in flattened(run.settings) if row[0] not in ("work_dir", "workers")
        ],
        "has_corpus": run.corpus_digest in visit.library.corpora(),
        "folders": [
            folder
            for folder in visit.library.folders().values()
            if folder.note.run == run.id and (folder.path / MANIFEST).is_file()
        ],
    }


def sweep_view(visit: Visit, name: str, path: Path, page: int) -> View:
    trials = read_trials(path)
    objective, histories = objective_of(trials), {}
    for trial in trials[:CURVES_COMPARED]:
        if history := visit.history(path / "trials" / f"{trial.number:04d}" / "training").value:
            histories[trial.number] = history
    curves = [charts.trial_curves(histories)] if histories else []
    return {
        "name": name,
        "objective": objective,
        "best": next((trial for trial in trials if trial.competes), None),
        "trials": page_of(list(enumerate(trials, 1)), page, TRIALS_PER_PAGE),
        "searched": list(dict.fromkeys(name for trial in trials for name in trial.values)),
        "charts": [*curves, *charts.trial_charts(trials, objective)],
    }


def flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """The settings that have a value, under their dotted names."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        elif value not in (None, [], ""):
            yield prefix + name, value if isinstance(value, str) else json.dumps(value)


def _count(visit: Visit, folder: Folder) -> Answer[int]:
    manifest = folder.path / MANIFEST
    return visit.ask(("count", manifest), version_of(manifest), lambda: count_lines(manifest))
