"""What the templates are given about samples."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from progsmith.dashboard.corpora import Neighbour
from progsmith.dashboard.feature_charts import feature_charts
from progsmith.dashboard.features import Point
from progsmith.dashboard.library import Folder
from progsmith.dashboard.samples import Driven, Sample, read_sample
from progsmith.dashboard.views import View, flattened, page_of
from progsmith.dashboard.visit import Visit

SAMPLES_PER_PAGE = 10


@dataclass(frozen=True)
class Card:
    sample: Sample
    neighbour: Neighbour | None
    outcome: str | None
    detail: str

    @property
    def errors(self) -> dict[int, str]:
        """By line, if the outcome's detail names one."""
        place = re.search(r"^line (\d{1,9}): |, line (\d{1,9})$", self.detail)
        return {int(place[1] or place[2]): self.detail[:600]} if place else {}


def folder_view(visit: Visit, folder: Folder) -> View:
    run = visit.library.run(folder.note.run) if folder.note.run else None
    return {
        "folder": folder,
        "count": len(folder.manifest),
        "run": run,
        "sampling": list(flattened(folder.note.sampling)),
        "corpus": visit.corpus_of(folder),
        "driven": visit.driven(folder),
    }


def cards_view(visit: Visit, folder: Folder, numbers: Sequence[int]) -> View:
    view = folder_view(visit, folder)
    return view | {"cards": _cards(view, numbers)}


def search_view(
    visit: Visit, folder: Folder, query: str, order: str, outcome: str, page: int
) -> View:
    """Plain browsing needs no index, so it is complete at once."""
    view, index = folder_view(visit, folder), visit.library.index_of(folder)
    indexed, count = visit.indexed(folder, with_edits=bool(query)), view["count"]
    outcomes = index.outcomes | (view["driven"].value or Driven()).outcomes
    needs_index = bool(query or outcome or order not in ("first", "last"))
    files, numbers = index.files, range(count)[:: -1 if order == "last" else 1]
    searched = min(count, len(files))
    found: Sequence[int] = numbers
    if needs_index:
        found = [number for number in index.search(query, order) if number < searched]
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
        "indexed": indexed,
        "searched": searched if needs_index and indexed.is_pending else None,
    }


def features_view(visit: Visit, folder: Folder, *, offline: bool) -> View:
    """A point leads to its program's page. Offline, it leads to one of `programs`, by its id."""
    view = folder_view(visit, folder)
    samples, corpus = visit.sample_features(folder), view["corpus"]
    index = corpus.value
    theirs = visit.corpus_features(index) if index else corpus
    programs: dict[str, tuple[str, str, str]] = {}

    def embed(name: str, point: Point, text: str) -> str:
        programs[f"{name}-{point.number}"] = point.name, text, folder.language
        return f"#{name}-{point.number}"

    def of_sample(point: Point) -> str:
        if offline:
            text = read_sample(folder.manifest, point.number).text
            return embed(f"sample-{folder.id}", point, text)
        return f"/samples/{folder.id}/{point.number + 1}"

    def of_program(point: Point) -> str:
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
    index, driven, cards = view["corpus"].value, view["driven"].value or Driven(), []
    for number in numbers:
        sample = read_sample(view["folder"].manifest, number)
        name, nearest = sample.facts.file, sample.facts.nearest
        neighbour = index.neighbour(nearest.sha256) if index and nearest else None
        outcome = driven.outcomes.get(name, sample.facts.outcome)
        cards.append(Card(sample, neighbour, outcome, driven.details.get(name, "")))
    return cards
