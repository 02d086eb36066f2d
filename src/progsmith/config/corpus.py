"""Defines the settings of the corpus build."""

import functools
import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from pydantic import Field, JsonValue, PositiveFloat, field_validator, model_validator

from progsmith.config.section import Section


class Pass(Section):
    """Names a function from text to text. A string, or the function itself, converts to this."""

    function: str
    """The function, as `MODULE:FUNCTION` or `path/to/file.py:FUNCTION`."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """The keyword arguments to call it with."""

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: Any) -> Any:
        if isinstance(value, functools.partial) and not value.args:
            return {"function": value.func, "options": value.keywords}
        return {"function": value} if isinstance(value, str) or callable(value) else value

    @field_validator("function", mode="before")
    @classmethod
    def _named(cls, value: Any) -> Any:
        name = _importable_name(value) if callable(value) else value
        if isinstance(name, str) and not re.fullmatch(r"(?s).+:[^\W\d][\w.]*", name):
            raise ValueError("write MODULE:FUNCTION or path/to/file.py:FUNCTION")
        return name

    def __hash__(self) -> int:
        return hash(self.function)

    @property
    def name(self) -> str:
        return self.function.rpartition(":")[2]

    @property
    def module(self) -> str:
        return self.function.rpartition(":")[0]

    @property
    def file(self) -> Path | None:
        """The file to load the function from, or None if its module is imported."""
        is_path = "/" in self.module or self.module.lower().endswith(".py")
        return Path(self.module).expanduser() if is_path else None

    def relative_to(self, folder: Path) -> Self:
        if self.file is None:
            return self
        return self.model_copy(update={"function": f"{folder.absolute() / self.file}:{self.name}"})


def _importable_name(function: Callable[..., str]) -> str:
    """Return a name by which a worker process can find the function."""
    name, module = getattr(function, "__qualname__", "<object>"), inspect.getmodule(function)
    if "<" in name or module is None:
        raise ValueError("a pass must be a function at the top level of a module")
    package = module.__name__.partition(".")[0]
    if package != "__main__" and any(finder.find_spec(package, None) for finder in sys.meta_path):
        return f"{module.__name__}:{name}"
    file = Path(getattr(module, "__file__", None) or "")
    if not file.is_file() or (package == "__main__" and b"__main__" not in file.read_bytes()):
        raise ValueError(
            "workers load a pass from its file: put it in a module, or in a script whose work "
            'is under `if __name__ == "__main__":`'
        )
    return f"{file.absolute()}:{name}"


class CorpusSettings(Section):
    sources: tuple[str, ...] = ()
    """The sources to learn from when the command or the call names none."""
    include_dirs: tuple[Path, ...] = ()
    """Folders that an `#include` may read from, besides the file's own source."""
    include: tuple[str, ...] = ()
    """Mine only files that match these globs. The others may still serve as headers."""
    exclude: tuple[str, ...] = ()
    """Hide the files and folders that match these globs, such as `tests` or `dct_*.cl`."""
    licences: tuple[str, ...] = ()
    """Keep only files under these licences: SPDX ids, globs such as `BSD-*`, or `unknown`."""
    drop_secrets: bool = True
    """Drop files that hold a password, a token or a private key."""
    git_history: bool = False
    """Mine every past version of a git source's files too."""
    text_column: str | None = None
    """The column of a table to mine. By default it is `text`, `content`, `contents` or `code`."""
    defines: tuple[str, ...] = ()
    """Macros for the preprocessor, as `NAME` or `NAME=VALUE`."""
    repair: bool = True
    """Try to mend files that do not compile as they are."""
    whole_files: bool = False
    """Take each text file as one program, after the passes: no compiler, repair or renaming."""
    normalise: bool = True
    """Give programs of OpenCL, C, C++ and Java uniform names and spelling.

    Off, they keep their own, which is the default for a pretrained model.
    """
    keep_duplicates: bool = False
    """Keep every copy of identical programs."""
    passes: tuple[Pass, ...] = ()
    """Functions that rewrite or reject each file, as `MODULE:FUNCTION` or `FILE.py:FUNCTION`."""
    program_passes: tuple[Pass, ...] = ()
    """Functions that rewrite or reject each extracted program, which is then checked again."""
    clang: str | None = None
    """A system clang to preprocess with, instead of the one from the `ziglang` wheel."""
    timeout_seconds: PositiveFloat = 30
    """A file that takes the compiler or a pass longer is rejected."""
