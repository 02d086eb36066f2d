"""Figures for plotly.js, as plain JSON. The page adds the colours of its theme."""

import html
import math
import random
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from progsmith.dashboard.features import Cloud
from progsmith.dashboard.history import History, Series
from progsmith.inventory import Trial

MOST_POINTS = 2000
BLUE, ORANGE, RED, GREY = "#4f7fe0", "#e58e26", "#e0564f", "#98a1b0"
_JITTER = 0.3
_FEATURES = {
    "lines": "Lines",
    "characters": "Characters",
    "comp": "Operations",
    "mem": "Global memory accesses",
    "rational": "Comparisons",
    "coalesced": "Coalesced accesses",
    "localmem": "Local memory accesses",
}
_COUNT_TICKS = (0, 1, 3, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000)

Json = dict[str, Any]


@dataclass(frozen=True)
class Chart:
    title: str
    data: list[Json]
    layout: Json


def loss_chart(history: History) -> Chart:
    traces = [
        _line("Training", history.loss, line={"color": BLUE, "width": 1.5}),
        _line("Validation", history.validation_loss, line={"color": ORANGE}, mode="lines+markers"),
    ]
    steps = [step for step, _ in history.divergences]
    marks = {
        "name": "Divergence",
        "x": steps,
        "y": [1] * len(steps),
        "yaxis": "y2",
        "mode": "markers",
        "marker": {"color": RED, "symbol": "triangle-down", "size": 11},
        "cliponaxis": False,
        "text": [_text(symptom) for _, symptom in history.divergences],
        "hoverinfo": "text",
    }
    rule = {"type": "line", "yref": "paper", "y0": 0, "y1": 1}
    stroke = {"color": RED, "width": 1, "dash": "dot"}
    layout = _axes("Step", "Nats per token", y=_scale_for(list(history.loss.values()))) | {
        "yaxis2": {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
        "shapes": [rule | {"x0": step, "x1": step, "line": stroke} for step in steps],
    }
    return Chart("Loss", [trace for trace in (*traces, marks) if trace["x"]], layout)


def gradient_chart(history: History) -> Chart:
    trace = _line("Norm", history.gradient_norm, line={"color": GREY, "width": 1.5})
    scale = _scale_for(list(history.gradient_norm.values()))
    return Chart("Gradient norm", [trace], _axes("Step", "", y=scale))


def trial_curves(histories: Mapping[int, History]) -> Chart:
    curves = {number: own.validation_loss or own.loss for number, own in histories.items()}
    traces = [_line(f"Trial {n}", curve, mode="lines+markers") for n, curve in curves.items()]
    return Chart("Loss of the leading trials", traces, _axes("Step", "Nats per token"))


def trial_charts(trials: Sequence[Trial], objective: str) -> Iterator[Chart]:
    """The scores in the order of the trials, and against each setting that was searched."""
    scored = sorted((trial for trial in trials if trial.competes), key=lambda trial: trial.number)
    axes: dict[str, list[Any]] = {"trial": [trial.number for trial in scored]}
    for name in dict.fromkeys(name for trial in scored for name in trial.values):
        axes[name] = [trial.values.get(name) for trial in scored]
    for name, values in axes.items() if scored else ():
        are_numbers = all(type(value) in (int, float) and math.isfinite(value) for value in values)
        trace = {
            "x": values if are_numbers else [_text(value) for value in values],
            "y": [trial.score for trial in scored],
            "text": [f"Trial {trial.number}" for trial in scored],
            "mode": "markers",
            "marker": {"size": 10, "color": GREY},
            "hoverinfo": "text+x+y",
        }
        scale = _scale_for(values) if are_numbers else {"type": "category"}
        if name == "trial":
            scale = {"dtick": math.ceil((values[-1] + 1) / 10)}
        yield Chart(f"Score by {name}", [trace], _axes(_text(name), objective, x=scale))


def feature_charts(samples: Cloud, corpus: Cloud | None, sample_url: str) -> list[Chart]:
    """A scatter plot, and each feature's histogram. A click on a sample leads to its page."""
    clouds = [("Corpus", ORANGE, corpus)] if corpus else []
    clouds.append(("Samples", BLUE, samples))
    has_counts = any("comp" in point.features for point in samples.points)
    x, y = ("mem", "comp") if has_counts else ("lines", "characters")
    dots = [
        _dots(name, colour, cloud, x, y, sample_url if cloud is samples else "")
        for name, colour, cloud in clouds
    ]
    # Not a log axis, which has no place for a count of 0.
    scale = {"tickvals": list(map(math.log1p, _COUNT_TICKS)), "ticktext": _COUNT_TICKS}
    layout = _axes(_FEATURES[x], _FEATURES[y], x=scale, y=scale)
    scatter = Chart(f"{_FEATURES[y]} against {_FEATURES[x].lower()}", dots, layout)
    shown = [feature for feature in _FEATURES if feature != "characters"] if has_counts else [x, y]
    return [scatter, *(_histogram(feature, clouds) for feature in shown)]


def thinned(series: Series) -> tuple[list[int], list[float | None]]:
    """Few enough points to draw, with the spikes. Plotly draws None as a gap."""
    points = [(step, value if math.isfinite(value) else None) for step, value in series.items()]
    size = math.ceil(3 * len(points) / MOST_POINTS) if len(points) > MOST_POINTS else 1
    kept: dict[int, float | None] = {}
    for start in range(0, len(points), size):
        bucket = points[start : start + size]
        finite = sorted((value, step) for step, value in bucket if value is not None)
        gaps = [step for step, value in bucket if value is None]
        kept |= {step: value for value, step in finite[:1] + finite[-1:]} | dict.fromkeys(gaps[:1])
    return sorted(kept), [kept[step] for step in sorted(kept)]


def _line(name: str, series: Series, **style: Any) -> Json:
    steps, values = thinned(series)
    # A line has nothing to show of a value between two gaps.
    padded = [None, *values, None]
    has_loner = any(
        value is not None and before is None and after is None
        for before, value, after in zip(padded, values, padded[2:], strict=False)
    )
    mode = "lines+markers" if has_loner else "lines"
    trace = {"name": name, "x": steps, "y": values, "connectgaps": False, "marker": {"size": 5}}
    return trace | {"mode": mode} | style


def _dots(name: str, colour: str, cloud: Cloud, x: str, y: str, url: str) -> Json:
    points, draws = [point for point in cloud.points if x in point.features], random.Random(name)

    def place(count: float) -> float:
        """Many programs have the same counts, and would hide one another."""
        return round(math.log1p(count + draws.uniform(-_JITTER, _JITTER) * min(count + 0.3, 1)), 3)

    return {
        "name": f"{name} ({len(points):,} of {cloud.total:,})",
        "x": [place(point.features[x]) for point in points],
        "y": [place(point.features[y]) for point in points],
        "text": [f"{_text(p.name)}<br>{p.features[x]}, {p.features[y]}" for p in points],
        "customdata": [f"{url}{point.number + 1}" for point in points] if url else [],
        "mode": "markers",
        "marker": {"color": colour, "size": 7, "opacity": 0.65},
        "hoverinfo": "text",
    }


def _histogram(feature: str, clouds: Sequence[tuple[str, str, Cloud]]) -> Chart:
    """Each bin is twice as wide as the one before."""
    counts = [
        Counter(
            int(p.features[feature]).bit_length() for p in cloud.points if feature in p.features
        )
        for _, _, cloud in clouds
    ]
    used = set().union(*counts) or {0}
    bins = range(min(used), max(used) + 1)
    labels = [str(n) if n < 2 else f"{2 ** (n - 1)}-{2**n - 1}" for n in bins]
    bars = [
        {
            "type": "bar",
            "name": name,
            "x": labels,
            "y": [count[n] / (count.total() or 1) for n in bins],
            "marker": {"color": colour},
        }
        for (name, colour, _), count in zip(clouds, counts, strict=True)
    ]
    layout = _axes("", "", x={"type": "category", "showgrid": False}, y={"tickformat": ".0%"})
    return Chart(_FEATURES[feature], bars, layout)


def _scale_for(values: Sequence[float]) -> Json:
    finite = [value for value in values if math.isfinite(value)]
    is_wide = finite and 0 < 20 * min(finite) < max(finite)
    return {"type": "log", "minorloglabels": "complete"} if is_wide else {}


def _axes(x_title: str, y_title: str, x: Json | None = None, y: Json | None = None) -> Json:
    return {"xaxis": _axis(x_title) | (x or {}), "yaxis": _axis(y_title) | (y or {})}


def _axis(title: str) -> Json:
    return {"title": {"text": title, "standoff": 8, "font": {"size": 12}}} if title else {}


def _text(value: object) -> str:
    """Plotly reads a subset of HTML in its labels, links among it."""
    return "<br>".join(html.escape(line, quote=False) for line in textwrap.wrap(str(value), 60))
