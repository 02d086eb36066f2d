"""Archives, tables and lists. Most take whole files, which needs no compiler."""

import gzip
import io
import json
import lzma
import sys
import tarfile

import pyarrow
import pytest
from corpus_sources import kernel, text_by_file, write_tree
from pyarrow import parquet

from progsmith.config.addresses import anchored
from progsmith.corpus import datasets
from progsmith.errors import SourceError
from progsmith.store import archives

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ROWS = [
    {"Content": "café\r\n", "path": "/src/a.cl", "repo_name": "me/one", "license": "mit"},
    {"Content": "second", "path": "src/a.cl", "repo_name": "you/two", "license": "other"},
    {"Content": None, "path": "b.cl", "repo_name": "me/one", "license": None},
    {"Content": "again", "path": "src/a.cl", "repo_name": "me/one", "license": "gpl-2.0"},
]


def described(corpus):
    return {(p.origin.partition("/")[2], p.text, p.licence) for p in corpus.programs()}


def causes(corpus):
    return {
        record.file: record.rejections[0].cause for record in corpus.files() if record.rejections
    }


def json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def tar(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def deb(compress, suffix):
    copyright = b"Format: x\n\nFiles: *\nLicense: GPL-2+\n\nFiles: */other.cl\nLicense: Expat\n"
    data = {"./usr/a.cl": b"a", "./usr/other.cl": b"b", "./usr/link.cl": "/usr/a.cl"}
    parts = {
        "debian-binary": b"2.0\n\n",
        f"control.tar{suffix}": compress(tar({"./control": b"Package: p\nVersion: 1:2-3\n"})),
        f"data.tar{suffix}": compress(tar(data | {"./usr/share/doc/p/copyright": copyright})),
        "_gpgorigin": b"signature",
    }
    return b"!<arch>\n" + b"".join(
        f"{name:48}{len(part):<10}`\n".encode() + part + b"\n" * (len(part) % 2)
        for name, part in parts.items()
    )


@pytest.mark.parametrize(
    ("compress", "suffix"),
    [(lzma.compress, ".xz"), (gzip.compress, ".gz"), (zstd.compress, ".zst"), (bytes, "")],
)
def test_a_deb_gives_its_files_version_and_licences(tmp_path, build_whole, compress, suffix):
    write_tree(tmp_path, {"p.deb": deb(compress, suffix), "cut.deb": deb(compress, suffix)[:300]})
    corpus = build_whole(tmp_path / "p.deb", include=["*.CL"], keep_duplicates=True)
    assert described(corpus) == {
        ("usr/a.cl", "a", "GPL-2.0-or-later"),
        ("usr/link.cl", "a", "GPL-2.0-or-later"),
        ("usr/other.cl", "b", "MIT"),
    }
    assert {program.revision for program in corpus.programs()} == {"1:2-3"}
    with pytest.raises(SourceError, match="broken archive"):
        build_whole(tmp_path / "cut.deb")


@pytest.mark.parametrize(
    "name",
    [
        "utf-8.jsonl",
        "utf-8-sig.JSONL",
        "utf-16.ndjson",
        "utf-16-be.jsonl",
        "latin-1.json.gz",
        "a.parquet",
    ],
)
def test_rows_keep_their_repository_path_and_licence(tmp_path, build_whole, name):
    if name.endswith(".parquet"):
        parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / name, row_group_size=3)
    else:
        data = json_lines(ROWS).replace("\n", "\r\n").encode(name.partition(".")[0])
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    corpus = build_whole(tmp_path / name)
    assert described(corpus) == {
        ("me/one/src/a.cl", "café\n", "MIT"),
        ("me/one/row-4/src/a.cl", "again", "GPL-2.0-only"),
        ("you/two/src/a.cl", "second", None),
    }
    assert causes(corpus) == {"row-3": "row without text"}
    with pytest.raises(SourceError, match="text_column to one of: Content, path"):
        build_whole(tmp_path / name, text_column="body")
    assert "me/one" in text_by_file(build_whole(tmp_path / name, text_column="repo_name")).values()


def test_a_bad_line_is_one_rejection(tmp_path, build_whole, monkeypatch):
    monkeypatch.setattr(datasets, "MAX_LINE_CHARACTERS", 5000)
    lines = [
        '{"code": "cut',
        "",
        "[1]",
        "[" * 4000,
        f'{{"code": "{"x" * 12_000}"}}',
        '{"code": "a"}',
    ]
    corpus = build_whole(write_tree(tmp_path, {"a.jsonl": "\n".join(lines)}) / "a.jsonl")
    assert text_by_file(corpus) == {"row-6": "a"}
    assert causes(corpus) == {
        **dict.fromkeys(["row-1", "row-3", "row-4"], "not a JSON object"),
        "row-5": "file too large",
    }


def test_broken_tables_and_bombs_say_so(tmp_path, build_whole, monkeypatch):
    monkeypatch.setattr(archives, "SMALL_BYTES", 1 << 20)
    files = {
        "bomb.jsonl.gz": (gzip.compress(b" " * (4 << 20)), "archive bomb"),
        "cut.jsonl.gz": (gzip.compress(json_lines(ROWS).encode())[:-9], "is broken"),
        "array.json": (json.dumps(ROWS), "is not JSON Lines: line 1 holds a list"),
        "cut.parquet": (b"PAR1 and no more", "broken Parquet"),
    }
    for name, (content, message) in files.items():
        with pytest.raises(SourceError, match=message):
            build_whole(write_tree(tmp_path, {name: content}) / name)


def test_rows_of_a_repository_include_each_other(tmp_path, build):
    rows = [
        {"text": '#include "v.h"\n' + kernel("V"), "repo": "one", "path": "a.cl"},
        {"text": "#define V 102", "repo": "two", "path": "v.h"},
        {"text": "#define V 101", "repo": "one", "path": "v.h"},
        {"text": kernel(103)},
    ]
    texts = text_by_file(build(write_tree(tmp_path, {"a.jsonl": json_lines(rows)}) / "a.jsonl"))
    assert "101" in texts["a.cl"]
    assert "103" in texts["row-4"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_list_names_sources_and_survives_bad_ones(tmp_path, build_whole, caplog, encoding):
    lines = [
        "#comment",
        "",
        ' "../é ü"  # why',
        "gone",
        "git:gone",
        "cut.zip",
        "@more.txt",
        "hollow",
    ]
    files = {"é ü/a": "a", "lists/b/b": "b", "lists/cut.zip": "PK\3\4", "lists/hollow/.git/x": ""}
    files |= {"lists/all.txt": "\r\n".join(lines).encode(encoding)}
    write_tree(tmp_path, files | {"lists/more.txt": "b\nlist:all.txt\n../é ü"})
    corpus = build_whole(f"@{tmp_path}/lists/all.txt")
    assert [program.origin for program in corpus.programs()] == ["é ü/a", "b/b"]
    assert causes(corpus) == {f"line {n}": "source that cannot be read" for n in (4, 5, 6)}
    assert "all.txt, line 4: the source" in caplog.text
    write_tree(tmp_path, {"lists/gone/c": "c"})
    assert build_whole(f"list:{tmp_path}/lists/all.txt").summary.programs == 3


def test_only_relative_paths_are_anchored(tmp_path):
    for prefix in ("", "git:", "@", "list:"):
        assert anchored(f"{prefix}a@b", tmp_path) == f"{prefix}{tmp_path}/a@b"
    for source in ("/a", "~/a", "pypi:a==1", "git:git@host:a", "git:host:a", "git://h/a", "x://a"):
        assert anchored(source, tmp_path) == source


def test_include_chooses_what_is_mined_but_not_what_is_read(tmp_path, build):
    files = {"src/a.CL": "#include <v.h>\n" + kernel("V"), "v.h": "#define V 1", "b.cl": kernel(2)}
    corpus = build(write_tree(tmp_path / "s", files), include=["src/**/*.cl"], repair=False)
    assert [(record.file, record.programs) for record in corpus.files()] == [("src/a.CL", 1)]


def test_a_folder_of_shards_is_read_as_tables(tmp_path, build_whole):
    row = json.dumps({"text": kernel(1), "path": "a.cl"}).encode()
    shards = {"README.md": "# Data", "data/0.jsonl.gz": gzip.compress(row), "data/2.jsonl": "junk"}
    root = write_tree(tmp_path / "set", shards)
    parquet.write_table(pyarrow.table({"text": [kernel(2)]}), root / "data/1.parquet")
    corpus = build_whole(root)
    assert text_by_file(corpus) == {"a.cl": kernel(1), "row-1": kernel(2)}
    assert "source that cannot be read" in [group.cause for group in corpus.summary.rejections]
    (root / "code.cl").write_text(kernel(3))
    assert "a.cl" not in text_by_file(build_whole(root))


def test_a_list_without_its_prefix_gets_a_hint(tmp_path, build_whole):
    write_tree(tmp_path, {"a.cl": kernel(1), "repos.txt": "# mine\ngit:../repo@v1\na.cl\n"})
    with pytest.raises(SourceError, match=r"give it as @.*repos\.txt"):
        build_whole(tmp_path / "repos.txt")


def test_named_files_borrow_from_each_other_and_from_no_other(tmp_path, build):
    files = {"a.cl": kernel("VALUE"), "b.cl": "#define VALUE 77\n", "ab.cl": "#define VALUE 99\n"}
    root = write_tree(tmp_path / "kernels", files)
    assert "= 77;" in text_by_file(build(root / "a.cl", root / "b.cl"))["a.cl"]


def test_the_end_of_file_mark_of_dos_is_dropped(tmp_path, build_whole):
    root = write_tree(tmp_path / "kernels", {"a.cl": kernel(1) + "\x1a"})
    assert text_by_file(build_whole(root)) == {"a.cl": kernel(1)}
