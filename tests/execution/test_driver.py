import csv
import json
import shutil

import pytest

from progsmith.config import Settings
from progsmith.errors import FormatError, SettingsError
from progsmith.execution import Driver, KernelFile, Launch, Outcome
from progsmith.execution.results import drive_to_file

pytest.importorskip("pyopencl")


def kernel(body, parameters="global float* a, global const float* b, int n", before=""):
    return f"{before}\nkernel void k({parameters}) {{ int i = get_global_id(0); {body} }}"


IMAGES = "read_only image2d_t a, write_only image2d_t b, sampler_t s"
STRUCT = "typedef struct { char c; float4 v; int n; } T;"
CASES = {
    "plain": (kernel("if (i < n) a[i] = 2 * b[i];"), "PASS"),
    "stencil": (kernel("a[i] = b[i - 1] + b[i + 1];"), "PASS"),
    "arrays": (kernel("a[2 * i] = b[i][7];", "global float a[4], global float b[][8]"), "PASS"),
    "some NaN": (kernel("a[i] = i & 1 ? NAN : b[i];"), "PASS"),
    "negatives": (kernel("if (a[i] < 0) a[i] *= 3;"), "PASS"),
    "scatter": (kernel("a[c[i]] = c[i] + i;", "global int* a, constant int* c"), "PASS"),
    "atomic sum": (kernel("atomic_add(a, b[i]);", "global int* a, global int* b"), "PASS"),
    "structs": (kernel("a[i].v += t.v * u.y;", "global T* a, T t, float3 u", STRUCT), "PASS"),
    "local": (
        kernel(
            "int j = get_local_id(0); t[j] = a[i]; barrier(CLK_LOCAL_MEM_FENCE);"
            " a[i] = t[get_local_size(0) - 1 - j];",
            "global int* a, local int* t",
        ),
        "PASS",
    ),
    "images": (
        kernel(
            "int2 p = (int2)(i, get_global_id(1)); write_imagef(b, p, read_imagef(a, s, p + 1));",
            IMAGES,
        ),
        "PASS",
    ),
    "idle": (kernel("a[i] = a[i];"), "NO_OUTPUT"),
    "constant": (kernel("a[2 * i] = 42;"), "INPUT_INSENSITIVE"),
    "all NaN": (kernel("a[i] = sqrt(-9 - fabs(b[i]));"), "INPUT_INSENSITIVE"),
    "last wins": (kernel("if (i < n) a[0] = b[i];"), "NONDETERMINISTIC"),
    "lost update": (kernel("a[0] += b[i];"), "NONDETERMINISTIC"),
    "tickets": (
        kernel("a[i] += atomic_inc(c);", "global int* a, global int* c"),
        "NONDETERMINISTIC",
    ),
    "early write": (kernel("if (i < n) a[i - 1] = b[i];"), "OUT_OF_BOUNDS"),
    "far early write": (kernel("a[i - 100000] = b[i];"), "OUT_OF_BOUNDS"),
    "endless": (kernel("while (n > 0) a[i] += b[i];"), "TIMEOUT"),
    "wild": (kernel("a[(long)(i + 1) << 44] = b[i];"), "CRASH"),
    "broken": (kernel("a[i] = missing;"), "PROGRAM_COMPILATION_FAILURE"),
    "no kernel": ("int f(int x) { return x; }", "NO_KERNELS_IN_PROGRAM"),
    "no arguments": (kernel("", "void"), "NO_ARGUMENTS"),
    "read only": (kernel("", "global const int* a, int n"), "NO_MUTABLE_ARGUMENTS"),
}


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    changes = {"sizes": [1024, 4096], "runs": 2, "timeout_seconds": 0.3, "attempts": 3}
    work_dir = tmp_path_factory.mktemp("work")
    return Settings(work_dir=work_dir, workers=1, execution=changes | {"device": "cpu:2"})


@pytest.fixture(scope="module")
def driver(settings):
    with Driver(settings) as driver:
        yield driver


@pytest.fixture(scope="module")
def verdicts(driver):
    return dict(zip(CASES, driver.check([text for text, _ in CASES.values()])(), strict=True))


def test_each_kernel_of_one_batch_gets_its_own_outcome(verdicts):
    assert {n: v.outcome for n, v in verdicts.items()} == {n: c[1] for n, c in CASES.items()}
    assert "a[-1]" in verdicts["early write"].detail
    assert verdicts["broken"].detail.startswith("line 2: use of undeclared identifier 'missing'")


def test_a_launch_replays_and_holds_the_kernel_to_its_sizes(driver, verdicts):
    saved = json.loads(json.dumps(verdicts["plain"].launch.to_json()))
    exact = Launch.from_json(saved)
    saved["arguments"][1]["shape"] = [255]
    texts = [CASES["plain"][0], kernel("if (i < n) a[i + 1] = b[i];"), CASES["plain"][0]]
    same, writes, reads, other = driver.check(
        [*texts, CASES["scatter"][0]], [exact, exact, Launch.from_json(saved), exact]
    )()
    assert same == verdicts["plain"]
    assert (writes.outcome, writes.detail) == ("OUT_OF_BOUNDS", "it writes a[256], of 256 elements")
    assert (reads.outcome, reads.detail) == (
        "OUT_OF_BOUNDS",
        "a depends on a read outside a buffer",
    )
    assert other.outcome is Outcome.INVALID_DYNAMIC_PARAMS


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 2}, "newer format"), ({"local_size": [7]}, "divide"), ({"format": 1}, "is not")],
)
def test_a_bad_launch_is_refused(verdicts, change, message):
    with pytest.raises(FormatError, match=message):
        Launch.from_json(verdicts["plain"].launch.to_json() | change)


def test_a_crash_while_timing_is_one_rows_outcome(driver):
    fragile = "a[i] = b[i]; if (get_global_size(0) > 2000) *(volatile global int*)(long)i = 1;"
    text = kernel(fragile) + CASES["plain"][0].replace("void k", "void second")
    rows = list(driver.time([KernelFile("two.cl", text)]))
    assert [(row.kernel, row.global_size, row.outcome) for row in rows] == [
        *[("k", 1024, "PASS")] * 2,
        ("k", 4096, "CRASH"),
        *[("second", 1024, "PASS")] * 2,
        *[("second", 4096, "PASS")] * 2,
    ]
    assert rows[-1].transferred_bytes == 3 * 4 * 4096
    assert rows[-1].kernel_time_ns > 0
    assert rows[-1].transfer_time_ns > 0
    assert "_x2|" in rows[-1].device


def test_a_table_resumes_where_it_was_cut(driver, settings, tmp_path):
    path = tmp_path / "times.csv"
    files = [KernelFile("=sum.cl", CASES["idle"][0]), KernelFile("b.cl", CASES["plain"][0])]
    first = drive_to_file(driver, files, path, settings)
    assert [row["file"] for row in first] == ["'=sum.cl", *["b.cl"] * 4]
    assert drive_to_file(driver, files, path, settings) == first

    path.write_bytes(path.read_bytes()[:-40])
    files[0] = KernelFile("=sum.cl", CASES["constant"][0])
    drive_to_file(driver, files, path, settings)
    with path.open() as file:
        outcomes = [row["outcome"] for row in csv.DictReader(file)]
    assert outcomes == ["INPUT_INSENSITIVE", *["PASS"] * 4]

    with pytest.raises(SettingsError, match="other settings"):
        drive_to_file(driver, files, path, settings.updated({"execution.runs": 9}))
    path.write_text("my,own\n1,2\n")
    with pytest.raises(FormatError, match="not written by"):
        drive_to_file(driver, files, path, settings)
    assert path.read_text() == "my,own\n1,2\n"


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs Oclgrind")
def test_oclgrind_finds_what_the_check_cannot(settings):
    race = kernel("local float t; t = b[i]; barrier(CLK_LOCAL_MEM_FENCE); a[i] = t;")
    with Driver(settings.updated({"execution.oclgrind": True})) as driver:
        found = driver.check([race, CASES["plain"][0], CASES["stencil"][0]])()
    assert [verdict.outcome for verdict in found] == ["DATA_RACE", "PASS", "OUT_OF_BOUNDS"]
    assert found[2].detail.startswith("Oclgrind: Invalid read")


def test_an_unknown_device_is_refused_with_the_known_ones(settings):
    with pytest.raises(SettingsError, match=r"'abacus'; there are 0: \w+\|"):
        Driver(settings, "abacus")
