"""Makes a failing test small, without leaving defined behaviour.

`passes`, `inlining` and `declarations` edit the tree, and `spelling` the text. No edit has to keep
the meaning, since each candidate is checked afresh. `cvise` takes over if much is left.
"""

from progsmith.fuzz.reduction.reducer import Reducer

__all__ = ["Reducer"]
