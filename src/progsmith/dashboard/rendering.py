"""Renders the templates, under a policy that keeps a page from loading anything but our assets."""

import base64
import hashlib
import json
import math
import re
from dataclasses import asdict
from functools import cache
from importlib import resources
from typing import Any

import jinja2

from progsmith.dashboard.highlighting import highlight
from progsmith.dashboard.listings import excerpts, listing

_OWN = resources.files(__package__) / "static"
ASSETS = {
    "style.css": _OWN / "style.css",
    "charts.js": _OWN / "charts.js",
    "page.js": _OWN / "page.js",
    "plotly.js": resources.files("plotly") / "package_data" / "plotly.min.js",
}


def render(template: str, view: dict[str, Any], *, offline: bool = False) -> bytes:
    # File names need not be UTF-8.
    return _environment(offline).get_template(template).render(view).encode(errors="replace")


def warm_up() -> None:
    """Compile the templates and the commonest lexer, so that no page has to."""
    for name in _environment(False).list_templates():
        _environment(False).get_template(name)
    highlight("", "opencl", 0)


def policy(scripts: str, styles: str) -> str:
    # Plotly adds empty style elements, and then fills them with rules.
    return (
        f"default-src 'none'; script-src {scripts}; style-src {styles} {hash_source('')}; "
        "img-src data:; base-uri 'none'"
    )


def hash_source(text: str) -> str:
    """Return the policy source that allows an inline script or style with exactly this text."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


@cache
def _environment(offline: bool) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(offline=offline, unwanted_styles=_styles_for_maps())
    environment.filters.update(
        listing=listing,
        excerpts=excerpts,
        marked=lambda text, query: highlight(text, "text", 0, query),
        number=_number,
        duration=_duration,
        figure=lambda chart: json.dumps(asdict(chart), allow_nan=False),
    )
    return environment


def _styles_for_maps() -> list[str]:
    """Plotly adds an inline style sheet, which the policy forbids, unless its id is on the page."""
    ids = re.findall(rb'getElementById\("([0-9a-f]{32,64})"\)', ASSETS["plotly.js"].read_bytes())
    return [found.decode() for found in ids]


def _number(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return json.dumps(value)
        case int():
            return f"{value:,}"
        case float():
            return "NaN" if math.isnan(value) else f"{value:.4g}"
    return str(value)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    units = ((3600, "h"), (60, "min"), (1, "s"), (0.001, "ms"))
    length, unit = next((unit for unit in units if seconds >= unit[0]), units[-1])
    return f"{seconds / length:.3g} {unit}"
