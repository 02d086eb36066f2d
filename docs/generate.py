"""Writes settings.md and commands.md from the code. Run it as `python docs/generate.py`.

Each page keeps what stands above its marker line. The rest comes from the settings' docstrings and
from the commands' help texts.
"""

import json
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from progsmith import Settings
from progsmith.clgen.flags import help_text
from progsmith.cli.app import app

DOCS = Path(__file__).parent
MARKER = "<!-- docs/generate.py writes the rest of this page. -->\n"
COMPUTED_DEFAULTS = {"work_dir": "`~/.cache/progsmith`", "workers": "one for each core"}


def settings_text() -> Iterator[str]:
    yield from settings_table("General", Settings, "")
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from settings_table(f"`[{name}]`", type(field.default), f"{name}.")


def settings_table(title: str, section: type[BaseModel], prefix: str) -> Iterator[str]:
    yield f"\n## {title}\n\n| Setting | Default | Meaning |\n|---|---|---|"
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            continue
        assert field.description, f"{prefix}{name} needs a docstring"
        meaning = field.description
        if allowed := choices(field.annotation):
            meaning += f" Choose from {', '.join(f'`{choice}`' for choice in allowed)}."
        yield row(f"`{prefix}{name}`", default_of(name, field), meaning)


def default_of(name: str, field: FieldInfo) -> str:
    if field.default_factory:
        return COMPUTED_DEFAULTS[name]
    return "unset" if field.default is None else f"`{json.dumps(field.default)}`"


def choices(annotation: Any) -> tuple[str, ...]:
    if typing.get_origin(annotation) is typing.Literal:
        return typing.get_args(annotation)
    return next(filter(None, map(choices, typing.get_args(annotation))), ())


def commands_text() -> Iterator[str]:
    """Describe each command. An option that an earlier command has too is only named."""
    first_seen_in: dict[str, str] = {}
    for name, command in leaf_commands(typer.main.get_command(app), ()):
        visible = [each for each in command.params if not each.hidden]
        arguments = [usage(each) for each in visible if each.param_type_name == "argument"]
        required = [usage(each, 1) for each in visible if each.required and each.opts[0][0] == "-"]
        yield f"\n## {name}\n\n`{' '.join(['progsmith', name, *arguments, *required])}`\n"
        yield f"{command.help}\n\n| Argument or option | Meaning |\n|---|---|"
        repeated: dict[str, list[str]] = {}
        for parameter in visible:
            line = row(f"`{usage(parameter)}`", parameter.help + default_note(parameter))
            earlier = first_seen_in.setdefault(line, name)
            if earlier == name or parameter.required or parameter.param_type_name == "argument":
                yield line
            else:
                repeated.setdefault(earlier, []).append(f"`{parameter.opts[0]}`")
        for earlier, options in repeated.items():
            link = f"[{earlier}](#{earlier.replace(' ', '-')})"
            yield row(", ".join(options), f"These are as for {link}.")
    yield f"\n## clgen\n\n```text\n{help_text()}\n```"


def leaf_commands(command: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield " ".join(path), command
    for name, inner in getattr(command, "commands", {}).items():
        yield from leaf_commands(inner, (*path, name))


def usage(parameter: Any, most_spellings: int | None = None) -> str:
    if parameter.param_type_name == "argument":
        name = parameter.metavar.strip("[.]") + ("..." if parameter.nargs != 1 else "")
        return name if parameter.required else f"[{name}]"
    spellings = ", ".join([*parameter.opts, *parameter.secondary_opts][:most_spellings])
    return spellings if parameter.is_flag else f"{spellings} {parameter.metavar or 'N'}"


def default_note(parameter: Any) -> str:
    is_plain = parameter.default is None or isinstance(parameter.default, bool)
    return "" if is_plain else f" The default is `{parameter.default}`."


def row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def pages() -> dict[Path, str]:
    """Return what each generated page should hold."""
    parts = {DOCS / "settings.md": settings_text(), DOCS / "commands.md": commands_text()}
    return {
        page: page.read_text().partition(MARKER)[0] + MARKER + "\n".join(lines) + "\n"
        for page, lines in parts.items()
    }


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text)
