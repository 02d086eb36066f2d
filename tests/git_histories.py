"""Repositories written with git fast-import, and read back with git."""

import os
import subprocess


def git(repository, *arguments, data=None):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    command = ["git", "-C", repository, *identity, *arguments]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def text(repository, *arguments):
    return os.fsdecode(git(repository, *arguments)).strip()


def create(path, commits, *options):
    """Each commit is (parents' numbers, files) or (parents, files, header lines and message).

    `files` maps each path to its content, or to a mode and content. The last commit is main.
    """
    path.mkdir(exist_ok=True)
    git(path, "init", "--quiet", "--bare", "--initial-branch=main", *options)
    stream = b"".join(_commit(number, *commit) for number, commit in enumerate(commits))
    git(path, "fast-import", "--quiet", "--force", data=stream)
    return path


def line(*snapshots):
    return [([number - 1] * bool(number), files) for number, files in enumerate(snapshots)]


def _commit(number, parents, files, about=None):
    # The clock runs backwards, so that nothing can lean on it.
    person = b"committer Test <test@example.org> %d +0530\n" % (2_000_000_000 - number)
    headers, message = about or (person, b"commit %d\n" % number)
    lines = [b"reset refs/heads/main\ncommit refs/heads/main\nmark :%d\n" % (number + 1)]
    lines.append(headers + b"data %d\n%s\n" % (len(message), message))
    lines += [b"%s :%d\n" % (b"merge" if at else b"from", p + 1) for at, p in enumerate(parents)]
    lines.append(b"deleteall\n")
    for name, content in files.items():
        mode, data = content if isinstance(content, tuple) else (b"100644", content)
        quoted = b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(name))
        if mode == b"160000":
            lines.append(b"M 160000 %s %s\n" % (data, quoted))
        else:
            lines.append(b"M %s inline %s\ndata %d\n%s\n" % (mode, quoted, len(data), data))
    return b"".join(lines)


def listing(repository, commit="main"):
    """Each path's mode and object."""
    records = git(repository, "ls-tree", "-r", "-z", commit).split(b"\0")[:-1]
    return {os.fsdecode(path): about for about, path in (r.split(b"\t", 1) for r in records)}


def names_by_commit(repository):
    commits = text(repository, "rev-list", "--reverse", "--topo-order", "main").split()
    return [sorted(listing(repository, commit)) for commit in commits]
