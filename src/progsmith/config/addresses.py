"""Makes the paths in a settings file start from its folder, and tells URLs from them."""

import re
from collections.abc import Sequence
from pathlib import Path

GIT_URL = re.compile(r"(?:https?|ssh|git)://|\w+@[\w.-]+:")
OTHER_URL = re.compile(r"[\w+]+://")


def anchored(source: str, folder: Path) -> str:
    """Make a source that is a relative path start from `folder`, and leave any other as it is."""
    prefix = "" if GIT_URL.match(source) else re.findall(r"^(?:@|list:|git:)?", source)[0]
    address = source.removeprefix(prefix)
    if re.match(r"pypi[\w-]*:|~", address) or OTHER_URL.match(address):
        return source
    is_remote = GIT_URL.match(address) or (prefix == "git:" and re.match(r"[^/]*:", address))
    return source if is_remote else f"{prefix}{folder / address}"


def anchored_command(command: Sequence[str], folder: Path) -> tuple[str, ...]:
    """Return the command, with the files of `folder` that it names made absolute."""
    return tuple(
        str(folder.absolute() / word)
        if (position or "/" in word) and len(word) < 256 and (folder / word).is_file()
        else word
        for position, word in enumerate(command)
    )
