"""The words of C."""

import re
from collections.abc import Sequence

from progsmith.languages.c import words as c_words
from progsmith.languages.clike import outline
from progsmith.languages.typed.dialects import libc
from progsmith.languages.typed.dialects.dialect import Prototype, TypedDialect
from progsmith.languages.typed.parser import groups, rules
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.features import Features
from progsmith.languages.typed.parser.words import Word

_QUALIFIERS = {
    **{w.ENTRY_LABEL: w.KERNEL, "typedef": w.TYPEDEF},
    **{"volatile": w.VOLATILE, "restrict": w.RESTRICT},
    **{"static": w.STORAGE | w.STATIC, "extern": w.STORAGE | w.EXTERN},
    **dict.fromkeys(("inline", "register", "auto", "_Noreturn", "_Thread_local"), w.STORAGE),
}
_UNMODELLED = ("_Alignas", "_Atomic", "_Complex", "_Generic", "_Static_assert", *libc.TAGS)
_KEYWORDS = {
    "const": Word(w.QUALIFIER, v.CONST),
    **{name: Word(w.QUALIFIER, traits=bits) for name, bits in _QUALIFIERS.items()},
    **{name: Word(w.TYPE, value) for name, value in libc.KEYWORD_TYPES.items()},
    **{name: Word(w.TYPE, value, traits=w.NAMED) for name, value in libc.TYPES.items()},
    **w.SIGN_WORDS,
    **w.TAG_WORDS,
    "__attribute__": Word(w.ATTRIBUTE),
    **dict.fromkeys(_UNMODELLED, Word(w.OPAQUE)),
    "...": Word(w.OPAQUE, traits=w.VARIADIC),
    w.SPELL_STRING: Word(w.LITERAL, v.STRING, is_spelling=True),
}
_ESCAPES = {"0": 0, "a": 7, "b": 8, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13}
_CHARACTER = re.compile(r"""'(?:([ -&(-\[\]-~])|\\([0abtnvfr'"\\]))'""")
# A conversion would need arguments to match, which the parser does not check.
_PLAIN_STRING = re.compile(r'"[ -$&-~]{0,24}"')
# `ll` is read as `l`, and a `long double` as a `double`.
_LONG_SUFFIX = re.compile(r"(?<=l)l|^(?=.*[.p]|[^x]*e)(.*)l$")


class _C(TypedDialect):
    features = Features(
        globals=True, prototypes=True, recursion=True, function_pointers=True,
        general_pointers=True, variadics=True, bit_fields=True, designators=True,
        flexible_arrays=True, multiword_types=True, enums=True, float_conditions=True,
        user_types=True, outer_counters=True, libc=True,
    )  # fmt: skip
    fixed = w.fixed_words({"_Alignof": rules.SIZE_OF}, _KEYWORDS, groups.C_LABELS)
    always = ("0", "1", "NULL", "malloc", '""')
    group_names, reserved = groups.C_LABELS, c_words.RESERVED

    def word_of(self, label: str) -> Word | None:
        if label in self.fixed:
            return self.fixed[label]
        if label in libc.VALUES:
            return Word(w.LITERAL, libc.VALUES[label], number=-1)
        if label in libc.FUNCTIONS:
            format_at = len(libc.FUNCTIONS[label]) - 2 if label in libc.VARIADIC else 0
            return Word(w.BUILTIN, traits=_traits(label), overloads=1, format_at=format_at)
        if _PLAIN_STRING.fullmatch(label):
            return Word(w.LITERAL, v.STRING, number=-1)
        return _character(label) or w.number_word(_LONG_SUFFIX.sub(r"\1", label.lower()))

    def signatures(self, name: str) -> Sequence[Prototype]:
        return [libc.FUNCTIONS[name]]

    def is_keyword(self, name: str) -> bool:
        return name in self.fixed or name in libc.VALUES

    def spelling_of(self, lexeme: str) -> str:
        if lexeme.startswith('"'):
            return w.SPELL_STRING
        return w.SPELL_NUMBER if lexeme.startswith("'") else super().spelling_of(lexeme)

    def with_entry(self, lexemes: Sequence[str], is_whole: bool) -> Sequence[str]:
        """Mark the last function of a program, or the unfinished one of a beginning."""
        closed = [*lexemes, *(() if is_whole else _ending(lexemes))]
        for function in outline.find_functions(closed)[-1:]:
            at = function.start
            if is_whole or (function.end > len(lexemes) and closed[at] != "static"):
                return [*lexemes[:at], w.ENTRY_LABEL, *lexemes[at:]]
        return lexemes


C = _C()


def _traits(name: str) -> int:
    return (
        (w.HAS_EFFECT | w.WRITES_FIRST_ONLY) * (name in libc.WITH_EFFECTS)
        | w.DOES_IO * (name in libc.IO)
        | w.VARIADIC * (name in libc.VARIADIC)
    )


def _character(text: str) -> Word | None:
    if not (match := _CHARACTER.fullmatch(text)):
        return None
    code = ord(match[1]) if match[1] else _ESCAPES.get(match[2], ord(match[2]))
    return Word(w.LITERAL, v.INT | v.FOLDS | v.ZERO * (code == 0), number=code)


def _ending(lexemes: Sequence[str]) -> list[str]:
    """Give the brackets that would make a function of what was begun, if it is one."""
    blocks = lexemes.count("{") - lexemes.count("}")
    parentheses = lexemes.count("(") - lexemes.count(")")
    return ["}"] * blocks if blocks > 0 else [*")" * parentheses, "{", "}"]
