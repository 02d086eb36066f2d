"""A launch respects what the kernel says of its tiles and strides, and hides no race."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from progsmith.contracts.planning import Limits, Planner
from progsmith.contracts.reading import read_program
from progsmith.execution import Outcome, Verdict, screen
from progsmith.execution.attempts import find_launch

PRELUDE = """
#define WAIT barrier(CLK_LOCAL_MEM_FENCE)
#define x get_global_id(0)
#define y get_global_id(1)
#define z get_global_id(2)
#define lx get_local_id(0)
#define ly get_local_id(1)
#define gx get_group_id(0)
#define gy get_group_id(1)
"""


def kernel(body, more="", before=""):
    parameters = f"global float* a, global const float* b{more}"
    return f"{PRELUDE}{before}\nkernel void k({parameters}) {{ {body} }}"


def planner(text, **limits):
    program = read_program(text)
    assert not program.error
    return Planner(program.kernels[0], Limits(**limits), seed=0)


def plan_for(*parts):
    return next(planner(kernel(*parts)).plans())


def values(launch):
    return {a.name: a.integers[0] for a in launch.arguments if a.kind == "value"}


def product(tile, declaration="local float s[T][T], t[T][T];", at="[{}][{}]"):
    return (
        f"enum {{ T = {tile} }}; {declaration} float sum = 0;"
        f" for (int k = 0; k < n; k += T) {{ s{at.format('ly', 'lx')} = b[y * n + k + lx];"
        f" t{at.format('ly', 'lx')} = b[(k + ly) * n + x]; WAIT;"
        f" for (int m = 0; m < T; m++) sum += s{at.format('ly', 'm')} * t{at.format('m', 'lx')};"
        " WAIT; } a[y * n + x] = sum;"
    )


FLAT = "[{} * T + {}]"
N = ", int n"
TILES = {
    "square": ((32, 32), product(32), N),
    "small": ((4, 4), product(4), N),
    "odd": ((12, 12), product(12), N),
    "padded": ((16, 16), product(16, "local float s[T][T + 1], t[T][T + 1];"), N),
    "flat": ((16, 16), product(16, "local float s[T * T], t[T * T];", FLAT), N),
    "argument": ((16, 16), product(16, "", FLAT), N + ", local float* s, local float* t"),
    "oblong": (
        (32, 4),
        "local float t[4][32]; t[ly][lx] = b[y * n + x]; WAIT; a[y * n + x] = t[3 - ly][31 - lx];",
        N,
    ),
    "narrow group": ((32,), "int i = gx * 32 + lx; if (i < n) a[i] += b[i];", N),
    "wide group": ((256,), "a[(gx << 8) + lx] = b[lx];", ""),
    "constant": ((96,), "const int size = 96; a[gx * size + lx] = b[lx];", ""),
    "no array": ((32, 16), "a[(gy * 16 + ly) * n + gx * 32 + lx] = b[lx];", N),
    "four each": ((128,), "for (int k = 0; k < 4; k++) a[gx * 512 + k * 128 + lx] = b[k];", ""),
    "reduction": (
        (256,),
        "t[lx] = b[x]; WAIT; for (int s = 128; s; s /= 2) { if (lx < s) t[lx] += t[lx + s]; WAIT; }"
        " if (lx == 0) a[gx] = t[0];",
        ", local float* t",
    ),
    "long tile": (
        (512,),
        "t[lx] = b[x]; WAIT; float s = 0; for (int k = 0; k < 512; k++) s += t[k]; a[x] = s;",
        ", local float* t",
    ),
    "unrolled": (
        (128,),
        "local float t[128]; t[lx] = b[x]; WAIT; if (lx < 64) t[lx] += t[lx + 64]; WAIT;"
        " if (lx == 0) { float s = 0; for (int k = 0; k < 64; k++) s += t[k]; a[gx] = s; }",
        "",
    ),
    "halo": (
        (128,),
        "local float t[128 + 2]; t[lx + 1] = b[x + 1]; if (lx < 2) t[lx * 129] = b[x + lx]; WAIT;"
        " a[x] = t[lx] + t[lx + 2];",
        "",
    ),
}


@pytest.mark.parametrize("name", TILES)
def test_the_work_group_is_the_kernels_tile(name):
    group, *parts = TILES[name]
    plan = plan_for(*parts)
    assert plan.launch.local_size == group
    assert plan.launch.work_items > plan.launch.group_items
    assert not plan.simulation.races
    assert not plan.simulation.unwritten


def test_a_tile_may_be_taller_than_its_work_group():
    plan = plan_for(
        "local float t[32][33];"
        " for (int k = 0; k < 32; k += 8) t[ly + k][lx] = b[(gy * 32 + ly + k) * n + gx * 32 + lx];"
        " WAIT;"
        " for (int k = 0; k < 32; k += 8)"
        " a[(gx * 32 + ly + k) * n + gy * 32 + lx] = t[lx][ly + k];",
        N,
    )
    assert plan.launch.local_size == (32, 8)
    assert values(plan.launch)["n"] >= 32 * plan.launch.global_size[1] // 8


# The body, its scalars, and the elements that a work-item writes.
STRIDES = {
    "border": (
        "if (p > 0 && p < d - 1 && y < h - 1 && x < w - 1) a[(p * h + y) * w + x] = b[x];"
        " else a[(p * h + y) * w + x] = 0;",
        "d h w p",
        lambda x, y, d, h, w, p: [(p * h + y) * w + x],
    ),
    "channels": (
        "for (int c = 0; c < 3; c++) a[y * pitch + 3 * x + c] = b[x + c];",
        "pitch",
        lambda x, y, pitch: [y * pitch + 3 * x + c for c in range(3)],
    ),
    "bytes": (
        "((global float*)((global char*)a + y * pitch))[x] = b[x];",
        "pitch",
        lambda x, y, pitch: [y * pitch + 4 * x + c for c in range(4)],
    ),
    "slices": (
        "a[z * slice + y * row + x] = b[x];",
        "row slice",
        lambda x, y, z, row, slice: [z * slice + y * row + x],
    ),
    "blocks": (
        "int2 p = (int2)(x, y) * 2; for (int k = 0; k < 4; k++)"
        " a[(p.s1 + k / 2) * ld + p.s0 + k % 2] = b[x];",
        "ld",
        lambda x, y, ld: [(2 * y + k // 2) * ld + 2 * x + k % 2 for k in range(4)],
    ),
    "fixed row": ("a[y * 10 + x] = b[x];", "", lambda x, y: [y * 10 + x]),
    "fixed wide row": ("a[y * 40 + x] = b[x];", "", lambda x, y: [y * 40 + x]),
    "fixed planes": (
        "a[x] = b[x]; a[x + 24] = 2 * b[x]; a[x + 48] = 3;",
        "",
        lambda x: [x, x + 24, x + 48],
    ),
    "long rows": (
        "for (int k = 0; k < n; k++) a[x * ld + 2 * k] = a[x * ld + 2 * k + 1] = b[k];",
        "n ld",
        lambda x, n, ld: [x * ld + k for k in (0, 2 * n - 1, n)],
    ),
    "records": (
        "for (int k = 0; k < n; k++) a[x * 16 + k] = b[k];",
        "n",
        lambda x, n: [x * 16 + k for k in range(n)],
    ),
}


@pytest.mark.parametrize("name", STRIDES)
def test_no_two_work_items_write_one_element_at_any_size(name):
    body, scalars, written = STRIDES[name]
    plans = planner(kernel(body, "".join(f", int {scalar}" for scalar in scalars.split())))
    checked = next(plans.plans())
    timed, reason = plans.scaled(checked, 16_384)
    for launch in (checked.launch, timed):
        ids = itertools.product(*map(range, launch.global_size))
        elements = [element for own in ids for element in written(*own, **values(launch))]
        assert len(set(elements)) == len(elements) >= 64
        assert min(launch.global_size) >= 4
    if name == "fixed planes":
        assert (timed.work_items, reason) == (24, "its strides allow no wider range")
    else:
        assert (timed.work_items > 8192, reason) == (True, "")


def test_a_stride_that_need_not_grow_lets_the_range_grow():
    plans = planner(kernel("a[(n + 1) * (16 * gy + ly) + lx] += b[lx];", N))
    timed, reason = plans.scaled(next(plans.plans()), 262_144)
    assert (timed.work_items, reason) == (262_144, "")
    assert values(timed)["n"] + 1 >= timed.local_size[0]


RACES = [
    "a[x] = a[x + 1] + b[x];",
    "a[x] += a[x + 32];",
    "a[x / 2] = b[x];",
    "a[x % 100] = b[x];",
    "a[x & 15] += b[x];",
    "a[lx] = b[x];",
    "a[x] += b[y * n + x];",
    "a[y * n + x] = a[x * n + y];",
    "a[gx] = b[x];",
    "a[x] = b[x]; a[x + 1] = 2 * b[x];",
    "if (x < n) a[0] = b[x];",
    "if (x < n) a[0] = b[x]; a[x + 1] = 1;",
    "if (x < n) { a[x] = b[x]; a[x + 1] = 0; }",
    "for (int k = 0; k < n; k++) a[x + k] = b[x];",
    "for (int k = 0; k < n; k++) a[k] += b[x];",
    "if (x > 0 && x < n - 1) a[x] = a[x - 1] + a[x + 1];",
]


@pytest.mark.parametrize("body", RACES)
def test_every_launch_that_is_tried_shows_a_true_race(body):
    tried = []

    def judge(plan):
        tried.append(plan)
        return Verdict(Outcome.NONDETERMINISTIC)

    find_launch(planner(kernel(body, N)), judge, attempts=8)
    assert all(plan.has_race and plan.launch.work_items >= 64 for plan in tried)
    assert "race" in screen(kernel(body, N)).message


def test_an_axis_that_no_store_depends_on_is_dropped():
    plan = plan_for("int unused = y; a[x] += b[x];")
    assert (plan.launch.global_size, plan.has_race) == ((256,), False)


def test_a_tile_beyond_the_device_is_the_devices_lack():
    plans = planner(kernel(product(32), N), group_items=256)
    verdict, plan = find_launch(plans, lambda plan: Verdict(Outcome.NONDETERMINISTIC), attempts=1)
    assert plan.launch.group_items <= 256
    assert verdict.outcome is Outcome.INVALID_DYNAMIC_PARAMS
    assert "work-groups of 32 x 32" in verdict.detail


def test_a_loop_is_given_trips_to_run():
    found = values(
        plan_for(
            "float s = 0; for (int k = from; k < to; k++) s += b[k]; a[x] = s;",
            ", int from, int to",
        ).launch
    )
    assert found["to"] - found["from"] > 1


@pytest.fixture(scope="module")
def affine():
    text = kernel(
        "a[p * x + q * y] = b[x + 8 * y]; a[p * x + q * y + r] = 1;", ", int p, int q, int r"
    )
    plans = planner(text)
    return plans, next(plans.plans()).launch


@settings(max_examples=60)
@given(st.tuples(st.integers(0, 9), st.integers(0, 40), st.integers(0, 70)))
def test_the_simulation_agrees_with_counting(affine, scalars):
    plans, launch = affine
    fixed = [
        argument.model_copy(update={"integers": (value, value)})
        for argument, value in zip(launch.arguments[2:], scalars, strict=True)
    ]
    changes = {"global_size": (4, 4), "local_size": (2, 2)}
    launch = launch.model_copy(update=changes | {"arguments": (*launch.arguments[:2], *fixed)})
    p, q, r = scalars
    owned = [{p * x + q * y, p * x + q * y + r} for x in range(4) for y in range(4)]
    shared = any(one & other for one, other in itertools.combinations(owned, 2))
    assert bool(plans.adopted(launch).simulation.races) == shared
