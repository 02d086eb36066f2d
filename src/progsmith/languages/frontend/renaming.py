"""Gives each declared thing of a program its normal name."""

import re
from collections.abc import Container, Sequence

from progsmith.languages.clike.names import Namer, Role
from progsmith.languages.frontend.binding import Token
from progsmith.toolchain.symbols import Kind

_NORMAL_NAME = re.compile(r"[a-z]{1,2}|[A-HJ-Z]|[A-Z]{2}|[GTELm][a-z]{1,2}")
_ROLES = {
    Kind.FUNCTION: Role.FUNCTION,
    Kind.GLOBAL: Role.GLOBAL,
    Kind.LOCAL: Role.VARIABLE,
    Kind.TYPEDEF: Role.TYPE,
    Kind.TAG: Role.TYPE,
    Kind.FIELD: Role.FIELD,
    Kind.ENUMERATOR: Role.ENUMERATOR,
    Kind.LABEL: Role.LABEL,
}


def is_normal_name(name: str) -> bool:
    """Tell whether a name is early in one of the series, where no standard header has any."""
    return bool(_NORMAL_NAME.fullmatch(name)) and name not in ("jn", "yn")


def renamed(tokens: Sequence[Token], reserved: Container[str]) -> list[str]:
    namer = Namer(reserved)
    names = {
        token: token if isinstance(token, str) else namer.fresh(_ROLES[token.kind])
        for token in dict.fromkeys(tokens)
    }
    return [names[token] for token in tokens]


def own_names(tokens: Sequence[Token]) -> list[str]:
    """Keep the names. A tag that the source left without one gets a normal name."""
    namer = Namer({token if isinstance(token, str) else token.name for token in tokens})
    names = {
        token: token if isinstance(token, str) else token.name or namer.fresh(Role.TYPE)
        for token in dict.fromkeys(tokens)
    }
    return [names[token] for token in tokens]
