"""Describes a preamble: the chosen candidate for each missing name, written before the file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from progsmith.languages.protocol import Repair
from progsmith.languages.repair.scanning import NAME

CONSTANT = "inferred a constant"
TYPE = "inferred a type"
MACRO = "inferred a macro"
SWITCH = "set a switch"
LOWERED = "wrote a built-in in OpenCL 1.2"
SIBLING = "borrowed from another file"
_MAX_DETAIL = 300


@dataclass(frozen=True)
class Resolution:
    """One way to define something that is missing."""

    kind: str
    lines: Mapping[str, str] = field(default_factory=dict)
    """The line that defines each name."""
    imports: Mapping[str, str] = field(default_factory=dict)
    """The sibling to take each name from."""

    @property
    def sets_switch(self) -> bool:
        return self.kind in (SWITCH, SIBLING) and bool(self.lines)

    @property
    def repairs(self) -> list[Repair]:
        imported = [f"{name}: {path.partition('/')[2]}" for name, path in self.imports.items()]
        kind = SWITCH if self.sets_switch else self.kind
        lines = (line if len(line) <= _MAX_DETAIL else name for name, line in self.lines.items())
        own = [Repair(kind, "; ".join(lines))] if self.lines else []
        return [*own, *(Repair(SIBLING, detail) for detail in imported)]


def macro(kind: str, name: str, body: str, parameters: str = "") -> Resolution:
    return Resolution(kind, {name: f"#define {name}{parameters} {body}".rstrip()})


def imports_in(preamble: Mapping[str, Resolution]) -> dict[str, str]:
    return {name: path for chosen in preamble.values() for name, path in chosen.imports.items()}


def definitions(candidates: Iterable[Resolution]) -> str:
    """Write headers, macros, then declarations. An inferred value replaces a switch's."""
    lines: dict[str, str] = {}
    for candidate in sorted(candidates, key=lambda candidate: candidate.kind != SWITCH):
        lines.update(candidate.lines)
    directives = sorted((v for v in lines.values() if v[0] == "#"), key=lambda v: v[1] != "i")
    waiting = {name: line for name, line in lines.items() if line[0] != "#"}
    declarations = []
    while waiting:
        # A struct comes after those that it holds.
        ready = (n for n, line in waiting.items() if waiting.keys() & NAME.findall(line) <= {n})
        declarations.append(waiting.pop(next(ready, next(iter(waiting)))))
    return "".join(f"{line}\n" for line in dict.fromkeys([*directives, *declarations]))
