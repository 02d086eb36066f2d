"""Plain text as a Language. All that it knows of validity comes from the check command."""

import re
import time
from collections.abc import Sequence
from pathlib import PurePosixPath

from progsmith.config import CorpusSettings
from progsmith.config.text import TextSettings
from progsmith.languages.protocol import (
    Conventions,
    Extraction,
    Fingerprint,
    Problem,
    Program,
    Rejection,
    Unit,
)
from progsmith.languages.text import command, lines
from progsmith.languages.text.shapes import gram_hashes, lex, shape

# Raise this with every change to what `extract` returns.
_CUTTER_VERSION = 1
LONGEST_WHOLE_FILE = 1500  # characters; about as much as training keeps of a program
_NO_TIME = Problem(0, "not checked within corpus.timeout_seconds")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`[^`']*[`']|\d+""")


class Text:
    tokens = "subword"

    def __init__(self, settings: TextSettings, name: str = "") -> None:
        self.settings = settings
        self.name = name or settings.language_name()
        self.suffixes = settings.suffixes
        self.suffix = settings.suffixes[0] if settings.suffixes else ".txt"
        title = settings.title or f"a {self.suffix} file"
        self.conventions = Conventions(
            title, settings.comment, settings.closing, settings.inconclusive
        )

    def may_hold_programs(self, text: str) -> bool:
        return bool(text.strip())

    def included_names(self, text: str) -> list[str]:
        return []

    def front_end_version(self, settings: CorpusSettings) -> str:
        own = self.settings
        if own.check:
            command.try_out(own, self.suffix)
        checker = command.version(own) if own.check else "no check"
        options = f"{own.model_dump_json()}, {settings.timeout_seconds}"
        return f"text {_CUTTER_VERSION}, {options}, {checker}"

    def extract(self, unit: Unit, settings: CorpusSettings) -> Extraction:
        """Cut a file into parts and check each, as they may pass although the whole does not."""
        whole, stem = lines.tidy(unit.text), PurePosixPath(unit.path).stem
        parts = self._programs(whole, stem)
        texts = [whole, *(part.text for part in parts)]
        problems = self._check_within(texts, settings.timeout_seconds)
        programs = tuple(part for part in parts if not problems[part.text])
        may_be_whole = self.settings.programs == "auto" and not self.settings.grammar
        if not programs and may_be_whole and not problems[whole] and self.has_effect(whole):
            programs = (Program(stem, whole),)
        rejections = tuple(
            Rejection(_QUOTED.sub("…", problem.message), f"{unit.path}: {problem.message}")
            for problem in problems.values()
            if problem
        )
        return Extraction(not problems[whole], programs, rejections)

    def _check_within(self, texts: list[str], seconds: float) -> dict[str, Problem | None]:
        """Check texts until the deadline, so that a long file loses only its last parts."""
        deadline = time.monotonic() + max(seconds - self.settings.timeout_seconds, seconds / 2)
        return {
            text: self.check([text])[0] if time.monotonic() < deadline else _NO_TIME
            for text in dict.fromkeys(texts)
        }

    def _programs(self, text: str, stem: str) -> list[Program]:
        return [
            Program(stem if part == text else lines.defined_name(part) or stem, part)
            for part in filter(self.has_effect, self._cut(text))
        ]

    def _cut(self, text: str) -> list[str]:
        how = self.settings.programs
        if how == "files" or (how == "auto" and len(text) <= LONGEST_WHOLE_FILE):
            return [text]
        if how in ("blocks", "auto"):
            return lines.blocks(text)
        return [lines.tidy(match[0]) for match in re.finditer(how, text, re.MULTILINE)]

    def check(self, texts: Sequence[str]) -> list[Problem | None]:
        return list(map(self._check, texts))

    def check_quickly(self, texts: Sequence[str]) -> list[Problem | None]:
        return self.check(texts)

    def _check(self, text: str) -> Problem | None:
        if not self.settings.check:
            return None
        command.try_out(self.settings, self.suffix)
        return command.check(self.settings, self.suffix, self.format(text))

    def format(self, text: str) -> str:
        """End the text with a line break. Other layout may carry meaning, so it stays."""
        return text if text.endswith("\n") or not text else text + "\n"

    def condense(self, text: str) -> str:
        return lines.without_repeats(text)

    def size(self, text: str) -> int:
        return len(lex(text))

    def fingerprints(self, text: str) -> list[Fingerprint]:
        return [Fingerprint(gram_hashes(shape(lex(text))), is_entry_point=True)]

    def statement_start(self, text: str, offset: int) -> int:
        return lines.line_start(text, offset)

    def has_effect(self, text: str) -> bool:
        """Tell whether there is anything but comments."""
        return bool(lex(text))
