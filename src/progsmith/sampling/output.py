"""The folder of emitted programs, whose manifest lets an interrupted run go on."""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from progsmith.errors import BusyError, FormatError, SettingsError

MANIFEST, VERSION = "manifest.jsonl", 1


class Output:
    """A program counts as emitted once its line is in the manifest."""

    def __init__(self, folder: Path, suffix: str, run: str, manifest: BinaryIO) -> None:
        self._folder, self._suffix, self._run, self._manifest = folder, suffix, run, manifest
        self.count = 0
        self.next_sample = 0

    def earlier_programs(self) -> Iterator[str]:
        """Read back what this run wrote before. Call it once, before `write`."""
        self._manifest.seek(0)
        whole = 0
        for line in self._manifest:
            if not line.endswith(b"\n"):  # cut short by a kill
                break
            yield self._read_back(line)
            whole += len(line)
        self._manifest.truncate(whole)

    def write(self, text: str, sample: int, facts: Mapping[str, Any]) -> None:
        data, name = text.encode(), self._name(self.count)
        (self._folder / name).write_bytes(data)
        entry = {"file": name, "sha256": hashlib.sha256(data).hexdigest(), **facts}
        entry |= {"sample": sample, "run": self._run, "version": VERSION}
        self._manifest.write(json.dumps(entry).encode() + b"\n")
        self._manifest.flush()
        self.count += 1

    def _name(self, position: int) -> str:
        return f"{position + 1:06}{self._suffix}"

    def _read_back(self, line: bytes) -> str:
        manifest, path = self._folder / MANIFEST, self._folder / self._name(self.count)
        try:
            entry = json.loads(line)
            if entry["version"] > VERSION:
                raise FormatError(f"{manifest} is of a newer format; upgrade progsmith")
            run, digest, self.next_sample = entry["run"], entry["sha256"], int(entry["sample"]) + 1
        except (ValueError, LookupError, TypeError):
            raise FormatError(f"{manifest} is damaged at line {self.count + 1}") from None
        if run != self._run:
            raise SettingsError(
                f"{self._folder} holds programs from another model, seed or sampling settings; "
                "choose another folder, or delete this one"
            )
        data = path.read_bytes() if path.is_file() else None
        if data is None or hashlib.sha256(data).hexdigest() != digest:
            raise FormatError(f"{path} was changed or removed, so this run cannot go on there")
        self.count += 1
        return data.decode()


def check_output(folder: Path) -> None:
    """Refuse a place where programs cannot be written without harm."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise SettingsError(f"cannot write into {folder}: {existing} is not a writable folder")
    numbered = next(folder.glob("[0-9]" * 6 + ".*"), None)
    if numbered and not (folder / MANIFEST).exists():
        raise SettingsError(f"{numbered} is in the way; choose another folder")


@contextmanager
def open_output(folder: Path, suffix: str, run: str) -> Iterator[Output]:
    check_output(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / MANIFEST).open("a+b") as manifest:
            # The manifest is its own lock, so that the folder holds nothing but the results.
            fcntl.flock(manifest, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield Output(folder, suffix, run, manifest)
    except BlockingIOError:
        raise BusyError(f"another process is writing into {folder}") from None
    except OSError as error:
        raise SettingsError(f"cannot write into {folder}: {error.strerror or error}") from error
