"""Tests are defined, and print what is expected of them. The compilers here are the reference."""

import json
import shlex
import shutil
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from fuzz_tools import FUNCTIONS, KERNELS, composed, status_of_script

from progsmith import Settings
from progsmith.formats.campaign import Campaign, Case, Suspect
from progsmith.fuzz import triage
from progsmith.fuzz.c import composition
from progsmith.fuzz.c.checking import check
from progsmith.fuzz.findings import Findings
from progsmith.fuzz.languages import MOST_STEPS, Undefined, fuzzed_language
from progsmith.fuzz.mutation.known import INTEGERS, KnownValues
from progsmith.fuzz.opencl.checking import launched
from progsmith.fuzz.opencl.devices import HOST_COMMAND
from progsmith.fuzz.own_testbeds import read_testbeds
from progsmith.fuzz.plans import Plan
from progsmith.syntax.printer import to_source
from progsmith.syntax.types import NUMBERS

C, OPENCL = fuzzed_language("c"), fuzzed_language("opencl")
EXAMPLES = Path(__file__).parents[2] / "examples/findings"
needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
needs_oclgrind = pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs oclgrind")


def plan_for(language):
    found = language.find_testbeds(Settings())
    return Plan(language.name, tuple(found.testbeds), tuple(found.sanitizers), 120)


def working_device(plan):
    return next(testbed for testbed in plan.testbeds if not plan.complaint(testbed))


def printing(*statements):
    return f"int main(void) {{ {' '.join(statements)} return 0; }}"


@needs_gcc
def test_random_expressions_have_the_values_that_they_claim():
    types = (*INTEGERS, NUMBERS["float"], NUMBERS["double"])
    knowns = [KnownValues(Random(seed), types).any(3) for seed in range(400)]
    lines = (f'printf("", ({to_source(known.node)}));' for known in knowns)
    case = check(printing(*lines), None, MOST_STEPS).case
    read = [type(k.value)(line) for k, line in zip(knowns, case.expected.split(), strict=True)]
    assert read == [known.value for known in knowns]
    plan = plan_for(C)
    assert plan.run(plan.named("gcc with ASan and UBSan"), case).behaviour == case.expected


@needs_gcc
@pytest.mark.parametrize("seed", range(3))
def test_a_composed_test_runs_clean_and_prints_its_checksum(seed):
    (case, used), plan = composed(C, FUNCTIONS, seed), plan_for(C)
    assert used == list(range(len(FUNCTIONS)))
    result = plan.run(plan.named("gcc with ASan and UBSan"), case)
    assert (result.behaviour, result.messages) == (case.expected, "")


def test_mutation_changes_no_result_and_values_flow_between_functions(monkeypatch):
    monkeypatch.setattr(composition, "_REWRITES", (40,))
    flows = 0
    for seed in range(4):
        case, used = composed(C, FUNCTIONS, seed)
        assert len(used) == len(FUNCTIONS)
        # Each global starts with what the function returned before it was mutated.
        stores = "".join(f"if (v{n} != call_{n}()) return 1;" for n in used)
        check(case.text.partition("int main")[0] + printing(stores), None, MOST_STEPS)
        flows += "v0" in case.text.partition("A_1(")[2].partition("int main")[0]
    assert flows


def test_a_function_that_is_of_no_use_is_left_out_alone():
    texts = ["int A(;", "int A(int a) { return a / 0; }", FUNCTIONS[0], "\ufeff\0"]
    assert composed(C, texts, 0).used == [2]


@pytest.mark.parametrize(
    ("statements", "reason"),
    [
        ("int a = 2147483647; a++;", "overflows"),
        ("int a[2] = {0}, b = 2; a[b] = 1;", "out of bounds"),
        ('int a; printf("", a);', "before it is set"),
        ("for (;;) ;", "too many steps"),
        ("int a = 200; signed char b = a;", "cannot hold"),
        ("short a = 32767; a += 1;", "cannot hold"),
        ("int a = -4; a >>= 1;", "negative number to the right"),
        ("char a = -1;", "whether 'char' is signed"),
        (r"int a = '\377';", "whether 'char' is signed"),
        ("enum e {x} a = x; a = a;", "enum"),
        ('printf("", exp(1.5));', "depends on the library"),
        ('printf("", 0 * cbrt(0) * 0);', "depends on the library"),
        ('int a = printf("", 1);', "printf"),
        ("unsigned a = 0; int* b = &a;", "different sign"),
        ("int a = 0; if (a) a = isnan(a);", "no floating-point number"),
        ("if (0) cabs(0);", "complex.h"),
        ("static int a = 1 << -1;", "constant that shifts"),
        ("static const int a = 1; static int b[] = {a};", "none by the standard"),
        ("if (0) switch (0) case 1 << 31: ;", "constant that overflows"),
        ("return 1;", "return 0"),
    ],
)
def test_what_c_leaves_open_is_refused(statements, reason):
    with pytest.raises(Undefined, match=reason):
        check(printing(statements), None, 1000)


def test_calls_that_print_need_a_fixed_order():
    helper = 'static double d = -INFINITY; int f(int a) { printf("", a); return a; }'
    assert check(helper + printing("f(1) && f(2);"), None, 100).case.expected == "1\n2\n"
    with pytest.raises(Undefined, match="order of evaluation"):
        check(helper + printing("f(1) + f(2);"), None, 100)


def checked_kernel(body):
    text = (
        f"kernel void test(global float4* a, global int* b) {{ int i = get_global_id(0); {body} }}"
    )
    return OPENCL.check(text, launched((4,), (2,), {}), MOST_STEPS).case


@pytest.mark.parametrize(
    ("body", "exact"),
    [
        ("a[i] *= i;", "a[i] = fma(a[i], (float4)(i), (float4)(0.125f));"),
        ("a[i].x = a[i].y / exp(a[i].z);", "a[i].x = a[i].y - fabs(a[i].z);"),
        ("a[i] = clamp(a[i], 0.5f, FLT_MIN);", "fmax(fmax(a[i], (float4)(0.5f)), (float4)(0.75f))"),
        ("b[i] = a[i].x;", "b[i] = fmin(fabs(a[i].x), 100.0f);"),
        ("b[i] = convert_int4(a[i]).x;", "convert_int4(fmin(fabs(a[i]), 100.0f)).x"),
        ("a[i].x = -INFINITY;", "a[i].x = -0.75f;"),
        ("a[i].x = 1e-40f;", "a[i].x = 0.75f;"),
    ],
)
def test_floats_are_reconditioned_once(body, exact):
    case = checked_kernel(body)
    assert exact in case.text
    assert OPENCL.check(case.text, case, MOST_STEPS).case == case


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("b[0] = i;", "race"),
        ("if (i) barrier(CLK_LOCAL_MEM_FENCE);", "miss the barrier"),
        ("b[i] = 1 / i;", "divisor"),
        ("b[i] = i * 2147483647;", "overflow"),
        ("b[i] += a[i].x;", "too large"),
        ("b[i] = as_int(a[i].x);", "bits of a float"),
        ("a[i].x = ((global float*)b)[i];", "bits of a float"),
        ("a[i].x = length(a[i]);", "not exact"),
        ("a[i].x += 0.1;", "double"),
    ],
)
def test_what_opencl_leaves_open_is_refused(body, reason):
    with pytest.raises(Undefined, match=reason):
        checked_kernel(body)


@needs_oclgrind
def test_composed_kernels_run_clean_and_give_the_same_bits_on_a_device():
    (case, used), plan = composed(OPENCL, KERNELS, 0), plan_for(OPENCL)
    assert used == [0, 1]
    assert case.text.count("kernel ") == 1
    simulated, real = (plan.run(t, case) for t in (plan.named("Oclgrind"), working_device(plan)))
    assert (simulated.status, simulated.messages) == (0, "")
    assert real.behaviour == simulated.output
    assert len(set(simulated.output.split())) > 10


@needs_oclgrind
def test_oclgrind_has_the_last_word_and_a_tie_is_only_a_disagreement(tmp_path):
    installed = plan_for(OPENCL)
    device = shlex.join(working_device(installed).run[len(HOST_COMMAND) :])
    command = json.dumps(f"{{host}} {device} --options=-Dreturn=")
    (tmp_path / "own.toml").write_text(f"[faulty]\nrun = {command}")
    plan = replace(installed, testbeds=tuple(read_testbeds(tmp_path / "own.toml", OPENCL)))

    def suspect_of(case):
        fields = {"testbed": "faulty", "compiler": "faulty", "symptom": "wrong result"}
        return Suspect(**fields, original=case, smallest=case)

    case, campaign = (
        checked_kernel("b[i] = 2; if (i < 3) { return; } b[i] = 3;"),
        Campaign(language="opencl"),
    )
    suspect = suspect_of(case)
    folder = Findings(tmp_path, campaign).add(
        suspect, triage.examine(plan, suspect), plan, is_reduced=True
    )
    assert folder == "001-faulty-disagreement"
    assert "```text\nb: 2 2 2 3\n" in (tmp_path / folder / "report.md").read_text()
    assert status_of_script(tmp_path / folder) == 0
    racy = case.model_copy(update={"text": case.text.replace("b[i]", "b[0]")})
    with pytest.raises(Undefined, match="Oclgrind objects"):
        triage.examine(plan, suspect_of(racy))


@pytest.mark.parametrize(
    "report", sorted(EXAMPLES.glob("*/report.md")), ids=lambda p: p.parent.name
)
def test_the_example_findings_are_small_and_defined(report):
    [source], launch = report.parent.glob("test.c*"), report.with_name("launch.json")
    like = Case(text="", launch=json.loads(launch.read_text()) if launch.exists() else None)
    case = (OPENCL if like.launch else C).check(source.read_text(), like, MOST_STEPS).case
    assert case.text in report.read_text()
    assert case.text.count("\n") <= 25
    if case.expected:
        assert case.expected == report.with_name("expected.txt").read_text()
