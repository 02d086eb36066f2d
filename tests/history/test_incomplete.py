"""What the source does not hold, or the disk does not take, never passes for an export."""

import re
import shlex
import subprocess

import pytest
from full_disk import file_size_limit
from git_histories import create, git, line, listing, text

from progsmith import ProgsmithError
from progsmith.history import Rules, export_history

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 5\n" % (b"a" * 64)
LINK = (b"160000", b"1" * 40)


def partial_clone(tmp_path, spec):
    versions = [
        {f"k/{name}.cl": b'#include "../inc/a.h"\n' * 9 + name.encode(), "inc/a.h": name.encode()}
        for name in "abc"
    ]
    source = create(tmp_path / "whole", line(*versions))
    git(source, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-qo", "up.stream", f"--filter={spec}", source.as_uri(), "a part")
    return source, tmp_path / "a part"


@pytest.mark.parametrize("spec", ["blob:none", "tree:0", "tree:1"])
@pytest.mark.parametrize("option", ["notices", "includes", "follow_renames"])
def test_a_partial_clone_is_refused_with_the_command_that_mends_it(tmp_path, capfd, spec, option):
    source, clone = partial_clone(tmp_path, spec)
    rules = Rules(paths=["k"], **{option: True})
    for dry_run in (True, False):
        with pytest.raises(ProgsmithError, match="partial clone") as refusal:
            export_history(clone, tmp_path / "to", rules, dry_run=dry_run)
    assert not (tmp_path / "to").exists()
    assert capfd.readouterr().err == ""
    subprocess.run(shlex.split(re.search("`(.*)`", str(refusal.value))[1]), check=True)
    expected = export_history(source, tmp_path / "expected", rules, dry_run=True)
    assert export_history(clone, tmp_path / "to", rules) == expected


def test_a_partial_clone_serves_if_it_has_what_is_new(tmp_path):
    source, clone = partial_clone(tmp_path, "blob:none")
    export_history(source, tmp_path / "to", Rules(paths=["k"]), ref="main~1")
    assert export_history(clone, tmp_path / "to", Rules(paths=["k"])).commits == 1
    assert text(tmp_path / "to", "fsck", "--no-progress") == ""


def modules(path, url="https://example.org/lib"):
    return f'[submodule "a.b"]\n\tpath = {path}\n\turl = {url}\n'.encode()


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({}, "k/lib cannot be fetched.*add --path .gitmodules"),
        ({"always": [".gitmodules"]}, None),
        ({"always": [".gitmodules"], "moves": {"k": "."}}, "lib cannot be fetched.*--extra"),
        ({"always": [".gitmodules"], "moves": {".": "in"}}, "in/k/lib cannot be fetched.*--extra"),
        ({"moves": {"k": "."}, "extra_files": {".gitmodules": modules("lib")}}, None),
        ({"extra_files": {".gitmodules": modules("k/lib", "../lib")}}, "k/lib .* relative"),
        ({"extra_files": {".gitmodules": b"[broken"}}, "k/lib cannot be fetched"),
        ({"exclude": ["k/lib"]}, None),
    ],
)
def test_a_submodule_that_cannot_be_fetched_is_named(tmp_path, caplog, options, warning):
    files = {"k/a": b"", "k/lib": LINK, "other": LINK, ".gitmodules": modules("k/lib")}
    source = create(tmp_path / "from", line(files))
    report = export_history(source, tmp_path / "to", Rules(paths=["k"], **options))
    assert len(caplog.messages) == len(report.incomplete) == bool(warning)
    assert not warning or re.match(f"the submodule {warning}", caplog.messages[0])


def test_a_renamed_submodule_is_judged_by_the_commits_that_had_it(tmp_path):
    versions = [{path: LINK, ".gitmodules": modules(path)} for path in ("k/old", "k/new")]
    source = create(tmp_path / "from", line(*versions))
    assert export_history(source, tmp_path / "a", Rules(paths=["k"])).incomplete == (
        "k/new",
        "k/old",
    )
    assert not export_history(source, tmp_path / "b", Rules(paths=["k", ".gitmodules"])).incomplete


def test_pointers_and_dangling_links_are_named_on_every_run(tmp_path, caplog):
    links = {"near": b"text", "folder": b".", "through": b"folder/text", "far": b"../other"}
    last = {f"k/{name}": (b"120000", target) for name, target in links.items()}
    last |= {"k/a.bin": POINTER, "k/copy.bin": POINTER, "other": POINTER + b"\n"}
    last |= {"k/text": b"See:\n" + POINTER, "k/annexed": b"/annex/objects/SHA256E-s5--aa\n"}
    source = create(tmp_path / "from", line({"k/gone.bin": POINTER.replace(b"5", b"6")}, last))
    for _ in range(2):
        caplog.clear()
        report = export_history(source, tmp_path / "to", Rules(paths=["k"], moves={"k": "."}))
        assert report.incomplete == ("a.bin", "annexed", "copy.bin", "far", "gone.bin")
        assert all(name in caplog.text for name in report.incomplete)
        assert "Git LFS pointers, and not the content, of a.bin, copy.bin, gone.bin;" in caplog.text


@pytest.mark.parametrize("is_update", [False, True])
@pytest.mark.parametrize("limit", [100, 1000, 50_000], ids=["pack", "index", "checkout"])
def test_a_run_that_cannot_write_can_be_repeated(tmp_path, limit, is_update):
    first = {"k/changed": b"1", "k/gone": b"2"}
    last = {"k/changed": bytes(90_000), "k/added": b"3", "k/large/new": bytes(80_000)}
    source, to = create(tmp_path / "from", line(first, last)), tmp_path / "to"
    if is_update:
        export_history(source, to, Rules(paths=["k"]), ref="main~1")
    with pytest.raises((ProgsmithError, OSError), match="/"), file_size_limit(limit):
        export_history(source, to, Rules(paths=["k"]))
    assert export_history(source, to, Rules(paths=["k"])).commits == 2 - is_update
    assert listing(to) == listing(source)
    assert {name: (to / name).read_bytes() for name in last} == last
    assert text(to, "status", "--porcelain") == ""
