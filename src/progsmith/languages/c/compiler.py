"""Defines two dialects of C: a lenient one for mined files, and a strict one for programs."""

from dataclasses import replace
from functools import partial

from progsmith.languages.c.library import PRELUDE, library
from progsmith.languages.c.words import RESERVED
from progsmith.languages.frontend.binding import split_into_items
from progsmith.languages.frontend.dialect import (
    INCLUDE_LINES,
    PORTABLE,
    STRICT_READING,
    WITHOUT_FILE_PROBES,
    Dialect,
)
from progsmith.languages.frontend.verdicts import UNSOUND_ON_HOSTS
from progsmith.toolchain.headers import NO_SYSTEM, TARGET, c_header_folders

_ARGUMENTS = ("-x", "c", f"--target={TARGET}", *NO_SYSTEM, *STRICT_READING)

MINED_C = Dialect(
    entry_point="function",
    is_entry_point=lambda tokens: True,
    version="-std=gnu17",
    other_versions=("-std=gnu23", "-std=gnu89"),
    preprocessor_arguments=("-x", "c", "-triple", TARGET, *PORTABLE),
    library=library,
    arguments=(*_ARGUMENTS, "-Wno-implicit-int", "-Wno-incompatible-pointer-types"),
    prelude=WITHOUT_FILE_PROBES + PRELUDE,
    find_items=partial(split_into_items, keep_prototypes=True),
    reserved=RESERVED,
    unsound=UNSOUND_ON_HOSTS,
    harmless_directives=INCLUDE_LINES,
    header_suffixes=(".h",),
)

STRICT_C = replace(
    MINED_C,
    version="-std=c17",
    arguments=(
        *_ARGUMENTS,
        *(f"-isystem{folder}" for folder in c_header_folders()),
        *UNSOUND_ON_HOSTS,
        *("-pedantic-errors", "-Werror=incompatible-pointer-types"),
        "-Wno-builtin-macro-redefined",
        # Common in real code, and every compiler takes them.
        *("-Wno-overlength-strings", "-Wno-pointer-sign", "-Wno-format-pedantic"),
        "-Wno-incompatible-pointer-types-discards-qualifiers",
    ),
    prelude=WITHOUT_FILE_PROBES,
)
