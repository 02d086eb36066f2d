"""The folder that an export writes, and the report of what went into it."""

from dataclasses import dataclass, field
from pathlib import Path

from progsmith.errors import SettingsError


@dataclass
class ExportReport:
    out: Path
    exported: int = 0
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each file, or for `FILE:KERNEL` if a file has several."""


def check_output(out: Path, makefile: str) -> None:
    """An earlier export of the same kind has a Makefile with the same first line."""
    found, heading = out / "Makefile", makefile.splitlines(keepends=True)[0].encode()
    is_ours = found.is_file() and found.read_bytes().startswith(heading)
    if out.exists() and not is_ours and (not out.is_dir() or any(out.iterdir())):
        raise SettingsError(
            f"{out} is in the way; name a new folder, or that of an earlier export of this kind"
        )


def write(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode(errors="replace"))
    except OSError as error:
        raise SettingsError(f"cannot write into {file.parent}: {error.strerror}") from None
