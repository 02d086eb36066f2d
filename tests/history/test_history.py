import json
import os
import random
import re

import pytest
from cli_process import progsmith as run_cli
from git_histories import create, git, line, listing, names_by_commit, text

from progsmith import ProgsmithError
from progsmith.history import Rules, export_history

KERNELS = Rules(paths=["k"])
NAMES = ["k/a.cl", "k/b.cl", "k/deep/c.cl", "k/deep", "k.cl", "k2/d.cl", "docs/e.md", "k/skip.txt"]


def export(tmp_path, commits, rules=KERNELS, **options):
    return export_history(create(tmp_path / "from", commits), tmp_path / "to", rules, **options)


def random_history(seed, length=24):
    """With several roots, octopus and hand-resolved merges, renames, and files become folders."""
    chance, commits, heads = random.Random(seed), [], set()
    for number in range(length):
        wanted = chance.choice([0, 1, 1, 1, 1, 1, 2, 2, 3])
        parents = chance.sample(range(max(number - 5, 0), number), min(wanted, number))
        parents = sorted(heads) if number == length - 1 else parents
        heads = heads - set(parents) | {number}
        files = {} if parents else {f"k/many/{n}.cl": b"" for n in range(12 * (number % 2))}
        for parent in chance.sample(parents, len(parents)):
            files |= commits[parent][1]
        for name in chance.sample([*NAMES, "k/many/5.cl"], chance.randrange(3)):
            action = chance.random()
            if action < 0.25:
                files.pop(name, None)
            elif action < 0.5 and files:
                files[name] = files.pop(chance.choice(sorted(files)))
            else:
                files[name] = b"%d %s\n" % (number, name.encode())
        if "k/deep/c.cl" in files and "k/deep" in files:
            del files[chance.choice(["k/deep", "k/deep/c.cl"])]
        commits.append((parents, files))
    return commits


@pytest.mark.parametrize("seed", range(8))
def test_each_tree_is_the_filtered_tree_of_its_source_and_a_rerun_changes_nothing(tmp_path, seed):
    source = create(tmp_path / "from", random_history(seed))
    rules = Rules(paths=["k"], exclude=["*.txt"], moves={"k": "lib/kernels"})

    def filtered(commit):
        return {
            "lib/kernels" + path[1:]: about
            for path, about in listing(source, commit).items()
            if path.startswith("k/") and not path.endswith(".txt")
        }

    report = export_history(source, tmp_path / "to", rules)
    log = text(tmp_path / "to", "log", "--format=%H %T %(trailers:valueonly,separator=) %P")
    commits = {id_: rest for id_, *rest in map(str.split, log.splitlines())}
    assert report.commits == len(commits) > 3
    for id_, (tree, origin, *parents) in commits.items():
        assert listing(tmp_path / "to", id_) == filtered(origin)
        assert len(parents) != 1 or commits[parents[0]][0] != tree
        if len(parents) > 1:
            assert len(
                text(tmp_path / "to", "merge-base", "--independent", *parents).split()
            ) == len(parents)
    assert listing(tmp_path / "to") == filtered("main")
    assert text(tmp_path / "to", "fsck", "--strict", "--no-progress") == ""
    assert text(tmp_path / "to", "status", "--porcelain") == ""

    stored = {
        path: path.stat().st_mtime_ns for path in (tmp_path / "to").rglob("*") if path.is_file()
    }
    assert export_history(source, tmp_path / "to", rules).commits == 0
    assert {p: p.stat().st_mtime_ns for p in (tmp_path / "to").rglob("*") if p.is_file()} == stored

    middle = commits[list(commits)[len(commits) // 2]][1]
    first = export_history(source, tmp_path / "in steps", rules, ref=middle)
    second = export_history(source, tmp_path / "in steps", rules)
    assert (second.tip, first.commits + second.commits) == (report.tip, report.commits)
    assert text(tmp_path / "in steps", "fsck", "--strict", "--no-progress") == ""


ODD = ["src/a b.cl", "src/new\nline.cl", os.fsdecode(b"src/caf\xe9.cl"), "src/[1].h"]


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (Rules(paths=["src"]), ODD),
        (Rules(paths=["./src/"], exclude=["*.cl"]), ["src/[1].h"]),
        (Rules(paths=["src/[1].h"]), ["src/[1].h"]),
        (Rules(paths=["**/x.cl"]), ["src2/x.cl", "x.cl"]),
        (Rules(regexes=[r"^src\d/"], always=["x.cl"]), ["src2/x.cl", "x.cl"]),
        (Rules(paths=["src2"], moves={"src2": "."}), ["x.cl"]),
        (Rules(paths=["*x.cl"], moves={".": "a", "src2/x.cl": "y.cl"}), ["a/x.cl", "y.cl"]),
    ],
)
def test_selection_and_moves(tmp_path, rules, expected):
    export(tmp_path, line(dict.fromkeys([*ODD, "src2/x.cl", "x.cl"], b"x")), rules)
    assert sorted(listing(tmp_path / "to")) == sorted(expected)
    assert all((tmp_path / "to" / name).is_file() for name in expected)


@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_a_commit_keeps_its_people_dates_message_and_modes(tmp_path, hash_name):
    headers = b"author A <a@example.org> 1000 -0930\ncommitter C <c@example.org> 900 +1345\n"
    headers += b"encoding ISO-8859-1\n"
    message = b"caf\xe9\n\nSource-Commit: " + b"1" * 40 + b"\n"
    files = {
        "k/run": (b"100755", b"\0\xff"),
        "k/link": (b"120000", b"run"),
        "k/module": (b"160000", b"2" * (40 if hash_name == "sha1" else 64)),
    }
    commits = [([], files | {"secret": b"excluded"}, (headers, message))]
    source = create(tmp_path / "from", commits, f"--object-format={hash_name}")
    export_history(source, tmp_path / "to", KERNELS)
    trailer = b"Source-Commit: " + git(source, "rev-parse", "main")
    stored = git(tmp_path / "to", "cat-file", "commit", "main")
    assert stored.endswith(headers + b"\n" + message + trailer)
    assert listing(tmp_path / "to") == {name: listing(source)[name] for name in files}
    assert b"excluded" not in git(tmp_path / "to", "cat-file", "--batch-all-objects", "--batch")
    assert export_history(source, tmp_path / "to", KERNELS).commits == 0


def test_renames_are_followed_but_not_another_file_of_that_name(tmp_path):
    kernel = b"kernel void A() {}\n" * 9
    commits = line(
        {"old.cl": b"a stranger"},
        {},
        {"old.cl": kernel},
        {"middle.cl": kernel},
        {"k/new.cl": kernel + b"more", "old.cl": b"another stranger"},
    )
    export(tmp_path, commits, Rules(paths=["k"], follow_renames=True))
    assert names_by_commit(tmp_path / "to") == [["old.cl"], ["middle.cl"], ["k/new.cl"]]


def test_companions_are_those_of_each_commit(tmp_path):
    first = {"k/a.cl": b'\xef\xbb\xbf#include "x.h"\r\n', "LICENSE": b"", "other/README": b""}
    second = first | {"include/x.h": b"#include <../util/y.h>", "util/y.h": b'#include "x.h"'}
    third = second | {"k/README.md": b"", "util/y.h": b""}
    commits = line(first, second, third, third | {"k/a.cl": b""})
    export(tmp_path, commits, Rules(paths=["k/*.cl"], includes=True, notices=True))
    assert names_by_commit(tmp_path / "to") == [
        ["LICENSE", "k/a.cl"],
        ["LICENSE", "include/x.h", "k/a.cl", "util/y.h"],
        ["LICENSE", "include/x.h", "k/README.md", "k/a.cl", "util/y.h"],
        ["LICENSE", "k/README.md", "k/a.cl"],
    ]


def test_extra_files_stay_in_one_final_commit(tmp_path):
    commits = line({"k/a": b"1"}, {"k/a": b"2"})

    def with_extra(content, length, **options):
        rules = Rules(paths=["k"], extra_files={"README": content})
        return export(tmp_path, commits[:length], rules, **options)

    assert [with_extra(b"one", 1).commits, with_extra(b"one", 1).commits] == [2, 0]
    assert [with_extra(b"two", 1).commits, with_extra(b"two", 2).commits] == [1, 2]
    assert names_by_commit(tmp_path / "to") == [["k/a"], ["k/a"], ["README", "k/a"]]
    assert (tmp_path / "to" / "README").read_bytes() == b"two"
    assert with_extra(b"two", 2, branch="at-once").tip == text(tmp_path / "to", "rev-parse", "main")
    unchanged = Rules(paths=["k"], extra_files={"k/a": b"2"})
    assert export(tmp_path, commits, unchanged).total_commits == 2


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (Rules(), "choose some files"),
        (Rules(paths=["nothing"], always=["a"]), "no file in the history matches"),
        (Rules(paths=["a"], always=["LICENSE"]), "has no LICENSE"),
        (Rules(paths=["a"], extra_files={"x": "/no/such/file"}), "extra file .* is missing"),
        (Rules(paths=["."], moves={"a": "c", "k/b": "c"}), "both a and k/b would be c"),
        (Rules(paths=["."], moves={"a": "k"}), "k would be a file and a folder"),
        (Rules(paths=["a"], moves={"a": ".git/hooks/x"}), "not a path inside"),
        (Rules(regexes=["("]), "not a regular expression"),
    ],
)
def test_bad_rules_are_refused_before_any_write(tmp_path, rules, message):
    with pytest.raises(ProgsmithError, match=message):
        export(tmp_path, line({"a": b"", "k/b": b""}), rules)
    assert not (tmp_path / "to").exists()


def test_a_changed_past_is_refused(tmp_path):
    commits = line({"k/a": b"1", "b": b""}, {"k/a": b"2"})
    tip = export(tmp_path, commits).tip
    for changed in [(commits, Rules(paths=["."])), (line({"k/a": b"rewritten"}), KERNELS)]:
        with pytest.raises(ProgsmithError, match="not an earlier state"):
            export(tmp_path, *changed)
    assert text(tmp_path / "to", "rev-parse", "main") == tip


def test_the_destination_loses_nothing_and_runs_no_hook(tmp_path):
    commits, to = line({"k/a": b"1"}, {"k/a": b"2", "k/b": b""}), tmp_path / "to"
    export(tmp_path, commits[:1])
    (to / ".git" / "hooks").mkdir()
    for hook in ("reference-transaction", "post-index-change"):
        (to / ".git" / "hooks" / hook).write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
        (to / ".git" / "hooks" / hook).chmod(0o755)
    (to / ".git" / "info" / "exclude").write_text("b\n")
    for name, message in [("k/b", "is in the way"), ("k/a", "uncommitted changes")]:
        (to / name).write_text("mine")
        with pytest.raises(ProgsmithError, match=message):
            export(tmp_path, commits)
        assert (to / name).read_text() == "mine"
    (to / "k/b").rename(to / "notes")
    (to / "k/a").write_text("1")
    assert export(tmp_path, commits).commits == 1
    assert (to / "notes").read_text() == "mine"
    assert not (tmp_path / "ran").exists()

    git(to, "update-ref", "refs/heads/main", "main^")  # as if killed before the branch moved
    assert export(tmp_path, commits).commits == 1
    git(to, "commit", "--allow-empty", "--message=mine")
    with pytest.raises(ProgsmithError, match="commits of its own"):
        export(tmp_path, commits)


def test_unusual_repositories(tmp_path):
    source = create(tmp_path / "from", line({"k/a": b"1"}, {"k/a": b"2"}))
    git(tmp_path, "clone", "--quiet", "--depth=1", source.as_uri(), "shallow")
    assert export_history(tmp_path / "shallow", create(tmp_path / "bare", []), KERNELS).commits == 1
    for origin, destination, message in [
        (create(tmp_path / "empty", []), "to", "has no commit"),
        (tmp_path / "shallow" / "k", "to", "not the root"),
        (source, "from", "is the source"),
        (source, "shallow/k", "neither a git repository nor an empty folder"),
    ]:
        with pytest.raises(ProgsmithError, match=message):
            export_history(origin, tmp_path / destination, KERNELS)


def test_the_command(tmp_path):
    source = create(tmp_path / "from", line({"a": b"", "b": b"", "c": b"", "d": b""}))
    (tmp_path / "list").write_bytes("# chosen\r\nc\r\n".encode("utf-16"))
    arguments = [source, tmp_path / "to", "--path", "a", "b", "--paths-from", tmp_path / "list"]
    done = run_cli("history", *arguments, "--extra", tmp_path / "list", "--dry-run", "--json")
    report = json.loads(done.stdout)
    assert (report["commits"], report["files"]) == (2, 4)
    assert re.fullmatch(r"[\da-f]{40}", report["tip"])
    assert not (tmp_path / "to").exists()


def test_an_ignored_file_is_in_the_way_of_a_folder_and_a_tracked_link_is_not(tmp_path):
    commits = line({"k/link": (b"120000", b"..")}, {"k/link/k/link": b"", "k/new/a": b""})
    export(tmp_path, commits[:1])
    (tmp_path / "to/.git/info/exclude").write_text("new\n")
    (tmp_path / "to/k/new").write_text("mine")
    with pytest.raises(ProgsmithError, match="k/new is in the way"):
        export(tmp_path, commits)
    (tmp_path / "to/k/new").unlink()
    assert export(tmp_path, commits).commits == 1

    git(tmp_path / "to", "worktree", "add", "--quiet", "-b", "other", "../linked")
    with pytest.raises(ProgsmithError, match="checked out in another work tree"):
        export(tmp_path, commits, branch="other")


def test_a_string_is_not_taken_for_a_list_of_rules():
    with pytest.raises(ProgsmithError, match="paths must be Sequence"):
        Rules(paths="*.cl")
