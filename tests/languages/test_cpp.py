from functools import partial

import pytest
from c_tools import extract, gnu, output_of, programs

from progsmith.config import Settings
from progsmith.languages import get_language
from progsmith.languages.cpp.checking import check_plainly
from progsmith.syntax import lexer

lex = partial(lexer.lex, cpp=True)
CPP = get_language("c++")

SOURCE = """
#include <algorithm>
#include <cassert>
using namespace std;
namespace geo {
namespace detail { int scale(int x) { return 2 * x; } }
int scale(int x) { return detail::scale(x) + 1; }
int scale(double x) { return 100; }
struct Point { int x, y, z; };
class Shape { public: virtual int area() const { return 0; } int id; friend class Other; };
class Box final : public Shape {
 public:
  Box(int w, int h = 2) : w(w), h(h) {}
  int area() const override { return w * h; }
  int unused();
  bool operator<(const Box& other) const { return w < other.w; }
 private:
  int w, h;
};
template <class T> int weigh(const T& thing) { return thing.area(); }
}
int f(int n) {
  using namespace geo;
  Point p{1, 2};
  Box boxes[] = {Box(n, 3), Box(4)};
  const Shape& least = *min_element(boxes, boxes + 2);
  auto add = [&](int x) { return x + p.y; };
  assert(n < 1'000);
  return add(least.area()) + geo::scale(n) + scale(0.5) + weigh(boxes[0]);
}
"""


@pytest.fixture(scope="module")
def mined():
    return programs(CPP, SOURCE)


def test_other_spellings_name_the_same_language():
    assert Settings(language="CXX").language == get_language("cpp").name == "c++"


def test_a_member_brings_only_the_members_that_it_uses(mined):
    expected = """struct Ta {}; struct Tb : Ta {
        int ma, mb; bool operator<(const Tb& a) const { return ma < a.ma; } };"""
    assert lex(mined["operator<"]) == lex(expected)


def test_only_standard_names_are_left(mined):
    names = {name for name in lex(mined["f"]) if name.isidentifier() and len(name) > 2}
    assert names.isdisjoint({"geo", "Box", "area", "scale", "using", "private", "override"})
    assert "std::min_element" in mined["f"]


def test_a_program_computes_what_its_function_did(mined, tmp_path):
    main = '\n#include <cstdio>\nint main() {{ for (int n = 0; n < 9; n++) printf("%d ", {}(n)); }}'
    entry = lex(mined["f"].rpartition("\nint ")[2])[0]
    expected = output_of("g++", tmp_path / "old.cpp", SOURCE + main.format("f"))
    assert output_of("g++", tmp_path / "new.cpp", mined["f"] + main.format(entry)) == expected != ""


def test_gcc_accepts_each_program_alone(mined, tmp_path):
    for number, text in enumerate(mined.values()):
        (tmp_path / f"{number}.cpp").write_text(text)
    gnu("g++", "-fsyntax-only", "-std=c++17", *tmp_path.glob("*.cpp"))


def test_names_from_outside_the_library_reject_a_function():
    extraction = extract(CPP, "#include <string.h>\nchar* f(char* a) { return strdup(a); }")
    (rejection,) = extraction.rejections
    assert rejection.detail.endswith("strdup")


def test_precompiled_headers_give_the_same_verdicts():
    texts = [
        "size_t A(const char* a) { return std::strlen(a); }",
        "int A() { int a; return a; }",
        "int A(int a) { return B(a); }",
        "int A(int a) { int b[a]; return b[0] = 1; }",
        "struct Ta { int A(); };",
        "int A() { return pthread_self() != 0; }",
    ]
    problems = CPP.check(texts)
    assert problems == [check_plainly(text) for text in texts]
    assert [p and p.compiles for p in problems] == [None, True, False, False, False, False]


def test_the_layout_keeps_the_lexemes():
    text = 'auto A ( ) { return std :: string ( R"x(a "b" // c)x" ) + 1\'0 ; } } ( struct'
    assert lex(CPP.format(text)) == lex(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("void A(int& a) { a = 1; }", True),
        ("void A(std::vector<int>& a) { a.push_back(1); }", True),
        ("struct Ta { int ma; void A() { ma++; } };", True),
        ("struct Ta { int ma; Ta(int a) : ma{a} {} };", True),
        ("void A(int a) { std::vector<int> b; b.push_back(a); a = 1; }", False),
    ],
)
def test_effects(text, expected):
    assert CPP.has_effect(text) is expected
