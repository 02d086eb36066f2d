"""Makes testbeds of the OpenCL devices that `drive` would find."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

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
_VERSION = re.compile(r" OpenCL (?=\d)|$")  # how the version of every platform starts
_NAMES: dict[Runtime | None, str] = {
    Runtime.POCL: "PoCL",
    Runtime.INTEL: "Intel CPU",
    Runtime.OCLGRIND: "Oclgrind",
}


def find_devices(settings: Settings) -> Installed:
    opencl()
    found = Installed([], [])
    with open_inventory(settings) as inventory:
        platforms = {device.address.platform for device in inventory.devices}
        for device in (each for each in inventory.devices if each.is_timed):
            plain = _testbed(device, platforms)
            while any(each.name == plain.name for each in found.testbeds):
                plain = replace(plain, name=f"{plain.name}+")
            found.testbeds.extend(_variants(plain, device.address.runtime))
        with suppress(ToolchainError):
            oclgrind = _testbed(inventory.oclgrind(), platforms)
            # Without the second option, it counts its warnings on stderr.
            options = f"{_UNOPTIMISED} -fno-caret-diagnostics"
            found.sanitizers.append(_variant(oclgrind, "", options, _STRICT_OCLGRIND))
    return found


def _variants(plain: Testbed, runtime: Runtime | None) -> Iterator[Testbed]:
    yield plain
    yield _variant(plain, _UNOPTIMISED, _UNOPTIMISED, {})
    for method in _POCL_METHODS if runtime is Runtime.POCL else ():
        yield _variant(plain, method, "", {"POCL_WORK_GROUP_METHOD": method})


def _variant(plain: Testbed, label: str, options: str, more: Mapping[str, str]) -> Testbed:
    return replace(
        plain,
        name=f"{plain.name} {label}".strip(),
        run=(*plain.run, *[f"--options={options}"] * bool(options)),
        environment={**plain.environment, **more},
    )


def _testbed(device: Device, platforms: set[str]) -> Testbed:
    address = device.address
    vendor, version = _VERSION.split(address.platform, maxsplit=1)
    compiler = _NAMES.get(address.runtime) or " ".join(re.findall(r"\w+", vendor))
    release = re.search(r"PoCL ([\w.+-]+)", version)
    # The less it says of the version, the likelier a script is to work for somebody else.
    parts = (vendor, release[0] if release else address.platform, address.platform)
    others = [each.lower() for each in platforms - {address.platform}]
    part = next((p for p in parts if not any(p.lower() in each for each in others)), parts[-1])
    command = [*HOST_COMMAND, "--platform", part]
    if address.position and address.runtime is not Runtime.POCL:  # It then has only one device.
        command += ["--device", str(address.position)]
    # Tests are tiny and many run at once, so a runtime's own threads would only be in the way.
    environment = environment_for(address.runtime, SERIAL)
    if address.library:
        command += ["--library", str(address.library)]
    elif vendors := os.environ.get("OCL_ICD_VENDORS"):
        environment["OCL_ICD_VENDORS"] = vendors
    _, _, processor, driver, _ = device.name.replace("_", " ").split("|", 4)
    return Testbed(
        f"{compiler} {release[1]}" if release else compiler,
        compiler,
        run=tuple(command),
        environment=environment,
        version=" ".join(f"{address.platform}; driver {driver} for {processor}".split()),
        memory_mib=MEMORY_MIB if address.runtime else 0,
    )
