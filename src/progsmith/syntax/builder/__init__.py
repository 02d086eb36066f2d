"""Builds the syntax tree from libclang's. libclang may crash or hang, so call this in a worker.

The text's own macros are expanded, and the standard ones are kept by name. libclang does not tell
which lanes a swizzle in a macro's body selects, so preprocess such a text if it is to be printed.
"""

from collections.abc import Sequence

from progsmith.syntax.builder.statements import StatementBuilder
from progsmith.syntax.nodes import TranslationUnit
from progsmith.syntax.traversal import TooDeep, deep_recursion
from progsmith.toolchain.libclang import CompilerCrashed, ParsedText, on_large_stack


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
                return StatementBuilder(parsed).translation_unit()
        # clang gives up at the bracket that opens level 2,049.
        is_too_deep = error.is_fatal and text.startswith(("(", "[", "{"), error.offset)
        raise TooDeep if is_too_deep else DoesNotCompile(error.message)

    return on_large_stack(build)
