"""Exported kernels build with their Makefile, and give the checksums that a device gave."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from c_runs import SANITIZERS
from cli_process import progsmith, refusal, summary_of
from emulated_cuda import build_emulated

from progsmith.config import CorpusSettings
from progsmith.export.kernels import NoCounterpart, translated
from progsmith.toolchain.libclang import header_folder
from progsmith.toolchain.probes import clang_command

pytest.importorskip("pyopencl")

KERNELS = Path(__file__).with_name("kernels.cl")
TRANSLATED = ["kernels-groups", "kernels-images", "kernels-integers", "kernels-vectors"]
PROVED = """kernel void scale(global float* a, global const float* b, int n) {
  int i = get_global_id(0);
  if (i < n) a[i] += b[i + 3] * 0.5f;
}
"""
RACY = "kernel void racy(global int* a) { a[0] += get_global_id(0) * a[1]; }"


def export(language, folder, *sources):
    options = ["--as", language, "--size", 256, "--size", 512, "--workers", 1, "--json"]
    return summary_of(progsmith("export", *sources, *options, "--out", folder))


def run(*command, status=0):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def checked(printed):
    return re.findall(r"(?m)^(\S+): work_items=(\d+) checksum=\S+ checked_at=(\d+) ", printed)


def test_as_c_under_the_sanitizers(tmp_path):
    (sources := tmp_path / "in").mkdir()
    (sources / "$(my) scale.cl").write_bytes(PROVED.replace("\n", "\r\n").encode("utf-8-sig"))
    (sources / "racy.cl").write_text(RACY)
    (sources / "host.c").write_text("int main(void) {}")
    left_out = export("c", out := tmp_path / "out", KERNELS, sources)["left_out"]
    assert left_out.pop(str(sources / "racy.cl")).startswith("NONDETERMINISTIC")
    [(name, reason)] = left_out.items()
    assert name == f"{KERNELS}:copies"
    line = int(
        re.fullmatch(r"line (\d+): the function async_\w+ has no counterpart in C", reason)[1]
    )
    assert "async_work_group_copy" in KERNELS.read_text().splitlines()[line - 1]

    flags = f"CFLAGS={' '.join(SANITIZERS)} -Wall -Werror"
    printed = run("make", "-sC", out, "check", "CC=gcc", flags, "SIZE=600", "RUNS=1")
    assert checked(printed) == [(name, "512", "512") for name in ["_my_scale", *TRANSLATED]]
    # A contract has other sizes too, beside which the checksum is tried at a known one.
    assert checked(run(program := out / "build/_my_scale", 5000)) == [("_my_scale", "4864", "256")]
    assert "[WORK-ITEMS [RUNS]]" in run(program, "12k", status=1)

    kernel = out / "_my_scale/kernel.c"
    kernel.write_text(kernel.read_text().replace("0.5f", "0.505f"))
    run("make", "-sC", out, "CC=gcc", flags)
    assert "and not within" in run(program, 512, status=1)
    assert "export of this kind" in refusal("export", KERNELS, "--as", "cuda", "--out", out)


def test_as_cuda_for_clang_and_the_emulator(tmp_path):
    assert export("cuda", tmp_path, KERNELS)["exported"] == len(TRANSLATED)
    clang = " ".join([*clang_command(), "-ffreestanding", "-nostdinc", f"-I{header_folder()}"])
    run("make", "-sC", tmp_path, "ptx", f"CLANG={clang}")
    assert "bar.sync" in (tmp_path / "build/kernels-groups.ptx").read_text()
    for name in TRANSLATED:
        assert checked(run(build_emulated(tmp_path, name), 512, 1)) == [(name, "512", "512")]
    if shutil.which("nvcc"):
        run("make", "-sC", tmp_path, "build/kernels-integers")


@pytest.mark.skipif(
    not (shutil.which("oclgrind") and Path("/usr/include/CL/cl.h").exists()),
    reason="needs Oclgrind and OpenCL's headers",
)
def test_as_opencl_on_another_runtime(tmp_path):
    assert export("opencl", tmp_path, KERNELS)["exported"] == len(TRANSLATED) + 1
    assert (tmp_path / "kernels-copies/kernel.cl").read_text() == KERNELS.read_text()
    run("make", "-sC", tmp_path, "CFLAGS=-Wall -Werror")
    for name in ["kernels-copies", "kernels-groups", "kernels-images"]:
        oclgrind = ["oclgrind", "--build-options", "-cl-opt-disable"]
        printed = run(*oclgrind, tmp_path / "build" / name, 256, 1)
        assert (checked(printed), printed.count("\n")) == ([(name, "256", "256")], 1)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("half h = a[0];\n a[0] = h * h;", "line 2: the type half has no counterpart"),
        ('\n printf("%f", a[0]);', "line 3: the function printf has no counterpart"),
        ("a[0] = convert_float_rtz(7);", "the rounding of convert_float_rtz"),
        ("int i = 0; ((global float4*)a)[i++] += 1;", "whose place has effects"),
        ("if (wait()) a[0] = 1;", "a barrier within a condition"),
        ("a[0] = a[1] > 0 ? wait() : 0;", "the barrier within `wait()`"),
        ("float4 v = a[0]; a[1] = v[2];", "as C: subscripted value"),
        ("a[0] = b;", "cannot be read as OpenCL C 1.2: use of undeclared identifier 'b'"),
    ],
)
def test_what_has_no_counterpart_is_named(body, reason):
    text = f"int wait() {{ barrier(1); return 1; }} kernel void k(global float* a) {{\n{body} }}"
    found = translated(text, "k", "c", CorpusSettings())
    assert isinstance(found, NoCounterpart)
    assert reason in str(found)


def test_a_translation_has_only_what_its_kernel_uses():
    text = translated(KERNELS.read_text(), "integers", "cuda", CorpusSettings())
    assert "uint i = blockIdx.x * blockDim.x + threadIdx.x" in text
    assert not re.search(r"blend|Body|weights|group_sum|float4", text)
    assert text.count("__global__") == 1
