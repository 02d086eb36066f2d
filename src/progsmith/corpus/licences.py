"""Finds a file's licence: in the file itself, or else in the nearest folder that states one."""

import email
import fnmatch
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from email.message import Message

from progsmith.corpus import spdx
from progsmith.corpus.trees import FileTree, read_or_none

METADATA = re.compile(r"(?:^|/)(?:[^/]+\.dist-info/METADATA|PKG-INFO)$")
_NOTICE_CHARACTERS = 5000
_TAG = re.compile(r"SPDX-License-Identifier:[ \t]*([\w(][\w.+() -]*[\w+)])", re.IGNORECASE)
_MAY_HOLD_NOTICE = re.compile(r"licen[cs]e|permission|redistribut|public domain|misrepresented")
_LICENCE_FILE = re.compile(
    r"(?i)(?:^|/)(?:\w+-)?(?:(?:un)?licen[cs]e|copying|copyright)"
    r"(?:[-_.][\w.-]*)?(?<!\.[ch])(?<!\.py)(?<![ch]pp)(?<!\.java)$"
)
# These hold a package's licence, which covers the folder above them.
_ABOUT_THE_PARENT = re.compile(r"(?:^|/)(?:[^/]+\.dist-info|debian|usr/share/doc/[^/]+)/.*")


@dataclass(frozen=True)
class _Terms:
    """Holds a folder's licences. The last of the globs that matches a file beats `licence`."""

    licence: str | None
    by_glob: list[tuple[str, str | None]]


def stated_licence(text: str) -> str | None:
    """Return the licence that a tag or a notice near the start of a file names."""
    start = text[:_NOTICE_CHARACTERS]
    if not _MAY_HOLD_NOTICE.search(start.lower()):
        return None
    if tag := _TAG.search(start):
        return spdx.from_declaration(tag[1])
    return spdx.from_text(start)


def may_state_licence(name: str) -> bool:
    """Say whether a file of this name gives the licence of its folder."""
    return bool(_LICENCE_FILE.search(name) or METADATA.search(name))


class FolderLicences:
    """Reads licence files, Python metadata and Debian's copyright files, each at most once."""

    def __init__(self, tree: FileTree, names: Iterable[str]) -> None:
        self._tree = tree
        self._files: dict[str, list[str]] = defaultdict(list)
        self._terms: dict[str, _Terms] = {}
        for name in names:
            if may_state_licence(name):
                folder, is_above = _ABOUT_THE_PARENT.subn("", name)
                self._files[folder if is_above else posixpath.dirname(name)].append(name)

    def covering(self, name: str) -> str | None:
        """Return the nearest folder's licence. One that is not recognised hides those above."""
        folder = posixpath.dirname(name)
        while folder and folder not in self._files:
            folder = posixpath.dirname(folder)
        if folder not in self._terms:
            self._terms[folder] = self._read_terms(folder)
        terms, inner = self._terms[folder], name.removeprefix(f"{folder}/")
        # The globs are about the source package, where a file may have lain under `src`.
        for glob, licence in reversed(terms.by_glob):
            if fnmatch.fnmatchcase(inner, glob) or fnmatch.fnmatchcase(f"src/{inner}", glob):
                return licence
        return terms.licence

    def _read_terms(self, folder: str) -> _Terms:
        names = self._files.get(folder, ())
        texts = {name: read_or_none(self._tree, name) or "" for name in names}
        metadata = [texts.pop(name) for name in list(texts) if METADATA.search(name)]
        declared = spdx.all_of(map(_from_metadata, metadata))
        by_glob = [rule for text in texts.values() for rule in _debian_rules(text)]
        # The LGPL comes as an addition to the GPL's text.
        lesser = [text for name, text in texts.items() if name.upper().endswith(".LESSER")]
        written = spdx.all_of(
            stated_licence(text) or spdx.from_name(text[:100]) for text in lesser or texts.values()
        )
        return _Terms(declared or written, by_glob)


def _from_metadata(text: str) -> str | None:
    fields = email.message_from_string(text)
    if expression := fields["License-Expression"]:
        return spdx.from_declaration(str(expression))
    field = str(fields["License"] or "")
    return spdx.from_name(field[:100]) or _from_classifiers(fields) or stated_licence(field)


def _from_classifiers(fields: Message) -> str | None:
    """Read classifiers, which end in a name such as `MIT License`, or in a bracketed short one."""
    classifiers = map(str, fields.get_all("Classifier", ()))
    names = (line.rpartition(":: ")[2] for line in classifiers if line.startswith("License ::"))
    return spdx.all_of(spdx.from_name(name.rpartition("(")[2].rstrip(")")) for name in names)


def _debian_rules(text: str) -> list[tuple[str, str | None]]:
    """Return the globs of a machine-readable copyright file, with their licences."""
    rules = []
    for paragraph in re.split(r"\n[ \t]*\n", text) if text.startswith("Format") else ():
        files = re.search(r"^Files:(.*(?:\n[ \t].*)*)", paragraph, re.MULTILINE)
        licence = re.search(r"^License:(.*)", paragraph, re.MULTILINE)
        if files and licence:
            rules += [(glob, spdx.from_declaration(licence[1])) for glob in files[1].split()]
    return rules
