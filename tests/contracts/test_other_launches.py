"""Launches with the user's scalars, with steady growth, and in work-groups of other sizes."""

import pytest

from progsmith.contracts.planning import Limits, Planner
from progsmith.contracts.reading import read_program
from progsmith.contracts.regrouping import Unsuitable, regrouped

ROW_SUMS = """kernel void k(global const float* a, global float* b, int rows, int width, float k) {
  int i = get_global_id(0);
  if (i < rows) for (int j = 0; j < width; j++) b[i] += k * a[i * width + j];
}"""
REDUCTION = """kernel void k(global const float* a, global float* b %s) {
  %s int i = get_local_id(0);
  tile[i] = a[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  if (!i) b[get_group_id(0)] = tile[0] + tile[get_local_size(0) - 1];
}"""
PLANE = "kernel void k(global int* a, int w) { a[get_global_id(1) * w + get_global_id(0)] *= 2; }"


def planner_for(text, **scalars):
    return Planner(read_program(text).kernels[0], Limits(), 0, scalars=scalars)


def first_plan(text):
    return next(planner_for(text).plans())


def test_buffers_grow_with_the_work_items_and_no_faster():
    planner = planner_for(ROW_SUMS)
    checked = next(planner.plans())
    assert planner.scaled(checked, 1024)[0].arguments[0].shape == (1024 * 1024,)
    for size in (1024, 262_144):
        launch, reason = planner.scaled(planner.steadied(checked), size)
        assert (launch.work_items, reason) == (size, "")
        assert [a.shape[0] for a in launch.arguments[:2]] == [16 * size, size]
        assert launch.arguments[2].integers == (size, size)


def test_each_of_several_strides_is_held_back():
    planner = planner_for("""kernel void k(global float* a, global float* b, int s, int t) {
        a[get_global_id(0) * s] = b[get_global_id(0) * t]; }""")
    launch, _ = planner.scaled(planner.steadied(next(planner.plans())), 1024)
    assert [each.integers for each in launch.arguments[2:]] == [(16, 16)] * 2


def test_a_stride_that_the_range_needs_is_not_held_back():
    planner = planner_for(PLANE)
    checked = next(planner.plans())
    assert planner.steadied(checked).launch == checked.launch


def test_a_fixed_scalar_holds_at_every_size():
    planner = planner_for(ROW_SUMS, width=5, k=0.5)
    launch, _ = planner.scaled(planner.steadied(next(planner.plans())), 4096)
    a, _, rows, width, k = launch.arguments
    assert (a.shape, rows.integers[0]) == ((5 * 4096,), 4096)
    assert (width.integers, k.floats) == ((5, 5), (0.5, 0.5))


@pytest.mark.parametrize("value", [0.5, 2**31])
def test_a_scalar_must_fit_its_type(value):
    with pytest.raises(ValueError, match="width is of the type int32"):
        planner_for(ROW_SUMS, width=value)


def test_work_groups_are_spread_over_the_axes():
    plan = first_plan(PLANE)
    for items, sides in {1: (1, 1), 32: (8, 4), 256: (16, 16)}.items():
        launch = regrouped(plan, items, Limits())
        assert launch == plan.launch.model_copy(update={"local_size": sides})


def test_buffers_follow_the_work_group():
    plan = first_plan(REDUCTION % (", local float* tile", ""))
    small, large = (regrouped(plan, items, Limits()).arguments for items in (8, 128))
    assert (small[1].shape, large[2].shape) == ((plan.launch.work_items // 8,), (128,))


@pytest.mark.parametrize(
    ("text", "items", "reason"),
    [
        (PLANE, 48, "cannot be cut into groups of 48"),
        (REDUCTION % ("", "local float tile[64];"), 128, "would leave its arrays"),
        (
            f"__attribute__((reqd_work_group_size(8, 2, 1))) {PLANE}",
            64,
            "requires work-groups of 16",
        ),
    ],
)
def test_work_groups_that_do_not_suit(text, items, reason):
    with pytest.raises(Unsuitable, match=reason):
        regrouped(first_plan(text), items, Limits())
