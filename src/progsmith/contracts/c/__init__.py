"""Finds inputs for which a C function is defined, by running it in a checking interpreter.

`expressions` and `interpreter` compile the tree into closures, which compute with `numbers`,
`memory` and `library`, and raise a `faults.Fault` at whatever is undefined or not modelled.
`running` makes one call, whose inputs are chosen as they are first read. `search` looks for a few
calls that execute most of the function, and `inputs` is the format in which they are stored.

The target is x86-64 Linux, with IEEE arithmetic and no fused multiply-add.
"""
