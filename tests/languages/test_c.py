import random
import re

import pytest
from c_tools import extract, gnu, output_of, programs

from progsmith.languages import get_language
from progsmith.languages.c import checking
from progsmith.languages.c.words import HEADER_OF, STANDARD_FUNCTIONS
from progsmith.syntax.lexer import lex

C = get_language("c")

SOURCE = r"""
#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include "types.h"

extern int puts();
static const int squares[] = {0, 1, 4, 9, 16, 25, 36, 49, 64, 81, 100, 121, 144, 169, 196, 225,
    256, 289, 324, 361, 400, 441, 484, 529, 576, 625};
static int calls = 3, unused;

old(count, text) register char *text; { return text[count]; }
static inline __attribute__((hot)) U32 spelled(long unsigned int const n, signed s) {
    ((void)0);
    return __builtin_expect(n > s, 0);
}
int opaque(list *l, struct pair *p) { return l == NULL && p; }
int first(list *l) { return l->next->value; }
list *after(list *l) { return l + 1; }
int positional(void) { struct pair p = {1, 2}; return p.right; }
int coloured(colour c) { return c == BLUE || c == BLACK; }
int table(int n) { return squares[n % (sizeof squares / sizeof *squares)] + calls++; }
int is_odd(unsigned n);
int is_even(unsigned n) { return n == 0 || is_odd(n - 1); }
int is_odd(unsigned n) { return n != 0 && is_even(n - 1); }
long factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
ssize_t posix(char *to) { return read(STDIN_FILENO, to, twice(4)); }
#if INT_MAX > 32767
int standard(FILE *file, uint64_t n, ...) {
    va_list rest;
    assert(file != stdin);
    va_start(rest, n);
    errno = va_arg(rest, int);
    va_end(rest);
    return fprintf(file, "%" PRIu64 "\n", n) == EOF ? INT_MAX : 0;
}
#endif
"""
TYPES = """
typedef uint32_t U32;
typedef struct node { const char *name; struct node *next; int value; } list;
#pragma pack(1)
struct pair { int left, right; };
typedef enum { RED, GREEN, BLUE = 7, WHITE, BLACK } colour;
static inline int twice(int n) { return 2 * n; }
"""


@pytest.fixture(scope="module")
def mined():
    return programs(C, SOURCE, {"src/types.h": TYPES})


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("old", "int A(int a, char* b) { return b[a]; }"),
        ("spelled", "uint32_t A(const unsigned long a, int b) { return a > b; }"),
        (
            "opaque",
            "struct Ta; struct Tb; int A(struct Ta* a, struct Tb* b) { return a == NULL && b; }",
        ),
        (
            "first",
            "struct Ta { struct Ta* ma; int mb; }; int A(struct Ta* a) { return a->ma->mb; }",
        ),
        ("after", "struct Ta { int ma; }; struct Ta* A(struct Ta* a) { return a + 1; }"),
        (
            "positional",
            "struct Ta { int ma; int mb; }; int A(void) { struct Ta a = {1, 2}; return a.mb; }",
        ),
        ("coloured", "enum Ta {Ea = 7, Eb = 9}; int A(enum Ta a) { return a == Ea || a == Eb; }"),
        (
            "table",
            "extern const int Ga[26]; int Gb = 3;"
            "int A(int a) { return Ga[a % (sizeof Ga / sizeof *Ga)] + Gb++; }",
        ),
        ("is_odd", "int A(unsigned int); int B(unsigned int a) { return a != 0 && A(a - 1); }"),
        ("factorial", "long A(int a) { return a < 2 ? 1 : a * A(a - 1); }"),
        (
            "posix",
            "long A(int, void*, size_t); int B(int a) { return 2 * a; }"
            "long C(char* a) { return A(0, a, B(4)); }",
        ),
    ],
)
def test_the_normal_form(mined, name, expected):
    assert mined[name] == C.format(expected)


def test_standard_names_stay_and_bring_their_headers(mined):
    text = mined["standard"]
    assert {"FILE", "uint64_t", "assert", "stdin", "va_arg", "errno", "EOF", "INT_MAX"} < {
        *lex(text)
    }
    assert re.findall(r"<(\w+)\.h>", text) == "assert errno limits stdarg stdint stdio".split()


def test_functions_of_included_headers_are_only_helpers(mined):
    assert "twice" not in mined


def test_gcc_accepts_each_program_alone(mined, tmp_path):
    for name, text in mined.items():
        (tmp_path / f"{name}.c").write_text(text)
    gnu("gcc", "-fsyntax-only", "-std=c17", "-pedantic-errors", *tmp_path.glob("*.c"))


def test_each_standard_name_is_in_its_header(tmp_path):
    for header in set(HEADER_OF.values()):
        names = [name for name in STANDARD_FUNCTIONS if HEADER_OF[name] == header]
        uses = "".join(f"(void){name};" for name in names if name != "setjmp")
        (tmp_path / f"{header}.c").write_text(C.format(f"void A(void) {{ {uses} }}"))
    gnu("gcc", "-fsyntax-only", "-std=c17", *tmp_path.glob("*.c"))


def test_a_program_computes_what_its_function_did(tmp_path):
    source = """
        typedef enum { LOW = -2, MIDDLE, HIGH = 40, TOP } level;
        typedef struct { char tag; union { int whole; unsigned char bytes[4]; } as; } cell;
        typedef struct { int x, y; } point;
        typedef int bool;
        static point origin(void) { return (point){3, 5}; }
        static int log(int n) { return n > 1 ? 1 + log(n / 2) : 0; }
        int f(n) int n; {
            cell c;
            bool many = n;
            c.as.whole = n * 259;
            for (int n = 0; n < 2; n++) many += c.as.bytes[n];
            return many + TOP * MIDDLE + origin().y * log(n);
        }"""
    main = (
        '\n#include <stdio.h>\nint main() {{ for (int n = 0; n < 9; n++) printf("%d ", {}(n)); }}'
    )
    normal = programs(C, source)["f"]
    expected = output_of("gcc", tmp_path / "old.c", source + main.format("f"))
    assert output_of("gcc", tmp_path / "new.c", normal + main.format("C")) == expected != ""


def test_extensions_reject_only_their_own_function():
    source = "int f(int a) { __typeof__(a) b = a; return b; } int g(int a) { return f(a); }"
    extraction = extract(C, source + "int h(int a) { return ({ a; }); }")
    assert [program.name for program in extraction.programs] == ["g"]
    assert ["extension" in rejection.cause for rejection in extraction.rejections] == [True, True]


def test_only_the_unit_and_the_standard_headers_can_be_read(tmp_path):
    (tmp_path / "outside.h").write_text("int f(void) { return 1; }")
    for name in (tmp_path / "outside.h", f"sys/{'../' * 20}{tmp_path}/outside.h"):
        (rejection,) = extract(C, f"#include <{name}>\n").rejections
        assert rejection.cause == "'_' file not found"
    (problem,) = C.check([f'#include "{tmp_path}/outside.h"\n'])
    assert "directives" in problem.message


# `@` marks where the fault is.
ERRORS = [
    "int A(int a) { return @B(a); }",
    "int A(char* a) { return @strdup(a) != 0; }",
    "void A(int* a) { char* @b = a; }",
    "void A(void* a) { a@++; }",
    "void A(int a) { La: @int b; }",
    "struct Ta; int A(struct Ta* a) { return a@->ma; }",
    "int A(int);@",
]
UNSOUND = [
    "int A(void) { int a; return @a; }",
    "int A(int a) { if (a) return 1; @}",
    "int A(int a) @{ return A(a); }",
    "int* A(int a) { return &@a; }",
]
SPILLING = [
    "int abs(int a) { return a; }",
    "struct tm; int A(void) { return 1;",
    "struct Ta Ga; int A(void) { return 1; }",
    "int A(void) { extern float Ga; int strlen(int); return Ga; }",
    "int I(int log) { return log; } /* open",
    "\0\ud800",
]


@pytest.mark.parametrize("marked", ERRORS + UNSOUND)
def test_faults_are_found_and_placed(marked):
    (problem,) = C.check([marked.replace("@", "")])
    assert (problem.offset, problem.compiles) == (marked.index("@"), marked in UNSOUND)


def test_a_batch_agrees_with_checking_each_alone(mined):
    chance = random.Random(0)
    valid = list(mined.values())
    texts = valid + [text.replace("@", "") for text in ERRORS + UNSOUND + SPILLING]
    for _ in range(100):
        lexemes, at = lex(chance.choice(valid)), chance.randrange(20)
        lexemes[at : at + chance.randrange(3)] = chance.sample(lexemes, chance.randrange(2))
        texts.append(" ".join(lexemes))
    chance.shuffle(texts)
    assert C.check(texts) == [checking.check_alone(text) for text in texts]


def test_ordinary_programs_share_a_translation_unit(mined, monkeypatch):
    monkeypatch.setattr(checking, "check_alone", None)
    texts = [*mined.values(), "typedef int (*Ta)(int); int A(Ta a) { return a(1); }"]
    assert C.check(texts) == [None] * len(texts)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return a;", True),
        ("if (a) *b = 1;", True),
        ("b[a]++;", True),
        ("if (a) ++*b;", True),
        ("Ga += a;", True),
        ("c->ma = 1;", True),
        ("memset(b, 0, 4);", True),
        ("A(b);", True),
        ("return;", False),
        ("a = *b; b++; a = *b++;", False),
        ("int* d = b, *e = d; e = 0;", False),
        ("int d[2] = {0}; d[a] = 1; memset(d, 0, 4);", False),
        ("struct Ta d = {.ma = 1}; d.ma = Ga;", False),
    ],
)
def test_effects(body, expected):
    before = "struct Ta { int ma; }; int Ga; void A(int* a) { *a = 0; }"
    assert C.has_effect(f"{before} int B(int a, int* b, struct Ta* c) {{ {body} }}") is expected


def test_condensing_keeps_declarations():
    statics = " ".join(f"static int {name} = 1;" for name in "bcdef")
    text = C.format(f"void A(int* a) {{ {statics} {'*a += f;' * 9} }}")
    assert len(C.condense(text)) < len(text)
    assert C.check([C.condense(text)]) == [None]


def test_the_last_function_is_the_entry_point():
    text = "int A(void) { return 1; } int B(void) { return 2; } int C(void) { return A(); }"
    assert [function.is_entry_point for function in C.fingerprints(text)] == [False, False, True]
    assert C.size(text) == 22


def test_a_hash_in_a_string_survives():
    assert '"#1"' in programs(C, 'const char* f(void) { return "#1"; }')["f"]
