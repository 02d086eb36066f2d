import re
import subprocess
from pathlib import Path
from random import Random

import pytest

from progsmith.languages.opencl.checking import check_together, parse_together
from progsmith.syntax.lexer import lex

# Many of its statements must not be exchanged, inlined or named. Its floats stay exact.
KERNEL = """
int A(int* a) { return ++*a; }

kernel void B(int n, global float* out, const global float* in, global int* counts) {
  int i = get_global_id(0), j = i * 2 + 1;
  const int row = n * i;
  int k = 3;
  int before = k + i;
  k = k * 2;
  float first = out[i];
  if (i >= n || j < 0)
    return;
  out[i] = in[j] + 1.f;
  float half_of = first * 0.5f;
  char small = i * 100;
  counts[i] = counts[i] + small;
  int seen = k + 1;
  counts[i] += A(&k) * 2;
  float unordered = in[0] / in[0];
  float sum;
  if (unordered < 1.0f)
    sum = 1.0f;
  else
    sum = in[i] * first + 2.0f;
  for (int m = 0; m < n; m++) {
    int at = (row + m) % 7;
    if (at != 2) {
      sum -= in[at] - half_of;
      counts[i] += at > 0 ? seen / at : before;
    }
  }
  k = k > 6 && j > 3 ? k - j : before;
  out[i] *= sum + k;
}
"""
AS_C = """
#include <stdio.h>
#define kernel
#define global
#define get_global_id(axis) id
#define mad(a, b, c) ((a) * (b) + (c))
int id;
"""
RUN = """{{
  int n = 5, counts[8] = {{1, 2, 3}};
  float in[16] = {{0, 3, 1, 4, 1, 5, 9, 2, 6, 5}}, out[8] = {{2, 7, 1, 8, 2, 8}};
  for (id = 0; id < 8; id++) {call};
  for (id = 0; id < 8; id++) printf("%g %d ", out[id], counts[id]);
  puts("");
}}"""


@pytest.fixture
def rewritten(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "recipes")
    from rewrites import Rewriter

    def rewritten(text, count):
        [parsed] = parse_together([text], [])
        rewriter, random = Rewriter(text, parsed.tree), Random(0)
        return [rewriter.rewritten(random) for _ in range(count)]

    return rewritten


def test_rewritten_kernels_differ_and_compute_the_same(rewritten, tmp_path):
    texts = [KERNEL, *rewritten(KERNEL, 60)]
    assert len({tuple(lex(text)) for text in texts}) > 50
    definitions, runs = [], []
    for number, text in enumerate(texts):
        definitions.append(re.sub(r"\b[AB]\b", rf"\g<0>{number}", text))
        names = re.findall(r"(\w+)[,)]", re.search(r"(?s)void B(.*?\))", text)[1])
        runs.append(RUN.format(call=f"B{number}({', '.join(names)})"))
    source, program = tmp_path / "all.c", tmp_path / "all"
    source.write_text("\n".join([AS_C, *definitions, "int main(void) {", *runs, "}"]))
    subprocess.run(["cc", source, "-o", program], check=True)
    results = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    assert results.splitlines() == results.splitlines()[:1] * len(texts)


def test_what_opencl_wants_at_the_top_stays_there(rewritten):
    text = """
    constant sampler_t nearest = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
    kernel void A(read_only image2d_t a, global float4* b, int c) {
      int d = get_local_id(0);
      if (c < 1) return;
      local float4 e[64];
      e[d] = read_imagef(a, nearest, (int2)(d, c));
      barrier(CLK_LOCAL_MEM_FENCE);
      float4 f = e[63 - d];
      b[d] = f * f.x;
    }"""
    texts = rewritten(text, 20)
    assert check_together(texts) == [None] * len(texts)
    for each in texts:
        assert each.count("nearest") == 2
        assert each.index("read_imagef") < each.index("barrier") < each.index("63")
