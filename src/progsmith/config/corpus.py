"""Settings of the corpus build."""

from pathlib import Path

from pydantic import PositiveFloat

from progsmith.config.section import Section


class CorpusSettings(Section):
    include_dirs: tuple[Path, ...] = ()
    """Folders that an `#include` may read from, besides the file's own source."""
    exclude: tuple[str, ...] = ()
    """Globs for files and folders of the sources to leave out, such as `tests` or `dct_*.cl`."""
    defines: tuple[str, ...] = ()
    """Macros for the preprocessor, as `NAME` or `NAME=VALUE`."""
    clang: str | None = None
    """A system clang to preprocess with, instead of the one from the `ziglang` wheel."""
    timeout_seconds: PositiveFloat = 30
    """A file that takes the compiler longer is rejected."""
