"""Derives launches from how a kernel indexes.

`reading` lowers clang's syntax tree to the few operations of `tree`. A launch is made from a few
choices (`recipes`) and judged twice: `tracing` runs the kernel on intervals, which bound what it
touches, and `simulation` runs each work-item, so that `conflicts` can tell which of them collide.
`planning` searches for the best choices, and `scaling` carries them to other sizes. The result is
an estimate: the check has the last word.
"""
