import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from progsmith.contracts.findings import Defect, find_defect
from progsmith.contracts.intervals import Interval, calculate
from progsmith.contracts.planning import Limits, Planner
from progsmith.contracts.reading import read_program
from progsmith.execution import screen
from progsmith.languages import get_language
from progsmith.syntax.nodes import Operator


def kernel(body, parameters="global float* a", before=""):
    return f"{before}\nkernel void k({parameters}) {{ int i = get_global_id(0); {body} }}"


def planner(text, **limits):
    program = read_program(text)
    assert not program.error
    return Planner(program.kernels[0], Limits(**limits), seed=0)


def launch(text, **limits):
    return next(planner(text, **limits).plans()).launch


@pytest.mark.parametrize(
    ("body", "elements"),
    [
        ("a[i] = 1;", 256),
        ("a[3 * i + 2] = 1;", 768),
        ("if (i < 100) a[i] = 1;", 100),
        ("if (i >= 10 || i < 0) return; a[i] = 1;", 10),
        ("if (i + 1 < 50) a[i + 1] = 1;", 50),
        ("a[i % 7] = a[i & 3];", 7),
        ("a[min(i, 20)] = 1;", 21),
        ("a[i < 5 ? i : 0] = 1;", 5),
        ("a[(uchar)(i * 9)] = 1;", 256),
        ("for (int j = 0; j < 8; j++) a[i * 8 + j] = 1;", 2048),
        ("for (int j = 7; j >= 0; j--) a[i * 8 + j] = 1;", 2048),
        ("int j = 0; for (; j < 40;) a[j++] = i;", 40),
        ("int j = 0; do { a[j] = i; j += 2; } while (j < 9);", 9),
        ("for (int s = 1; s < 100; s *= 2) a[s] = i;", 65),
        ("global float* p = a + i; for (int j = 0; j < 4; j++) { *p = 1; p += 256; }", 1024),
        ("for (int j = 0; ; j++) { if (j >= 30) break; a[j] = i; }", 30),
        ("switch (i) { case 0: a[3] = 1; break; default: a[11] = 2; }", 12),
        ("switch (i % 4) { case 1: a[3] = 1; break; case 9: a[11] = 2; }", 4),
        ("a[get_global_linear_id()] = 1;", 256),
        ("vstore4((float4)1, i, a);", 1024),
        ("((global float8*)a)[i].s3 = 1;", 2048),
        ("((global float(*)[5])a)[i][4] = 1;", 1280),
        ("put(a + 4, i);", 515),
        ("a[table[i & 1]] = 1;", 78),
    ],
)
def test_a_buffer_has_just_the_elements_that_are_indexed(body, elements):
    helpers = "void put(global float* p, int j) { p[2 * j] = 1; } constant int table[] = {5, 77};"
    assert launch(kernel(body, before=helpers)).arguments[0].shape == (elements,)


def test_a_matrix_product_is_square_at_every_size():
    text = kernel(
        "int j = get_global_id(1); if (i < n && j < n)"
        " for (int m = 0; m < n; m++) c[j * n + i] += a[j * n + m] * a[m * n + i];",
        "global const float* a, global float* c, int n",
    )
    plans = planner(text)
    checked = next(plans.plans())
    for found, side in ((checked.launch, 16), (plans.scaled(checked, 16_384)[0], 128)):
        assert found.global_size == (side, side)
        assert [a.shape for a in found.arguments[:2]] == [(side * side,)] * 2
        assert found.arguments[2].integers == (side, side)


def test_a_size_that_would_not_fit_is_lowered():
    plans = planner(kernel("a[i * n] = 1;", "global float* a, int n"))
    found, reason = plans.scaled(next(plans.plans()), 1 << 20)
    assert 256 < found.work_items < 1 << 20
    assert reason == "its buffers would not fit"
    assert found.bytes <= Limits().buffer_bytes


def test_the_work_group_suits_its_attribute_or_its_local_array():
    required = "__attribute__((reqd_work_group_size(8, 4, 1)))"
    assert launch(kernel("a[i] = 1;", before=required)).local_size == (8, 4)
    tiled = "local float t[16]; t[get_local_id(0)] = a[i]; a[i] = t[0];"
    assert launch(kernel(tiled)).local_size == (16,)


def test_no_side_of_a_work_group_exceeds_the_devices_limit():
    text = kernel("a[(get_global_id(2) * 64 + get_global_id(1)) * 64 + i] = 1;")
    for plan in planner(text, group_sides=(2, 64, 1)).plans():
        assert all(map(operator.le, plan.launch.local_size, (2, 64, 1)))


def test_a_scalar_takes_the_value_that_reaches_the_store():
    found = launch(kernel("if (mode == 2) a[i] = 1;", "global float* a, int mode"))
    assert found.arguments[1].integers == (2, 2)


def test_indices_from_a_buffer_are_valid_and_early_reads_get_a_margin():
    found = launch(
        kernel("a[i] = b[c[i]] + a[i - 2];", "global int* a, global int* b, global int* c")
    )
    a, b, c = found.arguments
    assert b.shape == (c.integers[1] + 1,)
    assert (a.margin, b.margin) == (2, 0)


def test_a_struct_is_laid_out_as_the_compiler_does():
    struct = "typedef struct { char c; float3 v; global int* p; short s[2][3]; } T;"
    (argument,) = launch(kernel("a[i].c = 1;", "global T* a", struct)).arguments
    assert argument.stride == 64
    assert argument.fields == ((0, "int8", 1), (16, "float32", 3), (40, "int16", 6))


@pytest.mark.parametrize(
    ("element", "number", "update"),
    [
        ("atomic_int", "int32", "atomic_fetch_add(a + i, 2);"),
        ("atomic_uint", "uint32", "atomic_fetch_max_explicit(a + i, 2, memory_order_relaxed);"),
        ("atomic_float", "float32", "atomic_store(a + i, 2);"),
        ("atomic_flag", "int32", "atomic_flag_test_and_set(a + i);"),
        ("atomic_int", "int32", "int old = 1; atomic_compare_exchange_strong(a + i, &old, 2);"),
        ("Pair", "uint32", "atomic_exchange(&a[i].counts[1], 2);"),
    ],
)
def test_an_atomic_type_is_its_number_and_its_updates_are_stores(element, number, update):
    pair = "typedef struct { atomic_uint counts[2]; } Pair;"
    plan = next(planner(kernel(update, f"global {element}* a", pair)).plans())
    (argument,) = plan.launch.arguments
    assert (argument.fields[0][1], argument.shape) == (number, (256,))
    assert list(plan.bounds.store_fractions.values()) == [1]


def test_an_atomic_load_is_no_store_and_a_counter_bounds_its_index():
    parameters = "global atomic_int* count, global float* a"
    reads = next(planner(kernel("a[i] = atomic_load(count);", parameters)).plans())
    assert len(reads.bounds.store_fractions) == 1
    update = "a[atomic_fetch_add_explicit(count, 3, memory_order_relaxed)] = 1;"
    count, a = launch(kernel(update, parameters)).arguments
    assert a.shape[0] > count.integers[1] + 3 * 255


def test_a_scalar_that_is_only_stored_is_input():
    _, value, n = launch(kernel("if (i < n) a[i] = v;", "global int* a, int v, int n")).arguments
    assert (value.integers, n.integers) == ((1, 256), (256, 256))


def test_halves_are_made():
    pragma = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable"
    a, h = launch(kernel("a[i] *= h;", "global half4* a, half h", pragma)).arguments
    assert (a.fields, a.shape, h.fields) == (((0, "float16", 4),), (256,), ((0, "float16", 1),))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("for (int j = 0; j < 4; i++) a[i] = 1;", "never ends"),
        ("a[0] = i;", "race to write a"),
        ("a[2 * i + 1] = i;", "race to write a"),
        ("a[i - 1] = 1;", "before the start"),
        ("a[1] += 2;", "race to write a"),
        ("a[i] = t[i + 4];", "may leave its array"),
        ("a[i] += 8 / i;", "divisor may be zero"),
        ("for (int j = 8; a[i] < 3; a[i]++) j %= i;", "divisor may be zero"),
    ],
)
def test_screening_points_at_the_hopeless_statement(fault, message):
    text = kernel(f"float t[4] = {{0}}; a[i] = 2; {fault}")
    problem = screen(text)
    assert message in problem.message
    assert text.index(fault) <= problem.offset < text.index(fault) + len(fault)


def test_a_division_by_zero_is_a_typed_finding_that_rewinds_to_its_own_statement():
    text = kernel("a[i] = 2; if (i < 9) { a[i] = a[i] + 7 % i; }", "global int* a")
    found = find_defect(read_program(text).kernels[0])
    assert (found.defect, found.offset) == (Defect.DIVISION_BY_ZERO, text.index("7 % i"))
    start = get_language("opencl").statement_start(text, screen(text).offset)
    assert text[start:].lstrip().startswith("a[i] = a[i] + 7")


@pytest.mark.parametrize(
    "body",
    [
        "if (i == 0) a[0] += 1;",
        "if (i > 0) return; a[0] += 1;",
        "while (1) { if (a[i]++ > 9) break; }",
        "while (a[i] < 100) a[i] *= 2;",
        "int n = 5; while (n--) a[i] += 1;",
        "for (int s = 64; s > 0; s >>= 1) a[i] += s;",
        "atomic_add(a, i);",
    ],
)
def test_screening_lets_sound_kernels_through(body):
    assert screen(kernel(body, "global int* a")) is None


OPERATIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda x, y: int(x / y),
    "%": lambda x, y: x - y * int(x / y),
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
triples = st.lists(st.integers(-30, 30), min_size=3, max_size=3).map(sorted)


@given(triples, triples)
def test_an_interval_holds_every_result(left, right):
    for op, operation in OPERATIONS.items():
        if (op in "/%" and right[1] == 0) or (op in ("<<", ">>") and right[1] < 0):
            continue
        span = calculate(Operator(op), Interval(left[0], left[2]), Interval(right[0], right[2]))
        assert span.low <= operation(left[1], right[1]) <= span.high, op
