"""Spells C functions as OpenCL helpers, so that one vocabulary serves both."""

import re

from loops import single

from progsmith.corpus.cuda.spelling import respelled
from progsmith.syntax.lexer import lex

_RESPELLED = {
    r"\blong (?:long|int)\b": "long",
    r"\bsigned (?=char)": "",
    r"\bunsigned (?=char|short|int|long)": "u",
    r"\bunsigned\b": "uint",
}


def as_helpers(program: str) -> str:
    """Give a program of the C corpus in single precision. It need not compile."""
    code = re.sub(r"(?m)^#.*\n|^(?![ }]).*\);\n", "", program)  # headers and prototypes
    text = " ".join(map(single, respelled(lex(code), ())))
    for pattern, replacement in _RESPELLED.items():
        text = re.sub(pattern, replacement, text)
    return text
