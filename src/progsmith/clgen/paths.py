"""Recognises a config's file, and expands the paths that it holds."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

TEXT_SUFFIXES = (".pbtxt", ".txt", ".textproto", ".txtpb", ".prototxt")
_VARIABLE = re.compile(r"\$(\w+)|\$\{([^}]*)\}", re.ASCII)


@dataclass(frozen=True)
class PathExpander:
    config: Path
    corpus_prefix: str = ""

    def variables(self, text: str) -> str:
        """Expand variables. `$PWD` is the config's folder, and an unset one stays as it is."""
        values = {**os.environ, "PWD": str(self.config.absolute().parent)}
        return _VARIABLE.sub(lambda found: values.get(found[1] or found[2], found[0]), text)

    def path(self, text: str) -> Path:
        """Expand a path. A relative one starts from the current folder."""
        return Path(os.path.expanduser(self.variables(text))).absolute()  # noqa: PTH111

    def corpus_path(self, text: str) -> Path:
        return self.path(self.corpus_prefix + text)


def is_clgen_config(path: Path) -> bool:
    """Tell a config from TOML by its suffix, or by a field tag of binary protobuf."""
    suffix = path.suffix.lower()
    if suffix in (*TEXT_SUFFIXES, ".json", ".pb", ".gz"):
        return True
    if suffix == ".toml" or not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(rb"[^\0]*[\x12\x1a]", file.read(4096)))


def describe_missing(path: Path) -> str:
    """Say that an expanded path does not exist, and name a variable in it that is not set."""
    unset = _VARIABLE.search(str(path))
    return f"{path} does not exist" + (f"; set the variable {unset[0]}" if unset else "")
