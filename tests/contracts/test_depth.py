"""No kernel overflows the stack, and the work of deriving a launch is in proportion to its size."""

import pytest

from progsmith.contracts.planning import Limits, Planner
from progsmith.contracts.reading import read_program
from progsmith.execution import screen


def kernel(body, before="", element="float"):
    parameters = f"global {element}* a, global const float* b"
    return f"{before}\nkernel void k({parameters}) {{ int i = get_global_id(0); {body} }}"


def calls(n):
    helpers = "".join(f"float f{k + 1}(float v) {{ return f{k}(v); }}" for k in range(n // 4))
    return kernel(f"a[i] = f{n // 4}(b[i]);", "float f0(float v) { return v; }" + helpers)


def structs(n):
    types = "".join(f"typedef struct {{ S{k} inner; }} S{k + 1};" for k in range(n))
    return kernel("((global float*)a)[i] = b[i];", "typedef float S0;" + types, f"S{n}")


NESTED = {
    "branches": lambda n: kernel(" else ".join(f"if (i == {k}) a[i] = b[i];" for k in range(n))),
    "sum": lambda n: kernel(f"a[i] = {' + '.join(['b[i]'] * n)};"),
    "choices": lambda n: kernel(f"a[i] = {'b[i] < 0 ? 1 : ' * n} b[i];"),
    "tests": lambda n: kernel(f"if ({' && '.join(['i >= 0'] * n)}) a[i] = b[i];"),
    "address": lambda n: kernel(f"a[i{' + 0' * n}] = a[i{' + 0' * n}] + b[i];"),
    "parentheses": lambda n: kernel(f"a[i] = {'(' * n} b[i] {')' * n};"),
    "blocks": lambda n: kernel(f"{'{' * n} a[i] = b[i]; {'}' * n}"),
    "casts": lambda n: kernel(f"a[i] = {'(float)' * n} b[i];"),
    "macros": lambda n: kernel(f"{'do ' * n} a[i] = b[i]; {'while (0);' * n}"),
    "calls": calls,
    "structs": structs,
}


@pytest.mark.parametrize("kind", NESTED)
def test_a_deep_kernel_gets_its_launch(kind):
    program = read_program(NESTED[kind](600))
    plan = next(Planner(program.kernels[0], Limits(), seed=0).plans())
    assert [argument.shape for argument in plan.launch.arguments] == [(256,), (256,)]
    assert not plan.has_race


@pytest.mark.parametrize("kind", ["sum", "blocks", "casts", "calls", "structs"])
def test_a_deeper_one_is_refused_with_the_limit(kind):
    program = read_program(NESTED[kind](2100))
    assert program.is_too_deep
    assert "nested more than 2,000 levels" in program.error


def test_screening_outlives_what_would_overflow_clangs_own_stack():
    assert screen(NESTED["casts"](5000)) is None


def test_recursion_gets_a_launch_with_room_to_spare():
    text = kernel("fill(a, i);", "void fill(global float* p, int n) { if (n) fill(p + 1, n - 1); }")
    plan = next(Planner(read_program(text).kernels[0], Limits(), seed=0).plans())
    assert plan.launch.arguments[0].shape[0] >= 256
    assert screen(text) is None


def test_a_struct_that_doubles_at_each_level_is_refused():
    types = "".join(f"typedef struct {{ S{k} one, other; }} S{k + 1};" for k in range(24))
    text = kernel("", "typedef global int* S0;" + types, "S24")
    assert "over 4,096 fields" in read_program(text).kernels[0].unsupported


def test_ten_times_the_statements_take_about_ten_times_the_operations():
    def operations(n):
        text = kernel("".join(f"a[i] += b[i + {k}];" for k in range(n)))
        plan = next(Planner(read_program(text).kernels[0], Limits(), seed=0).plans())
        assert plan.launch.arguments[1].shape == (255 + n,)
        return plan.bounds.effort + plan.simulation.effort

    assert operations(500) <= 11 * operations(50)
