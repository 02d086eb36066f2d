"""Defines `progsmith drive`."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from progsmith.cli.bars import showing_progress
from progsmith.cli.options import KERNEL_PATHS, PREPROCESSOR, TIMING, AsJson, Flag, with_settings
from progsmith.cli.terminal import console, plain, print_result
from progsmith.errors import FormatError, SettingsError

if TYPE_CHECKING:
    from progsmith import Settings
    from progsmith.execution import Driver, KernelFile

_CHECKING = (
    Flag("--device", "execution.device", str, "DEVICE", "Use this index, part of a name or cpu:N."),
    Flag("--oclgrind", "execution.oclgrind", bool, None, "Look for bad reads and races too."),
)


@with_settings(_CHECKING, TIMING, PREPROCESSOR)
def drive(
    paths: Annotated[list[Path] | None, KERNEL_PATHS] = None,
    *,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="Write here, and resume.")
    ] = None,
    launch: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Replay this launch description.")
    ] = None,
    describe: Annotated[
        bool, typer.Option("--describe", help="Only check, and print each launch as JSON.")
    ] = False,
    list_devices: Annotated[
        bool, typer.Option("--list-devices", help="Name the OpenCL devices, and try each.")
    ] = False,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Run OpenCL kernels, check that they do useful work, and print their times as CSV."""
    from progsmith.config.unused import warn_unused
    from progsmith.execution import Driver

    if describe and out:
        raise SettingsError("--describe prints on stdout, and takes no --out")
    if list_devices:
        given = ("paths", "--out", "--launch", "--describe", "execution", "seed")
        warn_unused("--list-devices drives nothing", *given, "corpus")
        _list_devices(settings, as_json)
        return
    if describe:
        timing = ("execution.runs", "execution.sizes", "--json")
        warn_unused("--describe times nothing, and always prints JSON", *timing)
    if launch:
        warn_unused("--launch fixes the launch and its data", "execution.attempts", "seed")
    files = _files(paths, launch, settings)
    with Driver(settings) as driver:
        if describe:
            _describe(driver, files)
        else:
            _time(driver, files, out, settings, as_json)


def _list_devices(settings: "Settings", as_json: bool) -> None:
    from progsmith.execution.driver import installed_devices
    from progsmith.execution.selection import open_inventory

    faults: dict[str, str] = {}
    if settings.cluster:
        names = installed_devices(settings)
    else:
        with open_inventory(settings) as inventory:
            names, faults = [device.name for device in inventory.devices], inventory.faults()
    lines = (
        plain(
            f"{index}  {name}" + (f"\n   does not work: {faults[name]}" if name in faults else "")
        )
        for index, name in enumerate(names)
    )
    print_result(lines, {"devices": names, "faults": faults}, as_json)


def _files(
    paths: list[Path] | None, launch_file: Path | None, settings: "Settings"
) -> list["KernelFile"]:
    from progsmith.execution import read_kernel_files
    from progsmith.execution.jobs import read_launches

    if not paths:
        raise SettingsError("name the files, folders or archives to drive")
    files = list(read_kernel_files(paths, settings.corpus))
    sized = "sizes" in settings.execution.model_fields_set
    if not launch_file:
        return [replace(f, launch=None) if sized and not f.contract else f for f in files]
    if sized:
        raise SettingsError("a launch description fixes the size: give --launch or --size")
    (launch, _), *others = read_launches(launch_file)
    if others:
        raise FormatError(f"{launch_file} is not one JSON value, and `drive` replays one launch")
    return [replace(file, launch=launch, contract=None) for file in files]


def _describe(driver: "Driver", files: Sequence["KernelFile"]) -> None:
    texts, launches = [file.text for file in files], [file.launch for file in files]
    verdicts = driver.check(texts, launches, [file.contract for file in files])()
    for file, verdict in zip(files, verdicts, strict=True):
        entry = {"file": file.name, "outcome": verdict.outcome, "detail": verdict.detail}
        print(json.dumps(entry | {"launch": verdict.launch and verdict.launch.to_json()}))


def _time(
    driver: "Driver",
    files: Sequence["KernelFile"],
    out: Path | None,
    settings: "Settings",
    as_json: bool,
) -> None:
    from progsmith.execution.results import COLUMNS, count_outcomes, drive_to_file
    from progsmith.store.tables import TableWriter

    rows: list[dict[str, Any]] = []
    summary: dict[str, Any] = {"device": driver.device_name, "files": len(files)}
    if out:
        with showing_progress() as progress:
            rows = drive_to_file(driver, files, out, settings, progress)
    elif as_json:
        with showing_progress() as progress:
            summary["rows"] = rows = list(map(asdict, driver.time(files, progress=progress)))
    else:
        table = TableWriter(sys.stdout, COLUMNS)  # The rows themselves show the progress.
        for row in map(asdict, driver.time(files)):
            table.write(row)
            rows.append(row)
    outcomes = count_outcomes(rows)
    counts = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
    console(stderr=True).print(plain(f"Kernels: {counts}", "bold"))
    print_result((), summary | {"kernels": outcomes.total(), "outcomes": outcomes}, as_json)
