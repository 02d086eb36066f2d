"""Builds the syntax tree from libclang's. libclang may crash or hang, so call this in a worker.

The text's own macros are expanded, and the standard ones are kept by name. libclang does not tell
which lanes a swizzle in a macro's body selects, so preprocess such a text if it is to be printed.
"""

from collections.abc import Callable, Sequence

from progsmith.syntax.builder.statements import StatementBuilder
from progsmith.syntax.nodes import Span, TranslationUnit
from progsmith.syntax.traversal import TooDeep, deep_recursion
from progsmith.toolchain.libclang import (
    CompilerCrashed,
    ParsedText,
    is_in_main_file,
    on_large_stack,
)


class DoesNotCompile(Exception):
    """The message is the compiler's first error."""


def parse(text: str, arguments: Sequence[str]) -> TranslationUnit:
    """Compile a text with these arguments for clang, and return its tree.

    It raises DoesNotCompile or TooDeep.
    """

    def build() -> TranslationUnit:
        try:
            parsed = ParsedText(text, arguments)
        except CompilerCrashed:
            raise DoesNotCompile("libclang crashed") from None
        if not (error := parsed.first_error()):
            with deep_recursion():
                return StatementBuilder(parsed).translation_unit(
                    parsed.declarations(), Span(0, len(text))
                )
        # clang gives up at the bracket that opens level 2,049.
        is_too_deep = error.is_fatal and text.startswith(("(", "[", "{"), error.offset)
        raise TooDeep if is_too_deep else DoesNotCompile(error.message)

    return on_large_stack(build)


def build_parts(
    parsed: ParsedText, parts: Sequence[Span], as_written: Callable[[str], str]
) -> list[TranslationUnit | None]:
    """Give the tree of each of several programs that were compiled as one text, without errors.

    Spans count from the start of a program. One that is too deep has no tree. `as_written` undoes
    any renaming that kept the programs apart.
    """
    builder, declarations = StatementBuilder(parsed, as_written), parsed.declarations()
    placed = [(parsed.position(c), c) for c in declarations if is_in_main_file(c)]

    def build(part: Span) -> TranslationUnit | None:
        own = [cursor for offset, cursor in placed if part.start <= offset < part.end]
        try:
            return builder.translation_unit(own, part)
        except TooDeep:
            return None

    with deep_recursion():
        return on_large_stack(lambda: [build(part) for part in parts])
