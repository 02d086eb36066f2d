"""Leaves out the parts of a file that do not compile, and the parts that need them."""

from dataclasses import replace

from progsmith.languages.frontend.rejecting import Rejected
from progsmith.languages.protocol import Rejection
from progsmith.languages.repair.code import Code, Piece
from progsmith.languages.repair.edits import Edit, applied
from progsmith.languages.repair.rules import Rules
from progsmith.languages.repair.trials import Trial, missing_name
from progsmith.toolchain.libclang import Diagnostic

MAX_PRUNINGS = 16


def pruned(trial: Trial, rules: Rules) -> tuple[Trial, list[Rejection]]:
    """Raises Rejected, with the first error, if no entry point is left."""
    first = _rejection(trial, trial.errors[0])
    rejections: dict[str, Rejection] = {}
    gone: set[str] = set()
    for _ in range(MAX_PRUNINGS):
        code = trial.code
        faulty: set[Piece] = set()
        for error in _trusted_errors(trial) if code.lexemes else ():
            piece = trial.piece_of(error)
            if piece not in faulty and missing_name(error) not in gone:
                rejections.setdefault(error.message, _rejection(trial, error))
            faulty.add(piece)
        doomed = _with_callers(code, {piece for piece in faulty if not code.is_scope(piece)})
        kept = (piece for piece in code.pieces if piece.body is not None and piece not in doomed)
        if not doomed or not any(rules.is_entry_point(code.head(piece)) for piece in kept):
            break
        gone.update(*map(code.declared_by, doomed))
        trial = trial.with_text(applied(code, [Edit(p.start, p.end, "") for p in doomed]))
        if not trial.errors:
            return trial, list(rejections.values())
    raise Rejected(first.cause, first.detail)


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
