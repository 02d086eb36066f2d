"""Reads the first error's line and message from what a checker printed."""

import re

STEM = "program"
"""The checked file's name, before its suffix."""

_FILE = rf"(?:\b{STEM}(?:\.[\w+]+)+|<?\bstdin>?|\[stdin\]|<standard input>|<anon>|^-)"
_PLACES = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        # gcc, luac, node, rustc, gofmt and ruby; tsc; Python, bash and perl
        rf"""{_FILE}(?::|\(|["']?[,:]? line )(\d+)""",
        r"""(?:File "<(?:string|unknown)>",|\bat -) line (\d+)""",
        # Not in a frame of a Python traceback, which is the checker's own.
        r"""(?i)(?<!", )\bline:? (\d+)""",
    )
]
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_HARMLESS = re.compile(r"(?:^|: |^\w+)(?:[Ww]arning|note|help)\b")
_ERROR = re.compile(r"(?:^|: )(?:fatal )?(?:\w*Error|error)(?:\[\w+\])?: ")
_LOCATION = re.compile(rf"^.*?{_FILE}[:(](?: line )?[\d:,]+\)?:? *| at \S+ line \d+.*")
_LONGEST_MESSAGE = 160


def first_error(output: str, pattern: str | None = None) -> tuple[int | None, str]:
    """Return the first error's line and message. The user's `pattern` captures the line."""
    output = _COLOUR.sub("", output)
    lines = [line[:1000] for line in output.splitlines() if line.strip()]
    # rustc names a warning's place on the next line.
    serious = [
        line
        for before, line in zip(["", *lines], lines, strict=False)
        if not _HARMLESS.search(before if line.lstrip().startswith("-->") else line)
    ]
    place = _place(output, [re.compile(pattern, re.MULTILINE)]) if pattern else None
    place = place or _place("\n".join(serious), _PLACES)
    candidates = [*filter(_ERROR.search, serious), *([place[1]] if place else []), *lines[:1], ""]
    message = _LOCATION.sub("", candidates[0]).strip().removeprefix("error: ")
    return place[0] if place else None, message[:_LONGEST_MESSAGE]


def _place(output: str, patterns: list[re.Pattern[str]]) -> tuple[int, str] | None:
    """Return the number that the first fitting pattern finds, and the line that holds it."""
    for pattern in patterns:
        match = pattern.search(output)
        if match and re.fullmatch(r"[0-9]{1,9}", match[1] or ""):
            start = output.rfind("\n", 0, match.start(1)) + 1
            return int(match[1]), output[start:].partition("\n")[0]
    return None
