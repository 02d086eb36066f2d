"""Turns a source file into programs: one for each kernel, with only what it needs."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from progsmith.config import CorpusSettings
from progsmith.languages.clike.names import Namer, Role
from progsmith.languages.clike.parentheses import without_idle_parentheses
from progsmith.languages.opencl.batching import check_together
from progsmith.languages.opencl.binding import Item, split_into_items
from progsmith.languages.opencl.compiler import PRELUDE, parse, without_directives
from progsmith.languages.opencl.preprocessing import Expanded, Rejected, cause_of, expand
from progsmith.languages.opencl.respelling import respell
from progsmith.languages.opencl.words import NORMALISED_TYPE_WORDS, RESERVED, is_kernel
from progsmith.languages.protocol import Extraction, Program, Rejection, Unit
from progsmith.toolchain.libclang import CompilerCrashed
from progsmith.toolchain.symbols import Kind, Symbol, find_symbols

# Code that was once preprocessed with libclc's headers calls these built-ins by internal names.
_LIBCLC_PREFIX = re.compile(r"\b__clc_(?=(?:pow|fabs|floor|ceil|round|trunc|rint)\b)")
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


def extract(unit: Unit, settings: CorpusSettings, lay_out: Callable[[str], str]) -> Extraction:
    try:
        expanded = expand(replace(unit, text=_LIBCLC_PREFIX.sub("", unit.text)), settings)
        items = _compile(expanded)
    except Rejected as rejected:
        return Extraction(accepted=False, rejections=(rejected.rejection,))
    respell(items)
    needs = _Needs(items)
    drafts, rejections = [], []
    for item in items:
        if not (item.function and is_kernel(item.tokens)):
            continue
        place = f"{expanded.where(item.offset - len(PRELUDE))}: kernel {item.function.name}"
        try:
            text = lay_out(_renamed(needs.of_kernel(item)))
        except Rejected as rejected:
            cause, detail = rejected.rejection.cause, rejected.rejection.detail
            rejections.append(Rejection(cause, f"{place}: {detail}"))
        else:
            drafts.append((Program(item.function.name, text), place))
    if not drafts and not rejections:
        rejections.append(Rejection("the file defines no kernel", unit.path))

    texts = list({program.text: None for program, _ in drafts})
    problems = dict(zip(texts, check_together(texts), strict=True))
    programs = []
    for program, place in drafts:
        if problem := problems[program.text]:
            prefix = "unsound: " if problem.compiles else "does not compile once normalised: "
            cause = prefix + cause_of(problem.message)
            rejections.append(Rejection(cause, f"{place}: {problem.message}"))
        else:
            programs.append(program)
    return Extraction(True, tuple(programs), tuple(rejections))


def _compile(expanded: Expanded) -> list[Item]:
    try:
        parsed = parse(PRELUDE + without_directives(expanded.text))
    except CompilerCrashed as crash:
        raise Rejected("the compiler crashed", expanded.where(0)) from crash
    if error := next(parsed.diagnostics(), None):
        where = expanded.where(error.offset - len(PRELUDE))
        raise Rejected(cause_of(error.message), f"{where}: {error.message}")
    return split_into_items(PRELUDE + expanded.text, find_symbols(parsed))


class _Needs:
    """Which items each item depends on."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._mentions = {
            item: [token for token in dict.fromkeys(item.tokens) if isinstance(token, Symbol)]
            for item in items
        }
        self._definitions = {item.function: item for item in items if item.function}
        self._declarations: dict[Symbol, list[Item]] = {}
        for item in items:
            if not item.function:
                for symbol in item.declares:
                    self._declarations.setdefault(symbol, []).append(item)

    def of_kernel(self, kernel: Item) -> list[Item]:
        """Types and constants in their original order, then functions, each after its callees."""
        functions = self._callees_first(kernel)
        needed: set[Item] = set()
        waiting = list(functions)
        while waiting:
            for symbol in self._mentions[waiting.pop()]:
                fresh = set(self._declarations.get(symbol, ())) - needed
                needed |= fresh
                waiting += fresh
        return sorted(needed, key=lambda item: item.offset) + functions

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


def _renamed(items: Sequence[Item]) -> str:
    namer = Namer(RESERVED)
    tokens = [token for item in items for token in item.tokens]
    names = {
        token: token if isinstance(token, str) else namer.fresh(_ROLES[token.kind])
        for token in dict.fromkeys(tokens)
    }
    return " ".join(
        without_idle_parentheses([names[token] for token in tokens], NORMALISED_TYPE_WORDS)
    )
