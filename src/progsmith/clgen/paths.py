"""One rule for every path in a config."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

_VARIABLE = re.compile(r"\$(\w+)|\$\{([^}]*)\}", re.ASCII)


@dataclass(frozen=True)
class Expander:
    config: Path
    corpus_prefix: str = ""

    def variables(self, text: str) -> str:
        """`$PWD` is the config's folder, and a variable that is not set stays as it is."""
        values = {**os.environ, "PWD": str(self.config.absolute().parent)}
        return _VARIABLE.sub(lambda found: values.get(found[1] or found[2], found[0]), text)

    def path(self, text: str) -> Path:
        """A relative path starts from the current folder."""
        return Path(os.path.expanduser(self.variables(text))).absolute()  # noqa: PTH111

    def corpus_path(self, text: str) -> Path:
        return self.path(self.corpus_prefix + text)


def absence(path: Path) -> str:
    """What to say of an expanded path at which there is nothing."""
    unset = _VARIABLE.search(str(path))
    return f"{path} does not exist" + (f"; set the variable {unset[0]}" if unset else "")
