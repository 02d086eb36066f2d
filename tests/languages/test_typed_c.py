"""C's typed tokens, masks and guidance, held against clang as OpenCL's are."""

import random

import numpy as np
import pytest
from typed_tools import (
    SLOT,
    assert_judged_as_clang_does,
    at_mark,
    factors,
    guide_for,
    vocabulary_for,
)

from progsmith.config import SamplingSettings
from progsmith.errors import SamplingError
from progsmith.languages import get_language
from progsmith.languages.c.words import HEADER_OF, STANDARD_TAGS, STANDARD_TYPES
from progsmith.languages.cues import TOKEN_BITS
from progsmith.languages.guide import STUCK, draw_plainly
from progsmith.languages.typed.dialects import libc
from progsmith.languages.typed.parser import reading, state, values
from progsmith.store import digest_of
from progsmith.syntax.lexer import lex
from progsmith.tokens.kinds import load_vocabulary
from progsmith.tokens.vocabulary import END

C = get_language("c")
KIND = "typed_c"


def function(body):
    return C.format(
        "struct Ta; struct Tb { struct Tb* ma; int mb; char mc[8]; }; enum { Ea, Eb = 4 }; "
        "static int Ga; int A(struct Ta*, const char*); "
        "int B(struct Tb* p, struct Ta* q, const char* s, char** t, void* m, int i, size_t n, "
        f"double f) {{ {body} return i; }}"
    )


PROGRAMS = [
    """typedef struct Ta Tb; struct Ta { Tb* ma; unsigned long long mb; unsigned int mc : 3; };
    static size_t A(const Tb* a) { return a ? 1 + A(a->ma) : 0; }
    Tb* B(Tb* a, unsigned char b) { Tb* c = (Tb*)malloc(sizeof(Tb)); if (c == NULL) return NULL;
    c->ma = a; c->mb = A(a) + 1ULL; c->mc = b & 7; return c; }""",
    """enum Ta { Ea = 1, Eb }; static const char* const Ga[] = {"one", "two"}; extern int Gb;
    int A(const char*, ...); void B(enum Ta a, char* b) { int c; switch (a) { case Ea: Gb++; break;
    default: for (c = 0; b[c] != '\\0'; c++) A("%d %s\\n", c, Ga[a - 1]); } }""",
    """typedef int (*Ta)(const void*, const void*); int A(int); int B(int a) { return A(a - 1); }
    int A(int b) { return b > 0 ? B(b) : 0; }
    double C(double* a, size_t b, Ta c) { long double d = 0.0L; qsort(a, b, sizeof *a, c);
    while (b-- > 0) d += sqrt(a[b]); if (A(3)) goto La; d = -d; La: return d; }""",
]

UNUSUAL = [
    "unsigned long long int a = 1; long unsigned b = 2; double long c = 3; signed d = a + b + c;",
    'char a[] = "a" "b", *b = "c"; i = "xy"[1] + sizeof "z" + L\'w\' + *a + *b + \'\\x41\';',
    "struct Tb a = {.mb = 1, .mc[2] = 3, .ma = &a}, b[2] = {[1] = {0}}; *p = i ? a : b[1];",
    "int a[i + 1][n]; a[0][0] = 1; i = f ? a[0][0] : !p;",
    "int (*a)(struct Ta*, const char*) = A; i = a(q, s) + (*a)(q, s) + (&A)(q, s) + (A)(q, s);",
    "void (*a[2])(void*) = {free, (void (*)(void*))0}; a[0](m); int (*b)[8] = m; i = (*b)[1];",
    "static unsigned a; extern int b; register int c = 1; volatile bool d = p; i = a + b + c + d;",
    "struct { int x : 2, : 3; union { int y; float z; }; } a = {0}; i = a.x + a.y;",
    "i = offsetof(struct Tb, mb) + _Alignof(long) + div(i, 2).rem + (p && f) + (m == p);",
    "time_t a = time(NULL); struct tm* b = localtime(&a); errno = b->tm_year;",
    'p = 0; m = &t; *t = m; t[1][2] = 0; fprintf(stderr, "%d %s %f %zu", i, s, f, n); assert(p);',
    "p = (i ? p : NULL)->ma; p = &(struct Tb){NULL, 1, {0}}; i = B(p, q, s, t, m, i, n, f);",
]

UNUSUAL_FILES = [
    "int A(int), B(int); int C(int a[static 2], int b(int)) { return b(a[0]) + B(1); }",
    "extern int Ga[]; int Ga[2]; static inline int A(void) { return Ga[1]; }",
    "int A(int a, ...) { va_list b; va_start(b, a); a = *va_arg(b, int*); va_end(b); return a; }",
    "void (*A(int a, void (*b)(int)))(int) { return a ? b : NULL; }",
    '_Static_assert(1, "x"); double A(double _Complex a) { return _Generic(a, default: 1); }',
]

INVALID = [
    "i = p@.mb;",
    "i = i@->mb;",
    "i = s[f@];",
    "i = f @% 2;",
    "i = p @* 2;",
    "f = p@;",
    "p = i@;",
    "*p = i@;",
    "s[0] @= 1;",
    "p->mc @= 0;",
    "Ea @= 1;",
    "A(q@);",
    "A(q, s@, s);",
    "A(f@, s);",
    "i = strlen(f@);",
    "memcpy(m, s@);",
    "printf(@);",
    "struct Ta a@;",
    "void a@;",
    "unsigned @float a;",
    "switch (i) { case n@: break; }",
    "if (*p@) i++;",
    "return @;",
    "@continue;",
]

UNWISE = [
    "int a; i = @a;",
    "char* a; i = *@a;",
    "q@++;",
    "i = A(q, s) + A(@p, s);",
    "i = @NULL;",
    "printf(@s);",
    "long long @long a;",
    "switch (i) { case 4: break; case @Eb: break; }",
]

WISE = [
    "char* a; a = malloc(n + 1); if (!a || s == NULL) return -1; memcpy(a, s, n); *t = a;",
    "for (; p && n > 0; p = p->ma) Ga += p->mb;",
    "if (!*s) A(q, \"none\"); else p->mc[0] = 'x';",
    "unsigned long long a = sizeof(struct Tb); i = a;",
    "switch (i) { case Ea: i = B(p->ma, q, s, t, m, 1, n, f); break; case Eb: Ga++; }",
]


def compiles(text):
    [problem] = C.check([text])
    return problem is None or problem.compiles


def last_state(vocabulary, text):
    return vocabulary.codec.follow(reading.steps_for(vocabulary.encode(text)))


@pytest.mark.parametrize("text", [*map(C.format, PROGRAMS)], ids=range(len(PROGRAMS)))
def test_a_normalised_program_is_followed_to_its_end_and_printed_as_it_was(text):
    assert compiles(text)
    for fitted in (vocabulary_for(text, kind=KIND), vocabulary_for("", kind=KIND)):
        vocabulary = load_vocabulary(fitted.kind, fitted.labels)
        ids = vocabulary.encode(text)
        assert C.format(vocabulary.decode(ids)) == text
        assert all(factors(vocabulary, ids))
        assert last_state(vocabulary, text)["mode"] == state.FINISHED


@pytest.mark.parametrize(
    "text", [*map(function, UNUSUAL), *map(C.format, UNUSUAL_FILES)], ids=UNUSUAL + UNUSUAL_FILES
)
def test_no_token_of_unusual_valid_code_is_forbidden(text):
    assert compiles(text)
    vocabulary = vocabulary_for(text, kind=KIND)
    assert all(factors(vocabulary, vocabulary.encode(text)))


@pytest.mark.parametrize("body", INVALID)
def test_an_invalid_continuation_is_refused_at_once(body):
    (*before, marked), plain = at_mark(function(body), kind=KIND)
    assert not compiles(plain)
    assert all(before)
    assert marked == 0


def test_what_the_masks_refuse_in_mutated_programs_clang_refuses_too():
    programs = [*PROGRAMS, *map(function, WISE)]
    vocabulary, chance = vocabulary_for(*programs, kind=KIND), random.Random(0)
    refused = []
    for _ in range(500):
        lexemes = lex(chance.choice(programs))
        lexemes[chance.randrange(len(lexemes))] = chance.choice(lexemes)
        if vocabulary.codec.read(text := " ".join(lexemes)).fault:
            refused.append(text)
    assert refused
    assert list(filter(compiles, refused)) == []


def test_random_expressions_are_typed_as_clang_types_them():
    chance = random.Random(0)
    atoms = 'i n f p s t m *p p->mc Eb NULL 0 1.5 "a" (char)i'.split()
    forms = [f"({{}} {operator} {{}})" for operator in "+ - * % << < == &&".split()]
    forms += ["(!{})", "(-{})", "(*{})", "({} ? {} : {})", "{}[{}]", "((long){})", "strlen({})"]

    def expression(depth):
        if depth == 0:
            return f"({chance.choice(atoms)})"
        return chance.choice(forms).format(*(expression(chance.randrange(depth)) for _ in range(3)))

    texts = [function(f"f = {expression(2)};") for _ in range(300)]
    vocabulary = vocabulary_for(*texts, kind=KIND)
    assert_judged_as_clang_does(vocabulary, texts, map(compiles, texts))


def test_the_library_is_modelled_as_its_headers_declare_it():
    assert {*libc.FUNCTIONS, *libc.VALUES} <= HEADER_OF.keys()
    assert libc.TYPES.keys() - {"_Bool"} == STANDARD_TYPES.keys()
    assert set(libc.TAGS) == STANDARD_TAGS.keys()
    names = {value: name for name, value in (libc.TYPES | libc.KEYWORD_TYPES).items()}

    def spelled(value):
        name = spelled(values.element(value)) + "*" if values.level(value) else names[value & 31]
        return name + " const" * bool(value & values.CONST)

    lines = []
    for name, (result, *parameters) in libc.FUNCTIONS.items():
        if values.UNKNOWN not in parameters and not name.startswith(("is", "signbit", "assert")):
            listed = ", ".join([*map(spelled, parameters), *["..."] * (name in libc.VARIADIC)])
            pointer = f"{spelled(result)} (*to_{name})({listed or 'void'})"
            # The parser does not tell `long long` from `long`.
            if (not name.startswith("ll") and not name.endswith("ll")) or name == "ftell":
                lines.append(f"{pointer} = {name};")
    assert any("= memcpy;" in line for line in lines)
    text = C.format(" ".join(lines) + " int A(void) { return 1; }")
    [problem] = C.check([text])
    assert problem is None, text[problem.offset - 60 : problem.offset + 60]


@pytest.mark.parametrize("body", UNWISE)
def test_full_guidance_forbids_what_the_masks_allow(body):
    (*before, marked), _ = at_mark(function(body), "full", KIND, sound=False)
    assert all(before)
    assert marked == 0
    assert all(at_mark(function(body), kind=KIND)[0])


@pytest.mark.parametrize("body", WISE)
def test_full_guidance_lets_sensible_code_through(body):
    vocabulary = vocabulary_for(function(body), kind=KIND)
    assert all(factors(vocabulary, vocabulary.encode(function(body)), "full", sound=False))


@pytest.mark.parametrize(
    ("start", "label"),
    [("int A(int a);", ";"), ("int A(int);", ")"), ("extern int A(int a) { return a; }", "extern")],
)
def test_a_sound_program_declares_nothing_that_it_does_not_define(start, label):
    text = f"{start} int B(int a) {{ return A(a); }}"
    vocabulary = vocabulary_for(text, kind=KIND)
    ids = vocabulary.encode(text)
    refused = ids[1 + factors(vocabulary, ids, "full").index(0)]
    assert vocabulary.labels[refused] == label
    assert all(factors(vocabulary, ids, "full", sound=False))


@pytest.mark.parametrize(
    ("definition", "has_effect"),
    [
        ("int B(int a) { return a; }", True),
        ("void B(int* a) { *a = 1; }", True),
        ("void B(int a) { Ga += a; }", True),
        ("void B(int a) { A(a); }", True),
        ("void B(char* a) { memset(a, 0, 4); }", True),
        ("void B(char* a) { char b[4]; memcpy(b, a, 4); }", False),
        ("void B(int* a) { int b = *a + Ga; a++; b++; }", False),
    ],
)
def test_a_program_without_an_effect_is_announced_as_idle(definition, has_effect):
    text = f"int Ga; void A(int); {definition}"
    vocabulary = vocabulary_for(text, kind=KIND)
    assert (vocabulary.labels[vocabulary.encode(text)[1]] != "<idle>") == has_effect


def test_a_function_cannot_return_for_good_below_the_least_size():
    text = "int A(int a) { a *= 3; @return a; }"
    size = C.size(text.replace("@", ""))
    assert at_mark(text, "full", KIND, min_tokens=size - 4)[0][-1] > 0
    assert at_mark(text, "full", KIND, min_tokens=size + 1)[0][-1] == 0


@pytest.mark.parametrize(
    ("prompt", "is_entry"),
    [
        ("int f(int", True),
        ("int g(void) { return 1; } int f(int n) { if (n) {", True),
        ("static int f(int n) {", False),
        ("int f(int n) { return n; }", False),
        ("struct s { int n;", False),
    ],
)
def test_a_prompt_s_unfinished_function_is_the_entry_point(prompt, is_entry):
    vocabulary = vocabulary_for(prompt, kind=KIND)
    opening = vocabulary.prompt(SamplingSettings(prompt=prompt)).openings[0]
    assert (vocabulary.ids["<entry>"] in opening) == is_entry


def test_a_prompt_that_can_never_compile_is_refused():
    with pytest.raises(SamplingError, match=r"begins `int f \( double x \) \{ x \[`"):
        vocabulary_for("", kind=KIND).prompt(SamplingSettings(prompt="int f(double x) { x["))


def blind_programs(vocabulary, texts, guided):
    """Draw by the odds of pairs of tokens, so that all else is the guide's doing."""
    odds = np.full((len(vocabulary),) * 2, 1e-4, np.float32)
    for ids in map(vocabulary.encode, texts):
        np.add.at(odds, (ids[:-1], ids[1:]), 1)
    guide, streams = guide_for(vocabulary), np.zeros(1, np.uint64)
    draw = guide.draw if guided else draw_plainly
    for _ in range(60):
        ids = vocabulary.encode("")[:2].tolist()
        guide.push(np.zeros(2, np.int32), np.array(ids, np.int32))
        while ids[-1] not in (END, STUCK) and len(ids) < 400:
            ids.append(draw(SLOT, odds[ids[-1:]], streams)[0])
            guide.push(SLOT, np.array(ids[-1:], np.int32))
        if ids[-1] == END:
            yield C.format(vocabulary.decode(np.array(ids, np.int32)))


def test_the_guide_alone_leads_blind_draws_to_programs():
    texts = [*PROGRAMS, *map(function, WISE)]
    vocabulary = vocabulary_for(*texts, kind=KIND)
    guided, plain = (list(blind_programs(vocabulary, texts, guided)) for guided in (True, False))
    assert [text for text in guided if vocabulary.codec.read(text).fault] == []
    # The parser does not model all of C, so the compiler has the last word.
    assert sum(map(compiles, guided)) > sum(map(compiles, plain))


def test_the_fixed_tokens_and_the_cues_are_those_that_saved_models_learned():
    vocabulary = vocabulary_for(*PROGRAMS, kind=KIND)
    cues = [
        (vocabulary.inputs(vocabulary.encode(text)) >> TOKEN_BITS).tolist() for text in PROGRAMS
    ]
    # If this changes, give the vocabulary a new kind and keep reading the old one.
    assert digest_of(list(vocabulary.dialect.fixed), cues)[:16] == "2e2538695c1d981f"
