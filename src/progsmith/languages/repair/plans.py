"""What may be put before a file to mend it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from progsmith.languages.protocol import Repair
from progsmith.languages.repair.names import NAME

CONSTANT = "inferred a constant"
TYPE = "inferred a type"
MACRO = "inferred a macro"
SWITCH = "set a switch"
LOWERED = "wrote a built-in in OpenCL 1.2"
SIBLING = "borrowed from another file"
_LONGEST_DETAIL = 300


@dataclass(frozen=True)
class Remedy:
    """One way to make up for what is missing."""

    kind: str
    lines: Mapping[str, str] = field(default_factory=dict)
    """The line that defines each name."""
    loans: Mapping[str, str] = field(default_factory=dict)
    """The sibling to take each name from."""

    @property
    def sets_switch(self) -> bool:
        return self.kind in (SWITCH, SIBLING) and bool(self.lines)

    @property
    def repairs(self) -> list[Repair]:
        borrowed = [f"{name}: {path.partition('/')[2]}" for name, path in self.loans.items()]
        kind = SWITCH if self.sets_switch else self.kind
        lines = (
            line if len(line) <= _LONGEST_DETAIL else name for name, line in self.lines.items()
        )
        own = [Repair(kind, "; ".join(lines))] if self.lines else []
        return [*own, *(Repair(SIBLING, detail) for detail in borrowed)]


Plan = Mapping[str, Remedy]
"""The remedy for each thing that is missing."""


def macro(kind: str, name: str, body: str, parameters: str = "") -> Remedy:
    return Remedy(kind, {name: f"#define {name}{parameters} {body}".rstrip()})


def loans_in(plan: Plan) -> dict[str, str]:
    return {name: path for remedy in plan.values() for name, path in remedy.loans.items()}


def definitions(remedies: Iterable[Remedy]) -> str:
    """Headers, macros, then declarations. A guess replaces what a switch gave a name."""
    lines: dict[str, str] = {}
    for remedy in sorted(remedies, key=lambda remedy: remedy.kind != SWITCH):
        lines.update(remedy.lines)
    directives = sorted((v for v in lines.values() if v[0] == "#"), key=lambda v: v[1] != "i")
    waiting = {name: line for name, line in lines.items() if line[0] != "#"}
    declarations = []
    while waiting:
        # A struct comes after those that it holds.
        ready = (n for n, line in waiting.items() if waiting.keys() & NAME.findall(line) <= {n})
        declarations.append(waiting.pop(next(ready, next(iter(waiting)))))
    return "".join(f"{line}\n" for line in dict.fromkeys([*directives, *declarations]))
