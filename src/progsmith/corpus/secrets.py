"""Finds passwords, tokens and private keys, with the detectors of detect-secrets.

They are called through `analyze_string`, which never tries a secret out over the network. They
are slow, so they see only the lines that a quick search picks out.
"""

import functools
import re
import string
from collections.abc import Iterator
from typing import Any

_HINTS = ("pass", "pwd", "secret", "contrase", "key", "token", "xox", "://")
_TOKEN_CHARACTERS = f"{string.ascii_lowercase}{string.digits}_+/-".encode()
_AS_MASK = bytes.maketrans(_TOKEN_CHARACTERS, b"x" * len(_TOKEN_CHARACTERS))
_LONG_RUN = re.compile(b"x" * 20 + b"x*")
_LIKE_A_TOKEN = re.compile(rb"[a-z]\d|\d[a-z]|[a-z]{16}")
_NUMBER = re.compile(rb"-?(?:0x[\da-f]+|[\de+-]+)[ulf]*")
_LETTER = re.compile("[a-z]")
_BEFORE, _AFTER = 200, 400
_NAMES_A_SECRET = re.compile(r"(?i)key|token|secret|passw|auth(?!or)|credential")
# The detectors know `name = "..."`, but not C's macros and arrays.
_C_STRING = re.compile(r"(?:#\s*define\s+(\w+)\s|\[\w*\]\s*=)\s*(?=\")")
_LEAST_PASSWORD_CHARACTERS = 6
# A version number looks the same, and an address is no secret.
_UNUSED = {"IPPublicDetector"}
# Their patterns also fit long names, such as APERTURESIZE.
_LOOSE = ("Artifactory", "Cloudant", "Discord", "Ibm", "Softlayer", "Twilio")


def find_secret(text: str) -> str | None:
    """Describe the first secret, as in "Private Key on line 3", without giving it away."""
    for offset, line in _suspect_lines(text):
        line = _C_STRING.sub(r"\1 = ", line)
        for detector in _detectors():
            if any(_is_credible(detector, found, line) for found in detector.analyze_string(line)):
                number = text.count("\n", 0, offset) + 1
                return f"{detector.secret_type} on line {number}"
    return None


def _suspect_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield the suspect lines, with long ones cut, as some detectors take quadratic time."""
    covered = 0
    for at in sorted(_suspect_offsets(text)):
        if at >= covered:
            start = max(at - _BEFORE, text.rfind("\n", max(0, at - _BEFORE), at) + 1)
            end = text.find("\n", at, at + _AFTER)
            covered = at + _BEFORE if end < 0 else end
            yield at, text[start : at + _AFTER if end < 0 else end]


def _suspect_offsets(text: str) -> Iterator[int]:
    """Search for each hint alone, which is ten times as quick as one alternation."""
    lower = text.encode("ascii", "replace").lower()  # Unlike str.lower, this keeps every offset.
    for hint in _HINTS:
        yield from (found.start() for found in re.finditer(hint.encode(), lower))
    for run in _LONG_RUN.finditer(lower.translate(_AS_MASK)):
        if _LIKE_A_TOKEN.search(lower, *run.span()) and not _NUMBER.fullmatch(lower, *run.span()):
            yield run.start()


@functools.cache
def _detectors() -> list[Any]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    kinds: list[Any] = list(get_mapping_from_secret_type_to_class().values())
    # Those that know a provider's format come first, as they name the secret best.
    kinds.sort(key=lambda kind: (not hasattr(kind, "denylist"), kind.__name__))
    return [kind() for kind in kinds if kind.__name__ not in _UNUSED]


def _is_credible(detector: Any, secret: str, line: str) -> bool:
    from detect_secrets.filters import heuristic

    kind = type(detector).__name__
    if (
        heuristic.is_templated_secret(secret)
        or heuristic.is_not_alphanumeric_string(secret)
        or secret.startswith(("$", "%"))
        or not re.search(rf"(?<![A-Za-z0-9]){re.escape(secret.strip())}", line)
    ):
        return False
    if kind == "KeywordDetector":
        is_a_word = len(secret) >= _LEAST_PASSWORD_CHARACTERS and " " not in secret
        # In `PASSWORD_FIELD = "password"`, the value only names the thing.
        return is_a_word and not (_NAMES_A_SECRET.search(secret) and not re.search(r"\d", secret))
    if kind.endswith("HighEntropyString"):  # Tables and checksums are as random as keys are.
        return (
            bool(_NAMES_A_SECRET.search(line.partition(secret)[0]))
            and detector.calculate_shannon_entropy(secret) > detector.entropy_limit
            and not heuristic.is_sequential_string(secret)
        )
    return not kind.startswith(_LOOSE) or bool(re.search(r"\d", secret) and _LETTER.search(secret))


def without_password(text: str) -> str:
    """Remove the user name and password from a URL, or from a message that quotes one."""
    text = re.sub(r"(?<=://)(?:[^/\s]*:(?!\d+[/\s'])[^@\n]*@)?(?:[^/\s]*@)?", "", text)
    return re.sub(r"(?i)((?:passw(?:or)?d|pwd|token)(?:=|%3D))[^&;\s]*", r"\1***", text)
