"""Which valid tokens the sampler refuses all the same. Unlike the masks, this may forbid programs.

`weighing` tries a token on a copy of the parser's state. It refuses what the parser warns of, what
`lookahead` finds no way to finish, and what would miss the `goals`. No rule shifts the odds of the
other tokens, and the parser depends on none of them.
"""
