"""Each kind of flaw is found where it lies, and code that only resembles one passes."""

import re

from progsmith.languages import get_language
from progsmith.tidying import find_flaws

OPENCL = get_language("opencl")
KERNEL = """kernel void A(global int* a, global float* b, int n, uint u) {{
  int i = get_global_id(0);
  {}
  b[u] += a[i] * n;
}}"""

# The flaw begins at the », and its message holds the words after the //.
FLAWED = """
a[0] = »i - i; // repeated
a[0] = »a[i] * 2 + n - a[i] * 2; // repeated
a[0] = »max(n, n); // repeated
a[0] = »n ? a[1] : a[1]; // repeated
if (»i < n && u && i < n) a[0] = 1; // repeated
if (»i == (i)) a[0] = 1; // repeated
if (»2 > 1) a[0] = 1; // decided
if (»u >= 0) a[0] = 1; // decided
int k = 0; if (»k) a[0] = 1; // decided
if (i >= n) return; if (»n > i) a[0] = 1; // decided
if (i > 4) { if (»i == 2) a[0] = 1; } // decided
if (i == 0) a[0] = 1; else if (!»i) a[1] = 1; // decided
for (int k = 0; k < n; k++) a[k] = »k < n ? 1 : 2; // decided
if (»b[0]) a[0] = 1; // float
if (n) a[0] = 1; else »{ a[0] = 1; } // the same
if (n) »{ } else a[0] = 1; // does nothing
»for (int k = 0; k < n; i++) a[i] = 1; // cannot change
»for (int k = 4; k < 4; k++) a[k] = 1; // never runs
»for (int k = 0; k < n; k++) { a[k] = 1; break; } // never repeats
»while (1) a[0]++; // never ends
»for (int k = 0; k < n; k--) a[k] = 1; // away
local int t[4]; »a[0] = t[i]; // before anything
int s; for (int k = 0; k < n; k++) »s = s * 2 + k; a[0] = s; // before anything
»int k = 0; a[k] = 1; // always zero
»int k = get_global_id(0); a[k] = 1; // already holds
a[i] = 1; »a[i] = b[0]; // overwrites
»int k = atomic_inc(a); // never read
a[0] = n»++ * n; // unsequenced
"""
SOUND = """
a[0] = i * i + atomic_inc(a) - atomic_inc(a);
if (i < n) { i++; if (i < n) a[0] = 1; }
if (a[0] > 0) { a[i] = 0; if (a[0] > 0) a[1] = 1; }
if (i >= 0) { if (i > 0) a[0] = 1; }
int k = 0; while (k < n) { if (k == 0) a[0] = 1; k++; }
int k = 0; int* p = &k; *p = n; if (k) a[0] = 1;
int k = 0; if (n) k = 1; if (k) a[0] = 1;
while (1) { if (a[i++]) break; }
do { a[0] = 1; } while (0);
while (atomic_xchg(a, 1));
while (a[0] < n) a[i] += 1;
for (int k = 0, next; k < n; k = next) next = a[k]++;
for (uint k = u; k < n; k--) a[k] = 1;
int k = a[0]; a[i] = 1; int m = a[0]; a[k] = m;
int k = get_global_id(0); while (k < n) a[k++] = 1;
a[i] = 1; a[i] = a[0];
"""


def test_each_flaw_is_found_at_its_place():
    cases = [line.split(" // ") for line in FLAWED.strip().splitlines()]
    marked = [KERNEL.format(body) for body, _ in cases]
    reports = find_flaws(OPENCL, [text.replace("»", "") for text in marked])
    for text, (_, words), report in zip(marked, cases, reports, strict=True):
        staying = [flaw for flaw in report.flaws if not flaw.is_removable]
        found = [(flaw.offset, bool(re.search(words, flaw.message))) for flaw in staying]
        assert (text.index("»"), True) in found, (text, staying)


def test_sound_code_has_none():
    texts = list(map(KERNEL.format, SOUND.strip().splitlines()))
    for text, report in zip(texts, find_flaws(OPENCL, texts), strict=True):
        assert report.flaws == (), text


def test_dead_statements_and_unused_names_are_counted():
    text = "kernel void A(global int* a, int b) { int c; int d = 1; if (d) c = 2; a[0] = 1; }"
    [report] = find_flaws(OPENCL, [text])
    kinds = [flaw.kind for flaw in report.flaws]
    assert (report.statements, kinds.count("dead"), kinds.count("unused")) == (4, 3, 3)
    [stays] = [flaw.message for flaw in report.flaws if not flaw.is_removable]
    assert stays == "the kernel never asks which work-item it is"
