"""Writes the program of each function of a file, with only what that function needs."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from progsmith.languages.c.respelling import with_joined_strings
from progsmith.languages.clike.names import Namer, Role
from progsmith.languages.cpp import tree as trees
from progsmith.languages.cpp.binding import Bindings
from progsmith.languages.cpp.compiler import CPP, STRICT_CPP
from progsmith.languages.cpp.slicing import Part, Slice
from progsmith.languages.cpp.tree import Decl, DeclTree, Definition
from progsmith.languages.cpp.words import nonstandard_names
from progsmith.languages.frontend.binding import Item, Token
from progsmith.languages.frontend.hints import without_hints
from progsmith.languages.frontend.rejecting import Rejected
from progsmith.languages.frontend.renaming import own_names, renamed
from progsmith.toolchain.symbols import DeclaredName, Kind

_DROPPED = frozenset(
    """inline __inline __inline__ register override final __extension__ __restrict
    __restrict__""".split()
)
_SYNONYMS: dict[Token, Token] = {"__FUNCTION__": "__func__", "__PRETTY_FUNCTION__": "__func__"}


def normaliser(items: Sequence[Item], normalises: bool = True) -> Callable[[Item], str]:
    bindings_of = cache(Bindings)

    def write(item: Item) -> str:
        assert isinstance(item, Definition)
        bindings = bindings_of(item.tree)
        text = _text(item, bindings, normalises, generous=False)
        if any(STRICT_CPP.parse(text + "\n").diagnostics()):
            return _text(item, bindings, normalises, generous=True)
        return text

    return write


def _text(entry: Definition, bindings: Bindings, normalises: bool, *, generous: bool) -> str:
    tokens: list[Token] = []
    local_names: dict[Token, Token] = {}
    parts = Slice(entry.node, entry.tree, bindings, generous=generous).declarations()
    for node, pieces in parts:
        part = _respelled(node, list(_flattened(pieces, entry.tree, bindings)))
        local_names |= _named_locals(part)
        tokens += part
    if foreign := nonstandard_names(tokens):
        raise Rejected("a compiler extension, or a name from outside the ISO library", foreign[0])
    if not normalises:
        return " ".join(own_names(tokens))
    return " ".join(renamed([local_names.get(token, token) for token in tokens], CPP.reserved))


def _named_locals(tokens: Sequence[Token]) -> dict[Token, Token]:
    """Name the locals first, as naming a member function would start their series afresh."""
    namer = Namer(CPP.reserved)
    return {
        token: namer.fresh(Role.VARIABLE)
        for token in dict.fromkeys(tokens)
        if isinstance(token, DeclaredName) and token.kind == Kind.LOCAL
    }


def _flattened(pieces: Sequence[Part], tree: DeclTree, bindings: Bindings) -> Iterator[Token]:
    """Yield the tokens without the file's namespaces and their `using`s, and with `std::`."""
    lexemes, skip_to = tree.lexemes, 0
    for piece in pieces:
        if isinstance(piece, str):
            yield piece
        elif piece >= skip_to:
            token = bindings.token(piece)
            if token == "using" and _imports_name(tree, piece):
                skip_to = lexemes.index(";", piece) + 1
            elif token in tree.namespaces and token != "std" and lexemes[piece + 1] == "::":
                skip_to = piece + 2
            else:
                yield from ("std", "::", token) if bindings.in_std(piece) else (token,)


def _imports_name(tree: DeclTree, using: int) -> bool:
    first = tree.lexemes[using + 1]
    is_qualified = tree.lexemes[using + 2] == "::" and first in (*tree.namespaces, "std")
    return first == "namespace" or (is_qualified and "<" not in tree.lexemes[using : using + 5])


def _respelled(node: Decl, tokens: list[Token]) -> list[Token]:
    """Drop hints and linkage, and make every class a struct, whose members are all public."""
    tokens = [_SYNONYMS.get(token, token) for token in tokens if token not in _DROPPED]
    tokens = with_joined_strings(without_hints(tokens))
    if node.kind in trees.CLASSES and "class" in tokens:
        keys = [at for at, token in enumerate(tokens) if token == "class"]
        key = next((at for at in keys if tokens[at - 1] not in ("<", ",", "enum") or at == 0), None)
        if key is not None:
            tokens[key] = "struct"
    if node.parent is None:
        head = next(
            (at for at, token in enumerate(tokens) if token in ("(", "{", "=")), len(tokens)
        )
        linkage = ("static", "extern") if node.kind in trees.FUNCTIONS else ("static",)
        tokens[:head] = [token for token in tokens[:head] if token not in linkage]
    return tokens[1:] if tokens[:2] == ["extern", "extern"] else tokens
