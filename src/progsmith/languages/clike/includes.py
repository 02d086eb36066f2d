"""Finds the files that a text might include, without preprocessing it."""

import re

_INCLUDE = re.compile(r"""(?:include(?:_next)?|import|embed)\s*\(?\s*["<]([^"<>\n]+)[">]""")
_COMPUTED_INCLUDE = re.compile(r"#\s*include\s+\w")
_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]*\.[A-Za-z]\w*")


def included_names(text: str) -> list[str]:
    names = _INCLUDE.findall(text)
    if _COMPUTED_INCLUDE.search(text):
        names += _FILE_NAME.findall(text)
    return list(dict.fromkeys(names))
