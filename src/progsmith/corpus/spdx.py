"""Turns the names and texts of licences into SPDX expressions, and tests those against a choice."""

import fnmatch
import re
from collections.abc import Iterable, Sequence

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from progsmith.errors import SettingsError
from progsmith.formats.corpus_records import UNKNOWN_LICENCE

PUBLIC_DOMAIN = "LicenseRef-Public-Domain"
_NO_LICENCE = {"", "none", "null", "other", "unknown", "noassertion", "no_license"}
_OPERATOR = re.compile(r"(?i)(\s+(?:and|or|with)\s+|[()])")
_GNU = re.compile(r"(?i)(?:gnu )?([al]?gpl)[- ]?v?(\d)(\.\d)?(\+|-or-later)?(?:-only)?")
_ALIASES = {
    r"expat|mit/x11": "MIT",
    r"apache(?: software)?(?:[- ]v?2(?:\.0)?)?": "Apache-2.0",
    r"(?:new|modified|3-clause) bsd|bsd[- ]3(?:[- ]clause)?": "BSD-3-Clause",
    r"(?:simplified|2-clause) bsd|bsd[- ]2(?:[- ]clause)?": "BSD-2-Clause",
    r"boost(?: software)?(?: 1\.0)?": "BSL-1.0",
    r"mpl[- ]?2(?:\.0)?": "MPL-2.0",
    r"cc0(?: 1\.0)?": "CC0-1.0",
    r"public[- ]domain": PUBLIC_DOMAIN,
}
# Words that only one licence, or a notice of it, has. Texts are reduced to lower-case words.
_WORDING = {
    r"permission is hereby granted free of charge to any person obtaining|\bmit licen[cs]e": "MIT",
    r"boost software licen[cs]e|free of charge to any person or organization": "BSL-1.0",
    r"apache (?:software )?licen[cs]e (?:version |v)?2|apache 2 0 licen": "Apache-2.0",
    r"mozilla public licen[cs]e (?:version |v )?2 0": "MPL-2.0",
    r"eclipse public licen[cs]e (?:version |v ?)?1 0": "EPL-1.0",
    r"eclipse public licen[cs]e (?:version |v ?)?2 0": "EPL-2.0",
    r"distribute this software for any purpose with or without fee is hereby granted prov": "ISC",
    r"distribute this software for any purpose with or without fee is hereby granted the": "0BSD",
    r"the origin of this software must not be misrepresented": "Zlib",
    r"university of illinois (?:ncsa )?open source licen": "NCSA",
    r"this is free and unencumbered software": "Unlicense",
    r"\bcc0 1 0": "CC0-1.0",
    r"(?:bsd 3|3) clause (?:bsd )?licen": "BSD-3-Clause",
    r"(?:bsd 2|2) clause (?:bsd )?licen": "BSD-2-Clause",
    r"(?:is|are|placed|released|dedicated) (?:in|into|to) the public domain": PUBLIC_DOMAIN,
}
_BSD_WORDING = re.compile(r"redistribution and use in source and binary forms")
_GNU_WORDING = re.compile(
    r"(?:version (?P<before>\d(?: \d)?) of the )?"
    r"gnu (?:(?P<kind>lesser|library|affero) )?general public licen[cs]e"
    r"(?:.{0,80}?\b(?:version |v)(?P<after>\d(?: \d)?)\b)?(?P<later>.{0,60}?later)?"
)


def from_name(name: str) -> str | None:
    """Return the expression for `mit`, `GPL-2+`, `Expat or Apache 2.0` and so on, if it has one."""
    parts = _OPERATOR.split(name.strip().removesuffix(" (BSD like)"))
    try:
        return canonicalize_license_expression("".join(map(_identifier, parts)))
    except InvalidLicenseExpression:
        return None


def from_declaration(name: str) -> str | None:
    """Do as `from_name` does, but keep a name that SPDX does not list as a `LicenseRef-`."""
    if name.strip().lower() in _NO_LICENCE:
        return None
    reference = "-".join(re.findall(r"[A-Za-z0-9.+]+", name[:60])).replace("+", "-or-later")
    return from_name(name[:500]) or from_text(name) or f"LicenseRef-{reference}"


def from_text(text: str) -> str | None:
    """Return the licence whose text or notice comes first, as a text may mention others."""
    words = " ".join(re.findall(r"[a-z0-9]+", text.lower()))
    found = [(m.start(), name) for key, name in _WORDING.items() if (m := re.search(key, words))]
    if bsd := _BSD_WORDING.search(words):
        terms = words[bsd.end() : bsd.end() + 1500]
        clauses = 4 if "advertising materials" in terms else 3 if "endorse" in terms else 2
        found.append((bsd.start(), f"BSD-{clauses}-Clause"))
    if gnu := _GNU_WORDING.search(words):
        family = {None: "GPL", "affero": "AGPL"}.get(gnu["kind"], "LGPL")
        version = (gnu["before"] or gnu["after"] or "").replace(" ", ".")
        name = f"{family}-{version}{'+' if gnu['later'] else ''}"
        found.append((gnu.start(), from_name(name) or f"LicenseRef-{family}"))
    return min(found)[1] if found else None


def all_of(licences: Iterable[str | None]) -> str | None:
    distinct = sorted(set(filter(None, licences)))
    if len(distinct) > 1:
        distinct = [f"({licence})" if " OR " in licence else licence for licence in distinct]
    return " AND ".join(distinct) or None


def _identifier(name: str) -> str:
    name = re.sub(r"(?i)^the | licen[cs]e\b|,? version\b", "", name)
    if gnu := _GNU.fullmatch(name):
        return f"{gnu[1]}-{gnu[2]}{gnu[3] or '.0'}-{'or-later' if gnu[4] else 'only'}"
    return next((spdx for key, spdx in _ALIASES.items() if re.fullmatch(key, name, re.I)), name)


class LicenceChoice:
    """Limits a corpus to some licences. With none, everything is allowed."""

    def __init__(self, names: Sequence[str]) -> None:
        self._globs = [_glob(part.strip()).lower() for name in names for part in name.split(",")]
        self.is_limited = bool(names)

    def allows(self, expression: str | None) -> bool:
        """Evaluate an expression. A WITH clause only adds rights, and so is ignored."""
        if not self.is_limited:
            return True
        plain = re.sub(r" WITH [^\s()]+", "", expression or UNKNOWN_LICENCE)
        logic = re.sub(r"[^\s()]+", self._truth, plain).replace(" ", "")
        while group := re.search(r"\(([^()]*)\)", logic):
            logic = logic.replace(group[0], str(int(_holds(group[1]))))
        return _holds(logic)

    def _truth(self, word: re.Match[str]) -> str:
        if word[0] in ("AND", "OR"):
            return "&" if word[0] == "AND" else "|"
        return str(int(any(fnmatch.fnmatchcase(word[0].lower(), glob) for glob in self._globs)))


def _holds(logic: str) -> bool:
    return any("0" not in conjunction for conjunction in logic.split("|"))


def _glob(name: str) -> str:
    if name.lower() == UNKNOWN_LICENCE or "*" in name:
        return name
    if not (licence := from_name(name)) or " " in licence:
        raise SettingsError(
            f"corpus.licences: {name!r} is no SPDX id. Write one such as MIT or BSD-3-Clause, "
            f"a glob such as BSD-*, or {UNKNOWN_LICENCE}"
        )
    return licence if name.lower().endswith("-only") else licence.replace("-only", "-*")
