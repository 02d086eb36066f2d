"""What the sampler prefers among valid tokens. Unlike the masks, it may forbid valid programs.

`weighing` tries a token on a copy of the parser's state, and calls each of the rules: `boosts`,
`pressure`, `lookahead` and `repetition`. The parser depends on none of them.
"""
