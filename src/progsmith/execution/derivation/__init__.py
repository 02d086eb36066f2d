"""Derives launches from how a kernel indexes.

`reading` lowers clang's syntax tree to the few operations of `tree`. `tracing` runs those on
intervals, for all work-items at once, and `planning` searches for sizes and values under which
they stay in bounds. The result is an estimate: the guard zones have the last word.
"""
