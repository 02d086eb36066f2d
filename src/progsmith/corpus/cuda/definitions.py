"""Cuts preprocessed CUDA into its definitions at file scope, without understanding host code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from progsmith.languages.clike.brackets import closing, split_at
from progsmith.syntax.lexer import is_name

_TAGS = ("struct", "union", "enum", "class")
_ATTRIBUTES = ("__launch_bounds__", "__attribute__", "__align__", "alignas", "__declspec")
_ANGLES = {"<": 1, ">": -1, ">>": -2}


@dataclass(frozen=True)
class Definition:
    """A function, a type or a variable. Namespaces are forgotten."""

    names: Sequence[str]
    lexemes: Sequence[str]
    template: Sequence[Sequence[str]]
    """The template's parameters."""
    position: int
    """The index in the file of one of its lexemes."""
    is_function: bool


def definitions(lexemes: Sequence[str]) -> Iterator[Definition]:
    index = 0
    head: list[str] = []
    template: list[list[str]] = []
    while index < len(lexemes):
        word, end = lexemes[index], index
        opens_scope = word == "{" and ("namespace" in head or head[-1:] == ['"C"'])
        is_function = word == "{" and "(" in head and "=" not in head[: head.index("(")]
        if word == "template":
            end = closing_angle(lexemes, index + 1)
            head, template = [], list(split_at(",", lexemes[index + 2 : end]))
        elif word in _ATTRIBUTES:
            end = closing(lexemes, index + 1)
        elif opens_scope or word == "}":
            head, template = [], []
        else:
            end = closing(lexemes, index)
            head += lexemes[index : end + 1]
            if is_function or word == ";":
                if names := _names(head, is_function):
                    yield Definition(names, head, template, index, is_function)
                head, template = [], []
        index = end + 1


def closing_angle(lexemes: Sequence[str], opening: int) -> int:
    """Return the index of the `>` that matches the `<` at `opening`, or else the last index."""
    depth = 0
    for index in range(opening, len(lexemes)):
        depth += _ANGLES.get(lexemes[index], 0)
        if depth <= 0:
            return index
    return len(lexemes) - 1


def declared_name(declaration: Sequence[str]) -> str:
    """Return the name that a parameter, a variable or a typedef declares."""
    name, index = "", 0
    while index < len(declaration) and declaration[index] not in ("=", "[", "(", ";"):
        name = declaration[index] if is_name(declaration[index]) else name
        index = closing(declaration, index) + 1
    return name


def _names(lexemes: Sequence[str], is_function: bool) -> list[str]:
    if is_function:
        return [] if "operator" in lexemes else [declared_name(lexemes)]
    if "{" in lexemes and any(tag in lexemes[:2] for tag in _TAGS):
        body = lexemes.index("{")
        end = closing(lexemes, body)
        members = split_at(",", lexemes[body + 1 : end]) if "enum" in lexemes[:2] else ()
        around = [declared_name(lexemes[:body]), declared_name(lexemes[end + 1 :])]
        return [n for n in (*around, *(m[0] for m in members)) if n and n not in _TAGS]
    is_data = {"const", "constexpr", "__constant__", "__device__"}.intersection(lexemes)
    is_prototype = "(" in lexemes and "=" not in lexemes[: lexemes.index("(")]
    is_alias = lexemes[0] == "typedef" or (lexemes[0] == "using" and "=" in lexemes)
    return [declared_name(lexemes)] if is_alias or (is_data and not is_prototype) else []
