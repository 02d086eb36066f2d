"""What goes wrong with the machine stops the build, and the next one starts afresh."""

import resource
import shlex
import zipfile

import pytest
from corpus_sources import kernel, outcomes, write_tree

from progsmith.toolchain.probes import clang_command
from progsmith.workers import MachineError


def test_a_preprocessor_that_is_killed_is_no_verdict(tmp_path, build):
    root = write_tree(tmp_path / "source", {"a.cl": "#define V 101\n" + kernel("V")})
    clang, doom = tmp_path / "clang", tmp_path / "doom"
    clang.write_text(
        f'#!/bin/sh\ncase "$*" in */a.cl) [ -e {doom} ] && kill -KILL $$;; esac\n'
        f'exec {shlex.join(clang_command())} "$@"\n'
    )
    clang.chmod(0o755)
    doom.touch()
    with pytest.raises(MachineError, match="the preprocessor, which was killed"):
        build(root, clang=str(clang))
    doom.unlink()
    assert outcomes(build(root, clang=str(clang))) == {"a.cl": "accepted"}


def test_a_file_that_cannot_be_written_is_no_verdict(tmp_path, build):
    padded = "#define V 101\n" + kernel("V") + " " * 600_000
    root = write_tree(tmp_path / "source", {"a.cl": padded, "b.cl": kernel(102)})
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, before[1]))
    try:
        with pytest.raises(MachineError, match="File too large"):
            build(root)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert set(outcomes(build(root)).values()) == {"accepted"}


def test_a_name_that_the_file_system_refuses_costs_one_file_at_most(tmp_path, build):
    archive = tmp_path / "source.zip"
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("a.cl", f'#include "{"h" * 300}.h"\n' + kernel("V"))
        members.writestr(f"{'h' * 300}.h", "#define V 101\n")
        members.writestr("b.cl", kernel(102))
    assert outcomes(build(archive))["b.cl"] == "accepted"
