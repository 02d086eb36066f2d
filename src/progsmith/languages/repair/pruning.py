"""Leaves out the parts of a file that do not compile, and the parts that need them."""

from dataclasses import replace
from typing import NamedTuple

from progsmith.languages.protocol import Rejection
from progsmith.languages.repair.code import Code, Piece
from progsmith.languages.repair.edits import Edit, applied
from progsmith.languages.repair.rules import Rules
from progsmith.languages.repair.trials import Trial, missing_name
from progsmith.toolchain.libclang import Diagnostic

MAX_PRUNINGS = 16


class Fault(NamedTuple):
    rejection: Rejection
    function: str = ""
    """The one that it is in, if any."""


def pruned(trial: Trial, rules: Rules) -> tuple[Trial | None, list[Fault]]:
    """None if no entry point is left. The faults are those in the file's own text."""
    faults: dict[tuple[str, str], Fault] = {}
    gone: set[str] = set()
    for _ in range(MAX_PRUNINGS):
        code = trial.code
        faulty: set[Piece] = set()
        for error in _trusted_errors(trial) if code.lexemes else ():
            piece = trial.piece_of(error)
            is_first = piece not in faulty and missing_name(error) not in gone
            if is_first and trial.is_own(error.offset):
                name = code.function_name(piece)
                fault = Fault(_rejection(trial, error), "" if name is None else code[name])
                faults.setdefault((error.message, fault.function), fault)
            faulty.add(piece)
        doomed = {piece for piece in faulty if not code.is_scope(piece)}
        stand_ins = {} if trial.dialect.needs_bodies else _prototypes(trial, doomed)
        doomed |= _with_callers(code, doomed - stand_ins.keys())
        own = {piece for piece in code.pieces if trial.is_own(code.offsets[piece.start])}
        kept = (piece for piece in own - doomed if piece.body is not None)
        if not doomed or not any(rules.is_entry_point(code.head(piece)) for piece in kept):
            break
        gone.update(*map(code.declared_by, doomed & own - stand_ins.keys()))
        edits = [Edit(piece.start, piece.end, stand_ins.get(piece, "")) for piece in doomed]
        trial = trial.with_text(applied(code, edits))
        if not trial.errors:
            return trial, list(faults.values())
    return None, list(faults.values())[:1]


def _prototypes(trial: Trial, faulty: set[Piece]) -> dict[Piece, str]:
    """For the functions whose head is sound. Their callers lose nothing by it."""
    code = trial.code
    places = (code.index_at(error.offset) for error in trial.errors)
    in_head = {code.piece_at(at) for at in places if at < (code.piece_at(at).body or 0)}
    sound = faulty - in_head - code.damaged.keys()
    return {piece: prototype for piece in sound if (prototype := code.prototype(piece))}


def _trusted_errors(trial: Trial) -> list[Diagnostic]:
    """Damage throws the parser off, so the pieces after it are judged once it is gone."""
    damaged = trial.code.damaged
    first = min(damaged.values(), default=len(trial.code.lexemes))
    pieces = zip(trial.errors, map(trial.piece_of, trial.errors), strict=True)
    return [e for e, piece in pieces if piece in damaged or piece.start < first] or trial.errors


def _rejection(trial: Trial, error: Diagnostic) -> Rejection:
    """In a damaged piece, a name is missing only because nobody looked for it."""
    code = trial.code
    if missing_name(error) and (bracket := code.damaged.get(trial.piece_of(error))) is not None:
        message = f"unmatched '{code[bracket]}'"
        error = replace(error, offset=code.offsets[bracket], message=message)
    return trial.rejection(error)


def _with_callers(code: Code, faulty: set[Piece]) -> set[Piece]:
    """Left to the compiler, a call might go to a built-in or an overload of the same name."""
    names = {code.definition(name): name for name in code.functions}
    doomed, waiting = set(faulty), list(faulty)
    while waiting:
        for use in code.uses(names.get(waiting.pop(), "")):
            caller = code.piece_at(use)
            if code[use + 1] == "(" and code.enclosing[use] >= 0 and caller not in doomed:
                doomed.add(caller)
                waiting.append(caller)
    return doomed
