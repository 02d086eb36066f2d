"""Imports from a file's siblings the macros and declarations that it lacks, and nothing else.

MacroImporter are preprocessed after the file, so that their macros and include guards cannot change
it. The declarations that it needs are then moved to where it first needs them.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from functools import cache
from typing import NamedTuple

from progsmith.languages.frontend.preprocessing import Expanded
from progsmith.languages.frontend.rejecting import Rejected
from progsmith.languages.opencl.words import is_kernel
from progsmith.languages.protocol import Unit
from progsmith.languages.repair import scanning
from progsmith.languages.repair.code import Code, TopLevelItem
from progsmith.languages.repair.conditions import compared_names
from progsmith.languages.repair.preamble import SIBLING, SWITCH, Resolution, definitions
from progsmith.languages.repair.source_edits import including
from progsmith.syntax.graphs import reachable
from progsmith.syntax.lexer import CHARACTER, STRING

_START_OF_SIBLING = "__start_of_sibling"
_NAME_OR_OTHER = re.compile(rf"{STRING}|{CHARACTER}|(?:(?:\.|->)\s*)?[\w$]+")
"""Matches strings and members whole, so that a name inside one is left alone."""


class MacroImporter:
    """Imports macros from a unit's siblings. `macros_in` preprocesses a text in the unit."""

    def __init__(self, unit: Unit, macros_in: Callable[[str], Mapping[str, str]]) -> None:
        self._unit = unit
        self._macros_in = macros_in
        self._taken = scanning.declared_names(unit.text)
        self._undeclared = cache(lambda path: scanning.undeclared_names(self._text(path)))
        self._own_macros = cache(lambda path: set(scanning.MACRO.findall(self._text(path))))

    def prepare(
        self, imports: Mapping[str, str], chosen: Iterable[Resolution]
    ) -> tuple[Resolution, str]:
        """Return the macros to put before the file, and the appendix to put after it."""
        paths = self._in_order(imports.values())
        switches = (line for c in chosen if c.sets_switch for line in c.lines.items())
        given = {name: line for name, line in switches if name not in imports}
        macros = self._macros(imports, paths, definitions([Resolution(SWITCH, given)]))
        appendix = ""
        for path in paths:
            # A macro that was copied must not trip its own file's guard.
            appendix += "".join(f"\n\n#undef {n}" for n in macros if n in self._own_macros(path))
            appendix += f"\n\n{_START_OF_SIBLING}\n{including(path, self._unit.path)}\n"
        return Resolution(SIBLING, {n: macros[n] for n in macros if n not in given}), appendix

    def _in_order(self, exporters: Iterable[str]) -> list[str]:
        """Add the files that give their conditions a value, and put each after those it needs."""
        chosen = dict.fromkeys(exporters)
        for path in list(chosen):
            chosen |= dict.fromkeys(self._definers(path, compared_names(self._text(path))))
        needs = {p: chosen.keys() & self._definers(p, self._undeclared(p)) for p in chosen}
        ordered: list[str] = []
        while needs:
            ordered.append(min(needs, key=lambda path: len(needs[path] & needs.keys() - {path})))
            del needs[ordered[-1]]
        return ordered

    def _macros(self, wanted: Iterable[str], paths: Sequence[str], given: str) -> dict[str, str]:
        """Return the lines that define the wanted names, and all else that is asked of these files.

        They are the ones in force at the end of the siblings, when those follow the `given` lines.
        """
        own = self._unit.path
        missing = sorted(self._undeclared(own) - self._taken)
        asked = (name for name in missing if self._unit.siblings.get(name) in paths)
        written = set().union(*map(self._own_macros, self._unit.headers))
        waiting = [name for name in (*wanted, *asked) if name in written]
        if not waiting:
            return {}
        defined = self._macros_in(given + "".join(f"{including(p, own)}\n" for p in paths))
        lines: dict[str, str] = {}
        for name in waiting:
            if name in defined and name not in lines:
                lines[name] = f"#define {name}{defined[name]}"
                used = scanning.NAME.findall(defined[name])
                waiting += (n for n in used if n in written and n not in self._taken)
        return lines

    def _definers(self, path: str, among: Collection[str]) -> list[str]:
        wanted = sorted(self._undeclared(path).intersection(among) & self._unit.siblings.keys())
        return [self._unit.siblings[name] for name in wanted]

    def _text(self, path: str) -> str:
        return self._unit.text if path == self._unit.path else self._unit.headers[path]


class _Part(NamedTuple):
    """An item of the sibling with that number."""

    sibling: int
    item: TopLevelItem


def with_declarations(expanded: Expanded, wanted: Collection[str], needs_bodies: bool) -> Expanded:
    """Cut the appendix off a text, and move up from it what declares the wanted names."""
    own, *siblings = _sections(expanded)
    if not siblings:
        raise Rejected("the file ends inside a comment or a macro's arguments")
    code = Code(own.text)
    exports = _Exports([Code(sibling.text) for sibling in siblings], code, needs_bodies)
    places: dict[_Part, int] = {}
    reasons: dict[_Part, set[str]] = {}
    for name in filter(code.uses, wanted):
        first = code.item_at(code.uses(name)[0])
        is_declared = first in code.functions.get(name, ())
        place = len(own.text) if is_declared else code.offsets[first.start]
        for part in exports.needed_for(name):
            places[part] = min(place, places.get(part, place))
            reasons.setdefault(part, set()).add(name)

    lines: list[str] = []
    origins: list[tuple[str, int]] = []
    imported: dict[int, frozenset[str]] = {}

    def add(source: Expanded, start: int, text: str) -> None:
        line = source.text.count("\n", 0, start)
        lines.extend(text.split("\n"))
        origins.extend(source.origins[line : line + text.count("\n") + 1])

    done = 0
    for part in sorted(places, key=lambda part: (places[part], part.sibling, part.item.start)):
        add(own, done, own.text[done : places[part]])
        done, before = places[part], len(lines)
        add(siblings[part.sibling], *exports.text_of(part))
        imported |= dict.fromkeys(range(before, len(lines)), frozenset(reasons[part]))
    add(own, done, own.text[done:])
    return Expanded("\n".join(lines), origins, imported)


def _sections(expanded: Expanded) -> Iterator[Expanded]:
    lines = expanded.text.split("\n")
    marks = [number for number, line in enumerate(lines) if line.strip() == _START_OF_SIBLING]
    for start, end in zip([-1, *marks], [*marks, len(lines)], strict=True):
        text = "\n".join(lines[start + 1 : end])
        yield replace(expanded, text=text, origins=expanded.origins[start + 1 : end])


class _Exports:
    """Looks up what the siblings declare. Their kernels are never imported."""

    def __init__(self, siblings: Sequence[Code], own: Code, needs_bodies: bool) -> None:
        self._siblings = siblings
        self._needs_bodies = needs_bodies
        self._declaring: dict[str, list[_Part]] = {}
        for number, code in enumerate(siblings):
            for item in code.items:
                if not code.is_scope(item) and not is_kernel(code.head(item)):
                    for name in code.declared_by(item):
                        self._declaring.setdefault(name, []).append(_Part(number, item))
        self._own = {
            name: own.lexemes[item.start : item.end]
            for item in own.items
            if _is_definition(own, item)
            for name in own.declared_by(item)
        }

    def needed_for(self, name: str) -> set[_Part]:
        return reachable(self._parts(name, None), self._dependencies)

    def text_of(self, part: _Part) -> tuple[int, str]:
        """Return a part's offset and text, renaming what clashes with the file's definitions."""
        code = self._siblings[part.sibling]
        start, end = code.extent(part.item.start, part.item.end)
        lexemes = code.lexemes[part.item.start : part.item.end]
        clashes = {name for name in {*lexemes} if self._clashes(name, part.sibling)}

        def renamed(found: re.Match[str]) -> str:
            return f"{found[0]}_{part.sibling}_" if found[0] in clashes else found[0]

        return start, _NAME_OR_OTHER.sub(renamed, self._prototype(part) or code.text[start:end])

    def _prototype(self, part: _Part) -> str | None:
        """Return a part's prototype, if programs may call what they only declare."""
        return None if self._needs_bodies else self._siblings[part.sibling].prototype(part.item)

    def _parts(self, name: str, user: int | None) -> list[_Part]:
        """Return one sibling's declarations: the user's, or else the first that defines it."""
        parts = self._declaring.get(name, [])
        if name in self._own and not self._clashes(name, user):
            return []
        defining = [p.sibling for p in parts if _is_definition(self._siblings[p.sibling], p.item)]
        if not defining:
            return parts
        chosen = user if user in defining else defining[0]
        return [part for part in parts if part.sibling == chosen]

    def _clashes(self, name: str, sibling: int | None) -> bool:
        if sibling is None or name not in self._own:
            return False
        code = self._siblings[sibling]
        return any(
            _is_definition(code, item) and code.lexemes[item.start : item.end] != self._own[name]
            for number, item in self._declaring.get(name, [])
            if number == sibling
        )

    def _dependencies(self, part: _Part) -> Iterator[_Part]:
        code, (start, end, body) = self._siblings[part.sibling], astuple(part.item)
        span = range(start, body if self._prototype(part) else end)
        for name in {code[index] for index in span} & self._declaring.keys():
            for first in code.uses(name, span)[:1]:
                if code.enclosing[first] < 0 or not code.declared_type(first):
                    yield from self._parts(name, part.sibling)


def _is_definition(code: Code, item: TopLevelItem) -> bool:
    """FixIt out a prototype, an `extern` variable and a tag's forward declaration."""
    if item.body is not None or code[item.start] == "typedef":
        return True
    is_forward = len(item.span) == 3 and code[item.start] in ("struct", "union")
    return not (is_forward or code[item.start] == "extern" or code.function_name(item))
