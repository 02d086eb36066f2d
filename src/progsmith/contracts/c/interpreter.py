"""Compiles declarations, statements and functions into closures."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from typing import Any

from progsmith.contracts.c import memory, numbers
from progsmith.contracts.c.expressions import Code, ExpressionCompiler, Frame, characters, failing
from progsmith.contracts.c.faults import Fault, NotModelled, TooDeep, TooLong
from progsmith.contracts.c.layout import canonical, fields_of, is_aggregate
from progsmith.contracts.c.memory import Address, Block, Storage
from progsmith.contracts.c.program import Program
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Declarator, Expression, FunctionDeclaration, Statement
from progsmith.syntax.traversal import holds_a_case, visits, walk
from progsmith.syntax.types import Array, Qualifier, Record, Symbol, Type

# Each call counts as this many bytes, and its variables as their size.
_CALL_BYTES, _MAX_STACK_BYTES, _MAX_VARIABLE_ARRAY_BYTES = 1 << 15, 1 << 21, 1 << 14
_RESULT = 0  # its slot in the frame


class _Jump(Enum):
    """The code of a statement gives one of these, or anything else to go on."""

    BREAK, CONTINUE, RETURN = auto(), auto(), auto()


class Interpreter(ExpressionCompiler):
    """Runs a program's functions. Use it within `deep_recursion`."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.executed: Counter[Statement] = Counter()
        self.statics: dict[Symbol, Block] = {}
        self._stack_bytes = 0
        self._functions: dict[FunctionDeclaration, Callable[..., Any]] = {}
        for function in program.functions.values():
            self._functions[function] = self._function(function)

    def reset(self, steps: int) -> None:
        """Go back to the start of the program, and allow it this many steps."""
        self.executed.clear()
        self.memory.log, self.memory.allocated, self.memory.steps_left = None, [], steps
        self._stack_bytes = 0
        for block in self.statics.values():
            block.cells.clear()

    # Functions

    def callable(self, function: FunctionDeclaration) -> Callable[..., Any]:
        functions = self._functions
        return functions.get(function) or (lambda *values: functions[function](*values))

    def _function(self, function: FunctionDeclaration) -> Callable[..., Any]:
        signature = function.symbol.type.plain
        assert function.body and isinstance(signature, types.FunctionType)
        declared = [node.symbol for node in walk(function) if isinstance(node, Declarator)]
        own = [s for s in declared if isinstance(s, types.Variable) and self._is_automatic(s)]
        self._slots = {symbol: slot for slot, symbol in enumerate(own, _RESULT + 1)}
        parameters = [parameter.symbol for parameter in function.parameters]
        stack_bytes = _CALL_BYTES + sum(self.program.type_of(symbol).size for symbol in own)
        restricted = [at for at, p in enumerate(parameters) if _is_restricted(p)]
        arrays = self.program.array_parameters
        promised = [(at, p.type.size) for at, p in enumerate(parameters) if p in arrays]
        try:
            binders = [self._binder(symbol) for symbol in parameters]
            lengths = [self._length(n) for p in function.parameters for n in p.lengths]
            body = self._scoped(parameters, self.statement(function.body))
        except Fault as fault:
            binders, lengths, body = [], [], failing(fault)
        has_result, end = signature.result.plain != types.VOID, function.span.end - 1

        def call(*values: Any) -> Any:
            self._stack_bytes += stack_bytes
            if self._stack_bytes > _MAX_STACK_BYTES:
                raise TooDeep
            for at, size in promised:  # The tree does not tell `a[3]` from `a[static 3]`.
                memory.reach(values[at], 0, size)
            for at in restricted:
                self._check_unshared(values[at], [*values[:at], *values[at + 1 :]])
            frame: Frame = [None] * (len(own) + 1)
            for bind, value in zip(binders, values, strict=False):
                bind(frame, value)
            for length in lengths:
                length(frame)
            try:
                if body(frame) is not _Jump.RETURN and has_result:
                    raise Fault("ends without a result", end)
            except Fault as fault:
                fault.offsets.append(-1)  # The caller's statement takes its place.
                raise
            self._stack_bytes -= stack_bytes
            result = frame[_RESULT]
            return memory.alive(result) if isinstance(result, tuple) else result

        return call

    def _is_automatic(self, symbol: Symbol) -> bool:
        return symbol not in self.program.statics and symbol not in self.program.globals

    def _check_unshared(self, pointer: Address, others: Sequence[Any]) -> None:
        """A restrict parameter is safe if nothing else can lead the callee to its object."""
        values = [v for other in others for v in (other if isinstance(other, list) else [other])]
        blocks = [value[0] for value in values if isinstance(value, tuple)]
        blocks += self.statics.values()
        blocks += [found[0] for _, _, found in memory.pointers_from([pointer[0], *blocks])]
        if pointer[0].is_writable and pointer[0] in blocks:
            raise Fault("passes a restrict pointer to an object that has another name")

    # Variables

    def _binder(self, symbol: Symbol) -> Callable[[Frame, Any], None]:
        slot, of = self._slots[symbol], self.program.type_of(symbol)
        if self.is_in_frame(symbol):
            return lambda frame, value: frame.__setitem__(slot, value)
        store = self.storer(of)
        is_constant = _is_constant(symbol) and symbol not in self.program.array_parameters

        def bind(frame: Frame, value: Any) -> None:
            place = frame[slot] = memory.whole(Block(Storage.AUTOMATIC, of, of.size))
            store(place, value)
            place[0].is_writable = not is_constant

        return bind

    def static(self, symbol: Symbol) -> Block:
        if symbol not in self.statics:
            of, initialiser = canonical(symbol.type), self.program.statics[symbol].initialiser
            name = symbol.name if symbol in self.program.globals else ""
            block = Block(Storage.STATIC, of, of.size, name=name, default=memory.zero)
            self.statics[symbol] = block
            try:
                if _is_restricted(symbol):
                    raise NotModelled("a restrict variable")
                if initialiser:
                    self.memory.steps_left = of.size
                    self._initialiser(of, initialiser)([], block)
            except Fault:
                block.end()  # Another initialiser may already point to it.
                del self.statics[symbol]
                raise
            block.initial, block.cells, block.is_writable = (
                block.cells,
                {},
                not _is_constant(symbol),
            )
        return self.statics[symbol]

    def _length(self, node: Expression) -> Code:
        value = self.visit(node)

        def length(frame: Frame) -> Any:
            if (elements := value(frame)) <= 0:
                raise Fault("gives an array a length that is not positive")
            return elements

        return length

    def _declarator(self, node: Declarator) -> Code | None:
        symbol, of = node.symbol, canonical(node.symbol.type)
        is_row = isinstance(of, Array) and of.element.size and len(node.lengths) == 1
        if node.lengths and not (is_row and symbol in self._slots and not of.size):
            raise NotModelled("such a variable-length array")
        if symbol not in self._slots:
            return None
        if _is_restricted(symbol):
            raise NotModelled("a restrict variable")
        slot, initialiser = self._slots[symbol], node.initialiser
        if self.is_in_frame(symbol):
            value = self.visit(initialiser) if initialiser else lambda _: None

            def declare_in_frame(frame: Frame) -> None:
                frame[slot] = None
                frame[slot] = value(frame)

            return declare_in_frame
        fill = self._initialiser(of, initialiser) if initialiser else None
        length = self._length(node.lengths[0]) if node.lengths else None

        def declare(frame: Frame) -> None:
            size = length(frame) * of.element.size if length and isinstance(of, Array) else of.size
            if length and size > _MAX_VARIABLE_ARRAY_BYTES:
                raise TooDeep
            frame[slot] = memory.whole(block := Block(Storage.AUTOMATIC, of, size))
            if fill:
                fill(frame, block)
            block.is_writable = is_writable

        is_writable = not _is_constant(symbol)
        return declare

    def _initialiser(self, of: Type, node: Expression) -> Callable[[Frame, Block], None]:
        parts = list(_parts(of, node, 0))
        values = [value for _, _, value in parts]
        evaluate = self.unordered(values, [self.visit(value) for value in values])
        stores = [(offset, part, self.storer(part)) for offset, part, _ in parts]

        def fill(frame: Frame, block: Block) -> None:
            self.memory.spend(len(stores) // 2)
            for (offset, part, store), value in zip(stores, evaluate(frame), strict=True):
                store((block, offset, 0, 0, part), value)
            block.default = memory.zero

        return fill

    def _scoped(self, symbols: Sequence[Symbol], code: Code) -> Code:
        """End the variables' lives when the code has run."""
        slots = [self._slots[s] for s in symbols if s in self._slots and not self.is_in_frame(s)]

        def scope(frame: Frame) -> Any:
            jump = code(frame)
            for slot in slots:
                if frame[slot]:
                    frame[slot][0].end()
            return jump

        return scope if slots else code

    # Statements

    def statement(self, node: Statement) -> Code:
        """Give code that counts and runs a statement, and tells a fault where it happened."""
        if isinstance(node, nodes.Compound):
            return self._block(node.statements)
        try:
            code = self.visit(node)
        except Fault as fault:
            code = failing(fault)
        executed, state, offset = self.executed, self.memory, node.span.start

        def run(frame: Frame) -> Any:
            executed[node] += 1
            state.steps_left -= 1
            try:
                if state.steps_left < 0:
                    raise TooLong
                return code(frame)
            except Fault as fault:
                if not fault.offsets or fault.offsets[-1] < 0:
                    fault.offsets[-1:] = [offset]
                raise

        return run

    def _block(self, statements: Sequence[Statement]) -> Code:
        codes = [self.statement(statement) for statement in statements]
        return self._scoped(_declared_by(statements), _in_turn(codes))

    @visits(nodes.Declaration)
    def _declaration(self, node: nodes.Declaration) -> Code:
        return _in_turn([code for each in node.declarators if (code := self._declarator(each))])

    @visits(nodes.If)
    def _if(self, node: nodes.If) -> Code:
        truth, then = self.condition(node.condition), self.statement(node.then)
        otherwise = self.statement(node.otherwise or nodes.Compound())
        return lambda frame: then(frame) if truth(frame) else otherwise(frame)

    @visits(nodes.For, nodes.While, nodes.DoWhile)
    def _loop(self, node: nodes.For | nodes.While | nodes.DoWhile) -> Code:
        first, last = (node.start, node.step) if isinstance(node, nodes.For) else (None, None)
        start, step = (self.visit(part) if part else _in_turn([]) for part in (first, last))
        truth = self.condition(node.condition) if node.condition else lambda _: True
        body, spend = self.statement(node.body), self.memory.spend
        tests_last = isinstance(node, nodes.DoWhile)

        def loop(frame: Frame) -> _Jump | None:
            start(frame)
            goes_on = tests_last or truth(frame)
            while goes_on:
                spend(1)
                if (jump := body(frame)) is _Jump.RETURN:
                    return _Jump.RETURN
                if jump is _Jump.BREAK:
                    break
                step(frame)
                goes_on = truth(frame)
            return None

        return self._scoped(_declared_by([first] if first else []), loop)

    @visits(nodes.Switch)
    def _switch(self, node: nodes.Switch) -> Code:
        selector, of = self.visit(node.selector), canonical(node.selector.type)
        statements = node.body.statements if isinstance(node.body, nodes.Compound) else [node.body]
        entries: dict[int | None, int] = {}
        codes: list[Code] = []
        for statement in statements:
            while isinstance(statement, nodes.Case):
                label = None
                if statement.label:
                    label = numbers.wrapped(self.visit(statement.label)([]), of)
                entries[label], statement = len(codes), statement.body
            if isinstance(statement, nodes.Declaration) or holds_a_case(statement):
                raise NotModelled("a jump past a declaration or into a block")
            codes.append(self.statement(statement))
        rests = {label: _in_turn(codes[at:]) for label, at in entries.items()}
        default = rests.get(None, _in_turn([]))

        def switch(frame: Frame) -> Any:
            jump = rests.get(selector(frame), default)(frame)
            return None if jump is _Jump.BREAK else jump

        return switch

    @visits(nodes.Return)
    def _return(self, node: nodes.Return) -> Code:
        value = self.visit(node.value) if node.value else lambda _: None

        def leave(frame: Frame) -> _Jump:
            frame[_RESULT] = value(frame)
            return _Jump.RETURN

        return leave

    @visits(nodes.Break, nodes.Continue)
    def _jump(self, node: Statement) -> Code:
        jump = _Jump.BREAK if isinstance(node, nodes.Break) else _Jump.CONTINUE
        return lambda _: jump

    @visits(nodes.Label, nodes.Hinted)
    def _labelled(self, node: nodes.Label | nodes.Hinted) -> Code:
        return self.statement(node.body)

    @visits(nodes.Compound)
    def _compound(self, node: nodes.Compound) -> Code:
        return self._block(node.statements)

    @visits(nodes.Goto, nodes.Case, FunctionDeclaration)
    def _unusual(self, node: Statement) -> Code:
        raise NotModelled("'goto' or a function's declaration in a block")


def _in_turn(codes: Sequence[Code]) -> Code:
    def run(frame: Frame) -> _Jump | None:
        for code in codes:
            if type(jump := code(frame)) is _Jump:
                return jump
        return None

    return codes[0] if len(codes) == 1 else run


def _declared_by(statements: Sequence[Statement]) -> list[Symbol]:
    declarations = [each for each in statements if isinstance(each, nodes.Declaration)]
    return [declarator.symbol for each in declarations for declarator in each.declarators]


def _is_constant(symbol: Symbol) -> bool:
    return Qualifier.CONST in symbol.type.qualifiers


def _is_restricted(symbol: Symbol) -> bool:
    return Qualifier.RESTRICT in symbol.type.qualifiers


def _parts(of: Type, node: Expression, offset: int) -> Iterator[tuple[int, Type, Expression]]:
    """Yield the offset, the type and the value of each part that an initialiser sets."""
    if isinstance(of, Array) and isinstance(text := nodes.written(node), nodes.StringLiteral):
        for at, code in enumerate(characters(text.spelling)[: of.length]):
            yield offset + at, of.element, nodes.Literal(code, type=of.element)
    elif not isinstance(node, nodes.InitialiserList):
        if is_aggregate(of) and canonical(node.type) != of:  # Braces were left out.
            if not (
                isinstance(literal := nodes.written(node), nodes.Literal) and not literal.value
            ):
                raise NotModelled("an initialiser without its inner braces")
        else:
            yield offset, of, nodes.Cast(node, type=of)
    elif isinstance(of, Array | Record):
        yield from _listed_parts(of, node.elements, offset)
    else:
        yield from _parts(of, node.elements[0], offset)


def _listed_parts(
    of: Array | Record, elements: Sequence[Expression], offset: int
) -> Iterator[tuple[int, Type, Expression]]:
    fields = fields_of(of) if isinstance(of, Record) else ()
    position, is_elided = 0, False
    for element in elements:
        match element:
            case nodes.Designated((types.Field() as field,), value) if field in fields[position:]:
                position, element = fields.index(field), value
            case nodes.Designated():
                raise NotModelled("such a designator")
        if is_elided or position >= (len(fields) if isinstance(of, Record) else of.length or 0):
            raise NotModelled("an initialiser without its inner braces")
        if isinstance(of, Record):
            part, step = canonical(fields[position].type), fields[position].offset
        else:
            part, step = of.element, position * of.element.size
        is_elided = is_aggregate(part) and not is_aggregate(canonical(element.type))
        is_elided &= not isinstance(element, nodes.InitialiserList)
        yield from _parts(part, element, offset + step)
        position += 1
