"""The calls that the binding adds to libclang's own, and the order of OpenCL versions."""

import pytest

from progsmith.toolchain import libclang, opencl
from progsmith.toolchain.libclang import CursorKind, ParsedText

TEXT = """// é
#define ENTRY kernel
int helper(int a) { return -a; }
ENTRY void entry(global int* b) { int c = 6 * 7, d; b[c++] <<= helper(c); }
"""


@pytest.fixture(scope="module")
def parsed():
    return ParsedText(TEXT, opencl.analysis_attempts([])[0])


def test_only_the_texts_own_declarations_are_listed(parsed):
    found = [(cursor.spelling, libclang.is_kernel(cursor)) for cursor in parsed.declarations()]
    assert found == [("helper", False), ("entry", True)]


def test_positions_count_characters(parsed):
    span = parsed.span(parsed.declarations()[0])
    assert TEXT[span.start : span.stop] == "int helper(int a) { return -a; }"


def test_the_quick_walk_agrees_with_the_bindings_own(parsed):
    entry = parsed.declarations()[1]
    found = parsed.find(entry, list(CursorKind))
    assert [(c.kind, parsed.span(c)) for c in found] == [
        (c.kind, parsed.span(c)) for c in entry.walk_preorder()
    ]
    assert [parsed.referenced(c) for c in found] == [c.referenced for c in found]


def test_operators_and_values(parsed):
    entry = parsed.declarations()[1]
    binary = parsed.find(
        entry, [CursorKind.BINARY_OPERATOR, CursorKind.COMPOUND_ASSIGNMENT_OPERATOR]
    )
    assert [(libclang.binary_operator(c), libclang.evaluate(c)) for c in binary] == [
        ("*", 42),
        ("<<=", None),
    ]
    (step,) = parsed.find(entry, [CursorKind.UNARY_OPERATOR])
    assert libclang.unary_operator(step) == "x++"
    variables = parsed.find(entry, [CursorKind.VAR_DECL])
    assert [libclang.initialiser_of(c) is None for c in variables] == [False, True]


def test_an_error_in_a_visitor_reaches_the_caller(parsed):
    with pytest.raises(ZeroDivisionError):
        parsed.visit(lambda cursor, parent: 1 // 0)


@pytest.mark.parametrize(
    ("supported", "tried"),
    [({"1.2"}, ["1.2"]), ({"1.2", "2.0"}, ["1.2", "2.0"]), ({"2.0", "3.0"}, ["1.2", "3.0"])],
)
def test_a_device_is_asked_for_the_baseline_and_then_its_newest_version(supported, tried):
    assert opencl.for_device(supported) == tried


@pytest.mark.parametrize(
    ("options", "compiles"), [([], [False, True]), (["-cl-std=CL1.1"], [False])]
)
def test_a_newer_version_is_tried_unless_the_user_names_one(options, compiles):
    text = "global int counter; kernel void k(void) { counter = 1; }"
    attempts = opencl.analysis_attempts(options)
    assert [not ParsedText(text, each).first_error() for each in attempts] == compiles
