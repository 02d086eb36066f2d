"""Takes from a file's siblings the macros and declarations that it lacks, and nothing else.

Siblings are preprocessed after the file, so that their macros and include guards cannot change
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
from progsmith.languages.repair import names
from progsmith.languages.repair.code import Code, Piece
from progsmith.languages.repair.conditions import compared_names
from progsmith.languages.repair.sources import including

_START_OF_SIBLING = "__start_of_sibling"
_NAME_OR_OTHER = re.compile(r""""(?:[^"\\\n]|\\.)*"|'\\?.'|(?:(?:\.|->)\s*)?[\w$]+""")
"""Matches strings and members whole, so that a name inside one is left alone."""


class Siblings:
    """The files that a unit may borrow from. `macros_in` preprocesses a text in the unit."""

    def __init__(self, unit: Unit, macros_in: Callable[[str], Mapping[str, str]]) -> None:
        self._unit = unit
        self._macros_in = macros_in
        self._taken = names.declared_names(unit.text)
        self._lacked = cache(lambda path: names.lacked_names(self._text(path)))
        self._own_macros = cache(lambda path: set(names.MACRO.findall(self._text(path))))

    def in_order(self, lenders: Iterable[str]) -> list[str]:
        """With the files that give their conditions a value; each after those that it needs."""
        chosen = dict.fromkeys(lenders)
        for path in list(chosen):
            chosen |= dict.fromkeys(self._definers(path, compared_names(self._text(path))))
        needs = {path: chosen.keys() & self._definers(path, self._lacked(path)) for path in chosen}
        ordered: list[str] = []
        while needs:
            ordered.append(min(needs, key=lambda path: len(needs[path] & needs.keys() - {path})))
            del needs[ordered[-1]]
        return ordered

    def macros(self, wanted: Iterable[str], paths: Sequence[str], given: str) -> dict[str, str]:
        """The lines that define the wanted names, and whatever else the file asks of these files.

        They are the ones in force at the end of the siblings, when those follow the `given` lines.
        """
        own = self._unit.path
        asked = (
            n
            for n in sorted(self._lacked(own) - self._taken)
            if self._unit.siblings.get(n) in paths
        )
        written = set().union(*map(self._own_macros, self._unit.headers))
        waiting = [name for name in (*wanted, *asked) if name in written]
        if not waiting:
            return {}
        defined = self._macros_in(given + "".join(f"{including(p, own)}\n" for p in paths))
        lines: dict[str, str] = {}
        for name in waiting:
            if name in defined and name not in lines:
                lines[name] = f"#define {name}{defined[name]}"
                used = names.NAME.findall(defined[name])
                waiting += (
                    other for other in used if other in written and other not in self._taken
                )
        return lines

    def appendix(self, paths: Sequence[str], copied: Collection[str]) -> str:
        """What follows the file. A macro that was copied must not trip its own file's guard."""
        return "".join(
            "".join(f"\n\n#undef {name}" for name in copied if name in self._own_macros(path))
            + f"\n\n{_START_OF_SIBLING}\n{including(path, self._unit.path)}\n"
            for path in paths
        )

    def _definers(self, path: str, lacked: Collection[str]) -> list[str]:
        wanted = sorted(self._lacked(path).intersection(lacked) & self._unit.siblings.keys())
        return [self._unit.siblings[name] for name in wanted]

    def _text(self, path: str) -> str:
        return self._unit.text if path == self._unit.path else self._unit.headers[path]


class _Part(NamedTuple):
    """A piece of the sibling with that number."""

    sibling: int
    piece: Piece


def with_declarations(expanded: Expanded, wanted: Collection[str], needs_bodies: bool) -> Expanded:
    """The file's part of a text that ends in an appendix, with what declares the wanted names."""
    own, *siblings = _sections(expanded)
    if not siblings:
        raise Rejected("the file ends inside a comment or a macro's arguments")
    code = Code(own.text)
    offer = _Offer([Code(sibling.text) for sibling in siblings], code, needs_bodies)
    places: dict[_Part, int] = {}
    reasons: dict[_Part, set[str]] = {}
    for name in filter(code.uses, wanted):
        first = code.piece_at(code.uses(name)[0])
        is_declared = first in code.functions.get(name, ())
        place = len(own.text) if is_declared else code.offsets[first.start]
        for part in offer.needed_for(name):
            places[part] = min(place, places.get(part, place))
            reasons.setdefault(part, set()).add(name)

    lines: list[str] = []
    origins: list[tuple[str, int]] = []
    borrowed: dict[int, frozenset[str]] = {}

    def add(source: Expanded, start: int, text: str) -> None:
        line = source.text.count("\n", 0, start)
        lines.extend(text.split("\n"))
        origins.extend(source.origins[line : line + text.count("\n") + 1])

    done = 0
    for part in sorted(places, key=lambda part: (places[part], part.sibling, part.piece.start)):
        add(own, done, own.text[done : places[part]])
        done, before = places[part], len(lines)
        add(siblings[part.sibling], *offer.text_of(part))
        borrowed |= dict.fromkeys(range(before, len(lines)), frozenset(reasons[part]))
    add(own, done, own.text[done:])
    return Expanded("\n".join(lines), origins, borrowed)


def _sections(expanded: Expanded) -> Iterator[Expanded]:
    lines = expanded.text.split("\n")
    marks = [number for number, line in enumerate(lines) if line.strip() == _START_OF_SIBLING]
    for start, end in zip([-1, *marks], [*marks, len(lines)], strict=True):
        text = "\n".join(lines[start + 1 : end])
        yield replace(expanded, text=text, origins=expanded.origins[start + 1 : end])


class _Offer:
    """What the siblings declare. Their kernels stay their own."""

    def __init__(self, siblings: Sequence[Code], own: Code, needs_bodies: bool) -> None:
        self._siblings = siblings
        self._needs_bodies = needs_bodies
        self._declaring: dict[str, list[_Part]] = {}
        for number, code in enumerate(siblings):
            for piece in code.pieces:
                if not code.is_scope(piece) and not is_kernel(code.head(piece)):
                    for name in code.declared_by(piece):
                        self._declaring.setdefault(name, []).append(_Part(number, piece))
        self._own = {
            name: own.lexemes[piece.start : piece.end]
            for piece in own.pieces
            if _is_definition(own, piece)
            for name in own.declared_by(piece)
        }

    def needed_for(self, name: str) -> set[_Part]:
        waiting = self._parts(name, None)
        needed = set(waiting)
        while waiting:
            part = waiting.pop()
            for used in self._free_names(part):
                fresh = set(self._parts(used, part.sibling)) - needed
                needed |= fresh
                waiting += fresh
        return needed

    def text_of(self, part: _Part) -> tuple[int, str]:
        """Its offset and text. What the file defines otherwise under the same name is renamed."""
        code = self._siblings[part.sibling]
        start, end = code.extent(part.piece.start, part.piece.end)
        lexemes = code.lexemes[part.piece.start : part.piece.end]
        clashes = {name for name in {*lexemes} if self._is_homonym(name, part.sibling)}

        def renamed(found: re.Match[str]) -> str:
            return f"{found[0]}_{part.sibling}_" if found[0] in clashes else found[0]

        return start, _NAME_OR_OTHER.sub(renamed, self._prototype(part) or code.text[start:end])

    def _prototype(self, part: _Part) -> str | None:
        """That is enough where a program may call what it only declares."""
        return None if self._needs_bodies else self._siblings[part.sibling].prototype(part.piece)

    def _parts(self, name: str, user: int | None) -> list[_Part]:
        """Those of one sibling: the user's own, or else the first that defines the name."""
        parts = self._declaring.get(name, [])
        if name in self._own and not self._is_homonym(name, user):
            return []
        defining = [p.sibling for p in parts if _is_definition(self._siblings[p.sibling], p.piece)]
        if not defining:
            return parts
        chosen = user if user in defining else defining[0]
        return [part for part in parts if part.sibling == chosen]

    def _is_homonym(self, name: str, sibling: int | None) -> bool:
        if sibling is None or name not in self._own:
            return False
        code = self._siblings[sibling]
        return any(
            _is_definition(code, piece) and code.lexemes[piece.start : piece.end] != self._own[name]
            for number, piece in self._declaring.get(name, [])
            if number == sibling
        )

    def _free_names(self, part: _Part) -> Iterator[str]:
        code, (start, end, body) = self._siblings[part.sibling], astuple(part.piece)
        span = range(start, body if self._prototype(part) else end)
        for name in {code[index] for index in span} & self._declaring.keys():
            for first in code.uses(name, span)[:1]:
                if code.enclosing[first] < 0 or not code.declared_type(first):
                    yield name


def _is_definition(code: Code, piece: Piece) -> bool:
    """Not a prototype, an `extern` variable or a tag's forward declaration."""
    if piece.body is not None or code[piece.start] == "typedef":
        return True
    is_forward = len(piece.span) == 3 and code[piece.start] in ("struct", "union")
    return not (is_forward or code[piece.start] == "extern" or code.function_name(piece))
