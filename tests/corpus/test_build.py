import os
import shutil
import tarfile

import pytest
from corpus_sources import kernel, outcomes, text_by_file, write_tree

from progsmith.config import Settings
from progsmith.corpus import build_corpus
from progsmith.corpus.trees import MAX_FILE_BYTES, Exclusions
from progsmith.errors import SettingsError, SourceError, ToolchainError


def test_kernels_are_found_by_content_and_every_file_is_accounted_for(tmp_path, build):
    files = {
        "A.CL": kernel(101, "first") + kernel(102, "second"),
        "b/twin.c": kernel(101, "same_but_for_its_name"),
        "broken1.cl": kernel("undeclared()"),
        "broken2.cl": kernel("unknown()"),
        "huge.cl": kernel(103) + " " * MAX_FILE_BYTES,
        "notes.txt": "Nothing to learn from.",
        "object.cl": b"\x7fELF\0\0" + kernel(104).encode(),
        "tests/gpl.cl": kernel(105),
        ".git/stash.cl": kernel(106),
    }
    corpus = build(write_tree(tmp_path / "project", files), exclude=["tests"])
    assert [(program.origin, program.name) for program in corpus.programs()] == [
        ("project/A.CL", "first"),
        ("project/A.CL", "second"),
    ]
    assert outcomes(corpus) == {
        **dict.fromkeys(["A.CL", "b/twin.c"], "accepted"),
        **dict.fromkeys(["broken1.cl", "broken2.cl", "huge.cl"], "rejected"),
        **dict.fromkeys(["notes.txt", "object.cl"], "skipped"),
    }
    summary = corpus.summary
    assert (summary.files, summary.candidates, summary.files_with_programs) == (7, 5, 2)
    assert (summary.files_accepted, summary.programs, summary.duplicates) == (2, 2, 1)
    undeclared, large = summary.rejections
    assert (undeclared.count, large.count, large.cause) == (2, 1, "file too large")
    assert undeclared.example.startswith("project/broken1.cl:1: ")
    for stored in corpus.path.iterdir():
        assert bytes(tmp_path) not in stored.read_bytes()


def test_files_give_the_same_program_however_they_were_saved(tmp_path, build):
    text = "// café\n#define VALUE \\\n 101\n" + kernel("VALUE")
    files = {f"{name}.cl": text.encode(name) for name in ("utf-8-sig", "utf-16", "latin-1")}
    files |= {"crlf.cl": text.replace("\n", "\r\n"), "nul.cl": text + "\0", "é ü'\".cl": text}
    files[os.fsdecode(b"latin-\xe9.cl")] = text
    summary = build(write_tree(tmp_path / "source", files)).summary
    assert (summary.programs, summary.duplicates) == (1, len(files) - 1)


def test_the_result_depends_on_neither_place_nor_packing_nor_workers(tmp_path, build):
    files = {f"{n % 3}/{n}.cl": "#include <v.h>\n" + kernel(f"V + {n % 8}") for n in range(12)}
    root = write_tree(tmp_path / "one" / "source", files | {"real/v.h": "#define V 101"})
    (root / "v.h").symlink_to("alias/v.h")
    (root / "alias").symlink_to("real")
    with tarfile.open(tmp_path / "source", "w:xz") as archive:
        archive.add(root, ".")
    packed = build_corpus([tmp_path / "source"], Settings(work_dir=tmp_path / "other", workers=2))
    assert packed.summary.programs == 8
    assert packed.digest == build(root).digest == packed.path.name


def test_links_and_fifos_neither_hang_the_build_nor_leak(tmp_path, build):
    root = write_tree(tmp_path / "source", {"good.cl": kernel(101)})
    write_tree(tmp_path / "private", {"secret.cl": kernel(666)})
    links = {"out.cl": "../private/secret.cl", "dir": "../private", "loop.cl": "loop.cl", "up": "."}
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "fifo.cl")
    corpus = build(root)
    assert list(text_by_file(corpus)) == ["good.cl"]
    assert {r.file: r.rejections[0].cause for r in corpus.files() if r.outcome == "rejected"} == {
        "fifo.cl": "not a regular file",
        "loop.cl": "unreadable file",
        "out.cl": "link that leads out of the source",
    }


def test_a_file_that_crashes_or_hangs_is_rejected_alone_and_tried_again(tmp_path, build, compiled):
    files = {"crash.cl": kernel("!" * 200_000 + "1"), "good.cl": kernel(101)}
    root = write_tree(tmp_path / "source", files)
    corpus = build(root)
    assert outcomes(corpus) == {"crash.cl": "rejected", "good.cl": "accepted"}
    assert corpus.summary.rejections[0].cause == "the compiler crashed"
    assert compiled() == ["crash.cl", "crash.cl", "good.cl"]

    doubling = "".join(f"#define M{n + 1} (M{n} + M{n})\n" for n in range(60))
    (root / "crash.cl").unlink()
    (root / "bomb.cl").write_text(f"#define M0 0\n{doubling}#if M60\n#endif\n" + kernel(1))
    for _ in range(2):
        corpus = build(root, timeout_seconds=0.5)
        assert outcomes(corpus) == {"bomb.cl": "rejected", "good.cl": "accepted"}
        assert corpus.summary.rejections[0].cause == "the compiler ran out of time"
        assert compiled() == ["bomb.cl"]


def test_sources_that_give_nothing_say_why(tmp_path, build):
    write_tree(tmp_path, {"prose/a.txt": "words", "empty.cl": "", "bad/a.cl": kernel("nowhere()")})
    (tmp_path / "hollow").mkdir()
    os.mkfifo(tmp_path / "fifo")
    cut = tmp_path / "cut.zip"
    shutil.make_archive(tmp_path / "cut", "zip", tmp_path / "bad")
    cut.write_bytes(cut.read_bytes()[:-30])
    messages = {
        "missing": "missing' does not exist",
        "hollow": "hollow is empty",
        "empty.cl": "empty.cl is empty",
        "fifo": "neither a folder nor a regular file",
        "cut.zip": "cut.zip is a broken archive",
        "prose": "no file defines one",
        "bad": r"commonest reasons:\n  1 x .*bad/a.cl:1: .*nowhere",
    }
    for name, message in messages.items():
        with pytest.raises(SourceError, match=message):
            build(tmp_path / name)
    with pytest.raises(SourceError, match="no source"):
        build()
    assert not list((tmp_path / "work" / "corpora").iterdir())


def test_faults_of_the_settings_are_not_blamed_on_files(tmp_path, build):
    root = write_tree(tmp_path / "source", {"a.cl": kernel(101)})
    with pytest.raises(SettingsError, match="include_dirs"):
        build(root, include_dirs=[tmp_path / "missing"])
    with pytest.raises(ToolchainError, match="no-such-clang"):
        build(root, clang="no-such-clang")
    with pytest.raises(SettingsError, match="work dir"):
        build_corpus([root], Settings(work_dir=root / "a.cl"))


@pytest.mark.parametrize(
    ("glob", "dropped", "kept"),
    [
        ("dct_8x8*.cl", "pkg/kernels/dct_8x8_new.cl", "pkg/kernels/my_dct_8x8.cl"),
        ("tests/", "a/tests/b.cl", "a/contests/b.cl"),
        ("**/old/*.cl", "old/a.cl", "old/a.h"),
        ("./a/b.cl", "a/b.cl", "b.cl"),
    ],
)
def test_exclusions(glob, dropped, kept):
    assert Exclusions([glob])(dropped)
    assert not Exclusions([glob])(kept)
