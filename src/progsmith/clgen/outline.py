"""Where each field stands in a config's text, which protobuf's parsers do not tell."""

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
class Place:
    line: int
    start: int
    """An offset in the text."""


@dataclass
class _Scope:
    path: FieldPath
    seen: Counter[str] = field(default_factory=Counter)
    name: str = ""
    in_list: bool = False


def outline(text: str) -> dict[FieldPath, Place]:
    """For protobuf's text format and for JSON, valid or not."""
    tokens = [token for token in _TOKEN.finditer(text) if not token[0].startswith("#")]
    places: dict[FieldPath, Place] = {}
    scopes, current, line, position = [_Scope(())], FieldPath(), 1, 0
    for token, following in zip_longest(tokens, (token[0] for token in tokens[1:])):
        line, position = line + text.count("\n", position, token.start()), token.start()
        scope, lexeme = scopes[-1], token[0]
        is_name = following in (":", *_OPENING) and re.match(r'"?\w', lexeme) and not scope.in_list
        if is_name or (scope.in_list and lexeme not in (",", "]")):
            scope.name = snake_case(lexeme.strip('"')) if is_name else scope.name
            current = (*scope.path, numbered(scope.name, scope.seen[scope.name]))
            scope.seen[scope.name] += 1
            places[current] = Place(line, places[current].start if current in places else position)
        if lexeme in _OPENING and len(scopes) < _MAX_DEPTH:
            scopes.append(_Scope(current))
        elif lexeme in _CLOSING and len(scopes) > 1:
            scopes.pop()
        elif lexeme in ("[", "]"):
            scope.in_list = lexeme == "["
            scope.seen[scope.name] -= scope.in_list  # the first element takes the name's place
    return places


def bare_name(field: FieldPath) -> str:
    return field[-1].partition("[")[0]


def numbered(name: str, index: int) -> str:
    return f"{name}[{index}]" if index > 0 else name


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=\d)(?=[A-Z])", "_", name).lower()
