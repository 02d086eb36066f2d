"""What the templates are given about samples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from progsmith.dashboard import charts
from progsmith.dashboard.corpora import Neighbour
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
    indexed, count = visit.indexed(folder), view["count"]
    outcomes = index.outcomes | (view["driven"].value or Driven()).outcomes
    needs_index = bool(query or outcome or order not in ("first", "last"))
    searched, numbers = len(index.files), range(count)[:: -1 if order == "last" else 1]
    found: Sequence[int] = numbers
    if needs_index:
        files = index.files
        found = [
            number
            for number in index.search(query, order)
            if number < min(count, len(files))
            and (not outcome or outcomes.get(files[number]) == outcome)
        ]
    shown = page_of(found, page, SAMPLES_PER_PAGE)
    return view | {
        "page": shown,
        "cards": _cards(view, shown.items),
        "outcomes": Counter(outcomes.values()).most_common(),
        "indexed": indexed,
        "searched": searched if needs_index and indexed.is_pending else None,
    }


def features_view(visit: Visit, folder: Folder, sample_url: str) -> View:
    view = folder_view(visit, folder)
    samples, corpus = visit.sample_features(folder), view["corpus"]
    theirs = visit.corpus_features(corpus.value) if corpus.value else corpus
    figures = (
        charts.feature_charts(samples.value, theirs.value, sample_url) if samples.value else []
    )
    return view | {"measured": [samples, theirs], "charts": figures}


def _cards(view: View, numbers: Sequence[int]) -> list[Card]:
    index, driven, cards = view["corpus"].value, view["driven"].value or Driven(), []
    for number in numbers:
        sample = read_sample(view["folder"].manifest, number)
        name, nearest = sample.facts.file, sample.facts.nearest
        neighbour = index.neighbour(nearest.sha256) if index and nearest else None
        outcome = driven.outcomes.get(name, sample.facts.outcome)
        cards.append(Card(sample, neighbour, outcome, driven.details.get(name, "")))
    return cards
