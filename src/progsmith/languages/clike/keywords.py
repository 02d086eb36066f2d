"""The keywords and operators that C, C++ and OpenCL share."""

CONTROL_KEYWORDS = frozenset({"if", "for", "while", "switch"})
STATEMENT_KEYWORDS = CONTROL_KEYWORDS | set(
    "else do case default break continue return goto".split()
)
BEFORE_EXPRESSION = CONTROL_KEYWORDS | {"return", "else", "do", "case"}
TAG_KEYWORDS = frozenset({"struct", "union", "enum"})
ASSIGNMENTS = frozenset("= += -= *= /= %= &= |= ^= <<= >>=".split())
