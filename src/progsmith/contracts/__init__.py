"""Finds, from a program's syntax tree, the launches or inputs under which it works.

`proving` gives a kernel a `contract` by means of `prover`, and a C function its inputs by means of
`c`. Those are never wrong, and refuse much. The other modules estimate a launch for any kernel.

`lowering` rewrites the tree into the few forms of `forms`. A launch is made from a few choices
(`templates`) and judged twice. `bounds` is an abstract interpretation on intervals, which bounds
what the kernel touches. `simulation` runs its work-items in lockstep, so that `races` can find
their data races. `planning` searches for the best choices, `scaling` carries them to other sizes,
and `findings` says what is wrong if no launch works. All of this is an estimate, and a run on a
device has the last word.
"""
