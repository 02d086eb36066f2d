import shutil

import pytest

from progsmith.clgen.passes import java

pytest.importorskip("tree_sitter_java")
needs_javac = pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")

METHOD = "int twice(int v) {\n  return 2 * v;\n}\n"


@needs_javac
def test_compile_names_the_file_after_the_public_class():
    text = "// the public class below\npublic class Foo { List<Path> paths; }"
    assert java.check(java.insert_imports(text)) == java.insert_imports(text)
    with pytest.raises(ValueError, match=r"Foo\.java:2: error: cannot find symbol"):
        java.check(text)
    with pytest.raises(ValueError, match="no public class"):
        java.check("class Foo {}")


def test_the_imports_come_first_and_then_a_blank_line():
    assert java.insert_imports("x") == (
        "import java.io.*;\nimport java.nio.charset.*;\nimport java.nio.file.*;\n"
        "import java.util.*;\nimport java.time.format.*;\n\nx"
    )


def test_a_method_is_wrapped_and_unwrapped():
    wrapped = java.wrap_method(METHOD)
    assert wrapped == f"public class A {{\n{METHOD}}}\n"
    assert java.unwrap_method(java.insert_imports(wrapped)) == METHOD
    assert java.unwrap_method(java.lay_out(wrapped)) == METHOD


@pytest.mark.parametrize("count", [0, 2])
def test_unwrapping_needs_exactly_one_method(count):
    with pytest.raises(ValueError, match=f"{count} methods"):
        java.unwrap_method(java.wrap_method(METHOD * count))


def test_a_fields_annotation_gets_its_own_line():
    assert java.lay_out("class A{@Inject int a;}\n") == "class A {\n  @Inject\n  int a;\n}\n"


def test_rewriting_renames_and_lays_out():
    text = """public class Counter {
      int total;

      // Adds up.
      int sum(int limit) {
        outer: for (int i = 0; i < limit; i++)
          if (i > 9) break outer; else if (i > 1) total += i; else this.total--;
        return total;
      }
      public static void main(String[] args) { new Counter().sum(args.length); }
    }"""
    assert java.rewrite(text) == (
        "public class A {\n\tint a;\n\t// Adds up.\n\tint fn_A(int b) {\n"
        "\ta:\n\t\tfor (int c = 0; c < b; c++) {\n"
        "\t\t\tif (c > 9) {\n\t\t\t\tbreak a;\n"
        "\t\t\t} else if (c > 1) {\n\t\t\t\ta += c;\n"
        "\t\t\t} else {\n\t\t\t\tthis.a--;\n\t\t\t}\n\t\t}\n\t\treturn a;\n\t}\n"
        "\tpublic static void main(String[] d) {\n\t\tnew A().fn_A(d.length);\n\t}\n}\n"
    )


def test_a_records_components_keep_their_names():
    rewritten = java.rewrite("record Tag(int kind, byte... rest) { static int count; }")
    assert "A(int kind, byte... rest)" in rewritten
    assert "count" not in rewritten


def test_unparsable_text_passes():
    assert java.rewrite("not ( Java") == "not ( Java"


@needs_javac
def test_b17_rewriting_leaves_the_names_of_libraries_alone():
    text = """import java.util.*;
    public class Box<A> extends Random {
      enum Side { LEFT, B }
      record Point(int x) {}
      int length, out;
      Box<A> other;
      Box() {}
      @Override public int nextInt() { return new Point(1).x(); }
      String trim(String words, int... counts) {
        System.out.println(counts.length + other.length + out);
        List.of(words).forEach(word -> other.trim(word));
        return words.trim() + Side.LEFT + Box.class;
      }
    }"""
    rewritten = java.check(java.rewrite(text))
    assert "class C<A>" in rewritten
    assert "nextInt()" in rewritten
    assert "System.out.println" in rewritten
    assert not any(name in rewritten for name in ("words", "counts", "other", "String trim"))
