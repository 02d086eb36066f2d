"""Says where a pretrained model's program ends. Left alone, the model would write on and on."""

import re
from dataclasses import dataclass

from progsmith.languages import Language
from progsmith.languages.text.lines import CONTINUATION

TOP_LEVEL_LINE = re.compile(rf"\n(?=\S)(?!{CONTINUATION})")
# The closing brace, and before it any `return` or, as in Rust, any last expression.
_CONCLUSION = re.compile(r"^ *((?:return\b.*|.*[^;{}\s])\n(?:\}\n)?|\}\n)\Z", re.MULTILINE)


def conclusion_of(program: str) -> int | None:
    """Find where the last function starts to end, and might have gone on instead."""
    found = _CONCLUSION.search(program)
    return found.start(1) if found else None


@dataclass(frozen=True)
class Endings:
    language: Language
    least: int
    """The size from which a program is large enough."""
    given: int
    """The length of the prompt."""

    def find(self, text: str, start: int = 0) -> int | None:
        """Find the first unindented line that is a heading, or that follows enough of a program.

        Each further function would be one more chance of an error.
        """
        heading = self.language.conventions.heading_start
        for line in TOP_LEVEL_LINE.finditer(text, max(start, self.given)):
            program = text[: line.start()].rstrip()
            is_over = text.startswith(heading, line.end())
            if is_over or (self._may_end(program) and self.language.size(program) >= self.least):
                return len(program) + 1
        return None

    def _may_end(self, program: str) -> bool:
        """A label or a directive may be unindented in the middle of a function."""
        last_line = program[program.rfind("\n") + 1 :]
        is_closed = last_line.startswith("}") or not self.language.conventions.closing
        return is_closed and self.language.size(program) > 0
