"""Gathering a file and all that it may include into a unit that compiles on its own."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain

from progsmith.corpus.neighbours import Neighbours, Place
from progsmith.corpus.trees import Tree, Unreadable
from progsmith.languages.c.words import HEADER_OF
from progsmith.languages.opencl.words import RESERVED
from progsmith.languages.protocol import Language, Unit
from progsmith.languages.repair.names import (
    bodiless_functions,
    called_names,
    declared_names,
    defined_names,
    lacked_names,
)

MAX_HEADERS = 2000
MAX_UNIT_CHARACTERS = 32 << 20
MAX_SIBLINGS = 16
SOURCE_ROOT = "source"
_REPAIRED_SUFFIXES = (".cl", ".c", ".cc", ".cpp")


@dataclass(frozen=True)
class _File:
    text: str
    included: Sequence[str]

    @cached_property
    def lacked(self) -> set[str]:
        return lacked_names(self.text)

    @cached_property
    def declared(self) -> set[str]:
        return declared_names(self.text)

    @cached_property
    def called(self) -> set[str]:
        return called_names(self.text)

    @cached_property
    def bodiless(self) -> set[str]:
        return bodiless_functions(self.text)


@dataclass
class _Gathered:
    search_path: tuple[str, ...]
    files: dict[str, _File] = field(default_factory=dict)
    elsewhere: dict[str, str] = field(default_factory=dict)
    characters: int = 0

    def add(self, place: str, file: _File) -> None:
        _check_limits(len(self.files), self.characters + len(file.text))
        self.files[place] = file
        self.characters += len(file.text)


class UnitBuilder:
    """In a unit, the file's source is the folder `source`, beside `include1`, `include2`, ...

    Given the `names` of the source's files, a unit also holds those that repair may want.
    """

    def __init__(
        self,
        language: Language,
        source: Tree,
        include_dirs: Sequence[Tree],
        names: Sequence[str] = (),
    ) -> None:
        self._language = language
        self._trees = {SOURCE_ROOT: source}
        self._trees |= {f"include{n}": tree for n, tree in enumerate(include_dirs, 1)}
        self._header = lru_cache(maxsize=128)(self._read_header)
        self._has_neighbours = bool(names) and language.suffix in _REPAIRED_SUFFIXES
        self._neighbours = Neighbours(source, names, language)
        self._sibling = lru_cache(maxsize=128)(self._read_sibling)

    def unit(self, user: Place, text: str) -> Unit:
        """Raises Unreadable past the limits. A missing header is for the compiler to report."""
        string = f".{user.line}{self._language.suffix}" if user.line else ""
        path = f"{SOURCE_ROOT}/{user.file}{string}"
        gathered = _Gathered(tuple(dict.fromkeys([*self._trees, posixpath.dirname(path)])))
        lost = self._gather(path, _File(*self._scan(text)), gathered)
        siblings: dict[str, str] = {}
        if self._has_neighbours:
            # A file is not rejected for the size of what it may never need.
            with suppress(Unreadable):
                self._gather_lost(lost, user.file, gathered)
                self._gather_siblings(user, gathered, siblings)
        text = gathered.files.pop(path).text
        return Unit(
            _as_utf8(path),
            text,
            {_as_utf8(place): file.text for place, file in gathered.files.items()},
            tuple(map(_as_utf8, gathered.search_path)),
            {included: _as_utf8(place) for included, place in gathered.elsewhere.items()},
            {lacked: _as_utf8(place) for lacked, place in siblings.items()},
        )

    def _gather(self, path: str, file: _File, gathered: _Gathered) -> list[str]:
        """Add a file and all that it may include. Returns the included names that lead nowhere."""
        gathered.add(path, file)
        pending, absent, lost = [path], set(), []
        while pending:
            includer = pending.pop()
            for included in gathered.files[includer].included:
                places = _places(includer, included, gathered.search_path)
                for place in places:
                    if place in gathered.files or place in absent:
                        continue
                    if header := self._header(place):
                        gathered.add(place, header)
                        pending.append(place)
                    else:
                        absent.add(place)
                if absent.issuperset(places):
                    lost.append(included)
        return lost

    def _gather_lost(self, lost: list[str], user: str, gathered: _Gathered) -> None:
        while lost:
            included = lost.pop()
            found = included not in gathered.elsewhere and self._neighbours.header(included, user)
            if found and (header := self._header(place := f"{SOURCE_ROOT}/{found}")):
                if place not in gathered.files:
                    lost += self._gather(place, header, gathered)
                gathered.elsewhere[included] = place

    def _gather_siblings(self, user: Place, gathered: _Gathered, siblings: dict[str, str]) -> None:
        """Those that define what the file and its headers lack, and then what they lack in turn."""
        needy = list(gathered.files.values())
        most = len(needy) + MAX_SIBLINGS
        # A C program may call what it only declares, but a kernel cannot.
        is_opencl = self._language.suffix == ".cl"
        bodiless = {name for file in needy if is_opencl for name in file.bodiless}
        known = set(RESERVED if is_opencl else HEADER_OF) | defined_names(needy[0].text)
        known.update(*(header.declared for header in needy[1:]))
        # Of two that define a name, the one that defines more of the others is more likely meant.
        offers: Counter[Place] = Counter()
        for file in needy:
            wanted = sorted((file.lacked - known | file.called & bodiless) - siblings.keys())
            found = {n: self._neighbours.definers(n, user, n in file.called) for n in wanted}
            offers.update(chain.from_iterable(found.values()))
            for lacked in filter(found.get, wanted):
                definer = max(found[lacked], key=offers.__getitem__)
                place = f"{SOURCE_ROOT}/{definer.name}"
                if place not in gathered.files and len(needy) < most:
                    needy.append(sibling := self._sibling(definer))
                    self._gather_lost(self._gather(place, sibling, gathered), user.file, gathered)
                if place in gathered.files:
                    siblings[lacked] = place

    def _read_sibling(self, text: Place) -> _File:
        return _File(*self._scan(self._neighbours.read(text)))

    def _read_header(self, place: str) -> _File | None:
        root, _, name = place.partition("/")
        try:
            text = self._trees[root].read(name)
        except Unreadable:
            return None
        return None if text is None else _File(*self._scan(text))

    def _scan(self, text: str) -> tuple[str, list[str]]:
        """The text with slashes in its included names, as clang needs them, and those names."""
        names = list(dict.fromkeys(self._language.included_names(text)))
        _check_limits(len(names), len(text))
        for index, written in enumerate(names):
            if "\\" in written:
                names[index] = name = written.replace("\\", "/")
                text = text.replace(f'"{written}"', f'"{name}"')
                text = text.replace(f"<{written}>", f"<{name}>")
        return text, names


def _places(includer: str, name: str, search_path: tuple[str, ...]) -> list[str]:
    """Wherever the compiler might look. All are gathered, as `"x"` and `<x>` differ in order."""
    places = []
    for folder in (posixpath.dirname(includer), *search_path):
        root, _, inner = folder.partition("/")
        relative = posixpath.normpath(posixpath.join(inner, name))
        if relative.partition("/")[0] not in ("", ".", ".."):
            places.append(f"{root}/{relative}")
    return places


def _check_limits(headers: int, characters: int) -> None:
    if headers > MAX_HEADERS:
        raise Unreadable("includes too much", f"more than {MAX_HEADERS:,} files")
    if characters > MAX_UNIT_CHARACTERS:
        raise Unreadable("includes too much", f"more than {MAX_UNIT_CHARACTERS >> 20} MiB")


def _as_utf8(path: str) -> str:
    """File names may hold any bytes, but the compiler's must be UTF-8."""
    return path.encode(errors="replace").decode()
