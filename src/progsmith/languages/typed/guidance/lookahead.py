"""Whether what has been started can be finished in a straightforward way.

`a[x` with a float `x` is valid, since `a[x > 0]` is, but a model that has been let in there can
only get out by writing nonsense. This is no mask, so it need not be sound.
"""

from progsmith.languages.typed.guidance import operands, scope
from progsmith.languages.typed.guidance.operands import Search
from progsmith.languages.typed.parser import groups, placement, rules, statements, tags
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.state import Frame, State
from progsmith.languages.typed.parser.words import Signatures
from progsmith.native import helper


@helper
def can_finish(state: State, signatures: Signatures, search: Search) -> bool:
    """This may change the state, so pass it a copy."""
    mode, frame = state.mode, s.top(state)
    search.count, steps_left = 0, operands.steps_after(state, state.steps)
    if mode == s.OPERATOR and frame.kind == s.CASE:
        return not statements.case_taken(state, state.number)
    if mode == s.OPERATOR:
        operands.visit(search, state.depth - 1, state.value, steps_left)
        return operands.reaches_statement(state, signatures, search)
    if mode == s.MEMBER:
        operands.visit_parts(state, search, state.depth - 1, state.value, steps_left)
        return v.is_unknown(state.value) or operands.reaches_statement(state, signatures, search)
    if mode == s.AFTER_OPEN and frame.kind in (s.INITIALISER, s.LIST, s.RETURN):
        return v.is_arithmetic(frame.left) or v.level(frame.left) == v.POINTER
    if s.OPERAND <= mode <= s.AFTER_CALLEE:
        if frame.kind == s.LENGTH and not _can_declare(state, state.frames[state.depth - 2]):
            return False
        return operands.has_operand(state, signatures, search)
    if mode == s.AFTER_PARAMETERS:
        result = state.symbols[state.function].value
        return state.has.prototypes or result == v.VOID or scope.can_supply(state, result)
    if mode in (s.TAG, s.AFTER_TAG) and state.has.user_types:
        return tags.may_introduce(state, frame) or _has_suitable_tag(state, signatures, search)
    if mode == s.TAG:
        if frame.place == placement.TYPE_NAME and not frame.specified & v.SPACE:
            return False
        return tags.may_introduce(state, frame) or scope.has_tag(state, frame.keyword)
    if mode in (s.SPECIFIERS, s.DECLARATOR, s.AFTER_NAME):
        return _can_finish_declaration(state, signatures, search)
    return True


@helper
def _can_declare(state: State, frame: Frame) -> bool:
    with_value = placement.of_object(state, frame, frame.left, True)
    return min(with_value, placement.of_object(state, frame, frame.left, False)) == s.OK


@helper
def _can_finish_declaration(state: State, signatures: Signatures, search: Search) -> bool:
    frame = s.top(state)
    if state.mode != s.SPECIFIERS:
        return _declares_well(state, frame, signatures, search)
    if frame.traits & w.HAS_TYPE:
        return frame.has_body or _suits(state, frame.specified, signatures, search)
    if frame.traits & (w.KERNEL | w.TYPEDEF):
        return True
    if frame.traits & w.ACCESS:
        return frame.specified & v.QUALIFIERS == 0 and _suits(state, v.IMAGE2D, signatures, search)
    # The type is still open: try some, and those that the pointers at hand lead to.
    for index in range(-2, state.symbol_count):
        guess = v.FLOAT if index == -2 else v.SAMPLER
        if index >= 0:
            if not (scope.is_variable(state, index) and v.level(state.symbols[index].value)):
                continue
            guess = v.element(state.symbols[index].value) & v.TYPE
        if _suits(state, frame.specified | guess, signatures, search):
            return True
    return False


@helper
def _has_suitable_tag(state: State, signatures: Signatures, search: Search) -> bool:
    """Say whether the declaration can use the tag that it names, or any if it names none yet."""
    frame = s.top(state)
    for index in range(state.symbol_count):
        tag = state.symbols[index]
        may_be = tag.group == groups.TAG and tag.keyword == frame.keyword
        may_be = may_be and frame.symbol in (-1, index)
        if may_be and _suits(state, frame.specified | tag.value, signatures, search):
            return True
    return False


@helper
def _suits(state: State, specified: int, signatures: Signatures, search: Search) -> bool:
    """Say whether the open declaration can have this type, or be a pointer to it."""
    frame = s.top(state)
    for value in (specified, v.derive(specified, v.POINTER)):
        frame.left = value
        if _declares_well(state, frame, signatures, search):
            return True
    return False


@helper
def _declares_well(state: State, frame: Frame, signatures: Signatures, search: Search) -> bool:
    place, value = frame.place, frame.left
    may_be_function = place == placement.FILE_SCOPE and not frame.traits & w.TYPEDEF
    if may_be_function and placement.of_function(state, frame, value) == s.OK:
        return True
    is_lone_void = place == placement.PARAMETER and value == v.VOID and frame.symbol < 0
    if is_lone_void and state.has.prototypes:
        return state.symbols[state.function].members == 0
    if place == placement.TYPE_NAME:
        outer = state.frames[state.depth - 2]
        indirect = v.level(value) and v.level(v.element(value))
        if indirect or value & v.QUALIFIERS or not v.BOOL <= v.base(value) <= v.RECORD:
            return False
        if outer.kind == s.PREFIX and outer.operator >= rules.SIZE_OF:
            return True
        cast = s.innermost(state, s.CAST, s.CAST)
        if cast >= 0 and state.has.general_pointers:
            return False
        recasts_pointer = cast >= 0 and v.level(value) and v.level(state.frames[cast].left)
        recasts_alike = outer.kind == s.CAST and v.level(outer.left) == v.level(value)
        if v.is_record(value) or recasts_pointer or (recasts_alike and not v.lanes(outer.left)):
            return False
        frame.kind = s.CAST
        fits = operands.has_operand(state, signatures, search)
        frame.kind = s.DECLARATION
        return fits
    if not _can_declare(state, frame):
        return False
    if place > placement.LOOP_START or v.level(value) != v.POINTER:
        return True
    s.push(state, s.INITIALISER).left = value
    fits = operands.has_operand(state, signatures, search)
    s.pop(state)
    return fits
