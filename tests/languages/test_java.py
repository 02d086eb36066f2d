import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from progsmith.config import CorpusSettings
from progsmith.errors import ToolchainError
from progsmith.languages import get_language
from progsmith.languages.java import javac, syntax
from progsmith.languages.protocol import Unit

needs_javac = pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
JAVA = get_language("java")

SOURCE = """package p;
import java.io.File;
import java.util.*;
import java.util.function.*;
import org.other.Thing;

public class Shop<T> extends Base {
    private static final int LIMIT = 3, UNUSED = 4;
    private final List<T> items;
    private int size;
    Shop(List<T> items) { this.items = items; }

    private static int twice(int n) { return 2 * n; }
    private static String twice(String s) { return s + s; }

    /** Größe. */
    @Deprecated public int grow(final int size, Shop<T> other) {
        if (size > LIMIT) return other.size; // too many
        for (T item : other.items) items.add(item);
        return this.size += twice(size);
    }
    public Shop<T> copy() { return new Shop<>(items); }
    public Supplier<String> namer(String... names) {
        Function<String, String> twice = name -> twice(names[0]) + name;
        return new Supplier<String>() {
            int size;
            @Override public String get() { return twice.apply("x") + size; }
        };
    }
    public Thing foreign() { return new Thing(); }
    public void broken() { int = ; }
}
"""
GROW = """import java.util.*;

class A<T> {
  static final int f1 = 3;
  int f2;
  List<T> f3;
  static int m1(int a) {
    return 2 * a;
  }

  int m2(int a, A<T> b) {
    if (a > f1) {
      return b.f2;
    }
    for (T c : b.f3) {
      f3.add(c);
    }
    return this.f2 += m1(a);
  }
}
"""
LAID_OUT = """class A {
  static <T extends Comparable<T>> int m(Map<T, int[]> a, int... b) {
    int[] c = {- -1, b[0]++ + ++b[1], ~(int) 2.0};
    for (int d = 0; d < 3; d++) {
      do {
        run(() -> {
          d(A::m);
        });
      } while (!e);
    }
    switch (c[0]) {
      case 1:
      default:
        break;
    }
    try (Reader f = open(); Reader g = f) {} catch (E | F h) {
      return a == null ? -1 : 1;
    } finally {
      c = new int[3];
    }
  }
}
"""


def javac_itself(folder, *files):
    """The reference: the line and message of the first error, from the real command."""
    command = ["javac", "-J-XX:TieredStopAtLevel=1", "-encoding", "UTF-8", "-d", "classes", *files]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return re.search(r"\S+:\d+: error: .*", done.stderr)[0] if done.returncode else None


@needs_javac
def test_methods_become_programs_with_what_they_need():
    found = JAVA.extract(Unit("Shop.java", SOURCE), CorpusSettings())
    programs = {program.name: program.text for program in found.programs}
    assert programs.keys() == {"twice", "grow", "copy", "namer"} and not found.accepted
    assert programs["grow"] == GROW
    assert "  A(List<T> a) {\n    this.f1 = a;" in programs["copy"]
    assert "String m1(String a)" in programs["namer"] and "c -> m1(a[0]) + c" in programs["namer"]
    assert 'public String get() {\n        return b.apply("x") + size;' in programs["namer"]
    causes = [rejection.cause for rejection in found.rejections]
    assert causes == ["needs something from another file", "syntax error"]


@needs_javac
def test_a_method_may_be_deep_but_not_need_too_much():
    chain = "".join(f"int c{n}() {{ return c{n + 1}(); }}" for n in range(16))
    branches = " else ".join(f"if (n == {n}) n++;" for n in range(400))
    deep = f"int deep(int n) {{ {branches} return {'(' * 2000}n{' + n' * 500}{')' * 2000}; }}"
    found = JAVA.extract(
        Unit("B.java", f"class B {{ {chain} int c16() {{ return 0; }} {deep} }}"), CorpusSettings()
    )
    assert len(found.programs) == 17
    causes = [rejection.cause for rejection in found.rejections]
    assert causes == ["needs more than 16 members of its class"]


@needs_javac
def test_the_running_compiler_agrees_with_the_command(tmp_path):
    """Each is checked after those before it, which must leave no trace."""
    cases = [
        "package p; class String {}\nclass Left {}",
        "\nimport p.*;",
        'class A { String s = "😀😀😀😀";\nLeft x;\n}',
        "class A { int m() {\nint a;\nreturn a; } }",
        "class A {\nint m() { return 1 }\n}",
        "public class A {}",
    ]
    for number, text in enumerate(cases):
        (folder := tmp_path / str(number)).mkdir()
        (folder / "B.java").write_text(text, "utf-8")
        assert javac.compile_file("B.java", text) == javac_itself(folder, "B.java")
    assert JAVA.check([cases[2]])[0].offset == cases[2].index("Left")
    assert javac.compile_file("A.java", cases[-1]) is None and JAVA.check(cases[-1:])[0]


@needs_javac
def test_an_error_is_found_before_a_later_syntax_error():
    text = "class A { int m() { int a = unknown; return 1 +; } }"
    assert JAVA.check([text])[0].offset == text.index("unknown")


def test_a_missing_javac_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    javac.version.cache_clear()
    with pytest.raises(ToolchainError, match="default-jdk-headless"):
        JAVA.front_end_version(None)


def words(text):
    return [lexeme.text for lexeme in syntax.lexemes(syntax.parse(text).root_node)]


def test_layout_depends_on_the_lexemes_alone():
    assert JAVA.format(" /* gone */ ".join(words(LAID_OUT))) == LAID_OUT


@given(st.integers(0, len(LAID_OUT)), st.integers(0, 40), st.text("{}();:-+a \"'", max_size=3))
def test_damaged_text_keeps_its_lexemes(start, length, inserted):
    text = LAID_OUT[:start] + inserted + LAID_OUT[start + length :]
    assert words(JAVA.format(text)) == words(text)
    assert JAVA.size(text) >= len(JAVA.fingerprints(text))
    assert 0 <= JAVA.statement_start(text, start) <= start


def test_uncalled_methods_are_entry_points_and_names_do_not_count():
    helper, entry = JAVA.fingerprints(GROW)
    assert (helper.is_entry_point, entry.is_entry_point) == (False, True)
    assert JAVA.fingerprints(GROW.replace("m1(a);", "a;"))[0].is_entry_point
    renamed = GROW.replace("m1", "helper").replace("f2", "size").replace("int", "long")
    assert JAVA.fingerprints(renamed)[1].grams.tolist() == entry.grams.tolist()
    assert (
        JAVA.fingerprints(GROW.replace("add", "remove"))[1].grams.tolist() != entry.grams.tolist()
    )
    assert JAVA.size("class A { int f; int m() { return f; } }") == 9


@pytest.mark.parametrize(
    ("body", "has_effect"),
    [("a = 1; int b; b++; return;", False), ("f = a;", True), ("g();", True), ("return a;", True)],
)
def test_effects(body, has_effect):
    assert JAVA.has_effect(f"class A {{ void m(int a) {{ {body} }} }}") == has_effect


def test_rewinds_go_to_the_line_of_the_statement():
    assert JAVA.statement_start(GROW, GROW.index("add")) == GROW.index("      f3.add")


def test_long_tables_are_condensed():
    assert JAVA.condense(f"int[] a = {{{'1, ' * 50}2}};") == f"int[] a = {{{'1, ' * 8}2}};"


def test_a_nested_class_of_one_program_is_not_held_against_the_next():
    texts = [
        f"class A {{ {s} class B {{}} {s} B b = new B(); int m() {{ return 1; }} }}"
        for s in ("", "static")
    ]
    assert get_language("java").check(texts) == [None, None]


@needs_javac
def test_a_file_s_name_does_not_matter():
    unit = Unit("source/9f86d0.JAVA", "public class Sum { int f(int a) { return a + 1; } }")
    assert JAVA.extract(unit, CorpusSettings()).accepted
