"""Finds where each field stands in a config's text, which protobuf's parsers do not tell."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest

FieldPath = tuple[str, ...]
"""Field names in snake case. A name's later occurrences are `name[1]`, `name[2]`, ..."""

_TOKEN = re.compile(r"""#[^\n]*|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?|[\w.+-]+|\S""")
_OPENING, _CLOSING = ("{", "<"), ("}", ">")
_MAX_DEPTH = 100


@dataclass(frozen=True)
class TextPosition:
    line: int
    offset: int


@dataclass
class _Scope:
    path: FieldPath
    seen: Counter[str] = field(default_factory=Counter)
    name: str = ""
    in_list: bool = False


def field_positions(text: str) -> dict[FieldPath, TextPosition]:
    """Locate the fields in protobuf's text format or in JSON, whether or not it is valid."""
    tokens = [token for token in _TOKEN.finditer(text) if not token[0].startswith("#")]
    positions: dict[FieldPath, TextPosition] = {}
    scopes, current, line, offset = [_Scope(())], FieldPath(), 1, 0
    for token, following in zip_longest(tokens, (token[0] for token in tokens[1:])):
        line, offset = line + text.count("\n", offset, token.start()), token.start()
        scope, lexeme = scopes[-1], token[0]
        is_name = following in (":", *_OPENING) and re.match(r'"?\w', lexeme) and not scope.in_list
        if is_name or (scope.in_list and lexeme not in (",", "]")):
            scope.name = snake_case(lexeme.strip('"')) if is_name else scope.name
            current = (*scope.path, numbered(scope.name, scope.seen[scope.name]))
            scope.seen[scope.name] += 1
            start = positions[current].offset if current in positions else offset
            positions[current] = TextPosition(line, start)
        if lexeme in _OPENING and len(scopes) < _MAX_DEPTH:
            scopes.append(_Scope(current))
        elif lexeme in _CLOSING and len(scopes) > 1:
            scopes.pop()
        elif lexeme in ("[", "]"):
            scope.in_list = lexeme == "["
            scope.seen[scope.name] -= scope.in_list  # the first element takes the name's place
    return positions


def bare_name(field: FieldPath) -> str:
    return field[-1].partition("[")[0]


def numbered(name: str, index: int) -> str:
    return f"{name}[{index}]" if index > 0 else name


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=\d)(?=[A-Z])", "_", name).lower()
