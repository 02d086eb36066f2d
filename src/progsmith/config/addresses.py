"""How sources are written."""

import re
from pathlib import Path

GIT_URL = re.compile(r"(?:https?|ssh|git)://|\w+@[\w.-]+:")
OTHER_URL = re.compile(r"[\w+]+://")


def anchored(source: str, folder: Path) -> str:
    """A source as written in a file in `folder`, with a relative path made to start from there."""
    prefix = "" if GIT_URL.match(source) else re.findall(r"^(?:@|list:|git:)?", source)[0]
    address = source.removeprefix(prefix)
    if re.match(r"pypi[\w-]*:|~", address) or OTHER_URL.match(address):
        return source
    is_remote = GIT_URL.match(address) or (prefix == "git:" and re.match(r"[^/]*:", address))
    return source if is_remote else f"{prefix}{folder / address}"
