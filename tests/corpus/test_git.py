import os
import shutil
import subprocess
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from corpus_sources import kernel, text_by_file, write_tree

from progsmith.corpus.git import split_ref
from progsmith.errors import SourceError


def git(folder, *arguments):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.org"]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    command = ["git", "-C", folder, *identity, *arguments]
    return subprocess.check_output(command, env=environment, text=True).strip()


def commit(folder, files):
    git(write_tree(folder, files), "add", "-A")
    git(folder, "commit", "-qm", "change")
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A repository whose merge changes a file, and its commits."""
    root = tmp_path_factory.mktemp("repo")
    git(root, "init", "-qb", "main")
    first = commit(root, {"a": "1", "gone é": "old"})
    git(root, "tag", "-am", "one", "v1")
    git(root, "checkout", "-qb", "feature/x")
    side = commit(root, {"a": "2"})
    git(root, "checkout", "-q", "main")
    (root / "gone é").unlink()
    commit(root, {"b": "b"})
    git(root, "merge", "-q", "--no-ff", "--no-commit", "feature/x")
    merge = commit(root, {"a": "3"})
    return root, first, side, merge, commit(root, {"a": "4"})


def test_a_ref_may_be_a_branch_tag_or_commit(history, build_whole):
    root, first, side, merge, tip = history
    refs = {"": tip, "@feature/x": side, "@v1": first, f"@{side}": side, f"@{first[:8]}": first}
    for ref, revision in (refs | {"@HEAD~1": merge}).items():
        corpus = build_whole(f"git:{root.as_uri()}{ref}")
        assert {program.revision for program in corpus.programs()} == {revision}
        assert text_by_file(corpus)["a"] == git(root, "show", f"{revision}:a")
    assert build_whole(f"git:{root}@v1", f"git:{root}").summary.programs == 4
    with pytest.raises(SourceError, match="has no branch, tag or commit nope"):
        build_whole(f"git:{root}@nope")


def test_history_yields_each_version_with_the_commit_that_made_it(history, build_whole):
    root, first, side, merge, tip = history
    corpus = build_whole(root, git_history=True, exclude=["b"])
    found = [(program.text, program.revision) for program in corpus.programs()]
    assert found == [("4", tip), ("3", merge), ("2", side), ("1", first), ("old", first)]
    assert corpus.summary.duplicates == 0


def test_a_past_version_includes_from_its_own_commit(tmp_path, build):
    git(tmp_path, "init", "-q", "repo")
    (tmp_path / "repo" / "v.h").symlink_to("real.h")
    commit(tmp_path / "repo", {"real.h": "#define V 101"})
    commit(tmp_path / "repo", {"a.cl": '#include "v.h"\n' + kernel("V")})
    commit(
        tmp_path / "repo", {"a.cl": '#include "v.h"\n' + kernel("-V"), "real.h": "#define V 102"}
    )
    new, old = build(f"git:{tmp_path}/repo", git_history=True).programs()
    assert ("102" in new.text, "101" in old.text) == (True, True)


def test_work_trees_bare_repositories_and_new_commits(history, tmp_path, build_whole):
    work = shutil.copytree(history[0], tmp_path / "clone")
    git(tmp_path, "clone", "-q", "--bare", "--depth=1", work.as_uri(), "bare.git")
    write_tree(work, {"a": "edited"})
    for source, text in {work: "edited", f"git:{work}": "4", tmp_path / "bare.git": "4"}.items():
        found = {(p.text, p.revision) for p in build_whole(source).programs()}
        assert found == {(text, history[-1]), ("b", history[-1])}
    assert commit(work, {}) == next(build_whole(f"git:{work}").programs()).revision


def test_nothing_in_a_repository_is_run(history, tmp_path, build_whole):
    work = shutil.copytree(history[0], tmp_path / "clone")
    commit(work, {".gitattributes": "* filter=x diff=x"})
    script = write_tree(tmp_path, {"run": f"#!/bin/sh\ntouch {tmp_path}/ran\n"}) / "run"
    script.chmod(0o755)
    for hook in ("post-checkout", "reference-transaction"):
        (work / ".git/hooks").mkdir(exist_ok=True)
        shutil.copy(script, work / ".git/hooks" / hook)
    for key in (
        "core.fsmonitor",
        "filter.x.smudge",
        "diff.x.textconv",
        "uploadpack.packObjectsHook",
    ):
        git(work, "config", key, script)
    assert build_whole(work).summary.programs == 3
    assert build_whole(f"git:{work}", git_history=True).summary.programs == 7
    option = f"--upload-pack={script}"
    for source in (f"git:ext::{script}", f"git:{work}@{option}", f"git:{option}", "git:-o:a"):
        with pytest.raises(SourceError):
            build_whole(source)
    assert not (tmp_path / "ran").exists()


def test_a_server_may_be_dumb_or_away_and_passwords_stay_out(
    history, tmp_path, build_whole, caplog
):
    git(tmp_path, "clone", "-q", "--bare", history[0], "open.git")
    git(tmp_path / "open.git", "update-server-info")

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tmp_path)

        def do_GET(self):
            self.send_error(401) if "closed" in self.path else super().do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        host = f"127.0.0.1:{server.server_port}"
        try:
            corpus = build_whole(f"git:http://me:hunter2@{host}/open.git")
            with pytest.raises(SourceError, match="terminal prompts disabled"):
                build_whole(f"git:http://{host}/closed.git")
            with pytest.raises(SourceError, match=r"^cannot fetch(?!.*hunter2)"):
                build_whole(f"git:http://me:hunter2@{host}/closed.git")
            shutil.rmtree(tmp_path / "open.git")
            assert build_whole(f"git:http://me:hunter2@{host}/open.git") == corpus
        finally:
            server.shutdown()
    assert next(corpus.programs()).source == f"git:http://{host}/open.git"
    assert "fetched before" in caplog.text
    stored = [path.read_bytes() for path in (tmp_path / "work").rglob("*") if path.is_file()]
    assert b"hunter2" not in b"".join([*stored, caplog.text.encode()])


@pytest.mark.parametrize(
    "url", ["git@host:a/b.git", "https://me:p@ss@host:1/a", "ssh://git@host/@me/a", "host:a"]
)
def test_a_ref_is_told_from_a_user(url):
    assert split_ref(url) == (url, None)
    assert split_ref(f"{url}@release/a@1") == (url, "release/a@1")


@pytest.mark.parametrize(
    "environment",
    [{}, {"GIT_DEFAULT_HASH": "sha256"}, {"GIT_CONFIG_PARAMETERS": "'protocol.version=0'"}],
    ids=["plain", "default", "protocol"],
)
def test_a_repository_with_either_kind_of_id(tmp_path, build_whole, monkeypatch, environment):
    root = tmp_path / "repo"
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    for hash_name, length in (("sha256", 64), ("sha1", 40)):  # Later builds find the mirror there.
        root.mkdir()
        git(root, "init", "-q", f"--object-format={hash_name}")
        first, last = (commit(root, {"a.cl": kernel(value)}) for value in (1, 2))
        for ref, head, value in ((f"@{first}", first, 1), ("", last, 2)):
            [program] = build_whole(f"git:{root}{ref}").programs()
            assert (program.text, program.revision, len(head)) == (kernel(value), head, length)
        shutil.rmtree(root)
