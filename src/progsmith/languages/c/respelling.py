"""Gives one spelling to what C lets people write in many ways, and strips harmless extensions."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby

from progsmith.languages.c import words
from progsmith.languages.c.library import KEPT
from progsmith.languages.clike.brackets import closing, opening
from progsmith.languages.frontend.binding import Token
from progsmith.languages.frontend.hints import without_hints
from progsmith.toolchain.symbols import DeclaredName, Kind

_SYNONYMS: dict[Token, Sequence[Token]] = {
    "_Bool": ["bool"],
    "__FUNCTION__": ["__func__"],
    "__PRETTY_FUNCTION__": ["__func__"],
    "__thread": ["_Thread_local"],
    "__alignof__": ["_Alignof"],
    **{
        f"__{word}{tail}": [word]
        for word in ("const", "volatile", "restrict", "signed")
        for tail in ("", "__")
    },
    **{KEPT + name: [name] for name in words.HEADER_OF},
    **{f"__builtin_{name}": [name] for name in words.HEADER_OF},
    **dict.fromkeys("inline __inline __inline__ register auto _Noreturn __extension__".split(), ()),
}
_CONSTANTS = frozenset(KEPT + name for name in words.STANDARD_CONSTANTS)
_OPEN_ESCAPE = re.compile(r"""(?:\\x[\da-fA-F]+|\\\d\d?|\?)"$""")
_VOID_CASTS = re.compile(r"(?:\(*\(void\)\(*0\)*(?:,|$))+")
_TYPE_RANK = 5
_RANKS: dict[Token, int] = {
    **dict.fromkeys(words.TYPE_WORDS, _TYPE_RANK),
    **dict.fromkeys(words.STORAGE_CLASSES, 0),
    **{"const": 1, "volatile": 2, "_Atomic": 3, "restrict": 4},
}
_EMPTY_LOOP = ["do", "{", "}", "while", "(", "0", ")"]


def respelled(tokens: Sequence[Token], aliases: Mapping[Token, Sequence[Token]]) -> list[Token]:
    """Give tokens their one spelling. `aliases` maps the typedefs to replace to their types."""
    plain: list[Token] = []
    for token in without_hints(_with_named_constants(tokens)):
        plain += aliases.get(token) or _SYNONYMS.get(token, (token,))
    ordered: list[Token] = []
    for is_run, group in groupby(plain, is_specifier):
        run = list(group)
        ordered += _ordered(run) if is_run else run
    return ordered


def is_specifier(token: Token) -> bool:
    return (
        token.kind in (Kind.TYPEDEF, Kind.TAG)
        if isinstance(token, DeclaredName)
        else token in _RANKS
    )


def names_type(token: Token) -> bool:
    return is_specifier(token) and _RANKS.get(token, _TYPE_RANK) == _TYPE_RANK


def _with_named_constants(tokens: Sequence[Token]) -> list[Token]:
    kept: list[Token] = []
    index = 0
    while index < len(tokens):
        if tokens[index] in _CONSTANTS and kept[-1:] == ["("]:
            kept[-1] = tokens[index]
            index = closing(tokens, index - 1)
        else:
            kept.append(tokens[index])
        index += 1
    return kept


def _ordered(run: list[Token]) -> list[Token]:
    arithmetic = [token for token in run if token in words.ARITHMETIC_WORDS]
    others = dict.fromkeys(token for token in run if token not in words.ARITHMETIC_WORDS)
    types = [*(_arithmetic_type(arithmetic) if arithmetic else ()), *others]
    return sorted(types, key=lambda token: _RANKS.get(token, _TYPE_RANK))


def _arithmetic_type(written: Sequence[Token]) -> list[Token]:
    sign = "unsigned" if "unsigned" in written else "signed" if "char" in written else None
    size = [word for word in written if word in ("char", "short", "long")]
    real = [word for word in ("float", "double", "_Complex") if word in written]
    return [*([sign] if sign and sign in written else []), *([*size, *real] or ["int"])]


def with_plain_statements(body: Sequence[Token]) -> list[Token]:
    """Drop what macros leave behind, such as `((void)0);` and the brackets of `(a = b);`."""
    kept: list[Token] = []
    depth = start = 0
    for token in body:
        depth += (token == "(") - (token == ")")
        if token == ";" and depth == 0:
            if kept[-len(_EMPTY_LOOP) :] == _EMPTY_LOOP and kept[-8] in (";", "{", "}"):
                del kept[-len(_EMPTY_LOOP) :]
                start = len(kept)
                continue
            while kept[start : start + 1] == ["("] and closing(kept, start) == len(kept) - 1:
                kept[start:] = kept[start + 1 : -1]
            if _does_nothing(kept, start):
                del kept[start:]
                continue
        kept.append(token)
        if token in (";", "{", "}") and depth == 0:
            start = len(kept)
    return kept


def _does_nothing(tokens: Sequence[Token], start: int) -> bool:
    """Tell whether the statement from `start` on is empty, or only casts locals and 0 to void."""
    if start == len(tokens):
        if tokens[-1] != "}":
            return True
        return tokens[-2] == ";" and not _closes_record(tokens, start - 1)
    shape = "".join(
        "0" if isinstance(token, DeclaredName) and token.kind == Kind.LOCAL else str(token)
        for token in tokens[start:]
    )
    return bool(_VOID_CASTS.fullmatch(shape))


def _closes_record(tokens: Sequence[Token], brace: int) -> bool:
    start = opening(tokens, brace)
    return not words.TAG_KEYWORDS.isdisjoint(tokens[max(start - 2, 0) : start])


def with_joined_strings(tokens: Sequence[Token]) -> list[Token]:
    """Turn `"%" "l" "d"` into `"%ld"`, unless that would lengthen an escape."""
    kept: list[Token] = []
    for token in tokens:
        last = kept[-1] if kept else ""
        if (
            isinstance(token, str)
            and isinstance(last, str)
            and token[:1] == last[:1] == '"'
            and not _OPEN_ESCAPE.search(last)
        ):
            kept[-1] = last[:-1] + token[1:]
        else:
            kept.append(token)
    return kept
