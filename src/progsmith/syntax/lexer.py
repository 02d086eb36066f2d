"""The lexer for C's syntax. It accepts any text, valid or not.

`lex` gives what a parser reads. `scan` also gives the white space, comments and directives, for
code that rewrites a text in place. Code that only searches a text builds on the public patterns.
"""

import re
from collections.abc import Iterator

COMMENT = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
STRING = r'"(?:[^"\\\n]|\\(?s:.))*+"'
CHARACTER = r"'(?:[^'\\\n]|\\(?s:.))++'"
RAW_STRING = r'R"(?P<delimiter>[^\s()\\]{0,16})\((?P<raw>(?s:.*?))(?:\)(?P=delimiter)"|\Z)'

_ENCODING = r"(?:u8|[uUL])?"
_NAME = r"(?:[^\W\d]|\$)[\w$]*"
_PUNCTUATOR = r"\.\.\.|<<=|>>=|->|\+\+|--|<<|>>|&&|\|\||[-+*/%&|^<>=!]=|\S"
_SKIPPED = rf"(?:\s+|{COMMENT}|\#[^\n]*)*+"

_C_LITERAL = rf"{_ENCODING}(?:{STRING}|{CHARACTER})"
_C_NUMBER = r"\.?\d(?:[eEpP][-+]|[\w.])*"
_C = re.compile(rf"{_SKIPPED}({_C_LITERAL}|{_NAME}|{_C_NUMBER}|{_PUNCTUATOR})?")

# C++ adds raw strings, suffixes on literals, digit separators and three punctuators.
_CPP_LITERAL = rf"{_ENCODING}(?:{RAW_STRING}|{STRING}|{CHARACTER})"
_CPP_NUMBER = r"\.?\d(?:[eEpP][-+]|'\w|[\w.])*"
_CPP = re.compile(
    rf"{_SKIPPED}({_CPP_LITERAL}\w*|{_NAME}|{_CPP_NUMBER}|->\*|\.\*|::|{_PUNCTUATOR})?"
)

_JAVA_TEXT_BLOCK = r'"""[ \t]*\n(?s:[^\\]|\\.)*?(?:"""|\Z)'
_LOSSLESS = re.compile(
    rf"(?P<space>\s+)|(?P<comment>{COMMENT})|(?P<literal>{_JAVA_TEXT_BLOCK}|{_CPP_LITERAL})"
    rf"|(?P<name>{_NAME})|(?P<number>{_CPP_NUMBER})|(?P<splice>\\[ \t]*\n)"
    r"|(?P<sign>->|::|\.\.\.|\S)"
)


def lex(text: str, *, cpp: bool = False) -> list[str]:
    """Return the lexemes of a text, without white space, comments and directives."""
    if cpp:
        return lex_with_offsets(text, cpp=True)[0]
    return [lexeme for lexeme in _C.findall(text) if lexeme]


def lex_with_offsets(text: str, *, cpp: bool = False) -> tuple[list[str], list[int]]:
    """Return the lexemes, and the character offset at which each starts."""
    matches = [match for match in (_CPP if cpp else _C).finditer(text) if match[1]]
    return [match[1] for match in matches], [match.start(1) for match in matches]


def is_name(lexeme: str) -> bool:
    """Tell whether a lexeme is an identifier or a keyword."""
    return (lexeme[0].isalpha() or lexeme[0] in "_$") and lexeme[-1] not in "\"'"


def scan(text: str) -> Iterator[re.Match[str]]:
    """Split C, C++ or Java into tokens that join up to the same text.

    A token's `lastgroup` is its kind: space, comment, literal, name, number, splice or sign.
    Operators other than `->`, `::` and `...` come one character at a time.
    """
    return _LOSSLESS.finditer(text)


def scan_with_directives(text: str) -> Iterator[tuple[re.Match[str], bool]]:
    """Yield each token of `scan`, and whether it is in a directive. A final line break is not."""
    in_directive = False
    for token in scan(text):
        if token[0] == "#":
            in_directive = True
        elif token.lastgroup == "space" and "\n" in token[0]:
            in_directive = False
        yield token, in_directive
