"""Reads and rewrites declarators, and the heads of functions."""

from collections import Counter
from collections.abc import Iterator, Sequence

from progsmith.languages.c.respelling import (
    is_specifier,
    names_type,
    with_joined_strings,
    with_plain_statements,
)
from progsmith.languages.clike.brackets import closing, opening, split_at
from progsmith.languages.frontend.binding import Token
from progsmith.toolchain.symbols import DeclaredName, Kind


def declarators(declaration: Sequence[Token]) -> Iterator[tuple[list[Token], list[Token]]]:
    """Yield each declarator of a declaration without its `;`, after the shared specifiers."""
    specifiers: list[Token] = []
    for token in declaration:
        is_typedef = isinstance(token, DeclaredName) and token.kind == Kind.TYPEDEF
        if not is_specifier(token) or (is_typedef and any(map(names_type, specifiers))):
            break
        specifiers.append(token)
    implied = [] if any(map(names_type, specifiers)) else ["int"]
    for declarator in split_at(",", declaration[len(specifiers) :]):
        yield [*specifiers, *implied], declarator


def name_in(declarator: Sequence[Token]) -> DeclaredName | None:
    return next((token for token in declarator if isinstance(token, DeclaredName)), None)


def without_parameters(tokens: Sequence[Token]) -> list[Token]:
    """Drop the names of a declaration's parameters, unless one gives the size of another."""
    names = Counter(t for t in tokens if isinstance(t, DeclaredName) and t.kind == Kind.LOCAL)
    needed = max(names.values(), default=0) > 1
    kept: list[Token] = []
    for token in tokens:
        if token == ")" and kept[-1:] == ["("]:
            kept.append("void")
        if needed or token not in names:
            kept.append(token)
    return _with_bare_name(kept)


def plain_definition(tokens: list[Token], function: DeclaredName) -> list[Token]:
    """Rewrite a function without linkage, and with a prototype even if its head was K&R's."""
    brace = opening(tokens, len(tokens) - 1)
    head = _with_bare_name([token for token in tokens[:brace] if token not in ("static", "extern")])
    if function not in head:  # its name was pasted together in a way that we cannot follow
        return tokens
    start = head.index(function) + 1
    if not any(map(names_type, head[:start])):
        head.insert(sum(map(is_specifier, head[:start])), "int")
        start += 1
    end = closing(head, start)
    written = head[start + 1 : end]
    if not any(map(names_type, written)):
        after = head[end + 1 :]
        types = after if after[-1:] == [";"] else []
        head[start + 1 :] = [*_parameters(written, types), ")", *([] if types else after)]
    return [*head, *with_joined_strings(with_plain_statements(tokens[brace:]))]


def _parameters(names: Sequence[Token], declarations: Sequence[Token]) -> list[Token]:
    """Turn K&R's list of names into a list of parameters."""
    declared = {
        name.name: [*specifiers, *declarator]
        for declaration in split_at(";", declarations)
        for specifiers, declarator in declarators(declaration)
        if (name := name_in(declarator))
    }
    parameters: list[Token] = []
    for token in names:
        spelling = token.name if isinstance(token, DeclaredName) else token
        parameters += [","] if token == "," else declared.get(spelling, ["int", token])
    return parameters or ["void"]


def _with_bare_name(head: list[Token]) -> list[Token]:
    """Turn `int (f)(int)`, by which headers keep macros off a name, into `int f(int)`."""
    for index, token in enumerate(head[1:-1], 1):
        is_function = isinstance(token, DeclaredName) and token.kind == Kind.FUNCTION
        if is_function and (head[index - 1], head[index + 1]) == ("(", ")"):
            return [*head[: index - 1], token, *head[index + 2 :]]
    return head
