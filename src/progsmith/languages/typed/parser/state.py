"""The parser's state: one fixed-size record for each program, so a batch is one array."""

from dataclasses import dataclass
from typing import Annotated

from progsmith.languages.typed.parser import groups
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser.features import Features
from progsmith.languages.typed.parser.words import MAX_ARGUMENTS
from progsmith.native import clear, copy_bytes, dtype_of, helper, offset_of

MAX_DEPTH, MAX_SYMBOLS = 80, 255  # past these the parser gives up and allows everything

MAX_STEPS = 3  # a longer chain of subscripts and members draws a warning

# How the last token was judged.
OK, WARNING, INVALID = range(3)

# Modes: what may come next.
BEGINNING, SIZE, ITEM, SPECIFIERS, TAG, AFTER_TAG, ENUMERATOR, AFTER_ENUMERATOR = range(8)
DECLARATOR, AFTER_NAME, PARAMETER, AFTER_PARAMETERS, ATTRIBUTE = range(8, 13)
STATEMENT, HEADER, AFTER_THEN, AFTER_DO, LABEL, COLON, SEMICOLON = range(13, 20)
OPERAND, AFTER_OPEN, AFTER_CAST, AFTER_CALLEE, MEMBER, OPERATOR, AFTER_LIST = range(20, 27)
FINISHED, LOST = 27, 28

# Frames: what is open. Operators come first, then brackets, then what takes a whole expression.
PREFIX, CAST, BINARY, ASSIGNMENT, FALSE_ARM = range(5)
PARENTHESES, INDEX, BUILTIN_CALL, CALL, VECTOR, TRUE_ARM = range(5, 11)
EXPRESSION, FOR_START, FOR_TEST, FOR_STEP, TEST, SELECTOR, CASE, RETURN = range(11, 19)
INITIALISER, LIST, LENGTH, ENUM_VALUE = range(19, 23)
FILE, DECLARATION, PARAMETERS, FIELDS, ENUMERATORS = range(23, 28)
BODY, BLOCK, THEN, ELSE, WHILE, FOR, DO, SWITCH = range(28, 36)


@dataclass
class Frame:
    """A construct that is open. Each group of fields is for the kinds of frame named above it."""

    kind: int
    opened: int  # the position of the token that opened it
    scope: int  # the number of symbols at that point
    unset: int  # the state's `unset` where control enters it
    symbol: int  # what it declares or calls, or -1
    left: int  # the type that it holds so far, with which the next operand or token is combined
    count: int  # how many arguments, lanes or elements it has taken
    traits: int  # of the words that began it: specifiers, or a built-in
    # Operators and INDEX
    operator: int
    parts: int  # the state's `parts` and `steps` for the left operand
    steps: int
    condition: int  # what came before `?`
    # BUILTIN_CALL
    first_overload: int
    overloads: int
    format_at: int
    arguments: Annotated[list[int], MAX_ARGUMENTS]
    # VECTOR
    has_variable_lane: bool
    has_unknown_lane: bool
    # INITIALISER and LIST
    must_fold: bool
    in_designator: bool
    aggregate: int  # the type that the list initialises
    length: int  # how many elements that has, or 0 if that is not known
    # DECLARATION
    place: int  # see `placement`
    specified: int  # the type that the specifiers name
    keyword: int  # of its tag: struct, union or enum
    parentheses: int  # how many are open in the declarator
    has_body: bool  # its tag has one
    has_two_words: bool  # its integer type has at least two
    # ENUMERATORS
    next_enumerator: int  # its value, or -1 if that is not known
    # Statements
    tested: int  # a bit for each local that a loop's test names
    cases: int  # a bit for each of a switch's values, modulo 61
    has_default: bool
    then_unreachable: bool  # the state's `unreachable` and `unset` after the first branch
    then_unset: int


@dataclass
class Symbol:
    """A variable, field, parameter, function, typedef, tag or enumerator."""

    group: int
    value: int  # its type; for a function, the result's
    serial: int  # how many named declarations came before, or -1 if it has no name
    name: int  # which spelling, while text is encoded
    owner: int  # the record or function of a field or parameter, or -1
    members: int  # how many fields, enumerators or parameters it has
    length: int  # of an array, or 0 if that is not known
    number: int  # an enumerator's value, or -1 if that is not known
    keyword: int  # of a tag
    size: int  # a function's lexical tokens
    unassigned: int  # a bit for each lane or field that was never assigned
    declared: int  # the position of its name in its declaration
    named: int  # the position of its latest mention
    written: int  # the position of its latest assignment
    uses: int  # how often it has been named since its declaration
    writes: int
    known: int  # FOLDS, and perhaps ZERO, if it holds a constant for all that the code shows
    unread: bool  # its latest value, or itself, has not been used
    is_incomplete: bool  # a tag whose body has not closed
    is_variadic: bool
    stores: bool  # a function that writes to something that outlives it


@dataclass
class State:
    """All that is known of a program so far. A position counts tokens."""

    mode: int
    verdict: int  # on the latest token
    position: int
    previous: int  # the kind of the latest word
    depth: int  # how many frames are open
    symbol_count: int
    declared: int  # how many names, including those that have left scope
    marks: int  # a bit for each that the program opened with
    planned: int  # the size that the program announced
    size: int  # the lexical tokens of the current item, and of the helpers that it calls
    began: int  # the position of the current statement or item
    function: int  # the symbol of the open one, or -1
    entry_points: int  # how many are finished
    in_kernel: bool  # C's entry point counts as a kernel
    unsure: bool  # the statement holds a word that is not modelled
    # The current token
    is_spelling: bool  # it is one of the characters that spell a word
    older: int  # how many `<older>` tokens came before it
    found: int  # the symbol that it declares or uses, or -1
    role: int  # of the name that it declares
    linked: int  # the position of that symbol's previous mention, or else of the open bracket
    attribute_depth: int  # how many parentheses of an attribute are open
    after_attribute: int  # the mode to go back to
    # The operand in hand
    value: int
    number: int  # its value, if it is an integer literal; otherwise -1
    parts: int  # a bit for each lane or field of its variable that it covers
    steps: int  # the subscripts and members that led to it
    # Data flow, for warnings, cues and scopes
    unset: int  # a bit for each local that may be uninitialised
    unreachable: bool
    stores: bool  # the function writes to something that outlives it
    mentioned: int  # a bit for each local that the statement, or the test of a loop, has named
    # What `reset` leaves as it is
    has: Features
    frames: Annotated[list[Frame], MAX_DEPTH]
    symbols: Annotated[list[Symbol], MAX_SYMBOLS]
    ranks: Annotated[list[int], len(groups.RANKS)]  # scratch for `scopes`


_FEATURES_AT, _FRAMES_AT, _SYMBOLS_AT = (offset_of(State, f) for f in ("has", "frames", "symbols"))
_FRAME_BYTES, _SYMBOL_BYTES = dtype_of(Frame).itemsize, dtype_of(Symbol).itemsize


@helper
def reset(state: State) -> None:
    clear(state, _FEATURES_AT)
    state.mode, state.function = BEGINNING, -1
    push(state, FILE)


@helper
def copy(target: State, source: State) -> None:
    """Copy a state, without the frames and symbols that are not in use."""
    copy_bytes(target, source, 0, _FRAMES_AT + source.depth * _FRAME_BYTES)
    copy_bytes(target, source, _SYMBOLS_AT, source.symbol_count * _SYMBOL_BYTES)


@helper
def is_full(state: State) -> bool:
    return state.depth > MAX_DEPTH - 4 or state.symbol_count > MAX_SYMBOLS - 3


@helper
def top(state: State) -> Frame:
    return state.frames[state.depth - 1]


@helper
def push(state: State, kind: int) -> Frame:
    state.depth += 1
    frame = top(state)
    clear(frame, _FRAME_BYTES)
    frame.kind, frame.symbol, frame.scope, frame.unset = kind, -1, state.symbol_count, state.unset
    frame.opened = state.position
    return frame


@helper
def pop(state: State) -> Frame:
    """Close the top frame. It stays readable until the next push."""
    state.depth -= 1
    return state.frames[state.depth]


@helper
def innermost(state: State, first_kind: int, last_kind: int) -> int:
    """Give the depth of the nearest frame whose kind is in a range, or -1."""
    for depth in range(state.depth - 1, -1, -1):
        if first_kind <= state.frames[depth].kind <= last_kind:
            return depth
    return -1


@helper
def open_brackets(state: State) -> int:
    """Count the brackets that are open within the current expression."""
    count = int(state.mode == AFTER_OPEN)
    for depth in range(state.depth):
        count += PARENTHESES <= state.frames[depth].kind <= TRUE_ARM
    return count


@helper
def is_incomplete(state: State, value: int) -> bool:
    return v.is_record(value) and state.symbols[v.record_symbol(value)].is_incomplete


@helper
def size_used(state: State) -> int:
    """Say how much of its announced size the program has used. Declarations of globals are free."""
    return state.size if state.has.globals and state.in_kernel else state.position


@helper
def warn(state: State, condition: bool) -> None:
    """Note that the token is legal but suspect. The masks ignore this."""
    if condition:
        state.verdict = max(state.verdict, WARNING)


@helper
def reject(state: State, condition: bool) -> None:
    """Note that no valid program goes on like this."""
    if condition:
        state.verdict = max(state.verdict, WARNING if state.unsure else INVALID)


@helper
def judge(state: State, verdict: int) -> None:
    reject(state, verdict == INVALID)
    warn(state, verdict == WARNING)


@helper
def give_up(state: State) -> bool:
    """Allow everything from here on, as the syntax may be legal but is not modelled."""
    warn(state, True)
    state.mode = LOST
    return True


@helper
def syntax_error(state: State) -> bool:
    reject(state, True)
    return give_up(state)


@helper
def expect(state: State, condition: bool, mode: int) -> bool:
    """Take the token and move to `mode`, if it is the right one."""
    state.mode = mode
    return condition or syntax_error(state)


@helper
def add_symbol(state: State, value: int, owner: int) -> int:
    symbol = state.symbols[state.symbol_count]
    clear(symbol, _SYMBOL_BYTES)
    symbol.group, symbol.value, symbol.owner = groups.HIDDEN, value, owner
    symbol.serial = symbol.name = -1
    symbol.declared = symbol.named = state.position
    state.symbol_count += 1
    return state.symbol_count - 1


@helper
def placeholder(state: State) -> int:
    """Give a symbol for an undeclared variable, so that a raw sample can be followed further."""
    index = add_symbol(state, 0, -1)
    state.symbol_count -= 1
    return index


@helper
def add_named_symbol(state: State, value: int, owner: int, role: int) -> int:
    state.found, state.role = add_symbol(state, value, owner), role
    state.symbols[state.found].serial = state.declared
    state.declared += 1
    return state.found


@helper
def is_visible(state: State, symbol: Symbol, record: int) -> bool:
    """Say whether a symbol can be named: as a field of `record`, or if that is -1, on its own."""
    if record >= 0:
        return symbol.owner == record
    return symbol.group != groups.HIDDEN and symbol.owner in (-1, state.function)


@helper
def owned(state: State, owner: int, position: int) -> int:
    """Give the symbol of a record's field or a function's parameter, or -1."""
    for index in range(owner + 1, state.symbol_count):
        if state.symbols[index].owner == owner:
            if position == 0:
                return index
            position -= 1
    return -1
