"""Finds the files that C-family source includes, without running a preprocessor.

Conditions are not evaluated, so a directive in a branch that is never compiled counts too.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

MAX_INLINED_BYTES = 16 << 20
MAX_INLINED_DEPTH = 100
AnyPath = TypeVar("AnyPath")

_DIRECTIVE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^"<>\n]+)[">]', re.MULTILINE)
_ANY_MENTION = re.compile(r"""(?:include(?:_next)?|import|embed)\s*\(?\s*["<]([^"<>\n]+)[">]""")
_COMPUTED_INCLUDE = re.compile(r"#\s*include\s+\w")
_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]*\.[A-Za-z]\w*")
_COMMENT_OR_STRING = re.compile(r'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_PRAGMA_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)


def directive_names(text: str) -> list[str]:
    """Return the names that the text's `#include` directives spell out."""
    return _DIRECTIVE.findall(text)


def included_names(text: str) -> list[str]:
    """Return every name that a preprocessor might look up, even one that a macro supplies."""
    names = _ANY_MENTION.findall(text)
    if _COMPUTED_INCLUDE.search(text):
        names += _FILE_NAME.findall(text)
    return list(dict.fromkeys(names))


def with_slashes(name: str) -> str:
    """Turn an included name that was written for Windows into a POSIX path."""
    return name.replace("\\", "/")


@dataclass(frozen=True)
class IncludeResolver(Generic[AnyPath]):
    """Resolves includes in any store of files, such as a folder, an archive or a commit."""

    search_path: Callable[[AnyPath], Iterable[AnyPath]]
    """Gives the folders that are searched for the includes of a file, in order."""
    find: Callable[[AnyPath, str], AnyPath | None]
    """Gives the file that a name leads to from a folder, if there is one."""
    keeps_shadowed: bool = False
    """Whether a name leads to its match in every folder, and not only to the first."""

    def resolve(self, includer: AnyPath, name: str) -> Iterator[AnyPath]:
        for folder in self.search_path(includer):
            if header := self.find(folder, with_slashes(name)):
                yield header
                if not self.keeps_shadowed:
                    return

    def dependencies(
        self,
        files: Iterable[AnyPath],
        names_in: Callable[[AnyPath], Iterable[str]],
        known: Iterable[AnyPath] = (),
    ) -> Iterator[tuple[str, AnyPath | None]]:
        """Yield each header that the files reach, once, with the name that first led to it.

        A name that leads nowhere comes with None. The `known` headers are not visited.
        """
        pending = list(files)
        seen = {*pending, *known}
        while pending:
            includer = pending.pop()
            for name in names_in(includer):
                header = None
                for header in self.resolve(includer, name):
                    if header not in seen:
                        seen.add(header)
                        pending.append(header)
                        yield name, header
                if header is None:
                    yield name, None

    def inline(self, path: AnyPath, text: str, read: Callable[[AnyPath, int], str]) -> str:
        """Replace each `#include` that resolves with the header's text, keeping line numbers.

        `read` takes a header and the most bytes that are worth reading of it.
        """
        room = MAX_INLINED_BYTES

        def expand(stack: list[AnyPath], text: str) -> str:
            if not _DIRECTIVE.search(text):
                return text
            text = _COMMENT_OR_STRING.sub(_without_comment, text)
            return _DIRECTIVE.sub(partial(replace, stack), text)

        def replace(stack: list[AnyPath], directive: re.Match[str]) -> str:
            nonlocal room
            if not (header := next(self.resolve(stack[-1], directive[1]), None)):
                return directive[0]
            if header in stack:
                return ""
            inner = read(header, max(room, 0) + 1)
            room -= len(inner) + 1000  # Even empty headers must not multiply without end.
            if room < 0 or len(stack) > MAX_INLINED_DEPTH:
                return "#error the includes are too large or too deeply nested\n"
            line = directive.string.count("\n", 0, directive.start()) + 1
            return f"{expand([*stack, header], _guarded(inner, header))}\n#line {line}\n"

        return expand([path], text)


def _without_comment(match: re.Match[str]) -> str:
    return match[0] if match[0].startswith('"') else " " + "\\\n" * match[0].count("\n")


def _guarded(text: str, header: object) -> str:
    """Turn `#pragma once`, which means nothing in an inlined header, into an include guard."""
    if not _PRAGMA_ONCE.search(text):
        return text
    name = "PROGSMITH_ONCE_" + hashlib.sha256(ascii(header).encode()).hexdigest()[:16]
    return f"#ifndef {name}\n#define {name}\n{_PRAGMA_ONCE.sub('', text)}\n#endif"
