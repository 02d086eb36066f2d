"""Takes one token, and hands it to the rule for the parser's mode."""

from progsmith.languages.typed.parser import (
    arguments,
    declarations,
    expressions,
    functions,
    groups,
    initialisers,
    placement,
    statements,
    tags,
)
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.reduction import apply, reduce, set_operand
from progsmith.languages.typed.parser.state import State
from progsmith.languages.typed.parser.words import Signatures, Word
from progsmith.native import helper


@helper
def advance(state: State, word: Word, signatures: Signatures) -> None:
    """Take a token. Afterwards `state.verdict` says what the parser thought of it."""
    state.verdict, state.found = s.OK, -1
    state.linked = state.frames[s.innermost(state, s.PARENTHESES, s.SWITCH)].opened
    if s.is_full(state):
        s.give_up(state)
    if state.is_spelling:
        state.is_spelling = word.kind == w.PIECE
        if word.kind not in (w.PIECE, w.SPELLED):
            state.unsure = False
            s.syntax_error(state)
    elif word.kind == w.OLDER:
        s.warn(state, True)
        state.older += 1
    else:
        _take_word(state, word, signatures)
        state.is_spelling, state.older, state.previous = word.is_spelling, 0, word.kind
    if word.kind == w.USE and state.found >= 0:
        symbol = state.symbols[state.found]
        state.linked, symbol.named, symbol.uses = symbol.named, state.position, symbol.uses + 1
    state.position += 1


@helper
def _take_word(state: State, word: Word, signatures: Signatures) -> None:
    if word.kind == w.USE:
        state.found = find(state, word.group, word.rank + state.older * groups.RANKS[word.group])
    if state.mode == s.LOST:
        return
    if state.mode in (s.ITEM, s.STATEMENT, s.AFTER_THEN):
        state.began = state.position
        state.unsure, state.mentioned = False, 0
    if state.mode == s.ITEM and state.depth == 1 and word.kind != w.END:
        state.size = 0
    is_mark = word.traits == w.KERNEL and not state.has.kernels  # `<entry>` has no text
    state.size += word.kind < w.PAD and not is_mark
    state.unsure |= word.kind == w.OPAQUE
    s.warn(state, (word.kind == w.OPAQUE and state.mode != s.ATTRIBUTE) or word.is_spelling)
    if word.kind == w.USE and state.found < 0 and word.group < groups.FUNCTION:
        s.reject(state, True)
        state.found = s.placeholder(state)
    if state.found < 0 and (word.kind == w.USE or state.older):
        s.syntax_error(state)
    elif word.kind == w.ATTRIBUTE and state.mode != s.ATTRIBUTE:
        _begin_attribute(state)
    else:
        while not _dispatch(state, word, signatures):
            pass


@helper
def member_owner(state: State) -> int:
    """Give the record whose fields are named next, or -1."""
    is_member = state.mode == s.MEMBER and v.is_record(state.value)
    return v.record_symbol(state.value) if is_member else -1


@helper
def find(state: State, group: int, rank: int) -> int:
    """Give the symbol that a use names, or -1."""
    record = member_owner(state)
    if state.mode == s.MEMBER and record < 0:
        return -1
    for index in range(state.symbol_count - 1, -1, -1):
        symbol = state.symbols[index]
        if symbol.group == group and s.is_visible(state, symbol, record):
            if rank == 0:
                return index
            rank -= 1
    return -1


@helper
def rank_of(state: State, index: int) -> int:
    """Give the rank with which `find` finds a visible symbol."""
    group, record, rank = state.symbols[index].group, member_owner(state), 0
    for later in range(index + 1, state.symbol_count):
        symbol = state.symbols[later]
        rank += symbol.group == group and s.is_visible(state, symbol, record)
    return rank


@helper
def _dispatch(state: State, word: Word, signatures: Signatures) -> bool:
    """Offer the token to the current mode, which may instead move to another mode."""
    mode = state.mode
    if mode == s.LOST:
        return True
    if mode == s.OPERAND:
        return _operand(state, word, signatures)
    if mode in (s.OPERATOR, s.AFTER_LIST):
        return _after_operand(state, word, signatures)
    if mode == s.AFTER_OPEN:
        return expressions.after_open(state, word)
    if mode == s.AFTER_CAST:
        return expressions.after_cast(state, word)
    if mode == s.AFTER_CALLEE:
        return arguments.after_callee(state, word)
    if mode == s.MEMBER:
        return expressions.member(state, word)
    if s.STATEMENT <= mode <= s.SEMICOLON:
        return _in_statement(state, word)
    if s.SPECIFIERS <= mode <= s.ATTRIBUTE:
        return _in_declaration(state, word)
    return _in_file(state, word)


@helper
def _in_file(state: State, word: Word) -> bool:
    kind = word.kind
    if state.mode == s.BEGINNING:
        return s.expect(state, kind == w.START, s.SIZE)
    if state.mode == s.SIZE:
        state.planned = word.number
        return s.expect(state, kind == w.SIZE, s.ITEM)
    if state.mode == s.FINISHED:
        return s.syntax_error(state)
    in_record = s.top(state).kind == s.FIELDS
    if kind == w.END:
        return s.expect(state, state.entry_points > 0 and not in_record, s.FINISHED)
    if kind == w.CLOSE_BLOCK and in_record:
        return tags.close_body(state)
    if kind == w.SEMICOLON:
        s.warn(state, True)
        return True
    return declarations.begin(state, placement.FIELD if in_record else placement.FILE_SCOPE)


@helper
def _in_declaration(state: State, word: Word) -> bool:
    mode = state.mode
    if mode == s.SPECIFIERS:
        return declarations.specifiers(state, word)
    if mode == s.DECLARATOR:
        return declarations.declarator(state, word)
    if mode == s.AFTER_NAME:
        return functions.after_name(state, word)
    if mode == s.PARAMETER:
        return functions.parameter(state, word)
    if mode == s.AFTER_PARAMETERS:
        return functions.after_parameters(state, word)
    if mode == s.TAG:
        return tags.tag(state, word)
    if mode == s.AFTER_TAG:
        return tags.after_tag(state, word)
    if mode == s.ENUMERATOR:
        return tags.enumerator(state, word)
    if mode == s.AFTER_ENUMERATOR:
        return tags.after_enumerator(state, word)
    state.attribute_depth += int(word.kind == w.OPEN) - int(word.kind == w.CLOSE)
    if state.attribute_depth > 0:
        return True
    closes = word.kind == w.CLOSE and state.attribute_depth == 0
    return s.expect(state, closes, state.after_attribute)


@helper
def _begin_attribute(state: State) -> None:
    s.warn(state, not (state.has.kernels and state.mode == s.ITEM and state.depth == 1))
    if state.mode in (s.BEGINNING, s.SIZE, s.MEMBER, s.OPERATOR, s.FINISHED):
        s.syntax_error(state)
        return
    frame = s.top(state)
    if frame.traits & w.TYPEDEF and not v.is_record(frame.specified):
        is_tag = state.mode in (s.TAG, s.AFTER_TAG)
        frame.traits |= 0 if is_tag else w.UNMODELLED  # it may make a vector type
    state.after_attribute, state.mode, state.attribute_depth = state.mode, s.ATTRIBUTE, 0


@helper
def _in_statement(state: State, word: Word) -> bool:
    mode, kind = state.mode, word.kind
    if mode == s.STATEMENT:
        return statements.statement(state, word)
    if mode == s.HEADER:
        return statements.header(state, word)
    if mode == s.AFTER_THEN:
        return statements.after_then(state, word)
    if mode == s.AFTER_DO:
        state.unreachable = False
        return s.expect(state, kind == w.WHILE, s.HEADER)
    if mode == s.LABEL:
        return s.expect(state, kind == w.OPAQUE, s.SEMICOLON)
    if mode == s.COLON:
        return s.expect(state, kind == w.COLON, s.STATEMENT)
    statements.finish(state)
    return s.expect(state, kind == w.SEMICOLON, state.mode)


@helper
def _operand(state: State, word: Word, signatures: Signatures) -> bool:
    kind = s.top(state).kind
    if kind == s.FOR_START and declarations.begins(word):
        s.pop(state)
        return declarations.begin(state, placement.LOOP_START)
    may_be_macro = kind == s.CALL and state.has.variadics and s.top(state).symbol < 0
    if may_be_macro and declarations.begins(word):
        declarations.begin(state, placement.TYPE_NAME)
        s.top(state).traits = w.ARGUMENT
        return False
    if kind in (s.CALL, s.BUILTIN_CALL) and word.kind == w.CLOSE and state.previous == w.OPEN:
        return arguments.empty_call(state, signatures)
    return expressions.operand(state, word)


@helper
def _after_operand(state: State, word: Word, signatures: Signatures) -> bool:
    if state.mode == s.OPERATOR:
        if expressions.postfix(state, word):
            return True
        if word.kind == w.ASSIGN and s.top(state).in_designator:
            return initialisers.end_designator(state)
        if word.kind in (w.OPERATOR, w.ASSIGN, w.QUESTION):
            return expressions.infix(state, word)
    reduce(state, 0)
    frame, value = s.top(state), state.value
    if frame.kind <= s.TRUE_ARM:
        return expressions.close_bracket(state, word, signatures)
    if word.kind == w.COMMA and frame.kind <= s.RETURN and frame.kind != s.CASE:
        return expressions.infix(state, word)
    set_operand(state, apply(state, frame, value))
    state.value = value
    if frame.kind <= s.RETURN:
        return statements.end_expression(state, word)
    if frame.kind == s.LIST:
        return initialisers.after_element(state, word)
    if frame.kind == s.LENGTH:
        return declarations.end_length(state, word)
    s.pop(state)
    if frame.kind == s.INITIALISER:
        return declarations.end_declarator(state, word, True)
    tags.number_enumerator(state, state.number)
    state.mode = s.AFTER_ENUMERATOR
    return False
