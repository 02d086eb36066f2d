"""The interpreter of C agrees with gcc and its sanitizers, in its verdicts and its results."""

from random import Random

import pytest
from c_runs import sanitized_runs

from progsmith.contracts.c import running
from progsmith.contracts.c.faults import Fault, NotModelled
from progsmith.contracts.c.interpreter import Interpreter
from progsmith.contracts.c.program import Program
from progsmith.languages.c.checking import parse_together

HELPERS = """
struct Ta { int ma[2]; int mb; };
int Ga;
int A(int a) { return Ga += a; }
int* B(int* a) { return a; }
int* C(void) { int a = 1; return B(&a); }
void D(int* restrict a, int* b) { *a = *b; }
int E(int a) { if (a) return 1; }
int F(int a) { return F(a + 1); }
"""


def closed(body, result="long"):
    helpers = HELPERS if any(f"{name}(" in body for name in "ABCDEF") or "Ta" in body else ""
    return f"{helpers}{result} G(void) {{ {body} }}"


def interpreted(texts):
    """The result of each program's last function, or its fault."""
    results = []
    for text, parsed in zip(texts, parse_together(texts, ()), strict=True):
        assert parsed, text
        try:
            outcome = running.call(Interpreter(Program(parsed.tree)), None, 1000)
            results.append(outcome.result.cells[0])
        except Fault as fault:
            results.append(fault)
    return results


def compiled(texts, folder, **options):
    """The same from gcc, with None for a fault."""
    show = 'int main(void) { printf(_Generic(G(), double: "%a", default: "%ld"), G()); return 0; }'
    outputs = sanitized_runs([text + show for text in texts], folder, **options)
    return [out and (float.fromhex(out) if "x" in out else int(out, 0)) for out in outputs]


INTEGERS = [
    *("bool", "char", "signed char", "unsigned char", "short", "unsigned short"),
    *("int", "int", "int", "unsigned", "long", "long", "unsigned long", "long long"),
]
EDGES = [0, 1, 2, 7, -1, -1, -3, 31, 32, 63, 64, 255, 46341, 2**31 - 1, -(2**31), 2**32 - 1, 2**62]
REALS = [0.0, 0.1, -0.75, 2.5, -3.5, 255.9, 16777217.0, 2147483647.5, -2147483649.0, 1e19, 1e-40]
FORMS = ["c = a {} b"] * 4 + ["c = a {}= b"] * 3 + ["c = -a", "c = a++", "c = --a", "c = a < b"]


def random_arithmetic(random):
    is_real = random.random() < 0.3
    types = random.choices(INTEGERS + ["float", "double"] * 7 * is_real, k=2)
    values = [random.choice(REALS if t in ("float", "double") else EDGES) for t in types]
    operators = ["+", "-", "*", "/"] + ["%", "<<", ">>", "&", "^"] * (not is_real)
    statement = random.choice(FORMS).format(random.choice(operators))
    result = "double" if is_real else "long"
    variables = zip(types, "ab", values, strict=True)
    declarations = "".join(f"volatile {of} {name} = {value}; " for of, name, value in variables)
    return closed(f"{declarations}{result} c; {statement}; return c;", result)


def test_random_arithmetic_has_gccs_verdicts_and_results(tmp_path):
    random = Random(0)
    texts = [random_arithmetic(random) for _ in range(400)]
    rows = zip(texts, interpreted(texts), compiled(texts, tmp_path, finds_leaks=False), strict=True)
    faults = set()
    for text, ours, theirs in rows:
        if not isinstance(ours, Fault):
            assert ours == theirs, text
        elif not isinstance(ours, NotModelled) and "infinity" not in str(ours):
            assert theirs is None, (text, ours)
            faults.add(str(ours))
    assert len(faults) == 5, faults


DEFINED = [
    "int a[2][3] = {{1}, {2, 3}}; int (*b)[3] = a + 1; return (*b)[1] + b[-1][0] + a[0][2];",
    "int a[3] = {1, 2, 3}; int* b = &a[3]; return b[-1] * (b - a);",
    "struct Ta a = {.mb = 4}, b; b = a; b.ma[1]--; return a.ma[1] * 10 + b.ma[1] + b.mb;",
    "int a = 0; return (a++ && 1 / 0) + 2 * (0 ? 1 / 0 : 3);",
    "int a = 1; int b = (a++, a++, a); return b;",
    'char a[] = "h\\351\\n"; return a[1] + sizeof a + (strchr(a, 10) - a);',
    "int a = 0; for (int b = 0; b < 5; b++) switch (b) { case 1: continue; case 2: a++; "
    "default: a *= 3; break; case 4: a--; } return a;",
    "int a = 3; int b[a]; b[2] = 5; return b[2];",
    "float a = 1.5f; uint32_t b; memcpy(&b, &a, 4); return b;",
    "int a = -1; return *(unsigned*)&a;",
    "int* a = malloc(8); a[1] = 7; a = realloc(a, 16); int b = a[1]; free(a); return b;",
    "return lround(-2.5) * 100 + (long)rint(2.5) * 10 + (long)sqrtf(80);",
    "return (long)(1000 * sin(1)) + (pow(2, 0.5) < 1.5) + !isdigit(2.5) + !isnan(1.0f);",
    "A(2); return A(3) * 2;",
]
SEEN_BY_SANITIZERS = {
    "int a[2] = {0}; int b = 2; return a[b];": "out of bounds",
    "int a[2][2] = {0}; int b = 2; return a[0][b];": "out of bounds",
    "struct Ta a = {0}; int b = 2; return a.ma[b];": "out of bounds",
    "int* a = malloc(7); a[1] = 0; free(a); return 0;": "out of bounds",
    'char a[2] = "ab"; return strlen(a);': "out of bounds",
    "int* a = B(NULL); return *a;": "null pointer",
    "return *C();": "is gone",
    "int* a; { int b = 1; a = &b; } return *a;": "is gone",
    "int* a = calloc(1, 4); free(a); return *a;": "is gone",
    "int* a = malloc(4); free(a); free(a); return 0;": "is gone",
    "int a; free(B(&a)); return 0;": "not allocated",
    "for (int a = 0; a < 9; a++) *(int*)malloc(4) = a; return 0;": "leaks",
    "char a[9] = {0}; int b = 5; memcpy(a, a + 1, b); return *a;": "overlap",
    'char* a = "a"; *a = 0; return 0;': "writes to a constant",
    "int a = 0; int b[a]; return 0;": "not positive",
    "int a = INT_MIN; return abs(a);": "overflows",
    "int a = 0; assert(a); return 0;": "assertion",
}
UNSEEN_BY_SANITIZERS = {
    "int a, b = 0; if (b) a = 1; return a;": "before it is set",
    "for (int a = 0; a < 2; a++) { int b; if (a) return b; b = 1; } return 0;": "before it is set",
    "int a[2]; a[0] = 1; return a[1];": "uninitialised",
    "int a = 0; return a++ + a;": "order of evaluation",
    "int a = 0; a = a++; return a;": "order of evaluation",
    "int a[2] = {0}, b = 0; a[b] = b++; return 0;": "order of evaluation",
    "return A(1) + Ga;": "order of evaluation",
    "int a[2]; return a + 3 != NULL;": "out of bounds",
    "int a[1], b[1]; return a < b;": "different arrays",
    "float a = 1; return *(int*)&a;": "another type",
    "const int a = 1; *(int*)&a = 2; return a;": "writes to a constant",
    "int a = 1; D(&a, &a); return a;": "restrict",
    "return E(0);": "without a result",
    "return F(0);": "recurses too deeply",
    "for (;;) {} return 0;": "too many steps",
    "double a = -1; return sqrt(a) > 0;": "domain",
    "double a = 1e308; return a * a > 0;": "infinity",
    "return (int)pow(10, 2);": "library rounds",
    'return strcmp("a", "c");': "exact result",
    "return isalpha(300) != 0;": "no character",
    "int a; return (long)&a;": "not modelled",
    "return rand();": "not modelled",
    "union { int ma; } a = {1}; return a.ma;": "not modelled",
    "long double a = 1; return a;": "not modelled",
    "goto a; a: return 0;": "not modelled",
}


def test_memory_and_control_have_gccs_verdicts_and_results(tmp_path):
    texts = [closed(body) for body in (*DEFINED, *SEEN_BY_SANITIZERS)]
    ours = [None if isinstance(each, Fault) else each for each in interpreted(texts)]
    assert dict(zip(texts, ours, strict=True)) == dict(
        zip(texts, compiled(texts, tmp_path), strict=True)
    )
    assert ours.index(None) == len(DEFINED)


@pytest.mark.parametrize("cases", [SEEN_BY_SANITIZERS, UNSEEN_BY_SANITIZERS])
def test_a_fault_names_its_cause(cases):
    faults = interpreted([closed(body) for body in cases])
    for (body, cause), fault in zip(cases.items(), faults, strict=True):
        assert cause in str(fault), body
