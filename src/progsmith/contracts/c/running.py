"""Makes one call of the entry point, whose inputs are chosen as they are first read.

An input goes by the C expression that reaches it from a parameter, such as `a[0].rows[2]`. Each
pointer among them is null or has a buffer to itself, which grows as far as the call goes in it.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Protocol

from progsmith.contracts.c import memory, numbers
from progsmith.contracts.c.faults import Fault, TooDeep
from progsmith.contracts.c.interpreter import Interpreter
from progsmith.contracts.c.layout import canonical, designator
from progsmith.contracts.c.memory import NULL, Address, Block, Storage
from progsmith.syntax.nodes import FunctionDeclaration, Statement
from progsmith.syntax.types import VOID, Array, Floating, FunctionType, Pointer, Record, Type

MAX_VALUES, MAX_BUFFERS, MAX_BUFFER_BYTES = 1024, 64, 1 << 20


class Choices(Protocol):
    def number(self, name: str, of: Type) -> float:
        """Give the value of an input, which is then converted to its type."""

    def room(self, name: str) -> tuple[int, int] | None:
        """Give the indices between which a pointer's buffer may grow, or None if it is null."""


@dataclass
class Outcome:
    """What a call that was defined has read and done."""

    arguments: list[Any] = field(default_factory=list)
    """A struct among them is given by its block."""
    values: dict[str, float] = field(default_factory=dict)
    buffers: list[Block] = field(default_factory=list)
    result: Block | None = None
    """Holds the value that was returned."""
    handed_over: dict[Block, tuple[Block, int]] = field(default_factory=dict)
    """What it allocated for its caller to free, with the block and offset of a pointer to each."""
    written: dict[Block, dict[int, Any]] = field(default_factory=dict)
    """The cells that its caller can see to have been written."""
    changes_statics: bool = False
    """If so, no other call can follow it."""
    executed: Counter[Statement] = field(default_factory=Counter)


def call(
    interpreter: Interpreter,
    choices: Choices,
    steps: int,
    helper: FunctionDeclaration | None = None,
) -> Outcome:
    """Call the entry point, or else a helper.

    It raises a Fault unless the call is defined, ends within the steps, and leaks nothing.
    """
    interpreter.reset(steps)
    entry, inputs = helper or interpreter.program.entry, _Inputs(choices)
    outcome, values = inputs.outcome, []
    for parameter in entry.parameters:
        name, of = parameter.symbol.name, interpreter.program.type_of(parameter.symbol)
        if isinstance(of, Record):
            argument = Block(Storage.AUTOMATIC, of, of.size, name=name, default=inputs.cell)
            values.append(interpreter.loader(of)(memory.whole(argument)))
        else:
            values.append(argument := inputs.value(name, of))
        outcome.arguments.append(argument)
    try:
        result = interpreter.callable(entry)(*values)
    except RecursionError:
        raise TooDeep from None
    signature = entry.symbol.type.plain
    assert isinstance(signature, FunctionType)
    if (of := canonical(signature.result)) != VOID:
        outcome.result = Block(Storage.AUTOMATIC, of, of.size)
        interpreter.storer(of)(memory.whole(outcome.result), result)
    _note_effects(interpreter, outcome)
    return outcome


class _Inputs:
    def __init__(self, choices: Choices) -> None:
        self._choices, self.outcome = choices, Outcome()

    def cell(self, block: Block, offset: int, of: Type) -> Any:
        assert block.type
        return self.value(block.name + designator(block.type, offset)[0], of)

    def value(self, name: str, of: Type) -> Any:
        if len(self.outcome.values) >= MAX_VALUES or len(self.outcome.buffers) >= MAX_BUFFERS:
            raise Fault("needs too much input")
        if isinstance(of, Pointer):
            return self._pointer(name, of.element)
        chosen = self._choices.number(name, of)
        if isinstance(of, Floating):
            chosen = numbers.rounding(of)(float(chosen)) or 0.0  # never -0.0
        else:
            chosen = numbers.wrapped(int(chosen), of)
        self.outcome.values[name] = chosen
        return chosen

    def _pointer(self, name: str, element: Type) -> Address:
        if isinstance(element, FunctionType) or not (room := self._choices.room(name)):
            return NULL
        block = Block(Storage.INPUT, None, 0, name=name, room=room, default=self.cell)
        self.outcome.buffers.append(block)
        return memory.first_element(block, element if element.size else None)


def _note_effects(interpreter: Interpreter, outcome: Outcome) -> None:
    program, statics = interpreter.program, interpreter.statics.values()
    visible = [outcome.result] if outcome.result else []
    visible += [*outcome.buffers, *(block for block in statics if block.name and block.cells)]
    left = {block for block in interpreter.memory.allocated if block.is_alive}
    for holder, offset, (block, at, *_) in memory.pointers_from(visible) if left else ():
        if block in left and at == 0 and holder in visible:
            left.remove(block)
            visible.append(block)
            outcome.handed_over[block] = holder, offset
    if left:
        raise Fault("leaks memory")
    for block in visible:
        if block.type:
            program.spelled(block.type)
        if block.stop - block.start > MAX_BUFFER_BYTES:
            raise Fault("needs too much input")
        cells = {at: v for at, v in block.cells.items() if type(v) is not tuple or v[0].is_alive}
        if cells and block.is_alive:
            outcome.written[block] = cells
    outcome.changes_statics = any(block.cells for block in statics)
    outcome.executed = interpreter.executed.copy()


def extent(buffer: Block) -> tuple[int, int]:
    """Give the index of a buffer's first element, and the index after its last."""
    size = buffer.type.element.size if isinstance(buffer.type, Array) else 1
    return buffer.start // size, max(-(-buffer.stop // size), 1)
