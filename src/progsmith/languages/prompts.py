"""Removes a prompt's directives and comments, since programs have none and a model saw none."""

import re
from collections import Counter
from collections.abc import Iterator
from importlib import import_module

from progsmith.config import CorpusSettings
from progsmith.errors import SamplingError
from progsmith.languages import is_text
from progsmith.languages.protocol import Language, Unit
from progsmith.syntax.lexer import CHARACTER, COMMENT, STRING

_DIALECTS = {"opencl": ("opencl", "OPENCL"), "c": ("c", "MINED_C"), "c++": ("cpp", "CPP")}
_DIRECTIVE = r"\#[ \t]*(?P<name>\w*)(?:\\\r?\n|/\*(?s:.*?)\*/|[^\n])*"
_PIECE = re.compile(rf"{STRING}|{CHARACTER}|(?P<comment>{COMMENT})|(?P<directive>{_DIRECTIVE})")
_EXPANDED = "define undef if ifdef ifndef elif elifdef elifndef else endif error".split()
_MACRO = re.compile(r"#[ \t]*define[ \t]+(\w+)")
_SHOWN = 60


def expand_prompt(language: Language, prompt: str, settings: CorpusSettings) -> str:
    """Expand a prompt's macros and conditions, and drop its comments and other directives."""
    if is_text(language.name):
        return prompt
    text = _PIECE.sub(lambda piece: _blank(piece) if _is_left_out(piece) else piece[0], prompt)
    text = text.removeprefix("\ufeff")  # as from `--prompt "$(cat FILE)"`
    if language.name in _DIALECTS and any(piece["directive"] for piece in _PIECE.finditer(text)):
        # A model of characters goes on differently after a space.
        text = _preprocessed(language, text, settings).rstrip() + text[len(text.rstrip()) :]
    return text if text == prompt else re.sub(r"\n\s*\n", "\n\n", text).lstrip()


def lost_from_prompt(language: Language, prompt: str) -> Iterator[str]:
    """Yield a remark on each part of a prompt that will leave no trace in the programs."""
    if is_text(language.name):
        return
    # C's `#include` lines and OpenCL's pragma for `half` come back when a program needs them.
    restored = language.format(prompt).split("\n") if language.name in _DIALECTS else ()
    words = Counter(re.findall(r"\w+", prompt))
    for piece in _PIECE.finditer(prompt):
        if piece["comment"]:
            reason = "programs have no comments"
        elif piece["name"] == "include":
            reason = "no header is read, and programs include only the standard ones that they use"
        elif _is_left_out(piece):
            reason = "programs have no such directives"
        elif (macro := _MACRO.match(piece[0])) and words[macro[1]] == 1:
            reason = "only the prompt itself can use a macro"
        else:
            continue
        if piece[0].strip() not in restored:
            line, start = prompt.count("\n", 0, piece.start()) + 1, piece[0].splitlines()[0]
            yield f"line {line} of the prompt, `{start[:_SHOWN]}`, is left out: {reason}"


def _is_left_out(piece: re.Match[str]) -> bool:
    return bool(piece["comment"] or (piece["directive"] and piece["name"] not in _EXPANDED))


def _blank(piece: re.Match[str]) -> str:
    return "\n" * piece[0].count("\n") or " "


def _preprocessed(language: Language, text: str, settings: CorpusSettings) -> str:
    from progsmith.languages.frontend.preprocessing import expand
    from progsmith.languages.frontend.rejecting import Rejected

    package, name = _DIALECTS[language.name]
    dialect = getattr(import_module(f"progsmith.languages.{package}.compiler"), name)
    try:
        return expand(Unit("prompt", text + "\n"), settings, dialect).text
    except Rejected as rejected:
        detail = rejected.rejection.detail.replace("prompt:", "line ", 1)
        raise SamplingError(f"the prompt cannot be preprocessed: {detail}") from None
