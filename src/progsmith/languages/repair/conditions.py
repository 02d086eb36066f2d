"""Works out which macros to define so that a line is, or is not, compiled."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, product

from progsmith.languages.repair.preamble import SIBLING, SWITCH, Resolution
from progsmith.languages.repair.scanning import DECLARED, MACRO, NAME, code_of

_MAX_SWITCHES = 6
_MAX_SOLUTIONS = 32
_MAX_NESTING = 16
_CONDITIONAL = re.compile(
    r"^[ \t]*#[ \t]*(ifdef|ifndef|if|elif|else|endif)\b((?:\\\n|[^\n])*)", re.MULTILINE
)
_DEFINED = re.compile(r"\bdefined[\s(]*(\w+)")
_COMPARED = re.compile(r"\b([A-Za-z_]\w*)[\s)]*([<>=!]=|[<>])[\s(]*(\w+)")
_CODE_LINE = re.compile(r"[ \t]*[^#\s].*[^\\\s]\s*")

Values = dict[str, str]
"""What to define each macro as."""


@dataclass
class IfSection:
    """An `#if` with its `#elif`s and `#else`, whose condition is empty."""

    conditions: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    """The line of each directive, `#endif` too."""

    def branch_at(self, line: int) -> int | None:
        inside = self.lines[0] < line < self.lines[-1]
        return sum(start < line for start in self.lines) - 1 if inside else None


Branch = tuple[IfSection, int]


class Conditions:
    """Holds the conditional directives of one file, outermost first.

    `siblings` gives the file that defines a name, and `is_barred` says which not to make up.
    """

    def __init__(
        self, text: str, siblings: Mapping[str, str], is_barred: Callable[[str], bool]
    ) -> None:
        self._siblings = siblings
        self._is_barred = is_barred
        self.code = code_of(text)
        self.groups: list[IfSection] = []
        stack: list[IfSection] = []
        line, offset = 1, 0
        for found in _CONDITIONAL.finditer(self.code):
            line, offset = line + self.code.count("\n", offset, found.start()), found.start()
            word, condition = found[1], found[2].replace("\\\n", " ").strip()
            if word.startswith("if"):
                stack.append(IfSection())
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

    def to_reach(self, line: int) -> list[Resolution]:
        """Meet each condition around a line, or the outermost two, three and so on together."""
        steps = [self._to_enter(group, branch) for group, branch in self._around(line)]
        together = [
            {name: value for step in steps[:count] for name, value in step.items()}
            for count in range(1, len(steps) + 1)
        ]
        return self._candidates(steps + together, self._around(line))

    def to_avoid(self, line: int) -> list[Resolution]:
        """Meet an earlier branch's condition, or fail the line's own, from the innermost out."""
        solutions = (
            values
            for group, branch in reversed(self._around(line))
            for index, condition in enumerate(group.conditions[: branch + 1])
            for values in _solve(condition, index < branch)
        )
        return self._candidates(solutions, self._around(line))

    def unchosen(self, compiled: set[int]) -> Iterator[Resolution]:
        """Select the first branch of each choice between lines of code that compiled none."""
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
                yield from self._candidates(_solve(group.conditions[0], True), [(group, 0)])[:1]

    def tests(self, name: str) -> bool:
        return any(name in NAME.findall(c) for group in self.groups for c in group.conditions)

    def compared_values(self, name: str) -> list[str]:
        """Return the values that the conditions expect the name to equal."""
        return [
            value
            for group in self.groups
            for condition in group.conditions
            for tested, operator, value in _COMPARED.findall(condition)
            if tested == name and operator == "==" and value.isdigit()
        ]

    def _around(self, line: int) -> list[Branch]:
        branches = ((group, group.branch_at(line)) for group in self.groups)
        return [(group, branch) for group, branch in branches if branch is not None]

    def _to_enter(self, group: IfSection, branch: int) -> Values:
        condition = group.conditions[branch]
        solutions = _solve(condition, True) if condition else _solve(group.conditions[0], False)
        return min(solutions, key=lambda values: any(map(self._is_barred, values)), default={})

    def _candidates(self, solutions: Iterable[Values], around: list[Branch]) -> list[Resolution]:
        """Offer first the siblings' definitions of the tested names, and then our own."""
        tested = NAME.findall(" ".join(c for group, _ in around for c in group.conditions))
        imports = {n: self._siblings[n] for n in tested if n in self._siblings}
        imports = {name: path for name, path in imports.items() if not self._is_barred(name)}
        switches = (
            tuple((name, self._define(name, values[name])) for name in values)
            for values in islice(solutions, 100)
        )
        allowed = dict.fromkeys(
            tuple(pair for pair in lines if not self._is_barred(pair[0])) for lines in switches
        )
        own = [Resolution(SWITCH, dict(lines)) for lines in allowed if lines][:_MAX_SWITCHES]
        return [Resolution(SIBLING, imports=imports), *own] if imports else own

    def _define(self, name: str, value: str) -> str:
        """Write a macro's definition. One that is also tested for its truth has to be true."""
        return f"#define {name} {'1' if value == name and name in self._flags else value}"

    @cached_property
    def _flags(self) -> set[str]:
        conditions = " ; ".join(c for group in self.groups for c in group.conditions)
        return set(re.findall(r"(?:^|[;&|])[\s(!]*(\w+)[\s)]*(?=$|[;&|])", conditions))


def compared_names(text: str) -> set[str]:
    """Return the names whose values the conditions of a text depend on."""
    conditions = (found[2] for found in _CONDITIONAL.finditer(code_of(text)))
    return {name for condition in conditions for name, _, _ in _COMPARED.findall(condition)}


def _solve(condition: str, outcome: bool, depth: int = 0) -> list[Values]:
    """Return the smallest sets of definitions that may give a condition that outcome."""
    condition = condition.strip()
    if depth > _MAX_NESTING or not condition:
        return []
    for operator, one_decides in (("||", outcome), ("&&", not outcome)):
        if len(operands := _operands(condition, operator)) > 1:
            each = [_solve(operand, outcome, depth + 1) for operand in operands]
            solutions = chain(*each) if one_decides else map(_merged, product(*each))
            return list(islice(solutions, _MAX_SOLUTIONS))
    inner = condition.removeprefix("!").strip()
    is_wrapped = inner[:1] == "(" and len(_operands(inner, "")) == 1
    if is_wrapped or (inner != condition and not _COMPARED.search(inner)):
        negates = inner != condition
        return _solve(inner[1:-1] if is_wrapped else inner, outcome != negates, depth + 1)
    if defined := _DEFINED.match(condition):
        # A macro that stands for itself is defined, yet leaves its value to be inferred from use.
        return [{defined[1]: defined[1]} if outcome else {}]
    ones = dict.fromkeys(NAME.findall(_DEFINED.sub("", condition)), "1")
    if not (compared := _COMPARED.search(condition)):
        return [ones] if outcome else [{}, ones]
    steps = {">": 1, "!=": 1, "<": -1} if outcome else {"<=": 1, "==": 1, ">=": -1}
    return [{compared[1]: _shifted(compared[3], steps.get(compared[2], 0))}, ones]


def _operands(condition: str, operator: str) -> list[str]:
    """Split outside parentheses, at the operator, or without one after each closing parenthesis."""
    parts, start, depth = [], 0, 0
    for found in re.finditer(r"[()]|&&|\|\|", condition):
        depth += {"(": 1, ")": -1}.get(found[0], 0)
        if not depth and found[0] == (operator or ")") and found.end() < len(condition):
            parts.append(condition[start : found.start()])
            start = found.end()
    return [*parts, condition[start:]]


def _merged(solutions: Iterable[Values]) -> Values:
    """Keep the first value for each name. Any value says more than that it is defined."""
    merged: Values = {}
    for name, value in chain.from_iterable(values.items() for values in solutions):
        if merged.get(name, name) == name:
            merged[name] = value
    return merged


def _shifted(value: str, step: int) -> str:
    if value.isdecimal():
        return str(int(value) + step)
    return f"({value} + {step})" if step else value
