"""Finds, without running it, why a kernel is unlikely to pass."""

from dataclasses import replace

from progsmith.arguments import checked
from progsmith.contracts.findings import Defect, find_defect
from progsmith.languages.inspection import Review
from progsmith.languages.protocol import Problem

_MESSAGES = {
    Defect.NEGATIVE_INDEX: "it writes before the start of a buffer",
    Defect.DIVISION_BY_ZERO: "the divisor may be zero",
    Defect.BUFFER_TOO_LARGE: "the index is too large",
    Defect.ARRAY_OVERRUN: "the index may leave its array",
    Defect.ENDLESS_LOOP: "the loop never ends",
    Defect.DATA_RACE: "work-items race to write {}",
    Defect.TOO_SLOW: "it would run for too long",
    Defect.INPUT_INSENSITIVE: "no store that is reached depends on the input",
}


@checked
def screen(text: str) -> Problem | None:
    """Return a fault that each of the likeliest launches has. Call this in a worker.

    The offset lies within the faulty statement. A text that does not compile has no such fault.
    """
    from progsmith.contracts.reading import read_program

    for kernel in read_program(text).kernels:
        if kernel.arguments and (found := find_defect(kernel)):
            message = _MESSAGES[found.defect].format(found.argument)
            return Problem(found.offset, message, compiles=True)
    return None


def screened(text: str, review: Review) -> Review:
    """Add the result of `screen` to a review. The sampler uses this as a probe."""
    return replace(review, problem=screen(text))
