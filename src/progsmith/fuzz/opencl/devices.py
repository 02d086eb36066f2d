"""Makes testbeds of the OpenCL devices that `drive` would find."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress

from progsmith.config import Settings
from progsmith.errors import ToolchainError
from progsmith.execution.devices import Device
from progsmith.execution.runtimes import SERIAL, Runtime, environment_for, opencl
from progsmith.execution.selection import open_inventory
from progsmith.fuzz.languages import Installed
from progsmith.fuzz.testbeds import MEMORY_MIB, Testbed

HOST = "host.py"
HOST_COMMAND = (sys.executable, HOST)

_UNOPTIMISED = "-cl-opt-disable"
_POCL_METHODS = ("loops", "repl")  # of running a work-group, besides its default
_STRICT_OCLGRIND = {"OCLGRIND_UNINITIALIZED": "1", "OCLGRIND_UNIFORM_WRITES": "1"}
_NAMES = {Runtime.POCL: "PoCL", Runtime.INTEL: "Intel CPU", Runtime.OCLGRIND: "Oclgrind"}


def find_devices(settings: Settings) -> Installed:
    opencl()
    found = Installed([], [])
    with open_inventory(settings) as inventory:
        for device in inventory.devices:
            if device.is_timed:
                found.testbeds.extend(_variants(device, {t.name for t in found.testbeds}))
        with suppress(ToolchainError):
            options = f"{_UNOPTIMISED} -fno-caret-diagnostics"  # or it counts warnings on stderr
            oclgrind = _testbed(inventory.oclgrind(), "Oclgrind", options, _STRICT_OCLGRIND)
            found.sanitizers.append(oclgrind)
    return found


def _variants(device: Device, taken: set[str]) -> Iterator[Testbed]:
    name = _compiler(device)
    if version := re.search(r"PoCL ([\w.+-]+)", device.address.platform):
        name += f" {version[1]}"
    while name in taken:
        name += "+"
    yield _testbed(device, name, "", {})
    yield _testbed(device, f"{name} {_UNOPTIMISED}", _UNOPTIMISED, {})
    for method in _POCL_METHODS if device.address.runtime is Runtime.POCL else ():
        yield _testbed(device, f"{name} {method}", "", {"POCL_WORK_GROUP_METHOD": method})


def _compiler(device: Device) -> str:
    if runtime := device.address.runtime:
        return _NAMES[runtime]
    return re.sub(r"[\W_]+", " ", device.name.split("|")[1]).strip()


def _testbed(device: Device, name: str, options: str, more: Mapping[str, str]) -> Testbed:
    address = device.address
    # Tests are tiny and many run at once, so a runtime's own threads would only be in the way.
    environment = environment_for(address.runtime, SERIAL)
    command = [*HOST_COMMAND, "--platform", address.platform, f"--options=-w {options}".strip()]
    if address.position and address.runtime is not Runtime.POCL:  # It then has only one device.
        command += ["--device", str(address.position)]
    if address.library:
        command += ["--library", str(address.library)]
    elif vendors := os.environ.get("OCL_ICD_VENDORS"):
        environment["OCL_ICD_VENDORS"] = vendors
    return Testbed(
        name,
        _compiler(device),
        run=tuple(command),
        environment=environment | dict(more),
        version=f"{' '.join(address.platform.split())}; {device.name}",
        memory_mib=MEMORY_MIB if address.runtime else 0,
    )
