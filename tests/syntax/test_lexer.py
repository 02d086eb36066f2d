"""The lexer, in its three ways of splitting a text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from progsmith.syntax.edits import replace_spans
from progsmith.syntax.lexer import lex, lex_with_offsets, scan, scan_with_directives

TEXTS = st.lists(st.sampled_from([*"\"'\\\n ()#a1.e+-><*:=é", 'R"', "/*", "*/", "//"])).map("".join)


@pytest.mark.parametrize(
    ("text", "in_c", "in_cpp"),
    [
        ("a::b", ["a", ":", ":", "b"], ["a", "::", "b"]),
        ("a->*b", ["a", "->", "*", "b"], ["a", "->*", "b"]),
        ('"a"s', ['"a"', "s"], ['"a"s']),
        ("1'000", ["1", "'", "000"], ["1'000"]),
        ('R"x(")x"', ["R", '"x("', ")", "x", '"'], ['R"x(")x"']),
        ("a<<=1e+3f // b\n#c\n/* d", ["a", "<<=", "1e+3f"], ["a", "<<=", "1e+3f"]),
    ],
)
def test_c_and_cpp_differ_only_where_the_languages_do(text, in_c, in_cpp):
    assert (lex(text), lex(text, cpp=True)) == (in_c, in_cpp)


@given(TEXTS, st.booleans())
def test_each_lexeme_is_at_its_offset(text, cpp):
    lexemes, offsets = lex_with_offsets(text, cpp=cpp)
    assert lexemes == lex(text, cpp=cpp)
    assert all(map(text.startswith, lexemes, offsets))


@given(TEXTS)
def test_scanning_loses_nothing(text):
    assert "".join(token[0] for token in scan(text)) == text


def test_a_directive_runs_on_over_a_splice():
    tokens = scan_with_directives('"#" a\n#define b \\\n c\nd')
    assert "".join(token[0] for token, inside in tokens if inside) == "#define b \\\n c"


def test_edits_apply_in_the_order_of_the_text():
    assert replace_spans("a + b", [(4, 5, "(c)"), (0, 1, "")]) == " + (c)"
