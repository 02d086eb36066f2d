"""Takes a file's items apart, so that each thing it declares can be copied without the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

from progsmith.languages.c import words
from progsmith.languages.c.heads import declarators, name_in, plain_definition, without_parameters
from progsmith.languages.c.respelling import respelled
from progsmith.languages.clike.brackets import closing, split_at
from progsmith.languages.frontend.binding import Item, Token
from progsmith.toolchain.symbols import DeclaredName, Kind

LONGEST_INITIALISER = 48  # lexemes; a global with a longer one becomes `extern`

# Projects often have types of their own by the names that are left out.
_STANDARD_NAMES = {
    Kind.TYPEDEF: words.STANDARD_TYPES.keys() - {"bool", "float_t", "double_t"},
    Kind.TAG: words.STANDARD_TAGS.keys(),
    Kind.GLOBAL: words.STANDARD_OBJECTS.keys(),
    Kind.FUNCTION: words.STANDARD_FUNCTIONS.keys(),
}


@dataclass(eq=False)
class Declarator:
    """One typedef, global or function, with the specifiers that it may have shared."""

    order: int
    tokens: list[Token]


@dataclass(eq=False)
class TagDefinition:
    """The definition of a struct, a union or an enum, whose members are the enumerators."""

    order: int
    keyword: Token
    tag: DeclaredName
    members: list[list[Token]] = field(default_factory=list)


class Declarations:
    """Every struct, union and enum gets a tag and a definition of its own, and typedefs that only
    give a type another name are replaced by that type."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._declarations: dict[DeclaredName, Declarator] = {}
        self.records: dict[DeclaredName, TagDefinition] = {}
        self.members: dict[DeclaredName, tuple[TagDefinition, int]] = {}
        self._items = {item.function: item for item in items if item.function}
        self._definitions: dict[DeclaredName, list[Token]] = {}
        self._prototypes: dict[
            DeclaredName, Item
        ] = {}  # most are never needed, so they are read late
        self._aliases: dict[Token, Sequence[Token]] = {}
        self._standard_fields: set[DeclaredName] = set()
        self._order = count()
        for item in items:
            if self._is_of_the_library(item):
                self._standard_fields |= {s for s in item.declares if s.kind == Kind.FIELD}
            elif item.function or item.tokens[0] == "_Static_assert":
                continue
            elif _is_prototype(item):
                self._prototypes |= dict.fromkeys(item.declares, item)
            else:
                self._add(item.tokens)

    def is_standard(self, symbol: DeclaredName) -> bool:
        is_named = symbol.name in _STANDARD_NAMES.get(symbol.kind, ())
        return (is_named and symbol.definition is None) or symbol in self._standard_fields

    def definition(self, function: DeclaredName) -> list[Token] | None:
        if function not in self._definitions and function in self._items:
            tokens = respelled(self._items[function].tokens, self._aliases)
            self._definitions[function] = plain_definition(tokens, function)
        return self._definitions.get(function)

    def declaration(self, symbol: DeclaredName) -> Declarator | None:
        """Return a symbol's declaration. A prototype comes from the definition, never K&R's."""
        if definition := self.definition(symbol):
            head = without_parameters(definition[: definition.index("{")])
            return Declarator(next(self._order), [*head, ";"])
        if symbol.kind == Kind.FUNCTION and symbol in self._prototypes:
            self._add(self._prototypes.pop(symbol).tokens)
        return self._declarations.get(symbol)

    def _is_of_the_library(self, item: Item) -> bool:
        first, second, third = [*item.tokens[:3], ""][:3]
        if third == "{" and isinstance(second, DeclaredName):
            return self.is_standard(second)
        kind = Kind.TYPEDEF if first == "typedef" else Kind.FUNCTION
        declared = [symbol for symbol in item.declares if symbol.kind == kind]
        return bool(declared) and all(map(self.is_standard, declared))

    def _add(self, tokens: Sequence[Token]) -> None:
        whole = self._without_records(respelled(tokens, self._aliases))[:-1]
        for specifiers, declarator in declarators(whole):
            name = name_in(declarator)
            if name is None or self.is_standard(name):
                continue
            kept = [token for token in specifiers if token not in ("static", "typedef")]
            if name.kind == Kind.TYPEDEF and declarator == [name]:
                self._aliases[name] = kept
            elif name.kind == Kind.GLOBAL:
                self._add_global(name, kept, declarator)
            else:
                start = ["typedef"] if name.kind == Kind.TYPEDEF else []
                written = [*start, *(token for token in kept if token != "extern"), *declarator]
                self._declare(name, without_parameters(written))

    def _add_global(
        self, name: DeclaredName, specifiers: list[Token], declarator: list[Token]
    ) -> None:
        end = declarator.index("=") if "=" in declarator else len(declarator)
        value, declarator = declarator[end:], without_parameters(declarator[:end])
        if not value and name in self._declarations:
            earlier = self._declarations[name].tokens
            if "extern" in specifiers or "extern" not in earlier:
                return
        specifiers = [token for token in specifiers if token != "extern" or not value]
        if len(value) > LONGEST_INITIALISER or _needs_more(specifiers, value):
            after = declarator.index(name) + 1
            if declarator[after : after + 2] == ["[", "]"] and name.value:
                declarator.insert(after + 1, str(name.value))
            specifiers, value = ["extern", *specifiers], []
        self._declare(name, [*specifiers, *declarator, *value])

    def _declare(self, name: DeclaredName, tokens: list[Token]) -> None:
        if name.kind == Kind.GLOBAL or name not in self._declarations:
            self._declarations[name] = Declarator(next(self._order), [*tokens, ";"])

    def _without_records(self, tokens: list[Token]) -> list[Token]:
        """Move the definitions out, innermost first. Anonymous members have to stay."""
        kept: list[Token] = []
        index = 0
        while index < len(tokens):
            has_tag = len(kept) > 1 and kept[-2] in words.TAG_KEYWORDS
            has_tag = has_tag and isinstance(kept[-1], DeclaredName)
            if tokens[index] != "{" or not (has_tag or (kept and kept[-1] in words.TAG_KEYWORDS)):
                kept.append(tokens[index])
                index += 1
                continue
            end = closing(tokens, index)
            body = self._without_records(tokens[index + 1 : end])
            if not has_tag and kept[-1] != "enum" and tokens[end + 1 : end + 2] == [";"]:
                kept += ["{", *body, "}"]
            else:
                if not has_tag:
                    kept.append(DeclaredName("", Kind.TAG))
                assert isinstance(kept[-1], DeclaredName)
                self._define(TagDefinition(next(self._order), kept[-2], kept[-1]), body)
            index = end + 1
        return kept

    def _define(self, record: TagDefinition, body: list[Token]) -> None:
        self.records[record.tag] = record
        is_enum = record.keyword == "enum"
        members = (part[:1] for part in split_at(",", body)) if is_enum else _fields(body)
        for number, member in enumerate(members):
            record.members.append(member)
            for token in member:
                if isinstance(token, DeclaredName) and token.kind in (Kind.FIELD, Kind.ENUMERATOR):
                    self.members.setdefault(token, (record, number))


def _is_prototype(item: Item) -> bool:
    kinds = {symbol.kind for symbol in item.declares}
    return Kind.FUNCTION in kinds and Kind.GLOBAL not in kinds and "{" not in item.tokens


def _fields(body: list[Token]) -> Iterator[list[Token]]:
    for declaration in split_at(";", body):
        if declaration[-1] == "}":
            yield [*declaration, ";"]
        elif declaration[0] != "_Static_assert":
            for specifiers, declarator in declarators(declaration):
                yield [*specifiers, *without_parameters(declarator), ";"]


def _needs_more(specifiers: Sequence[Token], value: Sequence[Token]) -> bool:
    """Tell whether an initialiser would bring along functions, other globals or whole structs."""
    kinds = {token.kind for token in value if isinstance(token, DeclaredName)}
    is_record = "{" in value and ("struct" in specifiers or "union" in specifiers)
    return is_record or not kinds.isdisjoint((Kind.FUNCTION, Kind.GLOBAL))
