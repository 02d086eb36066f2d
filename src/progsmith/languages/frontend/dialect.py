"""Describes what sets each of clang's languages apart, and passes its texts to libclang."""

import re
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field

from progsmith.languages.frontend.binding import Item, Token
from progsmith.languages.protocol import Unit
from progsmith.toolchain.libclang import ParsedText, precompile

STANDARD_FOLDER = "/standard"
PREDEFINED = "/prelude/standard.h"

STRICT_READING = ("-fno-digraphs", "-fno-trigraphs", "-fno-spell-checking", "-ferror-limit=0")

# Code that sees no known compiler and no vector unit takes its portable path. The rest keeps
# paths and the time of day out of programs.
PORTABLE = (
    *(f"-U__{name}__" for name in ("clang", "llvm", "MMX", "SSE", "SSE2", "SIZEOF_INT128")),
    *('-D__FILE__="file"', '-D__DATE__="Jan  1 1970"', '-D__TIME__="00:00:00"'),
)
INCLUDE_LINES = re.compile(r"(?:\s*#include <[\w.]+>[ \t]*\r?\n)*")

# Without these macros, a text cannot probe files, nor tell where in a batch it stands.
_FILE_PROBES = ("_Pragma", "__has_include", "__has_include_next", "__has_embed")
WITHOUT_FILE_PROBES = "".join(f"#undef {name}\n" for name in _FILE_PROBES)
WITHOUT_PROBES = f"{WITHOUT_FILE_PROBES}#undef __COUNTER__\n#undef __LINE__\n"


@dataclass(frozen=True)
class Library:
    """What the preprocessor gets besides the unit."""

    macros: Mapping[str, str] = field(default_factory=dict)
    """Defined from the start: what follows each name in its `#define`."""
    kept: Container[str] = ()
    """The macros that stay in the text as names, unless an `#if` needs their value."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Standard headers by name, found in STANDARD_FOLDER after the unit's own folders."""


@dataclass(frozen=True)
class Dialect:
    entry_point: str
    """What an entry point is called in messages."""
    is_entry_point: Callable[[Sequence[Token]], bool]
    """Judges a function by its tokens."""
    version: str
    """The option that selects the language's version."""
    other_versions: tuple[str, ...]
    """Options worth trying in its place, likeliest first."""
    preprocessor_arguments: tuple[str, ...]
    """For `clang -cc1`."""
    library: Callable[[Unit, str | None], Library]
    """Also takes the setting `corpus.clang`."""
    arguments: tuple[str, ...]
    """For libclang."""
    prelude: str
    """Compiled before each text. Offsets in what `parse` returns, and in items, count it."""
    find_items: Callable[[str, ParsedText], list[Item]]
    """Cuts up the prelude and a text, given what `parse` made of them."""
    reserved: Container[str]
    """What a fresh name must not be."""
    harmless_directives: re.Pattern[str]
    """Matches the lines that a program may start with, which the prelude makes up for."""
    unsound: tuple[str, ...]
    """The warnings that disqualify a program."""
    needs_bodies: bool = False
    """Whether a program has to define every function that it calls."""
    keeps_layout: bool = False
    """Whether programs keep their layout in memory, so that `#pragma pack` cannot be dropped."""
    precompiled: str = ""
    """Directives that come before the prelude, and are compiled once in each process."""
    header_suffixes: tuple[str, ...] = ()
    """A function in an included file with such a suffix is no entry point, only a helper."""

    def parse(self, text: str) -> ParsedText:
        """Compile the prelude and then the text, which can read no file."""
        return self.parse_trusted(self.without_directives(text))

    def parse_trusted(self, text: str) -> ParsedText:
        """Do the same for a text whose directives are our own."""
        arguments = (*self.arguments, self.version)
        headers = precompile(self.precompiled, arguments) if self.precompiled else ()
        return ParsedText(self.prelude + text, (*arguments, *headers))

    def without_directives(self, text: str) -> str:
        """Disable every directive, such as `#include`, and keep the length of the text.

        A `#` becomes a backtick, which is harmless in a comment or string and an error elsewhere.
        """
        if "#" not in text:
            return text
        harmless = self.harmless_directives.match(text)
        end = harmless.end() if harmless else 0
        return " " * end + text[end:].replace("#", "`")
