import hashlib
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from progsmith.errors import SourceError
from progsmith.store import DiskCache, HashCache


@pytest.fixture
def hashes(tmp_path):
    with HashCache(tmp_path / "cache.sqlite", settle_seconds=0) as hashes:
        yield hashes


@pytest.fixture
def tree(tmp_path):
    root = tmp_path / "tree"
    (root / "sub").mkdir(parents=True)
    for name in ("a", "b", 'sub/it\'s "odd"\né'):
        (root / name).write_text(name)
    return root


@pytest.fixture
def reads(monkeypatch):
    """The names of the files that are opened to be read as bytes."""
    names, real_open = [], Path.open

    def noting_open(path, mode="r", *args, **kwargs):
        names.extend([path.name] * (mode == "rb"))
        return real_open(path, mode, *args, **kwargs)

    monkeypatch.setattr(Path, "open", noting_open)
    return names


def test_algorithms_share_a_cache_without_mixing(tmp_path, tree):
    for algorithm in ("md5", "sha1", "sha256") * 2:
        with HashCache(tmp_path / "cache.sqlite", algorithm, settle_seconds=0) as hashes:
            assert hashes.digest(tree / "a") == hashlib.new(algorithm, b"a").hexdigest()


def test_bad_requests_name_their_cause(tmp_path, hashes):
    os.mkfifo(tmp_path / "fifo")
    with pytest.raises(SourceError, match="No such file"):
        hashes.digest(tmp_path / "missing")
    with pytest.raises(SourceError, match="not a regular file"):
        hashes.digest(tmp_path / "fifo")


def test_a_relative_path_means_the_file_it_names_now(tree, hashes, monkeypatch):
    (tree / "sub" / "a").write_text("other")
    for folder in (tree, tree / "sub"):
        monkeypatch.chdir(folder)
        assert hashes.digest(Path("a")) == hashlib.sha256((folder / "a").read_bytes()).hexdigest()


def test_a_folder_digest_ignores_place_times_empty_folders_and_fifos(tmp_path, tree, hashes):
    copy = shutil.copytree(tree, tmp_path / "elsewhere")
    os.utime(copy / "a", (1, 1))
    (copy / "empty").mkdir()
    os.mkfifo(copy / "fifo")
    assert hashes.digest(copy) == hashes.digest(tree) != hashes.digest(copy / "empty")


def swap(root):
    for old, new in ("ac", "ba", "cb"):
        (root / old).rename(root / new)


def edit_and_restore_the_time(root):
    before = (root / "a").stat()
    while (root / "a").stat().st_ctime_ns == before.st_ctime_ns:
        (root / "a").write_text("z")
    os.utime(root / "a", ns=(before.st_atime_ns, before.st_mtime_ns))


def add_an_old_file(root):
    (root / "old").touch()
    os.utime(root / "old", (1, 1))


@pytest.mark.parametrize(
    "change",
    [
        swap,
        edit_and_restore_the_time,
        add_an_old_file,
        pytest.param(lambda root: (root / "a").unlink(), id="delete"),
        pytest.param(lambda root: (root / "a").rename(root / "c"), id="rename"),
        pytest.param(lambda root: (root / "loop").symlink_to("loop"), id="loop"),
        pytest.param(lambda root: (root / "sub" / "up").symlink_to(".."), id="cycle"),
    ],
)
def test_no_change_is_missed(tree, hashes, change):
    before = hashes.digest(tree)
    change(tree)
    assert hashes.digest(tree) != before


def test_only_changed_files_are_read_and_nothing_is_written_there(tmp_path, tree, hashes, reads):
    listing = sorted(tree.rglob("*"))
    hashes.digest(tree)
    (tree / "b").write_text("longer")
    reads.clear()
    with HashCache(tmp_path / "cache.sqlite") as reopened:
        reopened.digest(tree)
    assert reads == ["b"]
    assert sorted(tree.rglob("*")) == listing


def test_a_file_that_has_just_changed_is_not_remembered(tmp_path, tree, reads):
    with HashCache(tmp_path / "cache.sqlite", settle_seconds=600) as hashes:
        assert hashes.digest(tree / "a") == hashes.digest(tree / "a")
    assert reads == ["a", "a"]


def test_an_edit_during_hashing_is_seen(tree, hashes, monkeypatch):
    real_read = hashes._read_file

    def read_then_edit(path):
        digest = real_read(path)
        if path.read_text() == "a":
            path.write_text("edited")
        return digest

    monkeypatch.setattr(hashes, "_read_file", read_then_edit)
    assert hashes.digest(tree / "a") == hashlib.sha256(b"edited").hexdigest()


def test_an_archive_has_the_digest_of_its_tree_and_is_read_once(tmp_path, tree, hashes, reads):
    zipped = Path(shutil.make_archive(tmp_path / "tree", "zip", tree))
    assert hashes.archive_digest(zipped) == hashes.digest(tree) != hashes.digest(zipped)
    (tree / "soft").symlink_to("./a")
    (tree / "hard").hardlink_to(tree / "a")
    packed = tmp_path / "tree.tgz"
    for backwards in (False, True):
        with tarfile.open(packed, "w:gz") as archive:
            for path in sorted(tree.iterdir(), reverse=backwards):
                archive.add(path, f"./{path.name}")
        assert hashes.archive_digest(packed) == hashes.digest(tree)
    reads.clear()
    hashes.archive_digest(packed)
    assert not reads
    zipped.replace(packed)
    assert hashes.archive_digest(packed) != hashes.digest(tree)


def test_an_unwritable_cache_still_gives_the_answer(tree, hashes):
    with HashCache(tree / "a" / "under-a-file", settle_seconds=0) as unwritable:
        assert unwritable.digest(tree) == hashes.digest(tree)


def test_a_damaged_cache_starts_afresh_and_a_damaged_value_is_a_miss(tmp_path):
    path = tmp_path / "cache.sqlite"
    path.write_bytes(b"not a database" * 100)
    with DiskCache(path) as cache:
        assert cache.get("key") is None
        cache.put("key", [1])
        assert cache.get("key") == [1]
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("UPDATE entries_v1 SET value = ?", [b"[2]"])
        assert cache.get("key") is None


def test_writers_share_a_cache_and_may_be_killed(tmp_path):
    writer = (
        "import itertools, pathlib, sys, time; from progsmith.store import DiskCache\n"
        "cache = DiskCache(pathlib.Path(sys.argv[1]))\n"
        "for n in itertools.count():\n"
        "    cache.put(f'{sys.argv[2]}{n}', n); time.sleep(0.001)\n"
        "    if n == 50: print(flush=True)"
    )
    command = [sys.executable, "-c", writer, tmp_path / "cache.sqlite"]
    for process in [subprocess.Popen([*command, name], stdout=subprocess.PIPE) for name in "ab"]:
        with process:
            process.stdout.readline()
            process.kill()
    with DiskCache(tmp_path / "cache.sqlite") as cache:
        assert [cache.get(f"{name}{n}") for name in "ab" for n in range(50)] == [*range(50)] * 2
