"""Turns source text into HTML. Only here is markup made outside the templates."""

import re
import time
from collections.abc import Iterator
from functools import cache
from itertools import groupby

from markupsafe import Markup, escape
from pygments.lexer import Lexer, include
from pygments.lexers import TextLexer, get_lexer_by_name, get_lexer_for_filename
from pygments.lexers.c_cpp import CFamilyLexer
from pygments.token import Comment, Keyword, Name, Number, Punctuation, String
from pygments.util import ClassNotFound

_CLASSES = (
    (Comment.Preproc, "keyword"),
    (Comment, "comment"),
    (Keyword.Type, "type"),
    (Keyword, "keyword"),
    (String, "string"),
    (Number, "number"),
    (Name.Function, "function"),
)
_OPENCL_WORDS = re.compile(
    r"(?P<keyword>(?:__)?(?:kernel|global|local|constant|private|(?:read|write)_only))"
    r"|(?P<type>(?:u?(?:char|short|int|long)|float|double|half)(?:[2348]|16)?|image\w+_t|sampler_t)"
)
# The lexers take quadratic time on some long lines, and people cannot read those anyway.
_LONG_LINE = re.compile(r"^.{2000}", re.MULTILINE)
_SECONDS_PER_CHARACTER, _LEAST_SECONDS = 2e-5, 0.02


def highlight(text: str, language: str, coloured: int, query: str = "") -> Markup:
    """Escape the text, colour its first `coloured` characters, and mark each `query`.

    No element runs past the end of a line.
    """
    if long_line := _LONG_LINE.search(text, 0, coloured):
        coloured = long_line.start()
    matches = re.finditer(re.escape(query), text, re.IGNORECASE) if query else ()
    marked = {at for match in matches for at in range(*match.span())}
    html, at = [], 0
    for name, piece in [*_pieces(text[:coloured], language), ("", text[coloured:])]:
        for part in re.findall(r"[^\n]+|\n", piece):
            inner = _marked(part, at, marked) if marked else escape(part)
            coloured_part = f'<span class="{name}">{inner}</span>' if name else inner
            html.append(part if part == "\n" else coloured_part)
            at += len(part)
    return Markup("".join(html))


def _marked(piece: str, start: int, marked: set[int]) -> str:
    html = []
    for is_marked, run in groupby(enumerate(piece, start), key=lambda char: char[0] in marked):
        escaped = escape("".join(char for _, char in run))
        html.append(f"<mark>{escaped}</mark>" if is_marked else escaped)
    return "".join(html)


def _pieces(text: str, language: str) -> Iterator[tuple[str, str]]:
    """Yield each piece after its CSS class, cut from the text itself whatever a lexer says."""
    done, lexer = 0, _lexer(language)
    deadline = time.thread_time() + _LEAST_SECONDS + _SECONDS_PER_CHARACTER * len(text)
    for start, kind, word in lexer.get_tokens_unprocessed(text + "\n"):
        if time.thread_time() > deadline:  # A raw model's noise can be very slow to lex.
            break
        own = _OPENCL_WORDS.fullmatch(word) if language == "opencl" and kind in Name else None
        name = own.lastgroup if own else _class_of(kind)
        if name and start >= done and text.startswith(word.rstrip("\n"), start):
            end = start + len(word)
            yield from (("", text[done:start]), (name, text[start:end]))
            done = end
    yield "", text[done:]


@cache
def _class_of(kind: tuple[str, ...]) -> str:
    return next((name for family, name in _CLASSES if kind in family), "")


@cache
def _lexer(language: str) -> Lexer:
    """`language` is a name, or ends in a suffix as `text.py` does."""
    try:
        if "." in language:
            lexer = get_lexer_for_filename(language)
        else:
            lexer = get_lexer_by_name("c" if language == "opencl" else language)
    except ClassNotFound:
        return TextLexer()
    if not isinstance(lexer, CFamilyLexer):
        return lexer
    # Without the search for function heads, where one match can take minutes on a run of words.
    root = [include("whitespace"), include("statements"), (r"[;{}]", Punctuation)]
    return type("FlatLexer", (type(lexer),), {"tokens": {"root": root}})()
