"""Programs to compose, and compilers that are faulty on purpose."""

import json
import subprocess
from random import Random

import progsmith
from progsmith.fuzz import run_campaign

FUNCTIONS = [
    """void A(int* a, const int* b, int c) {
      for (int d = 0; d < c; d++)
        a[d] = b[d] % 3 + d;
    }""",
    """#include <math.h>
    double A(const double* a, int b) {
      double c = 0;
      for (int d = 0; d < b; d++)
        c += exp(a[d]) / (d + 1);
      return c;
    }""",
    """struct Ta { short ma; float mb; struct Ta* mc; };
    static long Ga;
    float A(struct Ta* a, struct Ta b) {
      for (; a; a = a->mc) {
        if (a->ma > b.ma)
          continue;
        b.mb *= a->mb;
        Ga += a->ma;
      }
      return b.mb;
    }""",
    """#include <string.h>
    typedef unsigned char Ta;
    unsigned A(Ta a, unsigned b) { return b << 3 ^ a; }
    unsigned B(const char* a, Ta* b) {
      unsigned c = 7;
      while (*a && strcmp(a, "a") != 0)
        switch (*a++ & 1) {
          case 0: c = A(*b, c); break;
          default: b[-1] = c--;
        }
      return c;
    }""",
]
KERNELS = [
    """kernel void A(global float* a, global const float* b, float c, int d) {
      int e = get_global_id(0);
      if (e >= d) return;
      a[e] = exp(b[e]) * 0.5 / c + (int)(c * 9);
    }""",
    """kernel void A(global const float4* a, global float* b, global int* c, int d) {
      local float e[64];
      int f = get_local_id(0);
      float4 g = a[get_global_id(0)];
      g *= sqrt(g) * f;
      e[f] = g.x + max(g.y, 0.5f);
      barrier(CLK_LOCAL_MEM_FENCE);
      for (int h = get_local_size(0) / 2; h > 0; h >>= 1) {
        if (f < h) e[f] += e[f + h];
        barrier(CLK_LOCAL_MEM_FENCE);
      }
      if (f == 0) b[get_group_id(0)] = e[0];
      if (g.z > 0.5f) atomic_add(c + f, d);
    }""",
]
ONE_TEST = 1e-6
"""Minutes in which a campaign runs just the one test that every start is owed."""

# Takes the remainder of an array's element for a quotient.
MISCOMPILING = r"""sed -E 's/\] % /] \/ /g' "$1" > changed.c && exec gcc -w changed.c -o "$2" -lm"""


def write_programs(folder, texts, suffix=".c"):
    folder.mkdir(exist_ok=True)
    for number, text in enumerate(texts):
        (folder / f"{number}{suffix}").write_text(text + "\n")
    return folder


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def write_testbeds(folder, words="{source} {program}", **scripts):
    """Each script becomes a testbed of its name."""
    tables = []
    for name, body in scripts.items():
        command = f"{write_script(folder / name, body)} {words}"
        tables.append(f"[{name}]\nbuild = {json.dumps(command)}\n")
    (folder / "testbeds.toml").write_text("".join(tables))
    return folder / "testbeds.toml"


def failing_on(pattern, action):
    """Give the script of a compiler that only builds, and does this on a test that matches."""
    return f"""if grep -qE '{pattern}' -- "$1"; then {action}; fi"""


def campaign_in(folder, texts, *, language="c", minutes=ONE_TEST, changes=(), **options):
    programs = write_programs(folder / "programs", texts, ".c" if language == "c" else ".cl")
    given = {"language": language, "workers": 1, "work_dir": folder / "work", **dict(changes)}
    settings = progsmith.Settings(**given)
    return run_campaign(folder / "out", minutes, programs=programs, settings=settings, **options)


def composed(language, texts, seed):
    return language.compose([(text, None) for text in texts], Random(seed))


def status_of_script(finding, **environment):
    """It runs from elsewhere, and with nothing of ours on its PATH."""
    environment = {"PATH": "/usr/bin:/bin", **environment}
    script = finding / "reproduce.sh"
    return subprocess.run([script], cwd="/", env=environment, capture_output=True).returncode
