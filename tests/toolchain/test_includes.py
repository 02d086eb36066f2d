import posixpath

from progsmith.toolchain.includes import IncludeResolver, directive_names

FILES = {
    "src/main.c": '#include "a.h"\n#include <gone.h>\n#include "..\\lib\\b.h"\nmain',
    "src/a.h": '#include "main.c"\nnear',
    "lib/a.h": "far",
    "lib/b.h": "b",
}


def resolver(files=FILES, **options):
    def find(folder, name):
        path = posixpath.normpath(f"{folder}/{name}")
        return path if path in files else None

    return IncludeResolver(lambda includer: [posixpath.dirname(includer), "lib"], find, **options)


def dependencies(known=(), **options):
    found = resolver(**options).dependencies(
        ["src/main.c"], lambda path: directive_names(FILES[path]), known
    )
    return [header or f"no {name}" for name, header in found]


def test_a_name_leads_to_its_first_match_or_to_all():
    assert dependencies() == ["src/a.h", "no gone.h", "lib/b.h"]
    assert dependencies(keeps_shadowed=True) == ["src/a.h", "lib/a.h", "no gone.h", "lib/b.h"]
    assert dependencies(known=["src/a.h"]) == ["no gone.h", "lib/b.h"]


def test_inlining_stops_at_a_cycle_and_keeps_line_numbers():
    text = resolver().inline("src/main.c", FILES["src/main.c"], lambda path, _: FILES[path])
    lines = [line for line in text.split("\n") if line]
    assert lines == ["near", "#line 1", "#include <gone.h>", "b", "#line 3", "main"]


def test_headers_that_double_at_each_level_become_an_error():
    files = {f"lib/{n}.h": f'#include "{n + 1}.h"\n' * 2 for n in range(40)}
    text = resolver(files).inline("lib/0.h", files["lib/0.h"], lambda path, _: files[path])
    assert "#error the includes are too large" in text
