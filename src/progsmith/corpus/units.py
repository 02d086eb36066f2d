"""Gathers a file and all that it may include into a unit that compiles on its own."""

import posixpath
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import chain

from progsmith.corpus.index import CodeOrigin, SourceIndex
from progsmith.corpus.trees import FileTree, Unreadable, read_or_none
from progsmith.languages.c.words import HEADER_OF
from progsmith.languages.opencl.words import RESERVED
from progsmith.languages.protocol import Language, Unit
from progsmith.languages.repair import scanning
from progsmith.toolchain.includes import IncludeResolver, with_slashes

MAX_HEADERS = 2000
MAX_UNIT_CHARACTERS = 32 << 20
MAX_SIBLINGS = 16
SOURCE_ROOT = "source"
_REPAIRED_SUFFIXES = (".cl", ".c", ".cc", ".cpp")


@dataclass(frozen=True)
class _ScannedFile:
    """A file's text and the names in it, of which most are scanned for only if repair asks."""

    text: str
    included: Sequence[str]

    @cached_property
    def undeclared(self) -> set[str]:
        return scanning.undeclared_names(self.text)

    @cached_property
    def declared(self) -> set[str]:
        return scanning.declared_names(self.text)

    @cached_property
    def called(self) -> set[str]:
        return scanning.called_names(self.text)

    @cached_property
    def bodiless(self) -> set[str]:
        return scanning.bodiless_functions(self.text)


class _Draft:
    """Holds the files of a unit while they are gathered."""

    def __init__(self, folders: Sequence[str], read: Callable[[str], _ScannedFile | None]) -> None:
        self.include_dirs = tuple(dict.fromkeys(folders))
        self.files: dict[str, _ScannedFile] = {}
        self.elsewhere: dict[str, str] = {}
        self.siblings: dict[str, str] = {}
        self._read = cache(read)
        self._characters = 0

    def add(self, path: str, file: _ScannedFile) -> list[str]:
        """Add a file and all that it may include, and return the names that lead nowhere."""
        self._keep(path, file)
        # The compiler chooses among the matches, as it searches for "x" and <x> in another order.
        resolver = IncludeResolver(self._search_path, self._find, keeps_shadowed=True)
        unresolved = []
        for name, found in resolver.dependencies([path], self._names_in, known=self.files):
            if found and (header := self._read(found)):
                self._keep(found, header)
            else:
                unresolved.append(name)
        return unresolved

    def _keep(self, path: str, file: _ScannedFile) -> None:
        _check_limits(len(self.files), self._characters + len(file.text))
        self.files[path] = file
        self._characters += len(file.text)

    def _names_in(self, path: str) -> Sequence[str]:
        return self.files[path].included

    def _search_path(self, includer: str) -> tuple[str, ...]:
        return posixpath.dirname(includer), *self.include_dirs

    def _find(self, folder: str, name: str) -> str | None:
        root, _, inner = folder.partition("/")
        relative = posixpath.normpath(posixpath.join(inner, name))
        is_inside = relative.partition("/")[0] not in ("", ".", "..")
        path = f"{root}/{relative}"
        return path if is_inside and (path in self.files or self._read(path)) else None


class UnitBuilder:
    """Makes units in which the file's source is the folder `source`, beside `include1` and so on.

    Given the `names` of the source's files, a unit also holds those that repair may want.
    """

    def __init__(
        self,
        language: Language,
        source: FileTree,
        include_dirs: Sequence[FileTree],
        names: Sequence[str] = (),
    ) -> None:
        self._language = language
        self._trees = {SOURCE_ROOT: source}
        self._trees |= {f"include{n}": tree for n, tree in enumerate(include_dirs, 1)}
        self._header = lru_cache(maxsize=128)(self._read_header)
        self._may_repair = bool(names) and language.suffix in _REPAIRED_SUFFIXES
        self._index = SourceIndex(source, names, language)
        self._sibling = lru_cache(maxsize=128)(lambda at: self._scan(self._index.read(at)))

    def unit(self, user: CodeOrigin, text: str) -> Unit:
        """Raises Unreadable past the limits. A missing header is for the compiler to report."""
        string = f".{user.line}{self._language.suffix}" if user.line else ""
        path = f"{SOURCE_ROOT}/{user.file}{string}"
        draft = _Draft([*self._trees, posixpath.dirname(path)], self._header)
        unresolved = draft.add(path, self._scan(text))
        if self._may_repair:
            # A file is not rejected for the size of what it may never need.
            with suppress(Unreadable):
                self._add_from_elsewhere(unresolved, user, draft)
                self._add_siblings(user, draft)
        text = draft.files.pop(path).text
        return Unit(
            _as_utf8(path),
            text,
            {_as_utf8(header): file.text for header, file in draft.files.items()},
            tuple(map(_as_utf8, draft.include_dirs)),
            {name: _as_utf8(header) for name, header in draft.elsewhere.items()},
            {name: _as_utf8(sibling) for name, sibling in draft.siblings.items()},
        )

    def _add_from_elsewhere(self, unresolved: list[str], user: CodeOrigin, draft: _Draft) -> None:
        """Add the headers, anywhere in the source, that the unresolved names may mean."""
        while unresolved:
            name = unresolved.pop()
            found = name not in draft.elsewhere and self._index.header(name, user.file)
            if found and (header := self._header(path := f"{SOURCE_ROOT}/{found}")):
                if path not in draft.files:
                    unresolved += draft.add(path, header)
                draft.elsewhere[name] = path

    def _add_siblings(self, user: CodeOrigin, draft: _Draft) -> None:
        """Add the files that define what the unit lacks, and then what those lack in turn."""
        files = list(draft.files.values())
        most = len(files) + MAX_SIBLINGS
        # A C program may call what it only declares, but a kernel cannot.
        is_opencl = self._language.suffix == ".cl"
        bodiless = {name for file in files if is_opencl for name in file.bodiless}
        known = set(RESERVED if is_opencl else HEADER_OF) | scanning.defined_names(files[0].text)
        known.update(*(header.declared for header in files[1:]))
        # Of two that define a name, the one that defines more of the others is more likely meant.
        votes: Counter[CodeOrigin] = Counter()
        for file in files:
            missing = (file.undeclared - known | file.called & bodiless) - draft.siblings.keys()
            found = {n: self._index.definers(n, user, n in file.called) for n in missing}
            votes.update(chain.from_iterable(found.values()))
            for name in sorted(filter(found.get, missing)):
                definer = max(found[name], key=votes.__getitem__)
                path = f"{SOURCE_ROOT}/{definer.name}"
                if path not in draft.files and len(files) < most:
                    files.append(sibling := self._sibling(definer))
                    self._add_from_elsewhere(draft.add(path, sibling), user, draft)
                if path in draft.files:
                    draft.siblings[name] = path

    def _read_header(self, path: str) -> _ScannedFile | None:
        root, _, name = path.partition("/")
        text = read_or_none(self._trees[root], name)
        return None if text is None else self._scan(text)

    def _scan(self, text: str) -> _ScannedFile:
        """Find the text's includes, and write them with slashes, as clang needs them."""
        names = self._language.included_names(text)
        _check_limits(len(names), len(text))
        for written in names:
            if (name := with_slashes(written)) != written:
                text = text.replace(f'"{written}"', f'"{name}"')
                text = text.replace(f"<{written}>", f"<{name}>")
        return _ScannedFile(text, list(map(with_slashes, names)))


def _check_limits(headers: int, characters: int) -> None:
    if headers > MAX_HEADERS:
        raise Unreadable("includes too much", f"more than {MAX_HEADERS:,} files")
    if characters > MAX_UNIT_CHARACTERS:
        raise Unreadable("includes too much", f"more than {MAX_UNIT_CHARACTERS >> 20} MiB")


def _as_utf8(path: str) -> str:
    """Replace what is not UTF-8. File names may hold any bytes, but the compiler's may not."""
    return path.encode(errors="replace").decode()
