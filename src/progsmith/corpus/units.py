"""Gathering a file and all that it may include into a unit that compiles on its own."""

import posixpath
from collections.abc import Sequence
from functools import lru_cache

from progsmith.corpus.trees import Tree, Unreadable
from progsmith.languages.protocol import Language, Unit

MAX_HEADERS = 2000
MAX_UNIT_CHARACTERS = 32 << 20
SOURCE_ROOT = "source"


class UnitBuilder:
    """In a unit, the file's source is the folder `source`, beside `include1`, `include2`, ..."""

    def __init__(self, language: Language, source: Tree, include_dirs: Sequence[Tree]) -> None:
        self._language = language
        self._trees = {SOURCE_ROOT: source}
        self._trees |= {f"include{n}": tree for n, tree in enumerate(include_dirs, 1)}
        self._header = lru_cache(maxsize=128)(self._read_header)

    def unit(self, name: str, text: str) -> Unit:
        """Raises Unreadable past the limits. A missing header is for the compiler to report."""
        path = f"{SOURCE_ROOT}/{name}"
        search_path = tuple(dict.fromkeys([*self._trees, posixpath.dirname(path)]))
        text, names = self._scan(text)
        headers: dict[str, str] = {}
        size = len(text)
        pending, tried = [(path, names)], {path}
        while pending:
            for place in _places(*pending.pop(), search_path):
                if place not in tried and (header := self._header(place)):
                    headers[place], names = header
                    pending.append((place, names))
                    size += len(headers[place])
                    _check_limits(len(headers), size)
                tried.add(place)
        headers = {_as_utf8(place): header for place, header in headers.items()}
        return Unit(_as_utf8(path), text, headers, tuple(map(_as_utf8, search_path)))

    def _read_header(self, place: str) -> tuple[str, list[str]] | None:
        root, _, name = place.partition("/")
        try:
            text = self._trees[root].read(name)
        except Unreadable:
            return None
        return None if text is None else self._scan(text)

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


def _places(includer: str, names: list[str], search_path: tuple[str, ...]) -> list[str]:
    """Wherever the compiler might look. All are gathered, as `"x"` and `<x>` differ in order."""
    places = []
    for folder in (posixpath.dirname(includer), *search_path):
        root, _, inner = folder.partition("/")
        for name in names:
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
