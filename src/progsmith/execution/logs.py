"""Finds the cause in a build log, whichever runtime wrote it."""

import re

# PyOpenCL puts the log between these.
_WRAPPING = re.compile(r"\A.*?^Build on <[^\n]*\n|^\((?:options: |source saved as ).*", re.S | re.M)
_ERROR = r"(?:fatal |catastrophic )?error(?: #[\w-]+)?"
_FORMS = [
    re.compile(form, re.MULTILINE | re.IGNORECASE)
    for form in (
        # Clang's: Intel's, NVIDIA's, AMD's, Apple's, Mesa's and Oclgrind's.
        rf"^.*?:(?P<line>\d+):\d+: {_ERROR}: (?P<cause>.+)",
        # PoCL's.
        rf"^{_ERROR}: .*?:(?P<line>\d+):\d+(?: <Spelling=.*?>)?: (?P<cause>.+)",
        # That of AMD's older compiler, which wraps its lines.
        rf'^".*", line (?P<line>\d+): {_ERROR}: (?P<cause>.+(?:\n {{10}}\w.*)*)',
        # Linkers and back ends, which know no line. A heading is followed by its cause.
        rf"\b(?:{_ERROR}|ptxas fatal)(?:\(s\) while linking)? *:\s*(?P<cause>.*:\n.+|.+)",
    )
]
_CHATTER = re.compile(
    r"(?:compilation|linking|device build|build) (?:started|done|failed)|options used|remark"
    r"|failed to build|warning",
    re.IGNORECASE,
)


def build_log(error: Exception) -> str:
    return _WRAPPING.sub("", str(error))


def first_error(log: str) -> str:
    for form in _FORMS:
        if found := form.search(log):
            line = found.groupdict().get("line")
            return (f"line {line}: " if line else "") + " ".join(found["cause"].split())
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    telling = [line for line in lines if not _CHATTER.search(line)]
    return next(iter(telling or lines), "its compiler gives no reason")
