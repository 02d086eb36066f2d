"""Proves that a kernel is defined under a whole family of launches, or says where it may not be.

It executes one work-item symbolically. Integers are `polynomials` in the ids, the loops' counters
and the family's parameter `n`, and `inequalities` bounds them. `arithmetic`, `memory`,
`expressions`, `library`, `statements` and `loops` are the interpreter, each built on the one
before. It leaves a `trace`, in which `races` and `initialisation` check the accesses. `proof` puts
that together. Whatever is not modelled is refused.

The rest need not be right for a proof to be. `search` tries the `families` that the parameters'
`uses` suggest, and keeps one only if `usefulness` expects the kernel to do real work under it.
"""
