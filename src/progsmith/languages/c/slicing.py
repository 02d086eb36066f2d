"""Gathers the least that one function needs in order to compile."""

from collections.abc import Collection, Iterator, Sequence

from progsmith.languages.c.declarations import Declarations, Declarator, TagDefinition
from progsmith.languages.c.words import QUALIFIERS
from progsmith.languages.clike.brackets import opening
from progsmith.languages.clike.keywords import CONTROL_KEYWORDS
from progsmith.languages.frontend.binding import Token
from progsmith.toolchain.symbols import DeclaredName, Kind

# In lexemes. Functions beyond these become prototypes.
LARGEST_HELPER = 100
ALL_HELPERS = 200


def helpers_of(function: DeclaredName, file: Declarations) -> list[DeclaredName]:
    """Return the small functions to bring along, each after those that it calls."""
    chosen: list[DeclaredName] = []
    room = ALL_HELPERS

    def visit(path: list[DeclaredName]) -> None:
        nonlocal room
        for callee in dict.fromkeys(_symbols(file.definition(path[-1]) or ())):
            body = file.definition(callee)
            if not body or callee in chosen or len(body) > min(LARGEST_HELPER, room):
                continue
            # One that calls back stays a prototype, and so do the functions on the path.
            if not any(caller in body for caller in path):
                room -= len(body)
                visit([*path, callee])
                chosen.append(callee)

    visit([function])
    return chosen


def slice_of(
    functions: Sequence[DeclaredName], file: Declarations, complete: Collection[DeclaredName]
) -> list[Token]:
    """Return the functions after what they need. The tags in `complete` are always defined."""
    needs = _Dependencies(file, functions)
    bodies = [token for function in functions for token in file.definition(function) or ()]
    for tag in complete:
        needs.complete(tag)
    needs.add(bodies)
    declarations = list(needs.tokens())
    return [*_forward_declarations(declarations + bodies, file), *declarations, *bodies]


def _symbols(tokens: Sequence[Token]) -> Iterator[DeclaredName]:
    return (token for token in tokens if isinstance(token, DeclaredName))


def _forward_declarations(tokens: Sequence[Token], file: Declarations) -> Iterator[Token]:
    seen = set()
    for index, token in enumerate(tokens):
        if isinstance(token, DeclaredName) and token.kind == Kind.TAG and token not in seen:
            seen.add(token)
            if tokens[index + 1] != "{" and not file.is_standard(token):
                yield from (tokens[index - 1], token, ";")


class _Dependencies:
    def __init__(self, file: Declarations, defined: Sequence[DeclaredName]) -> None:
        self._file = file
        self._seen = set(defined)
        self._declarations: dict[Declarator, bool] = {}  # whether it is a prototype
        self._members: dict[TagDefinition, set[int]] = {}
        self._whole: set[DeclaredName] = set()
        self._waiting: list[Sequence[Token]] = []

    def add(self, tokens: Sequence[Token]) -> None:
        self._waiting.append(tokens)
        while self._waiting:
            while self._waiting:
                self._read(self._waiting.pop())
            for record, kept in list(self._members.items()):
                # C has no empty record, and a flexible array cannot stand alone.
                if all(record.members[number][-3:-1] == ["[", "]"] for number in kept):
                    self._keep_simplest(record)

    def complete(self, tag: DeclaredName) -> None:
        if record := self._file.records.get(tag):
            self._members.setdefault(record, set())

    def tokens(self) -> Iterator[Token]:
        """Yield the types and globals in their original order, then the prototypes."""
        parts: list[TagDefinition | Declarator] = [*self._members, *self._declarations]
        for part in sorted(parts, key=self._place):
            yield from part.tokens if isinstance(part, Declarator) else self._definition(part)

    def _place(self, part: TagDefinition | Declarator) -> tuple[bool, int]:
        return isinstance(part, Declarator) and self._declarations[part], part.order

    def _read(self, tokens: Sequence[Token]) -> None:
        start = 0  # of the statement
        for index, token in enumerate(tokens):
            if isinstance(token, DeclaredName):
                self._meet(token, tokens, index)
            elif token == "{" and _is_positional(tokens, index):
                self._keep_whole(tokens[start:index])
            elif token in (";", "{", "}") and tokens[index + 1 : index + 2] != [","]:
                start = index

    def _meet(self, symbol: DeclaredName, tokens: Sequence[Token], index: int) -> None:
        if symbol.kind == Kind.TAG:
            if tokens[index - 1] == "enum" or not _is_pointer(tokens, index):
                self.complete(symbol)
        elif symbol not in self._seen:
            self._seen.add(symbol)
            if symbol in self._file.members:
                self._keep(*self._file.members[symbol])
            elif declaration := self._file.declaration(symbol):
                self._declarations[declaration] = symbol.kind == Kind.FUNCTION
                self._waiting.append(declaration.tokens)

    def _keep(self, record: TagDefinition, number: int) -> None:
        kept = self._members.setdefault(record, set())
        if number not in kept:
            kept.add(number)
            self._waiting.append(record.members[number])

    def _keep_simplest(self, record: TagDefinition) -> None:
        costs = [
            (member[-3:-1] == ["[", "]"], len([*_symbols(member)]), len(member), number)
            for number, member in enumerate(record.members)
            if any(_symbols(member))
        ]
        if costs:
            self._keep(record, min(costs)[-1])

    def _keep_whole(self, declaration: Sequence[Token]) -> None:
        """Keep every field of the records that an initialiser list fills."""
        for index, symbol in enumerate(declaration):
            if not isinstance(symbol, DeclaredName) or symbol in self._whole:
                continue
            record = self._file.records.get(symbol)
            if record and record.keyword != "enum" and not _is_pointer(declaration, index):
                self._whole.add(symbol)
                for number, member in enumerate(record.members):
                    self._keep(record, number)
                    self._keep_whole(member)
            elif symbol.kind == Kind.TYPEDEF and (typedef := self._file.declaration(symbol)):
                self._whole.add(symbol)
                self._keep_whole(typedef.tokens)

    def _definition(self, record: TagDefinition) -> Iterator[Token]:
        members = [record.members[number] for number in sorted(self._members[record])]
        yield from (record.keyword, record.tag, "{")
        if record.keyword == "enum":
            yield from _enumerators([member[0] for member in members])
        else:
            yield from (token for member in members for token in member)
        yield from ("}", ";")


def _enumerators(kept: Sequence[Token]) -> Iterator[Token]:
    """Yield the enumerators, with the values that they had before others were left out."""
    implied = 0
    for number, enumerator in enumerate(_symbols(kept)):
        yield from (",", enumerator) if number else (enumerator,)
        if enumerator.value != implied:
            yield from ("=", *("-" * (enumerator.value < 0)), str(abs(enumerator.value)))
        implied = enumerator.value + 1


def _is_pointer(tokens: Sequence[Token], tag: int) -> bool:
    return next((t for t in tokens[tag + 1 : tag + 4] if t not in QUALIFIERS), "") == "*"


def _is_positional(tokens: Sequence[Token], brace: int) -> bool:
    """Tell whether a brace opens an initialiser other than `{0}`."""
    before = tokens[brace - 1]
    if before == ")":
        first = tokens[opening(tokens, brace - 1) - 1]
        is_list = not isinstance(first, DeclaredName) and first not in (*CONTROL_KEYWORDS, ")")
    else:
        is_list = before == "="
    return is_list and list(tokens[brace + 1 : brace + 3]) != ["0", "}"]
