"""The search for inputs, what it blames when it finds none, and the format of those it finds."""

import json

import pytest
from c_runs import FUNCTIONS, tree_of

from progsmith.contracts.c.faults import Fault
from progsmith.contracts.c.inputs import Inputs
from progsmith.contracts.c.interpreter import Interpreter
from progsmith.contracts.c.program import Program
from progsmith.contracts.c.search import find_inputs
from progsmith.errors import FormatError


def replayed(tree, inputs):
    return inputs.replay(Interpreter(Program(tree)))


@pytest.mark.parametrize("text", FUNCTIONS, ids=range(len(FUNCTIONS)))
def test_inputs_depend_only_on_the_seed_and_survive_being_stored(text):
    found, tree = find_inputs(tree_of(text), 1), tree_of(text)
    assert found == find_inputs(tree, 1)
    stored = Inputs.from_json(json.loads(json.dumps(found.to_json())))
    assert stored == found
    executed = {node for outcome in replayed(tree, stored) for node in outcome.executed}
    statements = Program(tree).guards
    assert len(executed & statements.keys()) >= 0.75 * len(statements)


def test_each_branch_gets_a_call_and_buffers_have_their_exact_size():
    text = """void f(int* a, int n) {
        if (n == 1000) { a[-2] = 1; a[9] = 2; } else if (n == 0) { a[3] = 3; a[1] = 4; } }"""
    calls = find_inputs(tree_of(text), 0).calls
    assert {call.values["n"]: call.buffers["a"] for call in calls} == {1000: (-2, 10), 0: (0, 4)}


def test_a_call_that_changes_a_static_variable_comes_last():
    text = "int f(int n) { static int s; if (n == 4) return ++s; n += s; return n; }"
    assert [call.values["n"] == 4 for call in find_inputs(tree_of(text), 0).calls] == [False, True]


def test_a_macros_loop_need_not_go_round():
    assert isinstance(find_inputs(tree_of("void f(int* a) { do *a = 1; while (0); }"), 0), Inputs)


@pytest.mark.parametrize(
    ("marked", "cause"),
    [
        ("int f(int n) { int a[2] = {n, n}, i = 2; n++; @n += a[i]; return n; }", "out of bounds"),
        ("int g(int n) { int z = 0; @return n / z; } int f(int n) { return g(n); }", "by zero"),
        ("int g(int n) { return 1 / n; } int f(int n) { n++; @return g(n - n); }", "by zero"),
        ("int f(int n) { @if (n != n) { n++; n *= 2; n--; } return n; }", "no input reaches"),
        ("int f(int n) { @while (n) { n++; break; } return n; }", "no loop that goes round"),
        ("void f(int* a) { int b = *a; @b++; }", "no result"),
        ("@void f(void) {}", "no result"),
        ("int g(int); int f(int n) { return n ? n : @g(n); }", "'g', which is not defined"),
        ("extern int g; int f(void) { return @g; }", "'g', which is not defined"),
        ("@inline int f(int n) { return n; }", "no external definition"),
        ("@int main(void) { return 0; }", "name is taken"),
    ],
)
def test_a_problem_is_where_the_sampler_should_rewind_to(marked, cause):
    text = marked.replace("@", "")
    problem = find_inputs(tree_of(text), 0)
    assert cause in problem.message
    assert problem.compiles
    assert not set(text[problem.offset : marked.index("@")]) & set(";{}")
    assert problem.offset <= marked.index("@")


STORED = {"format": "progsmith-inputs", "version": 1, "function": "f"}
READER = "struct s { int* p; }; int f(struct s* a, int n) { return a[1].p[n] / a[1].p[0]; }"


def test_stored_inputs_are_replayed_and_checked():
    call = {"buffers": {"a": [0, 2], "a[1].p": [0, 3]}, "values": {"n": 2, "a[1].p[0]": [3, 0, 12]}}
    [outcome] = replayed(tree_of(READER), Inputs.from_json(STORED | {"calls": [call]}))
    assert outcome.result.cells == {0: 4}
    call["buffers"]["a[1].p"] = [0, 2]
    with pytest.raises(Fault, match="out of bounds"):
        replayed(tree_of(READER), Inputs.from_json(STORED | {"calls": [call]}))


@pytest.mark.parametrize(
    "damage",
    [
        {"version": 2},
        {"calls": []},
        {"calls": [{"buffers": {"a": [1, 2]}}]},
        {"calls": [{"values": {"n": [1, 2]}}]},
        {"calls": [{"values": {"n": "1); exit(0"}}]},
        {"calls": [{"values": {"n": float("nan")}}]},
    ],
)
def test_damaged_inputs_are_refused(damage):
    with pytest.raises(FormatError):
        Inputs.from_json(STORED | {"calls": [{}]} | damage)
