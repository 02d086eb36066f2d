"""Runs many C programs under gcc's sanitizers for the price of one build, and makes mutants."""

import re
import subprocess

from c_tools import gnu
from time_limits import scaled

from progsmith.languages.c.checking import parse_together
from progsmith.languages.c.words import HEADER_OF, KEYWORDS
from progsmith.syntax.lexer import is_name, lex

SANITIZERS = (
    "-fsanitize=address,undefined,bounds-strict,float-cast-overflow,float-divide-by-zero",
    "-fno-sanitize-recover=all",
)
DRIVER = r"""
int fork(void), wait(int*), __lsan_do_recoverable_leak_check(void);
const char* __asan_default_options(void) { return "symbolize=0:detect_stack_use_after_return=1"; }
int main(void) {
  int (*mains[])(void) = {MAINS}, status;
  for (int i = 0; i < sizeof mains / sizeof *mains; i++) {
    if (!fork()) {
      status = mains[i]();
      fflush(stdout);
      _Exit(status || (LEAKS && __lsan_do_recoverable_leak_check()));
    }
    wait(&status);
    printf("status %d\n", status);
    fflush(stdout);
  }
}
"""


def sanitized_runs(programs, folder, finds_leaks=True):
    """What each program prints, or None if it fails. Each has a `main`, and no macro."""
    headers = {"#include <stdio.h>", "#include <stdlib.h>"}
    parts = []
    for number, text in enumerate(programs):
        headers |= {f"#include <{HEADER_OF[word]}>" for word in HEADER_OF.keys() & lex(text)}
        own = set(filter(is_name, lex(text))) - KEYWORDS - HEADER_OF.keys()
        parts.append(" ".join(f"{word}_{number}" if word in own else word for word in lex(text)))
    mains = ", ".join(f"main_{number}" for number in range(len(programs)))
    driver = DRIVER.replace("MAINS", mains).replace("LEAKS", str(int(finds_leaks)))
    (folder / "all.c").write_text("\n".join([*sorted(headers), *parts, driver]))
    gnu("gcc", "-std=c17", "-w", *SANITIZERS, folder / "all.c", "-o", folder / "all", "-lm")
    with (folder / "reports.txt").open("w") as reports:
        printed = subprocess.check_output(
            [folder / "all"], stderr=reports, text=True, timeout=scaled(120)
        )
    runs = re.findall(r"(?s)(.*?)status (\d+)\n", printed)
    assert len(runs) == len(programs)
    return [output if status == "0" else None for output, status in runs]


def tree_of(text):
    [parsed] = parse_together([text], ())
    return parsed.tree


ALIKE = [
    ["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^"],
    ["<", "<=", ">", ">=", "==", "!=", "&&", "||"],
    ["=", "+=", "-=", "*=", "/=", "<<=", ">>=", "^="],
    ["++", "--"],
    ["break", "continue"],
    ["char", "short", "int", "long", "unsigned", "uint8_t", "size_t", "float", "double", "bool"],
    ["0", "1", "2", "3", "4", "8", "31", "32", "255", "0.5", "1u", "2147483647"],
]


def mutant(text, random):
    """The text with a word or two swapped for others of their kind. It may not compile."""
    words = lex(text)
    variables = sorted({word for word in words if len(word) == 1 and word.islower()})
    kinds = {word: kind for kind in (*ALIKE, variables) for word in kind}
    places = [at for at, word in enumerate(words) if word in kinds]
    for at in random.choices(places, k=random.randint(1, 2)) if places else ():
        words[at] = random.choice(kinds[words[at]])
    return " ".join(words)


# Functions in people's style, which between them use most of what is modelled.
FUNCTIONS = [
    """void A(int a, int b, const float* restrict c, const float* restrict d, float* restrict e) {
      for (int f = 0; f < a; f++) {
        float g = 0;
        for (int h = 0; h < b; h++) g += c[f * b + h] * d[h];
        e[f] = g > 4 ? g / b : -g;
      }
    }""",
    """void A(int* a, int* b) { int c = *a; *a = *b; *b = c; }
    int B(int* a, int b) {
      int c = 0;
      for (int d = 1; d < b; d++)
        for (int e = d; e > 0 && a[e - 1] > a[e]; e--, c++) A(&a[e - 1], a + e);
      return c;
    }""",
    """struct Ta { short ma; struct Ta* mb; };
    long A(struct Ta* a, int b) {
      long c = 0;
      while (a != NULL) {
        if (a->ma > b) c += a->ma--; else c -= 2;
        a = a->mb;
      }
      return c;
    }""",
    """uint32_t A(const uint8_t* a, size_t b) {
      static const uint8_t c[4] = {3, 31, 8};
      uint32_t d = 255;
      do {
        d ^= (uint32_t)*a++ << c[b & 3];
        d = (d << 1 | d >> 31) * 2147483647;
      } while (--b);
      return ~d;
    }""",
    """double A(const double* a, int b, double* c) {
      double d = -INFINITY, e = 0;
      for (int f = 0; f < b; f++) d = fmax(d, a[f]);
      for (int f = 0; f < b; f++) e += c[f] = exp(a[f] - d);
      for (int f = 0; f < b; f++) c[f] /= e;
      return sqrt(e) + floor(d * 0.5) + fmod(d, 3);
    }""",
    """char* A(const char* a) {
      size_t b = strlen(a);
      char* c = malloc(b + 1);
      strcpy(c, a);
      for (char* d = c; *d; ++d) {
        if (isdigit(*d)) continue;
        if (*d == '.') break;
        *d = toupper(*d) + (strcmp(d, "ab") < 0);
      }
      return c;
    }""",
    """typedef struct { double ma[3]; int mb; } Ta;
    Ta A(Ta a, double b[3][3]) {
      Ta c = {{0}, a.mb + 1};
      for (int d = 0; d < 3; d++)
        for (int e = 0; e < 3; e++) c.ma[d] += b[d][e] * a.ma[e];
      return c;
    }""",
    """enum Ta { Ea, Eb, Ec };
    int Ga = 2;
    int A(int a) { return a < 2 ? 1 : a * A(a - 1); }
    int B(enum Ta a, int b) {
      switch (a) {
        case Ea: b = A(b);
        case Eb: b %= 3; break;
        case Ec: return b >> 1;
        default: Ga += b;
      }
      return abs(b - Ga);
    }""",
    """void A(const unsigned* a, int b, unsigned* c) {
      assert(b > 0);
      unsigned* d = calloc(8, sizeof(unsigned));
      unsigned e[8];
      memset(e, 1, sizeof e);
      for (int f = 0; f < b; f++) d[a[f] % 8]++;
      memcpy(e, d + 2, 4 * sizeof *d);
      memmove(e + 1, e, 4 * sizeof *e);
      for (int f = 0; f < 8; f++) c[f - 1] = e[f];
      free(d);
    }""",
]
