"""Exports a trial for the user: its model, and settings that `--config` reads."""

from pathlib import Path

from progsmith.config import Settings
from progsmith.errors import SettingsError
from progsmith.formats.model import check_destination
from progsmith.models.bundle import Model
from progsmith.store import atomic_write

SETTINGS = "settings.toml"
_HEADER = "# Written by progsmith sweep.\n"


def write_settings(settings: Settings, folder: Path) -> None:
    with atomic_write(folder / SETTINGS) as temporary:
        temporary.write_text(
            _HEADER + settings.to_toml(exclude={"work_dir", "cluster"}), encoding="utf-8"
        )


def check_export(out: Path) -> None:
    check_destination(out)
    settings = out / SETTINGS
    if settings.exists() and not settings.read_bytes().startswith(_HEADER.encode()):
        raise SettingsError(f"the export would overwrite {settings}; choose another folder")


def export(model: Path, settings: Settings, out: Path) -> None:
    Model.load(model).save(out)
    write_settings(settings, out)
