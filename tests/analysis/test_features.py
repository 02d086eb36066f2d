import csv
import io
import os
import subprocess
import tarfile

import pytest
from cli_process import command, progsmith

from progsmith import Settings
from progsmith.analysis.features.measuring import measure_file
from progsmith.analysis.features.vectors import GreweCounts, relative_proximity
from progsmith.analysis.inputs import ProgramFile, read_programs
from progsmith.errors import SourceError
from progsmith.store.tables import read_table

PARAMETERS = "global float* x, global float* y, local int* t, constant int* c, int i, int n, uint u"
EXAMPLE = f"kernel void A({PARAMETERS}) {{ if (i < n) y[i] += 2.0f * x[i + 1]; }}"


def measured(text, level=None):
    return measure_file(ProgramFile("a.cl", text), Settings().corpus, level).functions


def test_the_hand_worked_example():
    assert measured(EXAMPLE)[0].counts.vector() == (2, 1, 2, 0, 2, 0, 1, 1)


@pytest.mark.parametrize(
    ("body", "counts"),
    [
        ("i += -n; i++; i = !i && n; i <<= 1; i = i | n ^ 3;", {"comp": 3}),
        ("float f = sqrt(exp(1.f)); f = native_exp(sin(f));", {"comp": 30}),
        ("i = i == n ? i >= 1 : i != 2;", {"rational": 3}),
        ("x[get_global_id(0)] = x[i + 2];", {"comp": 1, "mem": 2}),
        ("x[7] = x[(i * n)] + x[1 + 2] + x[i * 0];", {"comp": 5, "mem": 4, "coalesced": 4}),
        ("x[u + 1] = x[i << 1];", {"comp": 2, "mem": 2}),
        ("global float* p = x; p[i] = c[i];", {"mem": 1, "coalesced": 1}),
        ("local int s[2][2]; s[i][n] = t[0];", {"mem": 2, "localmem": 2}),
        ("atomic_inc(t); atom_inc(t); barrier(1);", {"mem": 2, "atomic": 1}),
        ("\n#define ONE 1\nx[i + ONE] = B(B(i));", {"comp": 3, "mem": 1, "coalesced": 1}),
    ],
)
def test_the_published_rules(body, counts):
    helper, kernel = measured(
        f"int B(int a) {{ return a * a; }}\n__kernel void A({PARAMETERS}) {{ {body} }}"
    )
    assert (helper.is_kernel, kernel.is_kernel) == (False, True)
    assert kernel.counts == GreweCounts(**counts)


def test_ratios_and_proximity():
    counts = GreweCounts(comp=98, rational=8, mem=13, localmem=11, coalesced=2)
    assert counts.for_mapping(2048, 255) == pytest.approx((18.45045, 0.154, 215.76923, 7.54))
    assert GreweCounts(comp=3).vector()[-2:] == (0, 3)
    assert relative_proximity([100], 10) == pytest.approx(0.9)


def test_instructions_are_those_that_a_kernel_reaches():
    helpers = "__attribute__((noinline)) float B(float a) { return a * a; }\n"
    helpers += "int C(int a) { return a / 3; }\n"
    kernel = measured(helpers + "kernel void A(global float* a) { *a = B(*a); }", level=1)[-1]
    found = {
        name.removeprefix("llvm:"): count for name, count in kernel.instructions.items() if count
    }
    twice, once = ("blocks", "functions", "ret"), ("fmul", "load", "store", "call")
    assert found == {"instructions": 6} | dict.fromkeys(twice, 2) | dict.fromkeys(once, 1)


def test_the_command_goes_on_past_a_bad_file(tmp_path):
    (tmp_path / "=a.CL").write_bytes(
        f'#include "b.h"\r\n{EXAMPLE.replace("kernel", "K")}'.encode("utf-16")
    )
    (tmp_path / "b.h").write_text("#define K kernel")
    (tmp_path / "bad.cl").write_text("kernel void A( {")
    ended = progsmith("features", ".", cwd=tmp_path)
    [row] = csv.DictReader(io.StringIO(ended.stdout))
    assert (row["file"], row["kernel"], row["comp"], row["llvm:store"]) == ("'=a.CL", "A", "2", "1")
    assert "bad.cl is left out" in ended.stderr


def test_odd_names_and_long_chains_cost_no_row(tmp_path):
    branches = " else ".join(f"if (i == {n}) y[0] = 1;" for n in range(1200))
    for name in (b"a\rb.cl", b"c\nd.cl", b"e\xff\xc3\xa9.cl"):
        (tmp_path / os.fsdecode(name)).write_text(f"kernel void A({PARAMETERS}) {{ {branches} }}")
    features = command("features", ".", "--no-llvm", "--workers", 1)
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    (tmp_path / "t").write_bytes(subprocess.check_output(features, cwd=tmp_path, env=env))
    rows = [(row.text("file"), row.number("rational")) for row in read_table(tmp_path / "t")]
    assert rows == [("a\rb.cl", 1200), ("c\nd.cl", 1200), (r"e\xff\xe9.cl", 1200)]


def test_inputs(tmp_path):
    (tmp_path / "a.cl").write_text(EXAMPLE)
    (tmp_path / "empty").mkdir()
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        for name in ("k/a.cl", "k/._a.cl", "k/notes.txt"):
            archive.add(tmp_path / "a.cl", name)
    assert list(read_programs([tmp_path / "a.tgz"], [".cl"])) == [ProgramFile("k/a.cl", EXAMPLE)]
    for name, message in [("gone", "does not exist"), ("empty", "holds no file that ends in .cl")]:
        with pytest.raises(SourceError, match=message):
            list(read_programs([tmp_path / name], [".cl"]))


def test_counts_that_double_with_each_call_stay_numbers():
    helpers = "".join(f"int f{n + 1}(int a) {{ return f{n}(f{n}(a)); }}\n" for n in range(1100))
    last = measured(f"int f0(int a) {{ return a + 1; }}\n{helpers}")[-1]
    assert last.counts.vector()[-1] == 1e15
