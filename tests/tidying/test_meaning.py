"""Random programs give the same results, under gcc, before and after the clean-up."""

import random
import re

from c_tools import output_of

from progsmith.languages import get_language
from progsmith.syntax.lexer import lex
from progsmith.tidying import examine

C = get_language("c")
PLACES = "c d e f g[0] g[1] g[{e}%3] h.ma h.mb *i a[0] a[1] a[{e}%4] b[0]".split()
PLACES += PLACES[:4] * 3
EXPRESSIONS = ["{p}"] * 6 + ["1u", "2u", "({e} + {e})", "({e} < {e})", "({e} && {e})"]
EXPRESSIONS += ["({e} ? {e} : {e})", "A({e}, {e})", "({e} || (j = {n}))", "j"]
SIMPLE = ["{p} = {e};"] * 8 + [
    "{p} += {e};",
    "++{p};",
    "{p} = {e}, {p} = {e};",
    "i = &d;",
    "i = g + 1;",
]
SIMPLE += ["{ a[1] = {e}; {s} a[1] = {e}; }", "{ unsigned c = {n}, k = {e}; {s} {p} = k; }"]
SIMPLE += [
    "B(&{p}, {e});",
    "if ({e}) return;",
    "if ({e}) goto La;",
    "{ unsigned k = {e}; k = {e}; {p} = k; }",
]
NESTED = [
    "if ({e}) {s}",
    "if ({e}) {s} else {s}",
    "{ {s} {s} {s} }",
    "for (unsigned l = 0; l < 3; l++) { {s} if ({e}) continue; {s} }",
    "for (unsigned l = 0; l < 3; l++, ++{p}) { {s} if ({e}) { {s} break; } {s} }",
    "{ unsigned l = 3; do {s} while (--l); }",
    "switch ({e} % 3) { case 0: {s} {s} case 1: {s} break; default: {s} }",
]
PROGRAM = """struct Ta { unsigned ma, mb; };
unsigned A(unsigned a, unsigned b) { return a * 3; }
void B(unsigned* a, unsigned b) { *a += b; }
void C(unsigned* a, unsigned* b) {
  unsigned c = a[0], d = a[1], e = a[2], f = 5, g[3] = {1, 2, 3}, *i = a, j = 7;
  struct Ta h = {4, 6};
  {s} {s} {s} {s} {s} La: a[3] += {e}; *b += 1;
}"""
# The second pointer is the first one in every other call.
DRIVER = """for (unsigned n = 0; n < 24; n++) {{
  unsigned m[5] = {{n % 2, n % 3, n % 5, n, 0}}; {name}(m, m + n / 12 * 4);
  printf("%u %u %u %u %u ", m[0], m[1], m[2], m[3], m[4]);
}} puts("");"""


def expand(form, draw, depth=0):
    def part(found):
        kind = found[1]
        if kind == "n":
            return str(draw.randrange(9))
        forms = {"p": PLACES, "e": EXPRESSIONS[: 8 if depth > 3 else None], "s": SIMPLE[:10]}[kind]
        if kind == "s" and depth < 3:
            forms = SIMPLE + NESTED
        return expand(draw.choice(forms), draw, depth + 1)

    return re.sub(r"\{([pesn])\}", part, form)


def results(path, texts):
    """Compile the programs as one file, and give a line of results for each."""
    entry_points = [re.findall(r"void (\w) ?\(", text)[-1] for text in texts]
    bodies = [re.sub(r"\b([A-C]|Ta)\b", rf"\g<1>{n}", text) for n, text in enumerate(texts)]
    calls = [DRIVER.format(name=f"{name}{n}") for n, name in enumerate(entry_points)]
    source = "\n".join(["#include <stdio.h>", *bodies, "int main(void) {", *calls, "}"])
    return output_of("gcc", path, source).splitlines()


def compare(folder, seed, count):
    draw = random.Random(seed)
    drafts = [expand(PROGRAM, draw) for _ in range(count)]
    # One that reads `j` where it also sets it has no defined result.
    examined = {
        draft: " ".join(each.lexemes)
        for draft, each in zip(drafts, examine(C, drafts), strict=True)
        if not any("unsequenced" in flaw.message for flaw in each.report.flaws)
    }
    before = results(folder / "before.c", list(examined))
    after = results(folder / "after.c", list(examined.values()))
    for pair, expected, result in zip(examined.items(), before, after, strict=True):
        assert result == expected, pair
    return examined


def test_results_stay_the_same(tmp_path):
    examined = compare(tmp_path, seed=0, count=24)
    shrunk = [len(lex(text)) < len(lex(draft)) for draft, text in examined.items()]
    assert sum(shrunk) > 12
