"""The reducer, with a pattern in place of a compiler."""

import math
import re
import shutil

import pytest
from fuzz_tools import FUNCTIONS, KERNELS, composed
from time_limits import scaled

from progsmith.formats.campaign import Suspect
from progsmith.fuzz import testbeds, triage
from progsmith.fuzz.grouping import constructs_of
from progsmith.fuzz.languages import MOST_STEPS, fuzzed_language
from progsmith.fuzz.plans import Plan
from progsmith.fuzz.reduction import Reducer, cvise

C, OPENCL = fuzzed_language("c"), fuzzed_language("opencl")


def matching(pattern):
    return lambda case: bool(re.search(pattern, case.text))


def reduced(language, case, is_interesting):
    assert is_interesting(case)
    reducer = Reducer(language, case, is_interesting)
    assert reducer.run(math.inf)
    return reducer.best


@pytest.mark.parametrize(
    ("text", "pattern", "constructs"),
    [(FUNCTIONS[3], r"switch \(.* & ", ["&", "switch"]), (FUNCTIONS[2], r"= \w+->mc", ["struct"])],
)
def test_only_what_a_failure_needs_is_left(text, pattern, constructs):
    best = reduced(C, composed(C, [text], 1).case, matching(pattern))
    assert re.search(pattern, best.case.text)
    assert best.case.text.count("\n") <= 15
    assert constructs_of(best.tree) == constructs


def test_reduction_cannot_go_where_behaviour_is_undefined():
    """Without the check, this would end with the division of nothing but zeros."""
    text = 'int main(void) { int a = 6, b = 3; printf("", a / b + a); return 0; }'
    case = C.check(text, None, MOST_STEPS).case
    best = reduced(C, case, matching(r"printf\(.*, .* / "))
    assert 'printf("%d\\n", 0 / 1);' in best.case.text
    assert best.case.expected == "0\n"


def test_typedefs_are_written_out_and_members_share_a_line():
    types = "typedef int A[2]; typedef struct s { A a; int b; } B;"
    text = types + 'int main(void) { const B c[1] = {0}; printf("", sizeof(c)); return 0; }'
    case = C.check(text, None, MOST_STEPS).case
    best = reduced(C, case, lambda each: each.expected == "12\n" and "sizeof(" in each.text)
    assert "typedef" not in best.case.text
    assert "  int a[2], b;\n" in best.case.text


def test_a_kernel_loses_its_stages_and_its_arguments_and_stays_exact():
    best = reduced(OPENCL, composed(OPENCL, KERNELS, 0).case, matching(r"\] = .*fma"))
    assert best.case.text.count("\n") == 3
    assert "0.125f" in best.case.text
    assert len(best.case.launch["arguments"]) == 1


def test_a_reduction_goes_on_from_where_it_stopped():
    case, is_interesting = composed(C, FUNCTIONS[:1], 0).case, matching(r"\] % ")
    calls = iter(range(40))

    def impatient(candidate):
        next(calls)
        return is_interesting(candidate)

    first = Reducer(C, case, impatient)
    assert not first.run(0)
    with pytest.raises(StopIteration):
        first.run(math.inf)
    second = Reducer(C, first.best.case, is_interesting, first.position)
    assert second.run(math.inf)
    assert second.best.case == reduced(C, case, is_interesting).case


def test_a_hang_is_not_reduced_to_what_is_only_slow():
    script = f"grep -q 1234 test.c && sleep 600; sleep {(seconds := scaled(0.2))}"
    plan = Plan("c", (testbeds.Testbed("slow", "slow", ("sh", "-c", script)),), (), 3 * seconds)
    case = C.check("int main(void) { int a = 1234; return 0; }", None, MOST_STEPS).case
    suspect = Suspect(testbed="slow", compiler="slow", symptom="hang", original=case, smallest=case)
    later, is_complete = triage.reduce(plan, suspect, 60)
    assert (later.smallest, later.ends, is_complete) == (case, True, False)


@pytest.mark.skipif(not shutil.which("cvise"), reason="needs cvise")
def test_cvise_asks_this_process_about_its_candidates():
    text, shown = "int a;\nint b;\nint needed;\nint c;\n", []

    def is_interesting(candidate):
        shown.append(candidate)
        return "needed" in candidate

    def has_enough():
        return any("needed" in each and len(each) < len(text) for each in shown)

    cvise.reduce(text, is_interesting, has_enough)
    assert shown[0] == text
    assert has_enough()
