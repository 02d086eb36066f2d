"""A verdict names the real cause, and tells what the device cannot do from what is wrong."""

from dataclasses import replace

import pytest

from progsmith.config import Settings
from progsmith.execution import Driver, Outcome
from progsmith.execution.devices import Address, Device
from progsmith.execution.diagnosis import explain, read_for
from progsmith.execution.logs import first_error

PLAIN = Device(
    Address(None, "any", 0, None),
    *("a plain device", "GPU", ("1.2",), frozenset()),
    has_images=True,
    buffer_bytes=1 << 28,
    local_bytes=1 << 15,
    constant_bytes=1 << 16,
    group_items=256,
    group_sides=(256, 256, 64),
)
NEWER = replace(PLAIN, standards=("1.2", "3.0"))
FULL = replace(PLAIN, standards=("1.2", "2.0"))
WRONG, CANNOT = Outcome.PROGRAM_COMPILATION_FAILURE, Outcome.UNSUPPORTED_BY_DEVICE


def kernel(body, of="int", before=""):
    return f"{before}\nkernel void k(global {of}* a) {{ int i = get_global_id(0); {body} }}"


SCAN = kernel("a[i] = work_group_scan_inclusive_add(a[i]);")
GENERIC = kernel("bump(a + i);", before="void bump(int* p) { *p += 2; }")


@pytest.mark.parametrize(
    ("device", "text", "outcome", "detail"),
    [
        (PLAIN, kernel("half h = a[i]; a[i] = h + h;", "half"), CANNOT, "lacks cl_khr_fp16"),
        (NEWER, kernel("a[i] += 1;", "double"), CANNOT, "lacks cl_khr_fp64"),
        (PLAIN, kernel("atom_add(a, 2L);", "long"), CANNOT, "lacks cl_khr_int64_base_atomics"),
        (NEWER, kernel("a[i] = sub_group_reduce_max(i);"), CANNOT, "lacks cl_khr_subgroups"),
        (NEWER, kernel("a[i] = intel_sub_group_shuffle(i, 0u);"), CANNOT, "cl_intel_subgroups"),
        (PLAIN, SCAN, CANNOT, "lacks OpenCL C 2.0"),
        (NEWER, SCAN, CANNOT, "lacks __opencl_c_work_group_collective_functions"),
        (NEWER, GENERIC, CANNOT, "lacks __opencl_c_generic_address_space"),
        (FULL, GENERIC, CANNOT, "clang accepts it, but the device says: WORDS"),
        (PLAIN, SCAN + "\n\nint f() { return y; }", WRONG, "line 4: use of undeclared identifier"),
        (PLAIN, kernel("a[i] = y;"), WRONG, "WORDS"),
        (PLAIN, kernel("global float* p = a; *p = 1;"), WRONG, "WORDS"),
        (PLAIN, kernel("a[i] = f(i);", before="int f(int);"), WRONG, "f is declared and used"),
        (PLAIN, kernel("a[i] = t[i];", before="extern constant int t[];"), WRONG, "t is declared"),
        (PLAIN, kernel("f(i);", before="void f(int n) { if (n) f(n - 1); }"), WRONG, "recursive"),
    ],
)
def test_the_cause_does_not_depend_on_the_runtimes_words(device, text, outcome, detail):
    verdict = explain(device, text, "", said="WORDS")
    assert verdict.outcome is outcome
    assert detail in verdict.detail


def test_a_program_is_read_with_the_devices_macros_and_the_users():
    choice = "#ifdef cl_khr_fp64\ntypedef double real;\n#else\ntypedef float real;\n#endif"
    text = kernel("a[i] *= FACTOR;", "real", choice)
    doubles = replace(PLAIN, features=frozenset(["cl_khr_fp64"]))
    programs = [read_for(device, text, "-w -D FACTOR=3")[0] for device in (PLAIN, doubles)]
    assert [program.kernels[0].arguments[0].stride for program in programs] == [4, 8]
    assert [read_for(FULL, each, "")[1] for each in (GENERIC, kernel(""))] == ["2.0", ""]


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("warning: /t/a.cl:1:9: odd\nerror: /t/a.cl:7:3 <Spelling=/h.h:9:1>: no", "line 7: no"),
        ("Compilation started\n12:7:3: error: no\n    7 | error: x\nfailed", "line 7: no"),
        ("<kernel>:2:1: warning: odd\n<kernel>:7:3: error: no\n", "line 7: no"),
        ("/tmp/comgr-1a/input/CompileSource:7:3: fatal error: no\n1 error", "line 7: no"),
        ("program_source:7:3: error: no", "line 7: no"),
        (
            '"/tmp/OCL1.cl", line 7: error: "y" is\n          undefined\n  y;',
            'line 7: "y" is undefined',
        ),
        (
            "Error(s) while linking: \nCannot find symbol f in it\nfailed",
            "Cannot find symbol f in it",
        ),
        ("ptxas fatal   : Unresolved extern function 'f'", "Unresolved extern function 'f'"),
        ("ptxas error   : Entry function 'k' uses too much", "Entry function 'k' uses too much"),
        ("lld: error: undefined hidden symbol: f\n>>> referenced", "undefined hidden symbol: f"),
        ("Linking done\nerror: Unsupported call in:\n  f\n  k", "Unsupported call in: f"),
        ("Compilation failed\nUnrecognized build options: -x", "Unrecognized build options: -x"),
        ("\n", "its compiler gives no reason"),
    ],
)
def test_the_first_error_is_found_in_each_runtimes_log(log, cause):
    assert first_error(log) == cause


def test_causes_on_a_real_device(tmp_path):
    pytest.importorskip("pyopencl")
    texts = [
        kernel("a[i] = blend(a[i]);", before="int blend(int x);"),
        kernel("a[i] += shifts[1];", before="extern constant int shifts[];"),
        kernel("a[i] = amd_bitalign(a[i], 1u, 8u);", "uint"),
        kernel("atomic_fetch_add(a + i / 2, STEP);", "atomic_int"),
        kernel("a[i] *= 2;", before="__attribute__((reqd_work_group_size(65536, 1, 1)))"),
        kernel("a[i] += " + "(int)" * 3000 + "i;"),
    ]
    settings = Settings(work_dir=tmp_path, workers=1, execution={"build_options": "-DSTEP=3"})
    with Driver(settings) as driver:
        call, table, vendors, atomics, wide, deep = driver.check(texts)()
    assert (call.outcome, call.detail) == (WRONG, "blend is declared and used, but never defined")
    assert (table.outcome, table.detail.split()[0]) == (WRONG, "shifts")
    assert (vendors.outcome, vendors.detail) == (CANNOT, "the device lacks cl_amd_media_ops")
    assert "nested more than 2,000 levels" in deep.detail
    assert atomics.passed, atomics.detail
    assert wide.detail.startswith("it needs 65,536 work-items in a group, and the device allows")
