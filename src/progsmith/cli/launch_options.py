"""Declares the options that say how kernels are launched, and under which choices."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from progsmith.errors import SettingsError


def _repeated(spelling: str, metavar: str, help: str) -> Any:
    return typer.Option(spelling, metavar=metavar, help=f"{help} It may be repeated.")


Cpu = Annotated[
    str | None, typer.Option("--cpu", metavar="DEVICE", help="Use this in place of the first CPU.")
]
Gpu = Annotated[
    str | None, typer.Option("--gpu", metavar="DEVICE", help="Use this in place of the first GPU.")
]
Devices = Annotated[list[str] | None, _repeated("--device", "DEVICE", "Time on this device.")]
WorkGroups = Annotated[list[int] | None, _repeated("--work-group", "N", "Time in groups of N.")]
BuildOptions = Annotated[
    list[str] | None, _repeated("--build-options", "TEXT", "Time with these compiler options.")
]
Scalars = Annotated[
    list[str] | None, _repeated("--scalar", "NAME=VALUE", "Give this value to such parameters.")
]
Launches = Annotated[
    list[Path] | None, _repeated("--launch", "FILE", "Use the launches that this describes.")
]


def parse_scalars(assignments: Sequence[str] | None) -> dict[str, float]:
    values: dict[str, float] = {}
    for assignment in assignments or ():
        name, _, text = map(str.strip, assignment.partition("="))
        try:
            value = int(text) if text.lstrip("+-").isdecimal() else float(text)
        except ValueError:
            raise SettingsError(f"--scalar {assignment}: write NAME=NUMBER, as in n=64") from None
        if name in values:
            raise SettingsError(f"--scalar gives {name} twice")
        values[name] = value
    return values
