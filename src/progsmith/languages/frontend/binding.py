"""Ties each name in a file to its declaration, and cuts the file into top-level items."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from progsmith.languages.clike.brackets import closing, opening
from progsmith.languages.clike.keywords import TAG_KEYWORDS
from progsmith.syntax.lexer import lex_with_offsets
from progsmith.toolchain.libclang import ParsedText
from progsmith.toolchain.symbols import DeclaredName, Kind, find_symbols

# A name that the file declares, or any other lexeme.
Token = DeclaredName | str


@dataclass(eq=False)
class Item:
    """A declaration or a function definition at file scope."""

    tokens: list[Token]
    declares: set[DeclaredName]
    function: DeclaredName | None
    offset: int


def split_into_items(
    source: str, parsed: ParsedText, *, keep_prototypes: bool = False
) -> list[Item]:
    """Cut a text that compiles into its file-scope items."""
    symbols = find_symbols(parsed)
    lexemes, offsets = lex_with_offsets(source)
    index_at = {offset: index for index, offset in enumerate(offsets)}
    tokens: list[Token] = list(lexemes)
    declared: dict[int, DeclaredName] = {}
    for symbol in symbols:
        # A cursor without a name of its own, such as an anonymous struct, sits on another lexeme.
        for offset in (*symbol.declarations, *symbol.uses):
            if (index := index_at.get(offset)) is not None and lexemes[index] == symbol.name:
                tokens[index] = symbol
        for offset in symbol.declarations:
            if (index := index_at.get(offset)) is not None and tokens[index] is symbol:
                declared[index] = symbol
    _bind_unseen_names(tokens, declared)

    bounds = {
        bisect_left(offsets, extent.start): (symbol, bisect_left(offsets, extent.stop))
        for symbol in symbols
        if (extent := symbol.definition)
    }
    places = sorted(declared)
    items, start = [], 0
    while start < len(tokens):
        function, end = _item_end(lexemes, start, bounds)
        inside = places[bisect_left(places, start) : bisect_left(places, end)]
        prototypes = [
            index
            for index in inside
            if declared[index].kind == Kind.FUNCTION and declared[index] is not function
        ]
        kept = tokens[start:end]
        if prototypes and not keep_prototypes:
            kept = _without_prototypes(kept, [index - start for index in prototypes])
        if len(kept) > 1:
            declares = {declared[index] for index in inside}.intersection(kept)
            items.append(Item(kept, declares, function, offsets[start]))
        start = end
    return items


def _item_end(
    lexemes: Sequence[str], start: int, functions: dict[int, tuple[DeclaredName, int]]
) -> tuple[DeclaredName | None, int]:
    depth = 0
    for index in range(start, len(lexemes)):
        if index in functions:
            return functions[index]
        depth += (lexemes[index] == "{") - (lexemes[index] == "}")
        if depth == 0 and lexemes[index] == ";":
            return None, index + 1
    return None, len(lexemes)


def _without_prototypes(tokens: list[Token], names: Sequence[int]) -> list[Token]:
    """Drop the declarations that hold the given function names."""
    dropped: set[int] = set()
    for name in names:
        start = end = name
        while start and tokens[start - 1] not in (";", "{", "}"):
            start -= 1
        while end < len(tokens) - 1 and tokens[end] != ";":
            end += 1
        dropped.update(range(start, end + 1))
    return [token for index, token in enumerate(tokens) if index not in dropped]


def _bind_unseen_names(tokens: list[Token], declared: dict[int, DeclaredName]) -> None:
    """Bind the names that clang's cursors miss to the latest declaration that is still in scope.

    They are the names in attributes, the type in `__builtin_astype`, and the uses of a file-scope
    sampler, which clang replaces by its initialiser.
    """
    candidates: dict[Token, list[int]] = {}
    for index, symbol in sorted(declared.items()):
        if symbol.kind not in (Kind.FIELD, Kind.LABEL):
            candidates.setdefault(symbol.name, []).append(index)
    unseen = [
        index
        for index, token in enumerate(tokens[:-1])
        if token in candidates and tokens[index - 1] not in (".", "->") and tokens[index + 1] != "("
    ]
    if not unseen:
        return
    scope_ends, attribute_names = _scope_ends(tokens), _attribute_names(tokens)
    for index in set(unseen) - attribute_names:
        places = candidates[tokens[index]]
        is_tag = tokens[index - 1] in TAG_KEYWORDS
        for place in reversed(places[: bisect_right(places, index)]):
            if scope_ends[place] > index and is_tag == (declared[place].kind == Kind.TAG):
                tokens[index] = declared[place]
                break


def _attribute_names(tokens: Sequence[Token]) -> set[int]:
    places = set()
    for start in [i for i, token in enumerate(tokens) if token in ("__attribute__", "__attribute")]:
        depth = 0
        for index in range(start + 1, closing(tokens, start + 1)):
            depth += (tokens[index] == "(") - (tokens[index] == ")")
            if depth == 2:
                places.add(index)
    return places


def _scope_ends(tokens: Sequence[Token]) -> list[int]:
    """Return, for each token, where the scope of a name that is declared there ends."""
    ends = [len(tokens)] * len(tokens)
    blocks: list[int] = []
    for index, token in enumerate(tokens):
        if token == "{":
            is_record = any(word in TAG_KEYWORDS for word in tokens[max(index - 2, 0) : index])
            # The scope takes in the parameters or the `for` header before the block.
            head = opening(tokens, index - 1) if index and tokens[index - 1] == ")" else index
            blocks.append(-1 if is_record else head)
        elif token == "}" and blocks and (start := blocks.pop()) >= 0:
            ends[start:index] = [min(end, index) for end in ends[start:index]]
    return ends
