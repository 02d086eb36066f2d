"""Makes the small slips in a kernel that tend to leave it valid, and to make it undefined."""

import re
from random import Random

_ALIKE = [
    group.split()
    for group in (
        "+ - * / % & >> <<",
        "< <= > >= == !=",
        "&& ||",
        "= += -= *=",
        "++ --",
        "0 1 2 3 4 16 64",
        "return break continue",
        "int uint uchar long",
        "get_global_id get_local_id get_group_id",
        "get_global_size get_local_size get_num_groups",
        "CLK_LOCAL_MEM_FENCE CLK_GLOBAL_MEM_FENCE",
        "min max",
    )
]
_LEXEME = re.compile(r"\w+|[-+*<>=!]=|&&|\|\||\+\+|--|<<|>>|\S")
_VARIABLE = re.compile(r"\b(?:int|uint|size_t|float\d*\*) (\w+)")


def mutant(text: str, random: Random) -> str:
    """Drop a line, swap two, or put a like lexeme in the place of one. It may not compile."""
    lines = text.splitlines(keepends=True)
    simple = [n for n, line in enumerate(lines[:-1]) if line.endswith(";\n")]
    if simple and (chance := random.random()) < 0.2:
        at = random.choice(simple)
        lines[at : at + 2] = [lines[at + 1], lines[at]] if chance < 0.1 else [lines[at + 1]]
        return "".join(lines)
    groups = {each: group for group in (*_ALIKE, _VARIABLE.findall(text)) for each in group}
    found = random.choice([m for m in _LEXEME.finditer(text, text.index("{")) if m[0] in groups])
    others = [each for each in groups[found[0]] if each != found[0]] or [found[0]]
    return text[: found.start()] + random.choice(others) + text[found.end() :]
