"""Runs CLgen's configs, flags and passes by translating them into progsmith's settings."""

from pathlib import Path
from typing import TYPE_CHECKING

from progsmith.arguments import checked

if TYPE_CHECKING:
    from progsmith.config import Settings

__all__ = ["load_settings"]


@checked
def load_settings(path: str | Path) -> "Settings":
    """Return the settings that do what a CLgen config says, with its corpus in `corpus.sources`.

    A corpus or model that is not on this machine gets a warning, as the caller may not need it.
    """
    from progsmith.clgen.instance import Instance
    from progsmith.clgen.translation import load_config

    config = load_config(path, needs_data=False)
    instance = Instance(config, config.settings.updated({"work_dir": config.cache}))
    return config.settings.updated({"corpus.sources": instance.sources()} if config.corpus else {})
