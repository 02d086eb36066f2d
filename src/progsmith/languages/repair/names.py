"""A quick look at the names in source that is not preprocessed, and may be damaged."""

import re

from progsmith.languages.opencl.words import KEYWORDS, TYPE_NAMES

NAME = re.compile(r"(?<![\w$])[A-Za-z_$][\w$]*")
MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(?:\\\n|[^\n])*", re.MULTILINE)

_BUILT_IN = KEYWORDS | TYPE_NAMES
_NOT_CODE = re.compile(r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"?|'\\?.'""", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.MULTILINE)
_BRACE = re.compile(r"([{}])")
DECLARED = re.compile(
    r"(?:\b(?!return\b|else\b)\w++(?:[ \t]|\*++ | \*++(?! ))|\})\s*+(\w++)\s*+[=;,[{()]"
)
_FUNCTION = re.compile(r"\b(?!__attribute)(\w++)\s*+\([^()]*+\)\s*+$")
_PROTOTYPE = re.compile(r"^(?:\w++[ \t*]++){1,8}(\w++)\s*+\([^(){};]*+\)\s*+;", re.MULTILINE)
_VARIABLE_OR_TYPE = re.compile(r"\b(\w++)\s*+(?:\[[^][]*+\]\s*+)*+(?:=[^;]*+|;|\Z)")
_ENUM = re.compile(r"\benum\b[\w\s]{0,100}+\{([^{}]*+)")
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")


def code_of(text: str) -> str:
    """The text without comments and strings, each line where it was."""
    return _NOT_CODE.sub(lambda found: "\n" * found[0].count("\n") or " ", text)


def words_of(name: str) -> list[str]:
    """In lower case: `srcT` has `src` and `t`, and `TO_FLOAT4` has `to` and `float4`."""
    return [word.lower() for word in _WORD.findall(name)]


def defined_names(text: str) -> set[str]:
    """The macros, types, constants and helper functions that a file offers to other files."""
    code = code_of(text)
    names = set(MACRO.findall(code))
    code = _DIRECTIVE.sub("", code)
    for body in _ENUM.findall(code):
        names.update(found[0] for part in body.split(",") if (found := NAME.search(part)))
    depth = 0
    for part in _BRACE.split(code):
        if part in ("{", "}"):
            depth = max(depth + (1 if part == "{" else -1), 0)
        elif depth == 0:
            head = part.rpartition(";")[2]
            if not re.search(r"\b(?:__)?kernel\b", head):
                names.update(_FUNCTION.findall(head))
            names.update(_VARIABLE_OR_TYPE.findall(part))
    return names - _BUILT_IN


def bodiless_functions(text: str) -> set[str]:
    """Those that the text declares at the start of a line, and does not define."""
    declared = set(_PROTOTYPE.findall(text))
    return declared and declared - defined_names(text)


def used_and_declared(text: str) -> tuple[set[str], set[str]]:
    """The names that are used, and those that seem to be declared here, in any scope."""
    code = code_of(text)
    return set(NAME.findall(code)) - _BUILT_IN, {*MACRO.findall(code), *DECLARED.findall(code)}
