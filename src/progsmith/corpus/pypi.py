"""Fetches pinned wheels and source distributions. They are only read: nothing in them is run."""

import ast
import hashlib
import http.client
import importlib.util
import os
import re
import shutil
import ssl
import subprocess
import sys
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path

from packaging.utils import canonicalize_name, canonicalize_version

from progsmith.corpus.secrets import without_password
from progsmith.errors import SourceError, ToolchainError
from progsmith.store import HashCache, atomic_write

PREFIXES = ("pypi:", "pypi-source:")
_DOWNLOAD_SECONDS = 900
# Nothing in a wheel is run, so one for another machine serves if there is none for this one.
_FOREIGN_WHEEL = [
    "--python-version=3.11",
    *(f"--platform=manylinux{tag}_x86_64" for tag in ("_2_28", "_2_24", "2014")),
]
_PIN = re.compile(
    r"pypi(?P<kind>-source)?:(?P<name>[a-z0-9][\w.-]*)==(?P<version>\d[\w.!+-]*)"
    r"(#sha256=(?P<sha256>[0-9a-f]{64}))?",
    re.ASCII,
)
_FOUND_LINK = re.compile(r"Found link (?P<url>\S+).*, version: (?P<version>\S+)")
_SETTING = re.compile(r"^(?P<section>[^.\s]+)\.(?P<name>[\w-]+)=(?P<value>['\"].*)$", re.MULTILINE)
_ANY_PYTHON = "--ignore-requires-python"


def fetch_package(source: str, downloads: Path, hashes: HashCache) -> Path:
    """Return the file for `pypi[-source]:NAME==VERSION[#sha256=HEX]`, downloading it only once."""
    pin = _PIN.fullmatch(source.lower())
    if not pin:
        raise SourceError(
            f"{source}: write {source.partition(':')[0]}:NAME==VERSION, "
            "or that with #sha256= and 64 hexadecimal digits"
        )
    name = canonicalize_name(pin["name"])
    folder = downloads / f"{name}=={pin['version']}{pin['kind'] or ''}"
    for file in sorted(folder.glob("*/[!.]*")):
        if pin["kind"] and _is_wheel(file.name):  # Earlier releases could fetch one by mistake.
            continue
        # A file lies under its own hash, so a damaged one is noticed and fetched again.
        if file.parent.name == hashes.digest(file) and pin["sha256"] in (None, file.parent.name):
            return file
    downloads.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=downloads) as scratch:
        download = _download_sdist if pin["kind"] else _download_wheel
        file = download(source, pin["name"], pin["version"], Path(scratch))
        sha256 = hashes.digest(file)
        if pin["sha256"] not in (None, sha256):
            raise SourceError(f"{source}: the hash does not match; {file.name} has {sha256}")
        with atomic_write(folder / sha256 / file.name) as temporary:
            file.rename(temporary)
    return folder / sha256 / file.name


def _download_wheel(source: str, name: str, version: str, folder: Path) -> Path:
    # The brackets keep pip from taking the requirement for a local archive, which it would build.
    command = ["download", f"{name} (=={version})", "--no-deps", "--only-binary", ":all:"]
    for platform in ([], _FOREIGN_WHEEL):
        pip = _pip(source, *command, _ANY_PYTHON, "--dest", str(folder), *platform)
        if not pip.returncode and (wheel := next(folder.glob("*.whl"), None)):
            return wheel
    raise SourceError(
        f"{source}: pip could not download a wheel; pypi-source: takes the source distribution"
        + _error_lines(pip)
    )


def _download_sdist(source: str, name: str, version: str, folder: Path) -> Path:
    """`pip download` would run its setup.py, so pip is only asked where it lies."""
    pip = _pip(source, "index", "versions", name, "--pre", "--no-binary=:all:", _ANY_PYTHON, "-vv")
    wanted, listed = canonicalize_version(version), _FOUND_LINK.finditer(pip.stdout)
    links = (link["url"] for link in listed if canonicalize_version(link["version"]) == wanted)
    # Some versions of pip list wheels here despite --no-binary.
    if not (link := next((url for url in links if not _is_wheel(url)), None)):
        raise SourceError(f"{source}: pip finds no such source distribution{_error_lines(pip)}")
    url, fragment = urllib.parse.urldefrag(without_password(link))
    path = folder / urllib.parse.urlsplit(url).path.rpartition("/")[2]
    try:
        opener = _opener(url, _pip_settings(source))
        with opener.open(url, timeout=120) as reply, path.open("w+b") as file:
            shutil.copyfileobj(reply, file)
            file.seek(0)
            found = f"sha256={hashlib.file_digest(file, 'sha256').hexdigest()}"
    except (OSError, http.client.HTTPException) as error:
        raise SourceError(f"{source}: cannot download {url}: {error}") from None
    if fragment.startswith("sha256=") and fragment != found:
        raise SourceError(f"{source}: {url} does not match the hash that the index gives")
    return path


def _is_wheel(url: str) -> bool:
    return urllib.parse.urlsplit(url).path.endswith(".whl")


def _pip_settings(source: str) -> dict[str, str]:
    """Read pip's settings, as its commands that ask the index and download see them."""
    found = _SETTING.findall(_pip(source, "config", "list").stdout)
    return {
        name: ast.literal_eval(value)
        for wanted in ("global", "index", "download", ":env:")
        for section, name, value in found
        if section == wanted
    }


def _opener(url: str, settings: dict[str, str]) -> urllib.request.OpenerDirector:
    """Make an opener that uses the proxy, certificates and trusted hosts that pip would."""
    context = ssl.create_default_context()
    bundles = map(os.environ.get, ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"))
    for bundle in filter(None, [settings.get("cert"), *bundles]):
        path = Path(bundle).expanduser()
        context.load_verify_locations(*((None, path) if path.is_dir() else (path,)))
    if own := settings.get("client-cert"):
        context.load_cert_chain(Path(own).expanduser())
    address = urllib.parse.urlsplit(url)
    if {address.hostname, address.netloc} & set(settings.get("trusted-host", "").split()):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    proxy = settings.get("proxy")
    return urllib.request.build_opener(
        urllib.request.HTTPSHandler(context=context),
        urllib.request.ProxyHandler({"http": proxy, "https": proxy} if proxy else None),
    )


def _pip(source: str, *arguments: str) -> "subprocess.CompletedProcess[str]":
    if importlib.util.find_spec("pip") is None:
        raise ToolchainError(f"{source} needs pip in this environment: run python -m ensurepip")
    # -P keeps the current folder off the import path.
    command = [sys.executable, "-P", "-m", "pip", *arguments]
    command += ["--no-input", "--disable-pip-version-check", "--no-color"]
    try:
        return subprocess.run(
            command,
            env=os.environ | {"PIP_QUIET": "0"},  # It overrides pip's files too.
            capture_output=True,
            errors="replace",
            timeout=_DOWNLOAD_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise SourceError(f"{source}: no download after {_DOWNLOAD_SECONDS} seconds") from None


def _error_lines(pip: "subprocess.CompletedProcess[str]") -> str:
    lines = (line for line in pip.stderr.strip().splitlines()[-3:] if "experimental" not in line)
    return "".join(f"\n  {line[:300]}" for line in lines)
