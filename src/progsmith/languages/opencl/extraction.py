"""Writes the program of each kernel of a file, with only what that kernel needs."""

from collections.abc import Callable, Iterator, Sequence

from progsmith.languages.clike.parentheses import without_redundant_parentheses
from progsmith.languages.frontend.binding import Item
from progsmith.languages.frontend.rejecting import Rejected
from progsmith.languages.frontend.renaming import own_names, renamed
from progsmith.languages.opencl.compiler import OPENCL
from progsmith.languages.opencl.respelling import respell
from progsmith.languages.opencl.words import NORMALISED_TYPE_WORDS
from progsmith.syntax.graphs import reachable
from progsmith.toolchain.symbols import DeclaredName, Kind


def normaliser(items: Sequence[Item], normalises: bool = True) -> Callable[[Item], str]:
    if normalises:
        respell(items)
    needs = _Dependencies(items)

    def write(kernel: Item) -> str:
        tokens = [token for item in needs.of_kernel(kernel) for token in item.tokens]
        if not normalises:
            return " ".join(own_names(tokens))
        lexemes = renamed(tokens, OPENCL.reserved)
        return " ".join(without_redundant_parentheses(lexemes, NORMALISED_TYPE_WORDS))

    return write


class _Dependencies:
    """Finds the items that a kernel depends on."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._mentions = {
            item: [token for token in dict.fromkeys(item.tokens) if isinstance(token, DeclaredName)]
            for item in items
        }
        self._definitions = {item.function: item for item in items if item.function}
        self._declarations: dict[DeclaredName, list[Item]] = {}
        for item in items:
            if not item.function:
                for symbol in item.declares:
                    self._declarations.setdefault(symbol, []).append(item)

    def of_kernel(self, kernel: Item) -> list[Item]:
        """Return the types and constants in order, then the functions, each after its callees."""
        functions = self._callees_first(kernel)
        needed = reachable(functions, self._declarations_used).difference(functions)
        return sorted(needed, key=lambda item: item.offset) + functions

    def _declarations_used(self, item: Item) -> Iterator[Item]:
        for symbol in self._mentions[item]:
            yield from self._declarations.get(symbol, ())

    def _callees_first(self, kernel: Item) -> list[Item]:
        done: dict[Item, None] = {}
        path = {kernel: self._callees(kernel)}
        while path:
            caller = next(reversed(path))
            callee = next(path[caller], None)
            if callee is None:
                done[path.popitem()[0]] = None
            elif callee in path:
                assert callee.function
                raise Rejected("recursion", f"{callee.function.name} calls itself")
            elif callee not in done:
                path[callee] = self._callees(callee)
        return list(done)

    def _callees(self, caller: Item) -> Iterator[Item]:
        for symbol in self._mentions[caller]:
            is_own_name = symbol is caller.function and caller.tokens.count(symbol) == 1
            if symbol.kind != Kind.FUNCTION or is_own_name:
                continue
            if symbol not in self._definitions:
                raise Rejected("a call to an undefined function", f"{symbol.name} has no body")
            yield self._definitions[symbol]
