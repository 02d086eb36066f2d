import pytest
from corpus_sources import kernel, outcomes, write_tree

from progsmith.corpus.hosts import kernels_in, python_strings

HEAD = "kernel void f(global int* a)"


@pytest.mark.parametrize(
    ("source", "body"),
    [
        (f's = ("{HEAD}"\n  "{{ a[0] = 1; }}")', "a[0] = 1;"),
        (f's = before + "{HEAD} {{ a[0] = " + str(n) + "; }}"', "a[0] = HOST_STR_N;"),
        (
            f'N = 4\ndef g(t): return f"{HEAD} {{{{ {{t}} b = {{N}} * {{x:g}}f; }}}}"',
            "HOST_T b = 4 * HOST_X;",
        ),
        (f'run("{HEAD} {{ a[%d] %%= %s; }}" % (2, n))', "a[2] %= HOST_N;"),
        (f's = "{HEAD} {{ a[%(i)d] = %(n)s; }}"\nrun(s % dict(i=2))', "a[2] = HOST_N;"),
        (f's = "{HEAD} {{{{ a[{{}}] = {{n}}; }}}}".format(2, n=m)', "a[2] = HOST_M;"),
        (f's = "{HEAD} {{{{ a[0] = {{n}}; }}}}"', "a[0] = HOST_N;"),
        (f's = Template("{HEAD} {{ a[$i] = ${{n}}; }}").substitute(i=2)', "a[2] = HOST_N;"),
        (f's = "{HEAD} {{ a[0] = {{{{ n }}}}; }}"', "a[0] = HOST_N;"),
        (f's = "{HEAD} {{"\ns += "a[0] = N;".replace("N", "3")\ns += "}}"', "a[0] = 3;"),
        (f's = "\\n".join(["{HEAD} {{", extra, "a[0] = 1;", "}}"])', "a[0] = 1;"),
        (f'print "old"\ns = """{HEAD} {{ a[0] = 1; }}"""', "a[0] = 1;"),
    ],
)
def test_python_strings(source, body):
    is_code, found = kernels_in("host.PY", source)
    assert not is_code
    assert [text.split() for text in found.values()] in (
        [f"{HEAD} {{ {body} }}".split()],
        [f"{HEAD}{{ {body} }}".split()],
        [f"{HEAD} {{{body}}}".split()],
    )


@pytest.mark.parametrize(
    "source",
    [
        f'char q = \'"\', *s = "{HEAD} {{" /* " */ \\\n "\\ta[0] = \\x31; \\\n}}";',
        f'auto s = R"cl({HEAD} {{ a[0] = 1; }})cl";',
        f'const char* s[] = {{"{HEAD} {{",\n "a[0] = 1;", "}}"}};',
        f'f("name", "{HEAD} {{ a[0] = 1; }}", "-w");',
        f's = "{HEAD} {{ "; s += "a[0] = 1; }}";',
        f"s = MSTRINGIFY(\\n {HEAD} {{ a[0] = 1; }});",
        f"s = CODE({HEAD} {{ a[0] = 1; }});",
        f'#define Q(...) #__VA_ARGS__\ns = Q( ) Q({HEAD} {{ a[0] = 1; ) " }}";',
    ],
)
def test_c_strings(source):
    is_code, found = kernels_in("host.cpp", source)
    assert not is_code
    assert [text.split() for text in found.values()] == [f"{HEAD} {{ a[0] = 1; }}".split()]


def test_a_value_between_c_strings_becomes_a_name():
    _, found = kernels_in("a.cc", f'\n\ns = "{HEAD} {{ " TYPE " b = " + to_string(n) + "; }}";')
    assert found == {3: f"{HEAD} {{ HOST_TYPE b = HOST_TO_STRING_N; }}"}


def test_strings_that_grow_without_end_are_given_up(monkeypatch):
    monkeypatch.setattr(python_strings, "_MAX_BUILT_CHARACTERS", 1 << 16)
    doubling = 's = "kernel"\n' + "s = s + s\n" * 100
    for source in (doubling, "kernel = " + "(" * 10_000, 's = "kernel"' + ' + "a"' * 10_000):
        assert kernels_in("a.py", source) == (False, {})


def test_hosts_and_documents_are_no_candidates_but_their_strings_are(tmp_path, build):
    files = {
        "run.py": f'"""{kernel(100)}"""\nopen("{tmp_path}/ran", "w")\ns = {kernel(101)!r}',
        "run.c": f'#include <CL/cl.h>\n\nchar* s = "{kernel("1 +").strip()}";\nvoid run() {{}}',
        "load.c": '#include <CL/cl.h>\nvoid run() { clCreateKernel(p, "kernel", 0); }',
        "README.md": kernel(102),
        "plain.c": kernel(103),
    }
    corpus = build(write_tree(tmp_path / "source", files), repair=False)
    assert outcomes(corpus) == {
        **dict.fromkeys(["README.md", "load.c"], "skipped"),
        **dict.fromkeys(["plain.c", "run.py:4"], "accepted"),
        "run.c:3": "rejected",
    }
    assert corpus.summary.rejections[0].example.startswith("source/run.c:3:1: ")
    assert corpus.source_text(list(corpus.files())[-1]) == kernel(101)
    assert not (tmp_path / "ran").exists()


def test_a_string_far_larger_than_any_kernel_is_not_mined():
    assert not python_strings.kernels("a = 'kernel void k() {}'\n" + "a = a + a\n" * 18)


def test_long_python_chains_cost_no_kernel():
    branches = "if n: pass\n" + "elif n: pass\n" * 400 + f"m = {' * '.join(['n'] * 500)}\n"
    _, found = kernels_in("a.py", f'{branches}s = "{HEAD} {{ *a = %d; }}" % 7')
    assert list(found.values()) == [f"{HEAD} {{ *a = 7; }}"]
