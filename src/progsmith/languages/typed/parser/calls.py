"""Checks arguments against a function's parameters, and picks among a built-in's overloads."""

from functools import partial

from progsmith.languages.typed.parser import rules, words
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser.state import Frame, State
from progsmith.languages.typed.parser.words import Signature, Signatures
from progsmith.native import helper

# Conversion ranks in unary, so that the better of two is their bitwise AND.
_EXACT, _PROMOTION, _CONVERSION, _WIDENING = 0, 1, 3, 7
_ILL_FORMED = 1 << 32  # an incompatible pointer: loses to every other overload
NO_MATCH = -1


@partial(helper, memoised=True)  # the lookahead asks the same again and again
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
def ranks(frame: Frame, signature: Signature, last: int, given: int) -> int:
    """Say how well the first `given` arguments suit an overload. `last` is the one being read."""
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
def best_ranks(signatures: Signatures, frame: Frame, last: int, given: int, complete: bool) -> int:
    """Give the best rank that any overload reaches on each argument. A winner has them all."""
    best, fallback = NO_MATCH, NO_MATCH
    for index in range(frame.first_overload, frame.first_overload + frame.overloads):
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
def resolve(signatures: Signatures, frame: Frame, last: int, given: int) -> int:
    """Give the result of calling a built-in with all its arguments."""
    best = best_ranks(signatures, frame, last, given, True)
    if best == NO_MATCH:
        return v.ERROR
    if best == _ILL_FORMED:
        return v.UNKNOWN | v.DUBIOUS
    result, winners, agree = v.ERROR, 0, True
    for index in range(frame.first_overload, frame.first_overload + frame.overloads):
        signature = signatures[index]
        if signature.count == given and ranks(frame, signature, last, given) == best:
            agree = agree and (winners == 0 or result == signature.result)
            result, winners = signature.result, winners + 1
    flags = (v.EFFECT if frame.traits & words.HAS_EFFECT else 0) | rules.read_warning(last)
    for at in range(given):
        if v.is_unknown(frame.arguments[at] if at < frame.count else last):
            return (result if winners > 0 and agree else v.UNKNOWN) | flags
    return result | flags if winners == 1 else v.ERROR


@helper
def argument(state: State, frame: Frame, value: int) -> int:
    """Pass the next argument to a function of the program."""
    parameter = s.owned(state, frame.symbol, frame.count)
    if parameter < 0:
        return v.DUBIOUS if state.symbols[frame.symbol].is_variadic else v.ERROR
    return rules.convert(state.symbols[parameter].value, value)


@helper
def result(state: State, frame: Frame) -> int:
    """Give the value of a call to a function of the program."""
    callee = state.symbols[frame.symbol]
    returned = callee.value & v.TYPE
    has_effect = returned == v.VOID or (state.has.globals and callee.stores)
    return returned | (v.EFFECT if has_effect else 0)


@helper
def lanes_filled(frame: Frame, value: int) -> int:
    """Count the lanes of a vector literal, with `value` as its next part; or give ERROR."""
    if v.is_vector(value):
        fits = v.base(value) == v.base(frame.left)
    else:
        fits = v.is_number(value) or v.is_unknown(value)
    filled = frame.count + max(v.lanes(value), 1)
    return filled if fits and filled <= v.lanes(frame.left) else v.ERROR
