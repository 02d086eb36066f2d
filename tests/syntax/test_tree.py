"""What the tree holds, how it is laid out, and how it is rewritten."""

import pickle
from dataclasses import replace
from textwrap import dedent

import pytest
from syntax_tools import OPENCL, C, optimised_ir, reprinted

from progsmith.syntax import nodes, types
from progsmith.syntax.builder import DoesNotCompile, parse
from progsmith.syntax.printer import Unprintable, to_source, type_name
from progsmith.syntax.traversal import TooDeep, are_equal, rewrite, walk


def kernel(body, before=""):
    return f"{before}\nkernel void k(global int* p, int a, int b, float4 v) {{ {body} }}"


def find(tree, cls):
    return [node for node in walk(tree) if isinstance(node, cls)]


def statements(text):
    return parse(text, OPENCL).declarations[-1].body.statements


def test_parentheses_stay_only_where_they_matter():
    cases = {
        "((a * b) + (a))": "a * b + a",
        "a * (b + a)": "a * (b + a)",
        "(a - b) - (a - b)": "a - b - (a - b)",
        "a = (b = (a, b))": "a = b = (a, b)",
        "(a ? b : a) ? (a) : (b ? a : b)": "(a ? b : a) ? a : b ? a : b",
        "-(-a) - (-(--b))": "-(-a) - -(--b)",
        "(*p)++ + *(p++)": "(*p)++ + *p++",
        "((float)(a)) / (float)(a / b)": "(float)a / (float)(a / b)",
        "((float4)(a, b, 0, 1)).x + (v + v).y": "((float4)(a, b, 0, 1)).x + (v + v).y",
        "(a < b) && (b < a)": "a < b && b < a",
        "a || b && a & b << a + 1": "a || (b && a & b << (a + 1))",
    }
    printed = map(to_source, statements(kernel("".join(f"{case};" for case in cases))))
    assert list(printed) == list(cases.values())


def test_a_program_that_is_laid_out_well_prints_as_it_is():
    text = dedent("""\
        #pragma OPENCL EXTENSION cl_khr_fp64 : enable

        enum mode {FAST, SLOW = 4};
        constant double turn = 2 * M_PI;

        typedef struct {
          float4 centre;
          uint counts[3];
        } Cell;

        kernel void step(global const Cell* restrict cells, local float* tile, int n) {
          int i = get_global_id(0), j = 0xff;
          for (int k = 0; k < n; k++)
            tile[k] = cells[i].centre.x * 0.5f;
          barrier(CLK_LOCAL_MEM_FENCE);
          if (i < n) {
            j--;
          } else if (i == n)
            return;
          else {
            do {
              j >>= 1;
            } while (j);
          }
          switch (n) {
            case FAST:
              break;
            default:
              tile[0] = cells[i].counts[0] * cells[i].counts[1] + cells[i].counts[2] * j +
                  cells[i].counts[2] * cells[i].centre.w;
          }
        }
        """)
    assert reprinted(" ".join(text.split()).replace("enable ", "enable\n")) == text


def test_nodes_have_their_types_and_places():
    text = kernel("/* é */ p[a] = v.x / (b + 1);")
    (division,) = (n for n in find(parse(text, OPENCL), nodes.Arithmetic) if n.type != types.INT)
    assert text[slice(*division.span)] == "v.x / (b + 1)"
    assert (type_name(division.type), division.left.accessor) == ("float", "x")
    assert division.right.is_implicit
    assert (division.right.operand.type, division.right.type) == (types.INT, division.type)


def test_a_type_keeps_its_typedefs_and_knows_what_they_stand_for():
    before = "typedef struct { char c; float3 v; } S; typedef global const S* P;"
    (declarator,) = statements(kernel("P q;", before))[0].declarators
    pointer = declarator.symbol.type.plain
    assert (type_name(declarator.symbol.type), type_name(pointer)) == ("P", "global const S*")
    assert pointer.element.qualifiers == types.Qualifier.GLOBAL | types.Qualifier.CONST
    assert [(f.name, f.offset) for f in pointer.element.plain.fields] == [("c", 0), ("v", 16)]
    assert pointer.element.size == 32


def test_renaming_a_symbol_renames_its_uses_and_no_others():
    tree = parse("int f(int); int f(int x) { { int x = 1; x++; } return f(x); }", C)
    function = tree.declarations[1]
    function.symbol.name, function.parameters[0].symbol.name = "g", "y"
    expected = "int g(int); int g(int y) { { int x = 1; x++; } return g(y); }"
    assert to_source(tree).split() == expected.split()


def test_the_arguments_of_a_standard_macro_are_part_of_the_tree():
    headers = "#include <assert.h>\n#include <math.h>\n"
    tree = parse(headers + "void f(float x) { assert(!isnan(x) && x + 77 < INFINITY); }", C)
    tree.declarations[-1].parameters[0].symbol.name = "y"

    def rule(node):
        is_wanted = isinstance(node, nodes.Literal) and node.value == 77
        return nodes.Literal(2, type=node.type) if is_wanted else node

    assert "assert(!isnan(y) && y + 2 < INFINITY);" in to_source(rewrite(tree, rule))


def test_a_rewrite_replaces_and_deletes_and_leaves_the_old_tree_alone():
    text = kernel("int idle = 1, n = a * 2; if (a) idle++; else p[1] = b; p[0] = (n + b) * 2;")
    tree = parse(text, OPENCL)
    before = to_source(tree)

    def rule(node):
        match node:
            case nodes.Arithmetic(nodes.Operator.MULTIPLY, _, nodes.Literal(2) as two):
                one = nodes.Literal(1, type=two.type)
                return replace(node, operator=nodes.Operator.SHIFT_LEFT, right=one)
            case nodes.Declarator(types.Variable("idle")):
                return ()
            case nodes.Increment(nodes.Reference(types.Variable("idle"))):
                return ()
        return node

    expected = kernel("int n = a << 1; if (a) { } else p[1] = b; p[0] = (n + b) << 1;")
    assert to_source(rewrite(tree, rule)).split() == expected.split()
    assert to_source(tree) == before
    assert rewrite(tree, lambda node: node) is tree


def test_an_else_stays_with_its_if_when_a_rewrite_takes_the_braces():
    text = kernel("if (a) { while (*p) if (b) p[0]--; } else p[1] = 2;")

    def without_braces(node):
        is_branch = isinstance(node, nodes.If) and isinstance(node.then, nodes.Compound)
        return replace(node, then=node.then.statements[0]) if is_branch else node

    printed = to_source(rewrite(parse(text, OPENCL), without_braces))
    assert optimised_ir(printed) == optimised_ir(text)


def test_trees_are_equal_by_their_form_and_symbols():
    first, same, other, inner = statements(
        kernel("p[a + 1]; p[(a) + 1]; p[a - 1]; {int a; p[a + 1];}")
    )
    assert are_equal(first, same)
    assert not are_equal(first, other)
    assert not are_equal(first, inner.statements[1])


@pytest.mark.parametrize(
    "text",
    [
        kernel("p[0] = FIRST(v);", "#define FIRST(u) u.x"),
        kernel("v = REVERSED(v);", "#define REVERSED(u) (u).wzyx"),
        kernel("p[0] = a ?: b;"),
        kernel("p[0] = (union { int i; char c; }){1}.c;"),
        kernel("int n[3] = {[0 ... 2] = 1};"),
    ],
)
def test_what_libclang_hides_is_refused_and_never_printed_wrongly(text):
    tree = parse(text, OPENCL)
    with pytest.raises(Unprintable):
        to_source(tree)


def test_an_included_file_is_printed_in_place(tmp_path):
    (tmp_path / "own.h").write_text(
        "#define N 2 + 1\nint f(int x) { for (; x;) x -= 10; return N; }"
    )
    printed = reprinted('#include "own.h"\nint n = N * 3;', (*C, f"-I{tmp_path}"))
    expected = "int f(int x) { for (; x;) x -= 10; return 2 + 1; } int n = 2 + 1 * 3;"
    assert printed.split() == expected.split()


def test_a_text_that_does_not_compile_has_no_tree():
    with pytest.raises(DoesNotCompile, match="undeclared identifier 'c'"):
        parse(kernel("c++;"), OPENCL)


DEEP = {
    "sum": lambda n: f"p[0] = {' + '.join(['1'] * n)};",
    "blocks": lambda n: f"{'{' * n} p[0] = 1; {'}' * n}",
    "branches": lambda n: " else ".join(["if (1) return;"] * n),
}


@pytest.mark.parametrize("kind", DEEP)
def test_a_tree_may_be_as_deep_as_the_limit_and_no_deeper(kind):
    text = kernel(DEEP[kind](1950))
    tree = pickle.loads(pickle.dumps(parse(text, OPENCL)))
    printed = to_source(rewrite(tree, replace))
    assert "".join(printed.split()) == "".join(text.split())
    assert len(printed) < 60 * len(text)
    with pytest.raises(TooDeep):
        parse(kernel(DEEP[kind](2100)), OPENCL)
