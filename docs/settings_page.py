"""Writes the tables of settings.md from the settings' own docstrings."""

import json
import typing
from pathlib import Path

from pydantic import BaseModel

from progsmith import Settings

PAGE = Path(__file__).with_name("settings.md")
START = "## General\n"
DERIVED = {"work_dir": "see above", "workers": "one per core"}
SEE_ALSO = {"text": "new-language", "model": "models", "execution": "driving"}


def choices(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return typing.get_args(annotation)
    return next(filter(None, map(choices, typing.get_args(annotation))), ())


def table(section, prefix=""):
    lines = ["| Setting | Default | Meaning |", "|---|---|---|"]
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            continue
        default = DERIVED[name] if field.default_factory else f"`{json.dumps(field.default)}`"
        meaning = " ".join(field.description.split())
        if allowed := choices(field.annotation):
            meaning += f" Choices: {', '.join(f'`{choice}`' for choice in allowed)}."
        lines.append(f"| `{prefix}{name}` | {default.replace('`null`', 'unset')} | {meaning} |")
    return "\n".join(lines) + "\n"


parts = [PAGE.read_text().partition(START)[0] + START, table(Settings)]
for name, field in Settings.model_fields.items():
    if isinstance(field.default, BaseModel):
        page = SEE_ALSO.get(name, name) + ".md"
        parts += [f"## `[{name}]`\n", f"See also [{page}]({page}).\n"]
        parts.append(table(type(field.default), f"{name}."))
PAGE.write_text("\n".join(parts))
