"""Describes the names in scope to the network, in the layout of `languages.scopes`."""

from progsmith.languages.guide import Inputs
from progsmith.languages.scopes import (
    FACT_BITS,
    FARTHEST,
    FIRST_NAME,
    LINK_BITS,
    LINKS,
    NAME_BITS,
    NAME_MASK,
    OWN_ENTRY,
    ROW_LENGTH,
    TOKEN,
)
from progsmith.languages.typed.parser import flow, grammar, groups
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser.state import State
from progsmith.native import helper


@helper
def describe(state: State, first_use: list[int], row: Inputs) -> None:
    """Fill in a row that has only its token. Of too many names, the earliest are left out."""
    if state.mode in (s.SIZE, s.FINISHED):
        return
    tested = 0
    for depth in range(state.depth):
        tested |= state.frames[depth].tested
    block = state.frames[max(s.innermost(state, s.BODY, s.BLOCK), 0)].opened
    wanted = s.top(state).left
    if state.found >= 0 and state.symbols[state.found].group != groups.HIDDEN:
        entry = _entry(state, state.found, state.linked, tested, block, wanted)
        row[OWN_ENTRY] = entry | row[TOKEN] & NAME_MASK
    else:
        row[OWN_ENTRY] = _links(state, state.linked, state.began) << NAME_BITS
    for group in range(len(groups.RANKS)):
        state.ranks[group] = -state.older * groups.RANKS[group]
    record, at = grammar.member_owner(state), FIRST_NAME
    if state.mode == s.MEMBER and record < 0:
        return
    for index in range(state.symbol_count - 1, -1, -1):
        symbol = state.symbols[index]
        if symbol.group == groups.HIDDEN or not s.is_visible(state, symbol, record):
            continue
        rank = state.ranks[symbol.group]
        state.ranks[symbol.group] += 1
        if 0 <= rank < groups.RANKS[symbol.group] and at < ROW_LENGTH:
            entry = _entry(state, index, symbol.named, tested, block, wanted)
            row[at] = entry | first_use[symbol.group] + rank
            at += 1


@helper
def _entry(state: State, index: int, named: int, tested: int, block: int, wanted: int) -> int:
    """`tested` are the locals that open loops test, and `block` is where the innermost opened."""
    symbol, bit = state.symbols[index], flow.bit(state, index)
    value, entry = symbol.value, 0
    is_unset = state.unset & bit != 0 or value & v.UNSET != 0
    target = v.element(value) if v.level(value) else value
    other = v.element(wanted) if v.level(wanted) else wanted
    likeness = (v.lanes(target) == v.lanes(other)) + ((target ^ other) & v.TYPE == 0)
    status = symbol.unread + 2 * is_unset + 4 * (symbol.known != 0) + 8 * (tested & bit != 0)
    for fact in (  # from the last to the first
        10 * v.level(value) + 3 * min(v.lanes(target) // 2, 2) + likeness,
        min(v.base(value), 15) + 16 * v.is_writable(target),
        4 * min(symbol.uses, 7) + min(symbol.writes, 3),
        2 * _magnitude(state.position - named) + (named >= state.began),
        status + 16 * (symbol.declared > block),
        symbol.group,
    ):
        entry = entry << FACT_BITS | fact
    links = _links(state, named, max(symbol.written, symbol.declared))
    return (entry << LINKS * LINK_BITS | links) << NAME_BITS


@helper
def _links(state: State, first: int, second: int) -> int:
    latest = state.position - 1
    return min(latest - first, FARTHEST) | min(latest - second, FARTHEST) << LINK_BITS


@helper
def _magnitude(distance: int) -> int:
    """Give a distance on a logarithmic scale of 16 steps."""
    magnitude, limit = 0, 2
    while distance > limit and magnitude < 15:
        magnitude, limit = magnitude + 1, limit + (limit + 1) // 2
    return magnitude
