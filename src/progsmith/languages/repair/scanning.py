"""Scans source that is not preprocessed, and may be damaged, for the names in it."""

import re

from progsmith.languages.opencl.words import KEYWORDS, TYPE_NAMES
from progsmith.syntax.lexer import COMMENT, STRING

NAME = re.compile(r"(?<![\w$])[A-Za-z_$][\w$]*")
MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(?:\\\n|[^\n])*", re.MULTILINE)

_BUILT_IN = KEYWORDS | TYPE_NAMES
_NOT_CODE = re.compile(rf"{COMMENT}|{STRING}?|'\\?.'", re.DOTALL)  # A string may lack its end.
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.MULTILINE)
_ATTRIBUTE = re.compile(r"\b__attribute(?:__)?\s*+\(\((?:[^()]|\([^()]*+\))*+\)\)")
_PARENTHESES = re.compile(r"\((?:[^()]|\([^()]*+\))*+\)")
_BRACE = re.compile(r"([{}])")
DECLARED = re.compile(
    r"(?:\b(?!return\b|else\b)\w++(?:[ \t]|\*++ | \*++(?! ))|\})\s*+(\w++)\s*+[=;,[{()]"
)
_LOCAL = re.compile(
    r"\b(?!return\b|else\b|do\b)\w++(?:[ \t]|\*++ | \*++(?! ))\s*+(\w++)\s*+[=;,[{()]"
)
_CALL = re.compile(r"\b(\w++)\s*+\(")
_MEMBER = re.compile(r"(?:(?<![.\d])\.|->)\s*+\w++")
_FUNCTION = re.compile(r"\b(?!__attribute)(\w++)\s*+\((?:[^()]|\([^()]*+\))*+\)\s*+$")
_PROTOTYPE = re.compile(r"^(?:\w++[ \t*]++){1,8}(\w++)\s*+\([^(){};]*+\)\s*+;", re.MULTILINE)
_VARIABLE_OR_TYPE = re.compile(r"\b(\w++)\s*+(?:\[[^][]*+\]\s*+)*+(?:=[^;,]*+|[;,]|\Z)")
_ENUM = re.compile(r"\benum\b[\w\s]{0,100}+\{([^{}]*+)")
_TAG = re.compile(r"\b(?:struct|union|enum)\s++(\w++)\s*+\{")
_POINTER_TO_FUNCTION = re.compile(r"\btypedef\b[\w\s*]{1,200}+\([\w\s]{0,50}+\*\s*+(\w++)\s*+\)")
_SCOPE = re.compile(r"\bextern\s++\{")
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")


def code_of(text: str) -> str:
    """Remove comments and strings, and leave each line where it was."""
    return _NOT_CODE.sub(lambda found: "\n" * found[0].count("\n") or " ", text)


def words_of(name: str) -> list[str]:
    """Split a name into lower-case words: `srcT` into `src` and `t`."""
    return [word.lower() for word in _WORD.findall(name)]


def defined_names(text: str) -> set[str]:
    """Return the macros, types, constants and helper functions that a file offers to others."""
    code = code_of(text)
    names = set(MACRO.findall(code))
    code = _SCOPE.sub(";", _DIRECTIVE.sub("", code))
    names.update(_TAG.findall(code), _POINTER_TO_FUNCTION.findall(code))
    for body in _ENUM.findall(code):
        names.update(found[0] for part in body.split(",") if (found := NAME.search(part)))
    depth = 0
    for part in _BRACE.split(code):
        if part in ("{", "}"):
            depth = max(depth + (1 if part == "{" else -1), 0)
        elif depth == 0:
            head = _ATTRIBUTE.sub(" ", part.rpartition(";")[2])
            if not re.search(r"\b(?:__)?kernel\b", head):
                names.update(_FUNCTION.findall(head))
            names.update(_VARIABLE_OR_TYPE.findall(_declarators(part)))
    return names - _BUILT_IN


def bodiless_functions(text: str) -> set[str]:
    """Return the functions that the text declares at the start of a line, and does not define."""
    declared = set(_PROTOTYPE.findall(text))
    return declared and declared - defined_names(text)


def declared_names(text: str) -> set[str]:
    """Return the names that the text seems to declare, in any scope."""
    return defined_names(text) | _inner_names(code_of(text))


def undeclared_names(text: str) -> set[str]:
    """Return the names that a function or declaration uses, not as members, and cannot see."""
    code, lacked = code_of(text), set[str]()
    start = depth = 0
    for brace in _BRACE.finditer(f"{code}}}"):
        depth = max(depth + (1 if brace[0] == "{" else -1), 0)
        if not depth or brace.end() > len(code):
            part, start = code[start : brace.end()], brace.end()
            lacked |= set(NAME.findall(_MEMBER.sub(" ", part))) - _inner_names(part)
    return lacked - _BUILT_IN - defined_names(text)


def _inner_names(code: str) -> set[str]:
    """Return the names that look like locals. In `a* B;`, the capitals suggest a product."""
    return {name for name in _LOCAL.findall(_DIRECTIVE.sub("", code)) if not name.isupper()}


def called_names(text: str) -> set[str]:
    return set(_CALL.findall(code_of(text)))


def _declarators(text: str) -> str:
    """Remove the attributes of declarations, and all that is inside their parentheses."""
    return _PARENTHESES.sub("()", _ATTRIBUTE.sub(" ", text))
