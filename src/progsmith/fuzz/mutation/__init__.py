"""Makes a function harder to compile without changing what it computes.

`known` writes random expressions whose values it knows, and `rewrites` works them into a tree.
"""
