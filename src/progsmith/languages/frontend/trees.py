"""Builds the trees of many programs, from as few translation units as their check takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from progsmith.languages.frontend.batching import Admit, as_written, compile_in_batches
from progsmith.languages.frontend.dialect import Dialect
from progsmith.languages.protocol import Problem
from progsmith.syntax.builder import build_parts
from progsmith.syntax.nodes import Span, TranslationUnit
from progsmith.toolchain.libclang import CompilerCrashed, Diagnostic, ParsedText


@dataclass(frozen=True)
class ParsedProgram:
    tree: TranslationUnit
    warnings: Sequence[Problem]


def parse_in_batches(
    texts: Sequence[str],
    warnings: Sequence[str],
    dialect: Dialect,
    admit: Admit,
    dialect_for: Callable[[str], Dialect],
) -> list[ParsedProgram | None]:
    """Parse each text that compiles, with these `-W` options. `dialect_for` serves one alone."""
    pragmas = "".join(f'#pragma clang diagnostic warning "{option}"\n' for option in warnings)

    def warning(plain: Dialect) -> Dialect:  # Other arguments would need other precompiled headers.
        return replace(plain, prelude=plain.prelude + pragmas, unsound=tuple(warnings))

    compiled = compile_in_batches(texts, warning(dialect), admit)
    units: dict[ParsedText, list[int]] = {}
    for number, result in compiled.items():
        if not result.failed:
            units.setdefault(result.parsed, []).append(number)
    programs: dict[int, ParsedProgram | None] = dict.fromkeys(compiled)
    for parsed, numbers in units.items():
        parts = [Span(compiled[n].start, compiled[n].start + len(texts[n])) for n in numbers]
        for number, tree in zip(numbers, build_parts(parsed, parts, as_written), strict=True):
            programs[number] = _program(tree, compiled[number].diagnostics, compiled[number].start)
    return [
        programs[number] if number in programs else _parse_alone(text, warning(dialect_for(text)))
        for number, text in enumerate(texts)
    ]


def _parse_alone(text: str, dialect: Dialect) -> ParsedProgram | None:
    try:
        parsed = dialect.parse(text + "\n")
    except CompilerCrashed:
        return None
    diagnostics, start = list(parsed.diagnostics(dialect.unsound)), len(dialect.prelude)
    if any(diagnostic.is_error for diagnostic in diagnostics):
        return None
    [tree] = build_parts(parsed, [Span(start, start + len(text))], str)
    return _program(tree, diagnostics, start)


def _program(
    tree: TranslationUnit | None, warnings: Sequence[Diagnostic], start: int
) -> ParsedProgram | None:
    problems = [Problem(w.offset - start, as_written(w.message), compiles=True) for w in warnings]
    return ParsedProgram(tree, problems) if tree else None
