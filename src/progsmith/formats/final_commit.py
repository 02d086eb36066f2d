"""The message that marks the last commit of an exported history, which adds the extra files."""

import re

from progsmith.formats.versions import check_version

VERSION = 1
MESSAGE = b"Add files that are not in the source\n\nProgsmith-Final-Commit: %d\n" % VERSION


def is_final(commit: str, repository: object) -> bool:
    """Say whether a commit's text ends in the mark, and refuse the mark of a later release."""
    if mark := re.search(r"\n\nProgsmith-Final-Commit: (\d{1,9})$", commit):
        check_version(int(mark[1]), VERSION, f"the final commit of {repository}")
    return mark is not None
