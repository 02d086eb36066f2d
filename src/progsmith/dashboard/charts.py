"""Builds figures for plotly.js, as plain JSON. The page adds the colours of its theme."""

import html
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from progsmith.dashboard.curves import Curves, Series
from progsmith.formats.sweep import Trial

MOST_POINTS = 2000
BLUE, ORANGE, RED, GREY = "#4f7fe0", "#e58e26", "#e0564f", "#98a1b0"
_MARGIN = 0.06
_LOG_SCALE = {"type": "log", "minorloglabels": "complete", "nticks": 4}

Json = dict[str, Any]


@dataclass(frozen=True)
class Chart:
    title: str
    data: list[Json]
    layout: Json
    whole_range: Json | None = None
    """A second y axis to switch to, if the layout's leaves out the highest values."""
    caption: str = ""


def loss_chart(curves: Curves) -> Chart:
    rollbacks = [step for step, _ in curves.divergences]
    validation = _line("Validation", curves.validation_loss, rollbacks, ORANGE, width=2.5)
    traces = [
        _line("Training", curves.loss, rollbacks, BLUE),
        validation | {"mode": "lines+markers"},
    ]
    losses = [curves.loss, curves.validation_loss]
    return _with_trouble(_curve_chart("Loss", "Nats per token", traces, losses), curves)


def gradient_chart(curves: Curves) -> Chart:
    norms, rollbacks = curves.gradient_norm, [step for step, _ in curves.divergences]
    chart = _curve_chart("Gradient norm", "", [_line("Norm", norms, rollbacks, GREY)], [norms])
    return replace(chart, layout=chart.layout | {"shapes": _rules(rollbacks)})


def trial_curves(by_trial: Mapping[int, Curves]) -> Chart:
    is_held_out = any(own.validation_loss for own in by_trial.values())
    losses = {n: own.validation_loss if is_held_out else own.loss for n, own in by_trial.items()}
    traces = [_line(f"Trial {n}", own) | {"mode": "lines+markers"} for n, own in losses.items()]
    title = f"{'Validation' if is_held_out else 'Training'} loss of the leading trials"
    chart = _curve_chart(title, "Nats per token", traces, list(losses.values()))
    return replace(chart, layout=chart.layout | {"showlegend": True})


def trial_charts(trials: Sequence[Trial], objective: str) -> Iterator[Chart]:
    """Plot the scores in the order of the trials, and against each setting that was searched."""
    scored = sorted((trial for trial in trials if trial.competes), key=lambda trial: trial.number)
    columns: dict[str, list[Any]] = {"trial": [trial.number for trial in scored]}
    for name in dict.fromkeys(name for trial in scored for name in trial.values):
        columns[name] = [trial.values.get(name) for trial in scored]
    for name, values in columns.items() if scored else ():
        are_numbers = all(type(value) in (int, float) and math.isfinite(value) for value in values)
        trace = {
            "x": values if are_numbers else [label(value) for value in values],
            "y": [trial.score for trial in scored],
            "text": [f"Trial {trial.number}" for trial in scored],
            "mode": "markers",
            "marker": {"size": 10, "color": GREY},
            "hovertemplate": f"%{{text}}<br>{label(name)}: %{{x}}<br>{objective}: %{{y:.4~g}}"
            "<extra></extra>",
        }
        scale: Json = _scale_for(values) if are_numbers else {"type": "category"}
        if name == "trial":
            scale = {"dtick": math.ceil((values[-1] + 1) / 10)}
        # Zooming in between fixed ticks would leave the axis without any.
        scale["fixedrange"] = name == "trial" or not are_numbers
        yield Chart(f"Score by {name}", [trace], axes(label(name), objective, x=scale))


def thinned(series: Series) -> tuple[list[int], list[float | None]]:
    """Keep few enough points to draw, with the spikes. Plotly draws None as a gap."""
    points = [(step, value if math.isfinite(value) else None) for step, value in series.items()]
    size = math.ceil(3 * len(points) / MOST_POINTS) if len(points) > MOST_POINTS else 1
    kept: dict[int, float | None] = {}
    for start in range(0, len(points), size):
        bucket = points[start : start + size]
        finite = sorted((value, step) for step, value in bucket if value is not None)
        gaps = [step for step, value in bucket if value is None]
        kept |= {step: value for value, step in finite[:1] + finite[-1:]} | dict.fromkeys(gaps[:1])
    return sorted(kept), [kept[step] for step in sorted(kept)]


def _curve_chart(title: str, unit: str, traces: list[Json], series: Sequence[Series]) -> Chart:
    """The first steps and any explosion are far above the rest, and would flatten it."""
    finite = [own for curve in series if (own := list(filter(math.isfinite, curve.values())))]
    values = [value for own in finite for value in own]
    layout = axes("Step", unit, y=_scale_for(values))
    traces = [trace for trace in traces if trace["x"]]
    low, top = min(values, default=0), max(map(_ceiling, finite), default=0)
    if top == low or _is_wide([low, top]) or max(values) - low < 1.5 * (top - low):
        return Chart(title, traces, layout)
    # Unlike a range, these can change on a live page without undoing the reader's zoom.
    margin = (top - low) * _MARGIN
    limits = {"minallowed": low - margin, "maxallowed": top + margin}
    scale = _scale_for([low, top]) | {"autorangeoptions": limits}
    caption = f"Values up to {max(values):.4g} lie above the chart."
    return Chart(title, traces, layout | axes("Step", unit, y=scale), layout["yaxis"], caption)


def _ceiling(values: Sequence[float]) -> float:
    """Take the newest value, or the highest after the first tenth that is no far outlier."""
    later = values[len(values) // 10 :]
    lower, upper = np.quantile(later, [0.25, 0.75], method="lower")
    return max(values[-1], *(value for value in later if value <= upper + 3 * (upper - lower)))


def _with_trouble(chart: Chart, curves: Curves) -> Chart:
    """Add marks along the top edge, for what has no place on the curves."""
    gaps = {step for step, loss in zip(*thinned(curves.loss), strict=True) if loss is None}
    broken = sorted(gaps - {step for step, _ in curves.divergences})
    kinds = [
        ("Divergence", "triangle-down", 11, curves.divergences),
        ("Loss not finite", "x-thin-open", 7, [(s, f"Step {s:,}: not finite") for s in broken]),
    ]
    marks = [
        {
            "name": name,
            "x": [step for step, _ in events],
            "y": [1] * len(events),
            "yaxis": "y2",
            "mode": "markers",
            "marker": {"color": RED, "symbol": symbol, "size": size},
            "cliponaxis": False,
            "text": [label(symptom) for _, symptom in events],
            "hoverinfo": "text",
        }
        for name, symbol, size, events in kinds
        if events
    ]
    layout = chart.layout | {
        "yaxis2": {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
        "shapes": _rules([step for step, _ in curves.divergences]),
        "showlegend": True,
    }
    return replace(chart, data=chart.data + marks, layout=layout)


def _rules(steps: Sequence[int]) -> list[Json]:
    rule = {"type": "line", "yref": "paper", "y0": 0, "y1": 1}
    stroke = {"color": RED, "width": 1, "dash": "dot"}
    return [rule | {"x0": step, "x1": step, "line": stroke} for step in steps]


def _line(
    name: str, series: Series, rollbacks: Sequence[int] = (), colour: str = "", width: float = 1.25
) -> Json:
    points: dict[float, float | None] = dict(zip(*thinned(series), strict=True))
    # After a rollback, training goes on from earlier weights, so the line must not join the two.
    for step in rollbacks:
        later = min((other for other in points if other > step), default=None)
        earlier = max((other for other in points if other <= step), default=None)
        if earlier is not None and later and None not in (points[earlier], points[later]):
            points[step + 0.5] = None
    steps = sorted(points)
    values = [points[step] for step in steps]
    # A line has nothing to show of a value between two gaps.
    padded = [None, *values, None]
    has_loner = any(
        value is not None and before is None and after is None
        for before, value, after in zip(padded, values, padded[2:], strict=False)
    )
    return {
        "name": name,
        "x": steps,
        "y": values,
        "mode": "lines+markers" if has_loner else "lines",
        "line": {"width": width} | ({"color": colour} if colour else {}),
        "marker": {"size": 5},
        "hovertemplate": f"{name}: %{{y:.4~g}}<br>Step: %{{x:,}}<extra></extra>",
    }


def _is_wide(values: Sequence[float]) -> bool:
    return bool(values) and 0 < 20 * min(values) < max(values)


def _scale_for(values: Sequence[float]) -> Json:
    # Plotly sets a power of ten with an inline style, which the pages' policy forbids.
    scale: Json = {"exponentformat": "e"}
    return scale | _LOG_SCALE if _is_wide(values) else scale


def axes(x_title: str, y_title: str, x: Json | None = None, y: Json | None = None) -> Json:
    return {"xaxis": _axis(x_title) | (x or {}), "yaxis": _axis(y_title) | (y or {})}


def _axis(title: str) -> Json:
    return {"title": {"text": title, "standoff": 8, "font": {"size": 12}}} if title else {}


def label(value: object) -> str:
    """Plotly reads a subset of HTML in its labels, links among it."""
    return "<br>".join(html.escape(line, quote=False) for line in textwrap.wrap(str(value), 60))
