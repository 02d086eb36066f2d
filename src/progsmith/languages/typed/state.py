"""The parser's state: one fixed-size record for each program, so a batch is one array."""

from progsmith.languages.typed import groups
from progsmith.languages.typed import values as v
from progsmith.languages.typed.words import MAX_ARGUMENTS
from progsmith.native import Record, helper, record_type

MAX_DEPTH, MAX_SYMBOLS = 80, 255  # past these the parser gives up and allows everything

MAX_STEPS = 3  # in C, a longer chain of subscripts and members is unwise

# How the last token was judged.
FINE, UNWISE, INVALID = range(3)

# Modes: what may come next.
BEGINNING, SIZE, ITEM, SPECIFIERS, TAG, AFTER_TAG, ENUMERATOR, AFTER_ENUMERATOR = range(8)
DECLARATOR, AFTER_NAME, PARAMETER, AFTER_PARAMETERS, ATTRIBUTE = range(8, 13)
STATEMENT, HEADER, AFTER_THEN, AFTER_DO, LABEL, COLON, SEMICOLON = range(13, 20)
OPERAND, AFTER_OPEN, AFTER_CAST, AFTER_CALLEE, MEMBER, OPERATOR, AFTER_LIST = range(20, 27)
FINISHED, LOST = 27, 28

# Frames: what is open. Operators come first, then brackets, then what takes a whole expression.
PREFIX, CAST, BINARY, ASSIGNMENT, SECOND_CHOICE = range(5)
PARENTHESES, INDEX, BUILTIN_CALL, CALL, VECTOR, FIRST_CHOICE = range(5, 11)
EXPRESSION, FOR_START, FOR_TEST, FOR_STEP, TEST, SELECTOR, CASE, RETURN = range(11, 19)
INITIALISER, LIST, LENGTH, ENUM_VALUE = range(19, 23)
FILE, DECLARATION, PARAMETERS, FIELDS, ENUMERATORS = range(23, 28)
BODY, BLOCK, THEN, ELSE, WHILE, FOR, DO, SWITCH = range(28, 36)

FRAME = record_type(
    "kind",
    "operator",  # or a declaration's place, or a built-in's first signature
    "left",  # the value so far: a left operand, a target, or a declarator's type
    "stem",  # a declaration's specifiers, a choice's condition, or a number of signatures
    "count",  # of arguments, lanes, elements or steps; the position of an operator
    "traits",
    "symbol",  # what is being declared or called
    "scope",  # the number of symbols when the frame opened
    "unset",  # the state's `unset` on entering a branch or loop
    "other",  # the same after the first branch; the parts that are assigned; the cases seen
    "opened",  # a position
    arguments=("i8", MAX_ARGUMENTS),
)
SYMBOL = record_type(
    "group",
    "value",  # its type; for a function, the result's
    "serial",  # how many declarations came before
    "name",  # which spelling, while text is encoded
    "owner",  # the record or function of a field or parameter, or -1
    "length",  # of an array if known; a record's fields; a function's parameters; an enumerator
    "extent",  # a function's lexical tokens
    "missing",  # lanes or fields that were never assigned; a function's unnamed further parameters
    "unread",  # its latest value has not been used
    "written",  # the position of its latest assignment
    "source",  # the variable that it is still a copy of, or -1
    "is_known",  # FOLDS, and perhaps ZERO, if it holds a constant for all that the code shows
    "stores",  # a function that writes to global memory, or in C to anything outside itself
)
STATE = record_type(
    "in_c",  # the dialect: C, or else OpenCL
    "mode verdict position previous depth symbol_count declared",
    "began",  # the position of the current statement or item
    "hashed",  # its tokens so far
    "mentioned",  # a bit for each local that it, or the test of a loop, has named
    "compared",  # a bit for each local that has been tested for equality since it was assigned
    "targets",  # a bit for the hash of each target assigned in this block
    "overwrites",  # the assignment just begun has one of them as its target
    "returns",
    "surely_stores",  # under at most one condition, which an optimiser will hardly rule out
    "since_memory",  # statements since one named a pointer or an array
    "value",  # the operand in hand
    "number",  # its value, if it is an integer literal; otherwise -1
    "parts",  # the lanes or fields of its variable that it covers
    "steps",  # the subscripts and members that led to it
    "found",  # the symbol that the current token declares or uses
    "role",  # of the name just declared
    "older spelling resume nesting",  # within a token's prefix, a spelling or an attribute
    "unsure",  # the statement holds a word that is not modelled
    "function in_kernel kernels",  # C's entry point counts as a kernel
    "unset",  # a bit for each local that may be uninitialised
    "unreachable stores",
    "extent",  # the lexical tokens of the current item, and of the helpers that it calls
    "planned",  # the size that the program announced
    frames=(FRAME, MAX_DEPTH),
    symbols=(SYMBOL, MAX_SYMBOLS),
)


@helper
def reset(state: Record, in_c: int) -> None:
    state.in_c, state.mode, state.function = in_c, BEGINNING, -1
    state.verdict = state.position = state.previous = state.depth = state.symbol_count = 0
    state.declared = state.older = state.spelling = state.unsure = state.kernels = 0
    state.in_kernel = state.unset = state.unreachable = state.stores = state.extent = 0
    state.planned = state.value = state.began = state.hashed = 0
    state.mentioned = state.targets = state.overwrites = state.returns = state.since_memory = 0
    state.surely_stores = state.steps = state.compared = 0
    push(state, FILE)


@helper
def top(state: Record) -> Record:
    return state.frames[state.depth - 1]


@helper
def push(state: Record, kind: int) -> Record:
    state.depth += 1
    frame = top(state)
    frame.kind, frame.symbol, frame.scope, frame.unset = kind, -1, state.symbol_count, state.unset
    frame.opened = state.position
    frame.operator = frame.left = frame.stem = frame.count = frame.traits = frame.other = 0
    return frame


@helper
def pop(state: Record) -> Record:
    """Close the top frame. It stays readable until the next push."""
    state.depth -= 1
    return state.frames[state.depth]


@helper
def innermost(state: Record, first_kind: int, last_kind: int) -> int:
    """The depth of the nearest frame whose kind is in a range, or -1."""
    for depth in range(state.depth - 1, -1, -1):
        if first_kind <= state.frames[depth].kind <= last_kind:
            return depth
    return -1


@helper
def open_brackets(state: Record) -> int:
    """Within the current expression."""
    count = int(state.mode == AFTER_OPEN)
    for depth in range(state.depth):
        count += PARENTHESES <= state.frames[depth].kind <= FIRST_CHOICE
    return count


@helper
def is_incomplete(state: Record, value: int) -> bool:
    return v.is_record(value) and state.symbols[v.record_symbol(value)].missing != 0


@helper
def spent(state: Record) -> int:
    """How much of its announced size the program has used. C's many declarations do not count."""
    return state.extent if state.in_c and state.in_kernel else state.position


@helper
def doubt(state: Record, condition: bool) -> None:
    """Note that the token is legal but unwise. Validity masks ignore this."""
    if condition:
        state.verdict = max(state.verdict, UNWISE)


@helper
def refuse(state: Record, condition: bool) -> None:
    """Note that no valid program goes on like this."""
    if condition:
        state.verdict = max(state.verdict, UNWISE if state.unsure else INVALID)


@helper
def give_up(state: Record) -> bool:
    """Meet syntax that may be legal but is not modelled."""
    doubt(state, True)
    state.mode = LOST
    return True


@helper
def syntax_error(state: Record) -> bool:
    refuse(state, True)
    return give_up(state)


@helper
def expect(state: Record, condition: bool, mode: int) -> bool:
    """Take the token and move to `mode`, if it is the right one."""
    state.mode = mode
    return condition or syntax_error(state)


@helper
def add_symbol(state: Record, value: int, owner: int) -> int:
    symbol = state.symbols[state.symbol_count]
    symbol.group, symbol.value, symbol.owner = groups.HIDDEN, value, owner
    symbol.serial = symbol.name = symbol.source = -1
    symbol.length = symbol.extent = symbol.missing = symbol.unread = symbol.stores = 0
    symbol.written = symbol.is_known = 0
    state.symbol_count += 1
    return state.symbol_count - 1


@helper
def stand_in(state: Record) -> int:
    """A symbol for a variable that does not exist, so that a raw sample can be followed further."""
    index = add_symbol(state, 0, -1)
    state.symbol_count -= 1
    return index


@helper
def add_named_symbol(state: Record, value: int, owner: int, role: int) -> int:
    state.found, state.role = add_symbol(state, value, owner), role
    state.symbols[state.found].serial = state.declared
    state.declared += 1
    return state.found


@helper
def is_visible(state: Record, symbol: Record, record: int) -> bool:
    """Whether a symbol can be named: as a field of `record`, or if that is -1, on its own."""
    if record >= 0:
        return symbol.owner == record
    return symbol.group != groups.HIDDEN and symbol.owner in (-1, state.function)


@helper
def owned(state: Record, owner: int, position: int) -> int:
    """The symbol of a record's field or a function's parameter, or -1."""
    for index in range(owner + 1, state.symbol_count):
        if state.symbols[index].owner == owner:
            if position == 0:
                return index
            position -= 1
    return -1
