"""The cues that the parser gives the network. Saved models depend on their meaning."""

from progsmith.languages.cues import CUE_BITS, TOKEN_BITS
from progsmith.languages.typed import flow, groups
from progsmith.languages.typed import state as s
from progsmith.languages.typed import values as v
from progsmith.native import Record, Records, helper


@helper
def cues(state: Record, signatures: Records) -> int:
    """In place above a token's id. START and END have none, so they are easy to find in rows."""
    if state.mode in (s.SIZE, s.FINISHED, s.LOST):
        return 0
    holder = state.frames[s.innermost(state, s.PARENTHESES, s.SWITCH)]
    has_operand = state.mode in (s.OPERATOR, s.MEMBER)
    packed = 0
    for cue in (
        holder.kind - s.PARENTHESES,
        _pending(state),
        _nesting(state),
        1 + groups.of_object(state.value, groups.OWN, state.in_c) if has_operand else 0,
        _wanted(state),
        6 * min(_still_to_come(state, holder, signatures), 4) + _magnitude(state),
        _progress(state),
        _debts(state),
        _inventory(state),
    ):
        packed = (packed << CUE_BITS) | (cue + 1)
    return packed << TOKEN_BITS


@helper
def _pending(state: Record) -> int:
    """The open operator, or the place of a declaration, or the statement that a block is of."""
    frame = s.top(state)
    if frame.kind == s.BINARY:
        return frame.operator
    if frame.kind <= s.SECOND_CHOICE:
        return 14 + frame.kind
    if frame.kind == s.DECLARATION:
        return 19 + frame.operator
    owner = s.innermost(state, s.THEN, s.SWITCH)
    return 25 + state.frames[owner].kind - s.THEN if owner >= 0 else 14 + s.BINARY


@helper
def _nesting(state: Record) -> int:
    statements = 0
    for depth in range(state.depth):
        statements += state.frames[depth].kind >= s.THEN
    return 6 * min(s.open_brackets(state), 4) + min(statements, 5)


@helper
def _wanted(state: Record) -> int:
    """The group of what the operand in hand is to be combined with, or passed as."""
    frame = s.top(state)
    other = frame.left
    if frame.kind == s.BUILTIN_CALL and frame.count:
        other = frame.arguments[frame.count - 1]
    elif frame.kind == s.CALL and frame.symbol >= 0:
        parameter = s.owned(state, frame.symbol, frame.count)
        other = state.symbols[parameter].value if parameter >= 0 else v.UNKNOWN
    elif frame.kind == s.DECLARATION and state.mode == s.SPECIFIERS:
        other = frame.stem
    return 0 if v.is_unknown(other) else 1 + groups.of_object(other, groups.OWN, state.in_c)


@helper
def _still_to_come(state: Record, holder: Record, signatures: Records) -> int:
    """Arguments or lanes, counting the one being read."""
    if holder.kind == s.BUILTIN_CALL:
        return max(signatures[holder.operator].count - holder.count, 0)
    if holder.kind == s.CALL and holder.symbol >= 0:
        return max(state.symbols[holder.symbol].length - holder.count, 0)
    return max(v.lanes(holder.left) - holder.count, 0) if holder.kind == s.VECTOR else 0


@helper
def _magnitude(state: Record) -> int:
    """Of the length of the statement so far."""
    length, magnitude = state.position - state.began, 0
    while length >= 8 << magnitude and magnitude < 5:
        magnitude += 1
    return magnitude


@helper
def _progress(state: Record) -> int:
    place = 0 if state.function < 0 else 2 if state.in_kernel else 1
    return 10 * place + min(6 * s.spent(state) // max(state.planned, 30), 9)


@helper
def _debts(state: Record) -> int:
    """What the function has yet to do: use its values, call the helpers, and store."""
    unread = flow.unread_locals(state, state.function + 1) if state.function >= 0 else 0
    return 4 * min(unread, 6) + 2 * min(flow.uncalled_helpers(state), 1) + min(state.stores, 1)


@helper
def _inventory(state: Record) -> int:
    """What the latest pointer parameter leads to, and how many have not been used yet."""
    shape = unused = 0
    for index in range(state.function + 1, state.symbol_count if state.function >= 0 else 0):
        symbol = state.symbols[index]
        if symbol.owner == state.function and groups.POINTERS <= symbol.group < groups.FUNCTION:
            shape, unused = 1 + (symbol.group - groups.POINTERS) % 5, unused + symbol.unread
    return 5 * shape + min(unused, 4)
