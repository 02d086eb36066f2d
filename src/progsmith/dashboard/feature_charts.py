"""Plots the samples' features against the corpus's: a scatter plot, and a histogram of each."""

import math
import random
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from progsmith.dashboard.charts import BLUE, ORANGE, Chart, Json, axes, label
from progsmith.dashboard.features import MeasuredProgram, MeasuredPrograms

_JITTER, _TAIL = 0.3, 0.05
_FEATURES = {
    "lines": "Lines",
    "characters": "Characters",
    "comp": "Operations",
    "mem": "Global memory accesses",
    "rational": "Comparisons",
    "coalesced": "Coalesced accesses",
    "localmem": "Local memory accesses",
}
Address = Callable[[MeasuredProgram], str]
"""Says where a click on a point leads."""


class _Group(NamedTuple):
    name: str
    colour: str
    measured: MeasuredPrograms
    address: Address


def feature_charts(
    samples: MeasuredPrograms,
    of_sample: Address,
    corpus: MeasuredPrograms | None,
    of_program: Address,
) -> list[Chart]:
    groups = [_Group("Corpus", ORANGE, corpus, of_program)] if corpus else []
    groups.append(_Group("Samples", BLUE, samples, of_sample))
    has_counts = any("comp" in point.features for point in samples.points)
    x, y = ("mem", "comp") if has_counts else ("lines", "characters")
    # A log axis has no place for a count of 0. The page puts ticks on this one, as it is zoomed.
    layout = axes(_FEATURES[x], _FEATURES[y]) | {"meta": {"log1p": True}, "showlegend": True}
    scatter = Chart(
        f"{_FEATURES[y]} against {_FEATURES[x].lower()}",
        [_dots(group, x, y) for group in groups],
        layout,
        caption="Click a point to see its program. Equal points are moved apart a little.",
    )
    shown = [feature for feature in _FEATURES if feature != "characters"] if has_counts else [x, y]
    return [scatter, *(_histogram(feature, groups) for feature in shown)]


def _dots(group: _Group, x: str, y: str) -> Json:
    points = [point for point in group.measured.points if x in point.features]
    draws = random.Random(group.name)

    def place(count: float) -> float:
        """Many programs have the same counts, and would hide one another."""
        return round(math.log1p(count + draws.uniform(-_JITTER, _JITTER) * min(count + 0.3, 1)), 3)

    def tooltip(point: MeasuredProgram) -> str:
        counts = (f"{_FEATURES[name]}: {point.features[name]:,}" for name in (x, y))
        return "<br>".join([label(point.name), *counts])

    return {
        "name": f"{group.name} ({len(points):,} of {group.measured.total:,})",
        "x": [place(point.features[x]) for point in points],
        "y": [place(point.features[y]) for point in points],
        "text": list(map(tooltip, points)),
        "customdata": list(map(group.address, points)),
        "mode": "markers",
        "marker": {"color": group.colour, "size": 7, "opacity": 0.65},
        "hoverinfo": "text",
    }


def _histogram(feature: str, groups: Sequence[_Group]) -> Chart:
    """Each bin is twice as wide as the one before. The bars lie flat, so their labels can too."""
    counts = [
        Counter(int(p.features[feature]).bit_length() for p in points if feature in p.features)
        for points in (group.measured.points for group in groups)
    ]
    used = set().union(*counts) or {0}
    # A few huge programs would leave the other bars no room, so they share the last bin.
    last = next(
        n
        for n in range(min(used), max(used) + 1)
        if all(sum(own[m] for m in own if m > n) <= _TAIL * own.total() for own in counts)
    )
    bins = range(min(used), min(last + 1, max(used)) + 1)
    labels = [str(n) if n < 2 else f"{2 ** (n - 1):,}-{2**n - 1:,}" for n in bins]
    if bins[-1] < max(used):
        labels[-1] = f"{2**last:,} or more"
        counts = [Counter(min(n, bins[-1]) for n in own.elements()) for own in counts]
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "name": group.name,
            "y": labels,
            "x": [count[n] / (count.total() or 1) for n in bins],
            "hovertext": [
                f"{group.name}: {count[n]:,} of {count.total():,} programs" for n in bins
            ],
            "hovertemplate": f"{_FEATURES[feature]}: %{{y}}<br>%{{hovertext}} (%{{x:.0%}})"
            "<extra></extra>",
            "marker": {"color": group.colour},
        }
        for group, count in zip(groups, counts, strict=True)
    ]
    shares = {"tickformat": ".0%", "tickangle": 0, "fixedrange": True}
    rows = {"type": "category", "autorange": "reversed", "showgrid": False, "fixedrange": True}
    layout = axes("Share of programs", "", x=shares, y=rows | {"ticksuffix": " "})
    return Chart(_FEATURES[feature], bars, layout)
