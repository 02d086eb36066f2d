"""Which macros to define so that a line is, or is not, compiled. The compiler picks among them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from progsmith.languages.repair.names import DECLARED, MACRO, NAME, code_of
from progsmith.languages.repair.plans import SWITCH, Remedy

_MAX_SWITCHES = 6
_CONDITIONAL = re.compile(
    r"^[ \t]*#[ \t]*(ifdef|ifndef|if|elif|else|endif)\b((?:\\\n|[^\n])*)", re.MULTILINE
)
_DEFINED = re.compile(r"(!?)[\s(]*defined[\s(]*(\w+)")
_COMPARED = re.compile(r"\b([A-Za-z_]\w*)[\s)]*([<>=!]=|[<>])[\s(]*(\w+)")
_CODE_LINE = re.compile(r"[ \t]*[^#\s].*[^\\\s]\s*")


@dataclass
class Group:
    """An `#if` with its `#elif`s and `#else`, whose condition is empty."""

    conditions: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    """Of each directive, `#endif` too."""

    def branch_at(self, line: int) -> int | None:
        inside = self.lines[0] < line < self.lines[-1]
        return sum(start < line for start in self.lines) - 1 if inside else None


class Conditions:
    """Those of one file, outermost first."""

    def __init__(self, text: str) -> None:
        self.code = code_of(text)
        self.groups: list[Group] = []
        stack: list[Group] = []
        line, offset = 1, 0
        for found in _CONDITIONAL.finditer(self.code):
            line, offset = line + self.code.count("\n", offset, found.start()), found.start()
            word, condition = found[1], found[2].replace("\\\n", " ").strip()
            if word.startswith("if"):
                stack.append(Group())
                self.groups.append(stack[-1])
            if stack:
                stack[-1].lines.append(line)
                if word == "endif":
                    stack.pop()
                else:
                    prefix = {"ifdef": "defined ", "ifndef": "!defined "}.get(word, "")
                    stack[-1].conditions.append("" if word == "else" else prefix + condition)

    def line_at(self, offset: int) -> int:
        return self.code.count("\n", 0, offset) + 1

    def lines_declaring(self, name: str) -> list[int]:
        return [self.line_at(offset) for offset in self._declarations.get(name, [])[:10]]

    @cached_property
    def _declarations(self) -> dict[str, list[int]]:
        offsets: dict[str, list[int]] = {}
        for pattern in (MACRO, DECLARED) if self.groups else ():
            for found in pattern.finditer(self.code):
                offsets.setdefault(found[1], []).append(found.start(1))
        return offsets

    def to_reach(self, line: int) -> list[Remedy]:
        """Meeting the outermost condition, then the two outermost, and so on; or just one."""
        steps = [next(self._to_enter(group, branch), {}) for group, branch in self._around(line)]
        together = [
            {name: value for step in steps[:count] for name, value in step.items()}
            for count in range(1, len(steps) + 1)
        ]
        return _remedies(iter(steps + together))

    def to_avoid(self, line: int) -> list[Remedy]:
        return _remedies(
            values
            for group, branch in reversed(self._around(line))
            for values in (
                *(v for condition in group.conditions[:branch] for v in _to_meet(condition)),
                *_to_fail(group.conditions[branch]),
            )
        )

    def unchosen(self, compiled: set[int]) -> Iterator[Remedy]:
        """The first branch of each choice between lines of code of which none was compiled."""
        lines = self.code.split("\n")
        for group in self.groups:
            span = range(group.lines[0], group.lines[-1])
            has_code = any(
                _CODE_LINE.fullmatch(lines[n]) and "\\" not in lines[n - 1] for n in span
            )
            is_choice = len(group.conditions) > 1 and all(group.conditions)
            is_reached = all(
                not compiled.isdisjoint(range(*outer.lines[branch : branch + 2]))
                for outer, branch in self._around(group.lines[0])
            )
            if is_choice and has_code and is_reached and compiled.isdisjoint(span):
                yield from _remedies(_to_meet(group.conditions[0]))[:1]

    def compared_values(self, name: str) -> list[str]:
        """What the conditions expect the name to equal."""
        return [
            value
            for group in self.groups
            for condition in group.conditions
            for tested, operator, value in _COMPARED.findall(condition)
            if tested == name and operator == "==" and value.isdigit()
        ]

    def _around(self, line: int) -> list[tuple[Group, int]]:
        branches = ((group, group.branch_at(line)) for group in self.groups)
        return [(group, branch) for group, branch in branches if branch is not None]

    def _to_enter(self, group: Group, branch: int) -> Iterator[dict[str, str]]:
        if condition := group.conditions[branch]:
            return _to_meet(condition)
        return _to_fail(group.conditions[0])


def _to_meet(condition: str) -> Iterator[dict[str, str]]:
    for alternative in condition.split("||"):
        # A macro that stands for itself is defined, yet leaves its value to be inferred from use.
        values = {name: name for negated, name in _DEFINED.findall(alternative) if not negated}
        for name, operator, value in _COMPARED.findall(alternative):
            values[name] = _shifted(value, {">": 1, "!=": 1, "<": -1}.get(operator, 0))
        bare = _COMPARED.sub("", _DEFINED.sub("", alternative))
        yield values | dict.fromkeys(NAME.findall(re.sub(r"![\s(]*\w+", "", bare)), "1")


def _to_fail(condition: str) -> Iterator[dict[str, str]]:
    values = {name: name for negated, name in _DEFINED.findall(condition) if negated}
    for name, operator, value in reversed(_COMPARED.findall(condition)):
        values[name] = _shifted(value, {"<=": 1, "==": 1, ">=": -1}.get(operator, 0))
    yield values
    yield dict.fromkeys(NAME.findall(re.sub(r"\bdefined\b", "", condition)), "1")


def _shifted(value: str, step: int) -> str:
    if value.isdecimal():
        return str(int(value) + step)
    return f"({value} + {step})" if step else value


def _remedies(choices: Iterator[dict[str, str]]) -> list[Remedy]:
    distinct = {tuple(values.items()): None for values in islice(choices, 100) if values}
    # A name that starts with an underscore stands for another compiler or platform.
    ranked = sorted(distinct, key=lambda values: any(name[0] == "_" for name, _ in values))
    return [
        Remedy(SWITCH, {name: f"#define {name} {value}" for name, value in values})
        for values in ranked[:_MAX_SWITCHES]
    ]
