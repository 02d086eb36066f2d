"""Gathers what the templates show of samples."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import quote

from progsmith.dashboard.background import Answer, Deadline
from progsmith.dashboard.catalog import SampleFolder
from progsmith.dashboard.corpora import Neighbour
from progsmith.dashboard.differences import Difference, difference
from progsmith.dashboard.feature_charts import feature_charts
from progsmith.dashboard.features import MeasuredProgram
from progsmith.dashboard.loader import Loader
from progsmith.dashboard.samples import StoredSample, read_sample
from progsmith.dashboard.search import ManifestColumns
from progsmith.dashboard.views import View, flattened, page_of
from progsmith.formats.drive_table import FileOutcomes

SAMPLES_PER_PAGE = 10


@dataclass(frozen=True)
class Card:
    sample: StoredSample
    neighbour: Neighbour | None
    outcome: str | None
    detail: str

    @property
    def errors(self) -> dict[int, str]:
        """The outcome's detail is marked at its line, if it names one."""
        place = re.search(r"^line (\d{1,9}): |, line (\d{1,9})$", self.detail)
        return {int(place[1] or place[2]): self.detail[:600]} if place else {}

    @cached_property
    def difference(self) -> Difference | None:
        """That of a variant from its original, unless it has been edited."""
        entry = self.sample.entry
        is_intact = not (self.sample.is_edited or self.sample.problem)
        return difference(self.sample.text, entry.changes) if entry.original and is_intact else None


def folder_view(loader: Loader, folder: SampleFolder) -> View:
    run = loader.catalog.run(folder.note.run) if folder.note.run else None
    return {
        "folder": folder,
        "count": len(folder.manifest),
        "run": run,
        "sampling": list(flattened(folder.note.sampling)),
        "corpus": loader.corpus_of(folder),
        "driven": loader.driven(folder),
    }


def cards_view(loader: Loader, folder: SampleFolder, numbers: Sequence[int]) -> View:
    view = folder_view(loader, folder)
    return view | {"cards": _cards(view, numbers)}


def search_view(
    loader: Loader, folder: SampleFolder, query: str, order: str, outcome: str, page: int
) -> View:
    """Plain browsing needs neither the columns nor the texts, so it is complete at once."""
    # The search starts at once, and goes on while the page waits for the rest.
    at_once = replace(loader, deadline=Deadline(0))
    matches = at_once.matches(folder, query) if query else Answer[set[str]]()
    view, listed = folder_view(loader, folder), loader.columns(folder)
    if matches.is_pending:
        matches = loader.matches(folder, query)
    columns, count = listed.value or ManifestColumns(), view["count"]
    outcomes = columns.outcomes | (view["driven"].value or FileOutcomes()).outcomes
    needs_columns, files = bool(query or outcome or order not in ("first", "last")), columns.files
    found: Sequence[int] = range(count)[:: -1 if order == "last" else 1]
    if needs_columns:
        among = (matches.value or set()) if query else None
        found = [number for number in columns.numbers(order, among) if number < count]
    counted = (files[number] for number in found) if query else files
    tally = Counter(filter(None, map(outcomes.get, counted)))
    if outcome:
        tally.setdefault(outcome, 0)
        found = [number for number in found if outcomes.get(files[number]) == outcome]
    shown = page_of(found, page, SAMPLES_PER_PAGE)
    return view | {
        "query": query,
        "page": shown,
        "cards": _cards(view, shown.items),
        "outcomes": tally.most_common(),
        "search_problem": listed.problem or matches.problem,
        "is_searching": needs_columns and (listed.is_pending or matches.is_pending),
    }


def features_view(loader: Loader, folder: SampleFolder, *, offline: bool) -> View:
    """A point leads to its program's page. Offline, it leads to one of `programs`, by its id."""
    view = folder_view(loader, folder)
    samples, corpus = loader.sample_features(folder), view["corpus"]
    index = corpus.value
    theirs = loader.corpus_features(index) if index else corpus
    programs: dict[str, tuple[str, str, str]] = {}

    def embed(name: str, point: MeasuredProgram, text: str) -> str:
        programs[f"{name}-{point.number}"] = point.name, text, folder.language
        return f"#{name}-{point.number}"

    def of_sample(point: MeasuredProgram) -> str:
        if offline:
            text = read_sample(folder.manifest, point.number).text
            return embed(f"sample-{folder.id}", point, text)
        return f"/samples/{folder.id}/{point.number + 1}"

    def of_program(point: MeasuredProgram) -> str:
        if offline:
            text = index.program(point.number).text
            return embed(f"program-{index.corpus.digest[:16]}", point, text)
        file, place = index.place_of(point.number)
        return f"/corpora/{quote(index.corpus.digest)}/files/{file + 1}?page={place + 1}"

    charts = []
    if samples.value and samples.value.points:
        charts = feature_charts(samples.value, of_sample, theirs.value, of_program)
    return view | {"measured": [samples, theirs], "charts": charts, "programs": programs}


def _cards(view: View, numbers: Sequence[int]) -> list[Card]:
    index, driven, cards = view["corpus"].value, view["driven"].value or FileOutcomes(), []
    for number in numbers:
        sample = read_sample(view["folder"].manifest, number)
        name, nearest = sample.entry.file, sample.entry.nearest
        neighbour = index.neighbour(nearest.sha256) if index and nearest else None
        outcome = driven.outcomes.get(name, sample.entry.outcome)
        cards.append(Card(sample, neighbour, outcome, driven.details.get(name, "")))
    return cards
