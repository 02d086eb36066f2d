"""The cues that the parser gives the network. Saved models depend on their meaning."""

from progsmith.languages.cues import CUE_BITS, TOKEN_BITS
from progsmith.languages.typed.parser import flow, groups
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser.state import Frame, State
from progsmith.languages.typed.parser.words import Signatures
from progsmith.native import helper


@helper
def pack(state: State, signatures: Signatures) -> int:
    """Pack the cues above a token's id. START and END have none, so they are easy to find."""
    if state.mode in (s.SIZE, s.FINISHED, s.LOST):
        return 0
    holder = state.frames[s.innermost(state, s.PARENTHESES, s.SWITCH)]
    has_operand = state.mode in (s.OPERATOR, s.MEMBER)
    packed = 0
    for cue in (
        holder.kind - s.PARENTHESES,
        _pending(state),
        _nesting(state),
        1 + groups.of_object(state.value, groups.OWN, state.has) if has_operand else 0,
        _wanted(state),
        6 * min(_still_to_come(state, holder, signatures), 4) + _magnitude(state),
        _progress(state),
        _unfinished_work(state),
        _pointer_parameters(state),
    ):
        packed = (packed << CUE_BITS) | (cue + 1)
    return packed << TOKEN_BITS


@helper
def _pending(state: State) -> int:
    """Give the open operator, a declaration's place, or the statement that a block is of."""
    frame = s.top(state)
    if frame.kind == s.BINARY:
        return frame.operator
    if frame.kind <= s.FALSE_ARM:
        return 14 + frame.kind
    if frame.kind == s.DECLARATION:
        return 19 + frame.place
    owner = s.innermost(state, s.THEN, s.SWITCH)
    return 25 + state.frames[owner].kind - s.THEN if owner >= 0 else 14 + s.BINARY


@helper
def _nesting(state: State) -> int:
    statements = 0
    for depth in range(state.depth):
        statements += state.frames[depth].kind >= s.THEN
    return 6 * min(s.open_brackets(state), 4) + min(statements, 5)


@helper
def _wanted(state: State) -> int:
    """Give the group of what the operand in hand is to be combined with, or passed as."""
    frame = s.top(state)
    other = frame.left
    if frame.kind == s.BUILTIN_CALL and frame.count:
        other = frame.arguments[frame.count - 1]
    elif frame.kind == s.CALL and frame.symbol >= 0:
        parameter = s.owned(state, frame.symbol, frame.count)
        other = state.symbols[parameter].value if parameter >= 0 else v.UNKNOWN
    elif frame.kind == s.DECLARATION and state.mode == s.SPECIFIERS:
        other = frame.specified
    return 0 if v.is_unknown(other) else 1 + groups.of_object(other, groups.OWN, state.has)


@helper
def _still_to_come(state: State, holder: Frame, signatures: Signatures) -> int:
    """Count the arguments or lanes that are to come, with the one being read."""
    if holder.kind == s.BUILTIN_CALL:
        return max(signatures[holder.first_overload].count - holder.count, 0)
    if holder.kind == s.CALL and holder.symbol >= 0:
        return max(state.symbols[holder.symbol].members - holder.count, 0)
    return max(v.lanes(holder.left) - holder.count, 0) if holder.kind == s.VECTOR else 0


@helper
def _magnitude(state: State) -> int:
    """Give the length of the statement so far, on a logarithmic scale."""
    length, magnitude = state.position - state.began, 0
    while length >= 8 << magnitude and magnitude < 5:
        magnitude += 1
    return magnitude


@helper
def _progress(state: State) -> int:
    place = 0 if state.function < 0 else 2 if state.in_kernel else 1
    return 10 * place + min(6 * s.size_used(state) // max(state.planned, 30), 9)


@helper
def _unfinished_work(state: State) -> int:
    """Give what the function has yet to do: use its values, call the helpers, and store."""
    unread = flow.unread_locals(state, state.function + 1) if state.function >= 0 else 0
    return 4 * min(unread, 6) + 2 * min(flow.uncalled_helpers(state), 1) + state.stores


@helper
def _pointer_parameters(state: State) -> int:
    """Give what the latest pointer parameter leads to, and how many have not been used yet."""
    shape = unused = 0
    for index in range(state.function + 1, state.symbol_count if state.function >= 0 else 0):
        symbol = state.symbols[index]
        if symbol.owner == state.function and groups.POINTERS <= symbol.group < groups.FUNCTION:
            shape, unused = 1 + (symbol.group - groups.POINTERS) % 5, unused + symbol.unread
    return 5 * shape + min(unused, 4)
