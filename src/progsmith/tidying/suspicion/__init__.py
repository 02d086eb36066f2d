"""Finds code that a reviewer would stop at, and that cannot simply be deleted.

Each kind is rare in people's programs. What clang already warns of is left to clang.
"""

from progsmith.tidying.liveness import Liveness
from progsmith.tidying.results import Flaw
from progsmith.tidying.suspicion.facts import Facts
from progsmith.tidying.suspicion.reader import Reader
from progsmith.tidying.suspicion.values import misused_variables, repeated_stores

WARNINGS = tuple(
    f"-W{name}"
    for name in """bool-operation constant-conversion constant-logical-operand int-in-bool-context
    literal-conversion logical-not-parentheses pointer-bool-conversion shift-count-negative
    tautological-bitwise-compare tautological-compare tautological-constant-compare
    tautological-constant-out-of-range-compare tautological-overlap-compare
    tautological-pointer-compare unsequenced unused-comparison unused-value""".split()
)


def suspicious_code(liveness: Liveness) -> list[Flaw]:
    reader = Reader(liveness)
    reader.statement(liveness.variables.body, Facts(liveness))
    return [
        *reader.flaws,
        *misused_variables(liveness, reader.evaluated),
        *repeated_stores(liveness),
    ]
