"""The contracts that people's kernels get, and that Oclgrind finds nothing wrong with them."""

from random import Random

import pytest
from contract_check import attempts, complaint
from mutants import mutant
from opencl_tools import extract
from simulator import executed_share, open_simulator
from small_corpus import KERNELS

from progsmith.contracts.contract import Contract
from progsmith.contracts.prover.trace import Fault

pytest.importorskip("pyopencl")

UNPROVED = set("activate bitonic_step collatz compact lower_bound relax_edges".split())


@pytest.fixture(scope="module")
def examples():
    files = sorted(KERNELS.glob("*.cl"))
    programs = [each for file in files for each in extract(file.read_text()).programs]
    tried = attempts([each.text for each in programs])
    return {program.name: each for program, each in zip(programs, tried, strict=True)}


@pytest.fixture(scope="module")
def simulate():
    with open_simulator() as simulate:
        yield simulate


def found(body, parameters="global const float* a, global float* b, int n, int m"):
    text = f"kernel void k({parameters}) {{\n  int i = get_global_id(0);\n  {body}\n}}\n"
    [attempt] = attempts([text])
    return attempt


def scalars(launch):
    return [each.integers[0] for each in launch.arguments if each.kind == "value"]


def test_most_of_the_examples_are_proved(examples):
    assert {
        name for name, each in examples.items() if not isinstance(each.result, Contract)
    } <= UNPROVED


def test_every_contract_has_two_groups_on_each_axis_and_grows_64_times(examples):
    for name in examples.keys() - UNPROVED:
        contract = examples[name].result
        least = contract.launch(contract.least_n)
        assert all(a >= 2 * b for a, b in zip(least.global_size, least.local_size, strict=True))
        assert least.work_items >= 128
        assert contract.work_items(contract.most_n) >= 64 * least.work_items
        assert Contract.from_json(contract.to_json()) == contract


def test_a_matrix_gets_its_sides_and_exactly_its_elements():
    body = "int j = get_global_id(1); if (i < n && j < m) b[j * n + i] = a[j * n + i + 3];"
    launch = found(body).result.launch(5)
    assert launch.global_size == (80, 80)
    assert scalars(launch) == [80, 80]
    assert [each.shape for each in launch.arguments[:2]] == [(6403,), (6400,)]


def test_a_loop_over_all_of_a_guarded_range_stays_short():
    body = "if (i >= n) return; float s = m; for (int k = 0; k < n; k++) s += a[k]; b[i] = s;"
    launch = found(body).result.launch(1)
    assert (launch.work_items, scalars(launch)[0]) == (128, 64)


def test_rows_of_a_fixed_length_keep_it_as_the_launch_grows():
    body = "int j = get_global_id(1); b[j * 32 + i] = a[j] * n * m;"
    assert found(body).result.launch(7).global_size == (16, 112)


def test_data_that_divides_is_never_zero():
    launch = found("b[i] = a[i] / b[i];", "global const int* a, global int* b").result.launch(1)
    assert launch.arguments[1].integers[0] > 0


def test_floats_lie_where_the_results_are_finite():
    floats = found("b[i] = log(a[i] - 1.0f) * n * m;").result.launch(1).arguments[0].floats
    assert floats[0] >= 1


@pytest.mark.parametrize(
    ("body", "fault", "blamed"),
    [
        ("b[i] = n + m;", Fault.INSENSITIVE, "b[i]"),
        ("b[i] = a[i]; b[i] = n + m;", Fault.INSENSITIVE, "b[i] = n"),
        ("for (int k = 0; k < n; k++) if (a[k] < 9) return; b[i] = a[m];", Fault.IDLE, "b[i]"),
        ("if (i == 0) b[n + m] = a[i];", Fault.IDLE, "b[n"),
        ("b[i] = sqrt(-1 - a[i] * a[i]) * n * m;", Fault.NOT_FINITE, "b[i]"),
        ("b[i] = a[i]; if (i < 0) { b[i] += n; b[i] *= m; }", Fault.NOT_REACHED, "if"),
        ("for (int k = 0; k < 65; k++) b[i] += a[n + m];", Fault.TOO_SLOW, "for"),
        ("b[i] = a[(long)i * 100000 + n + m];", Fault.TOO_LARGE, "b[i]"),
    ],
)
def test_a_kernel_that_is_defined_but_no_benchmark_is_refused(body, fault, blamed):
    text, _, problem = found(body)
    assert problem.message == fault
    assert text[problem.offset :].startswith(blamed)


def test_a_constant_is_no_result_though_the_input_sometimes_equals_it():
    assert found("b[i] = 0;", "global int* b").result.message == Fault.INSENSITIVE


def test_the_oracle_sees_faults_and_counts_statements(simulate):
    text, tree, contract = found("if (i >= n)\n    return;\n  b[i] = a[i] * m;")
    launch = contract.launch(1)
    assert executed_share(simulate, text, tree, launch) == 3 / 4
    assert "race" in simulate(text.replace("b[i] =", "b[0] ="), launch).complaint
    assert "Invalid read" in simulate(text.replace("a[i]", "a[i + 1]"), launch).complaint


@pytest.mark.parametrize("name", ["group_sum", "transpose", "histogram", "halve", "sparse_product"])
def test_oclgrind_agrees_on_a_kernel_and_on_its_mutants(examples, simulate, name):
    text, _, contract = examples[name]
    assert not complaint(simulate, text, contract, seed=0)
    random = Random(name)
    tried = list(attempts([mutant(text, random) for _ in range(10)]))
    proved = [each for each in tried if isinstance(each.result, Contract)]
    assert 0 < len(proved) < len(tried)
    for each in proved[:3]:
        assert not simulate(each.text, each.result.launch(1)).complaint, each.text
