import shutil

import pytest
from corpus_sources import kernel, outcomes, text_by_file, write_tree

from progsmith.corpus.units import MAX_HEADERS


def including(name):
    return f"#include {name}\n" + kernel("VALUE")


@pytest.mark.parametrize("packed", [False, True], ids=["folder", "zip"])
def test_where_headers_are_found(tmp_path, build, packed):
    files = {
        "near/beside.cl": including('"v.h"'),
        "near/v.h": "#define VALUE 101",
        "far/root.cl": including('"v.h"'),
        "v.h": "#define VALUE 102",
        "far/given.cl": including("<given.h>"),
        "far/windows.cl": including(r'"..\Lib\Outer.H"'),
        "lib/outer.h": '#pragma once\n#include "inner.h"',
        "lib/inner.h": '#include "outer.h"\n#define VALUE 104',
    }
    source = write_tree(tmp_path / "source", files)
    given = write_tree(tmp_path / "given", {"given.h": "#define VALUE 103", "v.h": "#error"})
    if packed:
        source = shutil.make_archive(source, "zip", source)
    texts = text_by_file(build(source, include_dirs=[given]))
    values = {"near/beside.cl": 101, "far/root.cl": 102, "far/given.cl": 103, "far/windows.cl": 104}
    assert texts.keys() == values.keys()
    for name, value in values.items():
        assert str(value) in texts[name]


def test_nothing_else_can_be_included(tmp_path, build):
    secret = write_tree(tmp_path / "private", {"v.h": "#define VALUE 666"}) / "v.h"
    refused = {
        "absolute.cl": including(f'"{secret}"'),
        "computed.cl": f'#define NAME "{secret}"\n' + including("NAME"),
        "parent.cl": including('"../private/v.h"'),
        "link.cl": including('"link.h"'),
        "linked-folder.cl": including('"folder/v.h"'),
        "excluded.cl": including('"gpl.h"'),
        "excluded-by-link.cl": including('"alias.h"'),
        "fan.cl": "".join(f'#include "{n}.h"\n' for n in range(MAX_HEADERS + 1)) + kernel(1),
    }
    others = {"good.cl": kernel(101), "gpl.h": "#define VALUE 666"}
    source = write_tree(tmp_path / "source", refused | others)
    for name, target in {"link.h": secret, "folder": secret.parent, "alias.h": "gpl.h"}.items():
        (source / name).symlink_to(target)
    assert not any(
        "666" in text for text in text_by_file(build(source, exclude=["gpl.h"])).values()
    )
    corpus = build(source, exclude=["gpl.h"], repair=False)
    assert list(text_by_file(corpus)) == ["good.cl"]
    assert {outcomes(corpus)[name] for name in refused} == {"rejected"}
    assert "includes too much" in [group.cause for group in corpus.summary.rejections]


def test_a_single_file_includes_from_its_folder_and_notices_an_edit_there(tmp_path, build):
    write_tree(tmp_path / "source", {"a.cl": including('"inc/v.h"'), "other.cl": kernel(1)})
    for value in ("101", "102"):
        source = write_tree(tmp_path / "source", {"inc/v.h": f"#define VALUE {value}"})
        (program,) = build(source / "a.cl").programs()
        assert value in program.text
        assert program.origin == "source/a.cl"


def test_repair_finds_headers_and_siblings_elsewhere(tmp_path, build, compiled):
    helper = "int helper(void) { return base() + 104; }\n"
    files = {
        "app/cl/by-suffix.cl": including('"lib/Values.h"'),
        "app/cl/nearest.cl": including("<v.h>"),
        "app/cl/sibling.cl": kernel("helper() + OFFSET"),
        "app/cl/declared.cl": "int base(void);\n" + kernel("base()"),
        "app/include/v.h": "#define VALUE 101",
        "app/include/values.h": "#define VALUE 666",
        "app/other/helpers.cl": helper + "int unneeded(void) { oops }\n" + kernel(7, "own"),
        "app/other/base.cl": "#define OFFSET 103\nint base(void) { return 105; }",
        "zoo/lib/values.h": "#define VALUE 102",
        "zoo/v.h": "#define VALUE 666",
    }
    source = write_tree(tmp_path / "source", files)
    corpus = build(source)
    texts = text_by_file(corpus)
    assert "101" in texts["app/cl/nearest.cl"]
    assert "105" in texts["app/cl/declared.cl"]
    assert "102" in texts["app/cl/by-suffix.cl"]
    assert all(value in texts["app/cl/sibling.cl"] for value in ("103", "104", "105"))
    (record,) = [record for record in corpus.files() if record.file == "app/cl/sibling.cl"]
    assert (record.outcome, record.programs) == ("accepted", 1)
    assert {repair.kind for repair in record.repairs} == {"borrowed from another file"}

    compiled()
    build(write_tree(source, {"app/cl/new.cl": kernel(1), "app/cl/new.h": "#define OTHER 1"}))
    assert compiled() == ["app/cl/new.cl"]
