"""Checks arguments against a function's parameters, and picks among a built-in's overloads."""

from progsmith.languages.typed import rules, words
from progsmith.languages.typed import state as s
from progsmith.languages.typed import values as v
from progsmith.native import Record, Records, helper

# Conversion ranks in unary, so that the better of two is their bitwise AND.
_EXACT, _PROMOTION, _CONVERSION, _WIDENING = 0, 1, 3, 7
_ILL_FORMED = 1 << 32  # an incompatible pointer: loses to every other overload
NO_MATCH = -1


@helper
def _rank(parameter: int, argument: int) -> int:
    given = v.loaded(argument)
    if given in (parameter, v.UNKNOWN):
        return _EXACT
    converted = rules.convert(parameter, argument & ~v.UNSET)
    if converted == v.ERROR:
        return NO_MATCH
    if converted & v.DUBIOUS:
        return _ILL_FORMED
    if v.level(parameter):
        return _CONVERSION if v.base(given) == v.VOID else _EXACT
    if v.lanes(parameter):
        return _WIDENING
    widens = parameter == v.INT and given < v.INT
    return _PROMOTION if widens or (parameter == v.DOUBLE and given == v.FLOAT) else _CONVERSION


@helper
def ranks(frame: Record, signature: Record, last: int, given: int) -> int:
    """How well the first `given` arguments suit an overload. `last` is the one being read."""
    if signature.count < given:
        return NO_MATCH
    packed = 0
    for at in range(given):
        rank = _rank(signature.parameters[at], frame.arguments[at] if at < frame.count else last)
        if rank == NO_MATCH or (rank != _EXACT and frame.traits & words.EXACT):
            return NO_MATCH
        # A number would do for an image's coordinates or sampler, but cannot be what is meant.
        if v.base(signature.parameters[0]) >= v.IMAGE1D and (
            rank == _WIDENING or (signature.parameters[at] == v.SAMPLER and rank != _EXACT)
        ):
            rank = _ILL_FORMED
        packed |= rank if rank == _ILL_FORMED else rank << (4 * at)
    return packed


@helper
def best_ranks(signatures: Records, frame: Record, last: int, given: int, complete: bool) -> int:
    """The best rank that any overload reaches on each argument. A winner has them all."""
    best, fallback = NO_MATCH, NO_MATCH
    for index in range(frame.operator, frame.operator + frame.stem):
        signature = signatures[index]
        if (signature.count == given) == complete:
            packed = ranks(frame, signature, last, given)
            if packed >= _ILL_FORMED:
                fallback = _ILL_FORMED
            else:
                best &= packed
    return fallback if best == NO_MATCH else best


@helper
def is_clean(best: int) -> bool:
    return best != NO_MATCH and best != _ILL_FORMED


@helper
def resolve(signatures: Records, frame: Record, last: int, given: int) -> int:
    """The result of calling a built-in with all its arguments."""
    best = best_ranks(signatures, frame, last, given, True)
    if best == NO_MATCH:
        return v.ERROR
    if best == _ILL_FORMED:
        return v.UNKNOWN | v.DUBIOUS
    result, winners, agree = v.ERROR, 0, True
    for index in range(frame.operator, frame.operator + frame.stem):
        signature = signatures[index]
        if signature.count == given and ranks(frame, signature, last, given) == best:
            agree = agree and (winners == 0 or result == signature.result)
            result, winners = signature.result, winners + 1
    flags = (v.EFFECT if frame.traits & words.ACTS else 0) | rules.read_doubt(last)
    for at in range(given):
        if v.is_unknown(frame.arguments[at] if at < frame.count else last):
            return (result if winners > 0 and agree else v.UNKNOWN) | flags
    return result | flags if winners == 1 else v.ERROR


@helper
def argument(state: Record, frame: Record, value: int) -> int:
    """Pass the next argument to a function of the program."""
    parameter = s.owned(state, frame.symbol, frame.count)
    if parameter < 0:
        return v.DUBIOUS if state.symbols[frame.symbol].missing else v.ERROR
    return rules.convert(state.symbols[parameter].value, value)


@helper
def result(state: Record, frame: Record) -> int:
    """The value of a call to a function of the program."""
    callee = state.symbols[frame.symbol]
    returned = callee.value & v.TYPE
    return returned | (v.EFFECT if returned == v.VOID or (state.in_c and callee.stores) else 0)


@helper
def lanes_filled(frame: Record, value: int) -> int:
    """How many lanes of a vector literal are given, with `value` as its next part; or ERROR."""
    if v.is_vector(value):
        fits = v.base(value) == v.base(frame.left)
    else:
        fits = v.is_number(value) or v.is_unknown(value)
    filled = frame.count + max(v.lanes(value), 1)
    return filled if fits and filled <= v.lanes(frame.left) else v.ERROR
