"""Fetching pinned wheels with pip. A wheel is only read: nothing in it is installed or run."""

import importlib.util
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from progsmith.errors import SourceError, ToolchainError
from progsmith.store import HashCache, atomic_write

PREFIX = "pypi:"
_DOWNLOAD_SECONDS = 900
# Nothing in a wheel is run, so one for another machine serves if there is none for this one.
_FOREIGN_WHEEL = [
    "--python-version=3.11",
    *(f"--platform=manylinux{tag}_x86_64" for tag in ("_2_28", "_2_24", "2014")),
]
_PIN = re.compile(
    r"pypi:(?P<name>[a-z0-9][\w.-]*)==(?P<version>\d[\w.!+-]*)(#sha256=(?P<sha256>[0-9a-f]{64}))?",
    re.ASCII,
)


def fetch_wheel(source: str, downloads: Path, hashes: HashCache) -> Path:
    """The wheel for `pypi:NAME==VERSION[#sha256=HEX]`, downloaded unless it is here already."""
    pin = _PIN.fullmatch(source.lower())
    if not pin:
        raise SourceError(
            f"{source}: write pypi:NAME==VERSION, or that with #sha256= and 64 hexadecimal digits"
        )
    folder = downloads / f"{re.sub(r'[-_.]+', '-', pin['name'])}=={pin['version']}"
    for wheel in sorted(folder.glob("*/*.whl")):
        # A wheel lies under its own hash, so a damaged one is noticed and fetched again.
        if wheel.parent.name == hashes.digest(wheel) and pin["sha256"] in (None, wheel.parent.name):
            return wheel
    downloads.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=downloads) as scratch:
        wheel = _download(source, pin["name"], pin["version"], Path(scratch))
        sha256 = hashes.digest(wheel)
        if pin["sha256"] not in (None, sha256):
            raise SourceError(f"{source}: the hash does not match; {wheel.name} has {sha256}")
        with atomic_write(folder / sha256 / wheel.name) as temporary:
            wheel.rename(temporary)
    return folder / sha256 / wheel.name


def _download(source: str, name: str, version: str, folder: Path) -> Path:
    if importlib.util.find_spec("pip") is None:
        raise ToolchainError(f"{source} needs pip in this environment: run python -m ensurepip")
    # -P keeps the current folder off the import path, and the brackets keep pip from taking the
    # requirement for a local archive, which it would build.
    command = [sys.executable, "-P", "-m", "pip", "download", f"{name} (=={version})"]
    command += ["--no-deps", "--only-binary", ":all:", "--ignore-requires-python", "--no-input"]
    command += ["--disable-pip-version-check", "--dest", str(folder)]
    for attempt in (command, command + _FOREIGN_WHEEL):
        try:
            pip = subprocess.run(
                attempt, capture_output=True, text=True, errors="replace", timeout=_DOWNLOAD_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise SourceError(f"{source}: no download after {_DOWNLOAD_SECONDS} seconds") from None
        if not pip.returncode and (wheel := next(folder.glob("*.whl"), None)):
            return wheel
    reasons = "".join(f"\n  {line[:300]}" for line in pip.stderr.strip().splitlines()[-3:])
    raise SourceError(f"{source}: pip could not download a wheel{reasons}")
