"""Writes a folder of C programs that stand alone, with one Makefile that builds and runs them."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from progsmith.contracts.c.faults import Fault
from progsmith.contracts.c.inputs import Inputs
from progsmith.contracts.c.interpreter import Interpreter
from progsmith.contracts.c.program import Program
from progsmith.contracts.c.search import find_inputs
from progsmith.errors import SourceError
from progsmith.export.folder import ExportReport, check_output, write
from progsmith.export.harness import with_main
from progsmith.formats.samples import saved_entry
from progsmith.languages.c.checking import check_alone, parse_together
from progsmith.languages.frontend.trees import ParsedProgram
from progsmith.languages.protocol import Problem
from progsmith.progress import Progress
from progsmith.store import decode_text
from progsmith.syntax.lexer import scan
from progsmith.syntax.traversal import deep_recursion
from progsmith.workers import Pool, WorkerLost

MAX_SOURCE_BYTES = 1 << 18
_PER_TASK, _SECONDS_PER_TASK = 32, 120
# The tree gives an old-style definition a prototype, and other compilers do not.
_WARNINGS = ("-Wdeprecated-non-prototype",)
_PLAIN_NAME = re.compile(r"\w[\w.+-]*\.c")

_MAKEFILE = """\
# Written by `progsmith export`.
#   make          builds each program, into a folder that is named after the compiler
#   make check    also runs them; each fails unless its checksum is right
# CC and CFLAGS choose the build. After a change of CFLAGS, run `make clean`.

CFLAGS ?= -O2
BUILD := build/$(notdir $(firstword $(CC)))
NAMES := $(basename $(wildcard *.c))

.PHONY: all check clean
all: $(NAMES:%=$(BUILD)/%)
check: all $(NAMES:%=run-%)
clean:
\trm -rf build

$(BUILD)/%: %.c
\t@mkdir -p $(BUILD)
\t$(CC) -std=c17 $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $< -o $@ -lm

run-%: $(BUILD)/%
\t@printf '%s: ' $* && UBSAN_OPTIONS=$${UBSAN_OPTIONS:-halt_on_error=1} $<
"""

Source = tuple[str, Inputs | None]
"""A program, with its inputs if they are known."""


def export_c(paths: Sequence[Path], out: Path, progress: Progress) -> ExportReport:
    """Give each C file a `main`. Its inputs come from the manifest beside it, or else are found."""
    files, report = _files(paths), ExportReport(out)
    check_output(out, _MAKEFILE)
    with Pool(1, timeout_seconds=_SECONDS_PER_TASK) as pool:
        for first in range(0, len(files), _PER_TASK):
            part = files[first : first + _PER_TASK]
            sources = [read_source(file) for file in part]
            for file, (text, _), result in zip(part, sources, _in(pool, sources), strict=True):
                if isinstance(result, Problem):
                    line = text.count("\n", 0, result.offset) + 1
                    report.left_out[str(file)] = f"line {line}: {result.message}"
                    continue
                if not report.exported:
                    write(out / "Makefile", _MAKEFILE)
                write(out / file.name, result)
                report.exported += 1
            progress("Exporting", first + len(part), len(files))
    return report


def standalone_programs(sources: Sequence[Source]) -> list[str | Problem]:
    """Give each program with a `main`, or why it can have none. This uses libclang."""
    parsed = parse_together([without_comments(text) for text, _ in sources], _WARNINGS)
    return [_standalone(*source, tree) for source, tree in zip(sources, parsed, strict=True)]


def without_comments(text: str) -> str:
    """The compiler takes no `#include` after a comment. Offsets stay as they are."""
    return "".join(" " * len(t[0]) if t.lastgroup == "comment" else t[0] for t in scan(text))


@deep_recursion()
def _standalone(text: str, inputs: Inputs | None, parsed: ParsedProgram | None) -> str | Problem:
    if not parsed:
        return check_alone(without_comments(text)) or Problem(0, "is nested too deeply")
    if parsed.warnings:
        return parsed.warnings[0]
    if isinstance(found := inputs or find_inputs(parsed.tree, seed=0), Problem):
        return found
    try:
        program = Program(parsed.tree)
        return with_main(text, program, found.replay(Interpreter(program)))
    except Fault as fault:
        offset = max(fault.offsets[0], 0) if fault.offsets else 0
        cause = f"{fault}, with the inputs in its manifest" if inputs else str(fault)
        return Problem(offset, cause, compiles=True)


def _in(pool: Pool, sources: Sequence[Source]) -> Iterator[str | Problem]:
    """A program that hangs or crashes the compiler fails alone."""
    try:
        yield from pool.submit(standalone_programs, sources).result()
    except WorkerLost as error:
        for source in sources:
            yield from _in(pool, [source]) if sources[1:] else [Problem(0, str(error))]


def _files(paths: Sequence[Path]) -> list[Path]:
    files: dict[str, Path] = {}
    for path in paths:
        if not path.exists():
            raise SourceError(f"{path} does not exist")
        found = sorted(filter(Path.is_file, path.glob("*.c") if path.is_dir() else [path]))
        if not found or found[0].suffix != ".c":
            raise SourceError(f"{path} is no C file and holds none")
        for file in found:
            if not _PLAIN_NAME.fullmatch(file.name):
                raise SourceError(f"{file} has a name that `make` cannot take")
            if file.stat().st_size > MAX_SOURCE_BYTES:
                raise SourceError(f"{file} is larger than {MAX_SOURCE_BYTES:,} bytes")
            if not files.setdefault(file.name, file).samefile(file):
                raise SourceError(f"{file} and {files[file.name]} have the same name")
    return list(files.values())


def read_source(file: Path) -> Source:
    try:
        text, entry = decode_text(file.read_bytes()), saved_entry(file)
    except OSError as error:
        raise SourceError(f"cannot read {error.filename}: {error.strerror}") from None
    digest = hashlib.sha256(text.encode()).hexdigest()
    if not (entry and entry.inputs and entry.sha256 in (None, digest)):  # It may have been edited.
        return text, None
    return text, Inputs.from_json(entry.inputs, f"what the manifest gives {file}")
