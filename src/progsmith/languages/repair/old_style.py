"""Reads old-style (K&R) function definitions, whose parameters are declared before the body."""

from collections.abc import Sequence

from progsmith.languages.clike.brackets import split_at
from progsmith.syntax.lexer import is_name


def body_after(lexemes: Sequence[str], opening: int, close: int) -> int:
    """Find the body, if the parentheses hold an old-style list of names; or else return -1."""
    listed = lexemes[opening + 1 : close]
    names, start = set(listed[::2]), close + 1
    if {*listed[1::2]} - {","} or not all(map(is_name, [*names, *lexemes[start : start + 1]])):
        return -1
    for _ in names:
        ends = (at for at in range(start, len(lexemes) - 1) if lexemes[at] in (";", "{", "}"))
        end = next(ends, start - 1)
        if lexemes[end] != ";" or names.isdisjoint(lexemes[start:end]):
            break
        if lexemes[start := end + 1] == "{":
            return start
    return -1


def with_types(listed: Sequence[str], declarations: Sequence[str]) -> list[str]:
    """Turn the list of names and their declarations into a prototype's parameters."""
    declared: dict[str, list[str]] = {}
    for declaration in split_at(";", declarations):
        ends = (at for at, word in enumerate(declaration) if word in listed or not is_name(word))
        specifiers = declaration[: next(ends, 0)]
        for declarator in split_at(",", declaration[len(specifiers) :]):
            for name in {*listed[::2]}.intersection(declarator):
                declared[name] = [*specifiers, *declarator]
    parameters = ([word] if word == "," else declared.get(word, ["int", word]) for word in listed)
    return [word for parameter in parameters for word in parameter]
