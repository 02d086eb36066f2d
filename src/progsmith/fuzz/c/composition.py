"""Composes C functions into one program that prints a checksum.

Each function gets a driver, whose result `main` stores in a global. The functions that follow
compute their arguments, and parts of their bodies, from those globals and from calls of the
earlier drivers. A global starts with the value that it will get, so that any call can be cut out.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from progsmith.contracts.c import running
from progsmith.contracts.c.faults import Fault
from progsmith.contracts.c.guessing import Guess, Guesser
from progsmith.contracts.c.inputs import MAX_STEPS, Inputs
from progsmith.contracts.c.numbers import DOUBLE, FLOAT
from progsmith.contracts.c.program import Program
from progsmith.contracts.c.running import Outcome
from progsmith.contracts.c.search import find_inputs
from progsmith.export.functions import Source, without_comments
from progsmith.fuzz.c.checking import check, parse_all
from progsmith.fuzz.c.drivers import FACTOR, PRELUDE, can_be_driven, driver, plainly
from progsmith.fuzz.c.identities import identity
from progsmith.fuzz.c.profiles import Profiling
from progsmith.fuzz.languages import MOST_STEPS, Composed, Undefined
from progsmith.fuzz.mutation.known import INTEGERS, Known, KnownValues, random_value
from progsmith.fuzz.mutation.rewrites import Mutator, Values
from progsmith.fuzz.renaming import add_suffix
from progsmith.syntax import nodes
from progsmith.syntax.nodes import Specifier, TranslationUnit
from progsmith.syntax.printer import ExpressionPrinter, Unprintable, to_source, type_name
from progsmith.syntax.traversal import deep_recursion
from progsmith.syntax.types import NUMBERS, Bool, Function, FunctionType, Type, Variable

_TYPES = (*INTEGERS, Bool("_Bool", 1), FLOAT, DOUBLE)
_HASH = NUMBERS["unsigned long long"]
_REWRITES = (0, 1, 2, 4, 8, 16)  # of one function; with few, loops keep a shape that optimises
_LONG_LOOPS = (13, 19, 37)  # The stored inputs are too short for a vectorised loop.
_EXTRAS = (0, 16, 48)  # expressions whose values a driver adds to its hash
_MOST_CALLS, _CHEAP_STEPS, _ATTEMPTS = 2, 100, 4


@dataclass
class _Unit:
    """A program, with the calls of it that the test makes."""

    position: int
    tree: TranslationUnit
    program: Program
    outcomes: list[Outcome]
    values: Values


@deep_recursion()
def compose(sources: Sequence[Source], random: Random) -> Composed:
    units, reason = list(_units(sources, random)), "no function has a call that is defined"
    for _ in range(_ATTEMPTS):
        if not units:
            break
        test = _Test(random)
        starts = [test.add(unit) for unit in units]
        try:
            return Composed(check(test.text(), None, MOST_STEPS).case, [u.position for u in units])
        except Undefined as error:
            reason = str(error)
            del units[max(sum(start <= error.offset for start in starts) - 1, 0)]
    raise Undefined(reason)


def _units(sources: Sequence[Source], random: Random) -> Iterator[_Unit]:
    parsed = parse_all([without_comments(text) for text, _ in sources])
    for position, ((_, inputs), each) in enumerate(zip(sources, parsed, strict=True)):
        if not each or each.warnings:
            continue
        if not isinstance(found := inputs or find_inputs(each.tree, seed=0), Inputs):
            continue
        with suppress(Fault, Unprintable):
            program = Program(each.tree)
            add_suffix(each.tree, f"_{position}")
            interpreter = Profiling(program)
            if outcomes := _calls(interpreter, found, random):
                driver("", program, outcomes, plainly)  # These two raise if it is of no use.
                to_source(each.tree)
                yield _Unit(position, each.tree, program, outcomes, interpreter.values())


def _calls(interpreter: Profiling, inputs: Inputs, random: Random) -> list[Outcome]:
    name, outcomes = interpreter.program.entry.symbol.name, []
    for call in random.sample(inputs.calls, min(_MOST_CALLS, len(inputs.calls))):
        with suppress(Fault):
            outcomes += Inputs(function=name, calls=(call,)).replay(interpreter)
    with suppress(Fault):
        guess = Guess(Guesser(interpreter.program, random), random.choice(_LONG_LOOPS))
        outcomes.append(running.call(interpreter, guess, MAX_STEPS // 8))
    outcomes = list(filter(can_be_driven, outcomes))
    # Each call was made with the static variables as they start.
    last = [outcome for outcome in outcomes if outcome.changes_statics][:1]
    return [outcome for outcome in outcomes if not outcome.changes_statics] + last


class _Test:
    def __init__(self, random: Random) -> None:
        self._random, self._parts, self._main = random, [PRELUDE], list[str]()
        self._leaves: list[Known] = []
        self._calls: list[Known] = []
        self._converters = {}
        for number, of in enumerate(_TYPES):
            self._converters[of] = function = Function(f"same{number}", FunctionType(of, (of,)))
            self._parts.append(identity(function.name, of, _TYPES, random))
        for number, of in enumerate(random.sample(_TYPES * 2, 2 * len(_TYPES))):
            storage = random.choice(("", "", "static const "))
            self._global(storage, Variable(f"g{number}", of), random_value(random, of))

    def add(self, unit: _Unit) -> int:
        """Give the offset at which it starts."""
        random, start = self._random, sum(map(len, self._parts))
        may_call = random.random() < 0.5  # Only the others can be called, so that no chain forms.
        calls = self._calls[-4:] if may_call else []
        rewrites, hidden = random.choice(_REWRITES), random.choice((0, 0.5, 1))
        known = KnownValues(random, _TYPES, self._converters).with_leaves(self._leaves)
        tree = Mutator(known, has_goto=True).mutate(unit.tree, unit.values, rewrites, calls)
        known = known.with_leaves(calls)

        def spell(value: Any, of: Type) -> str:
            if random.random() < hidden:
                return ExpressionPrinter().text(known.equal_to(value, of).node)
            return plainly(value, of)

        extras = [known.any() for _ in range(random.choice(_EXTRAS))]
        function = Function(f"call_{unit.position}", FunctionType(_HASH, ()))
        text, result = driver(function.name, unit.program, unit.outcomes, spell, extras)
        self._parts += ["\n", to_source(self._with_linkage(tree)), "\n", text, "\n"]
        self._global("", stored := Variable(f"v{unit.position}", _HASH), result)
        self._main.append(f"checksum = checksum * {FACTOR} + ({stored.name} = {function.name}());")
        steps = sum(outcome.executed.total() for outcome in unit.outcomes)
        if not (may_call or unit.outcomes[-1].changes_statics or steps > _CHEAP_STEPS):
            call = nodes.Call(nodes.Reference(function, type=function.type), (), type=_HASH)
            self._calls.append(Known(call, result))
        return start

    def text(self) -> str:
        lines = ["unsigned long long checksum = 0;", *self._main, 'printf("%llu\\n", checksum);']
        body = "".join(f"  {line}\n" for line in [*lines, "return 0;"])
        return f"{''.join(self._parts)}\nint main(void) {{\n{body}}}\n"

    def _global(self, storage: str, symbol: Variable, value: Any) -> None:
        declared = type_name(symbol.type, symbol.name)
        self._parts.append(f"{storage}{declared} = {plainly(value, symbol.type)};\n")
        self._leaves.append(Known(nodes.Reference(symbol, type=symbol.type), value))

    def _with_linkage(self, tree: TranslationUnit) -> TranslationUnit:
        """A compiler may specialise a static function, and must compile any other as it is."""
        specifiers = self._random.choice([(), (Specifier.STATIC,)])
        return TranslationUnit(
            tuple(
                replace(item, specifiers=specifiers)
                if isinstance(item, nodes.FunctionDeclaration)
                else item
                for item in tree.declarations
                if not isinstance(item, nodes.Directive)
            )
        )
