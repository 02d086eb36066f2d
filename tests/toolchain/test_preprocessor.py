import sys

import pytest

from progsmith.errors import ToolchainError
from progsmith.toolchain import clang_version, libclang_version, preprocessor


def run(text, timeout_seconds=300):
    return preprocessor.preprocess(
        {"/a.c": text}, ["-P", "/a.c"], clang=None, timeout_seconds=timeout_seconds
    )


def bomb(seed, use="M40"):
    doublings = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(40))
    return f"#define M0 {seed}\n{doublings}{use}\n"


def test_output_and_messages():
    assert run("#define A 1\nA").text.strip() == "1"
    failed = run("\n#error stop")
    assert not failed.succeeded
    assert failed.messages.startswith("/a.c:2:2: error: stop")


def test_output_is_limited():
    with pytest.raises(preprocessor.PreprocessorStopped, match="more than 4 MiB"):
        run(bomb("x" * 1000))


def test_time_is_limited():
    with pytest.raises(preprocessor.PreprocessorStopped, match="out of time"):
        run(bomb(""), timeout_seconds=0.2)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits another process's memory")
def test_memory_is_limited(monkeypatch):
    monkeypatch.setattr(preprocessor, "MAX_MEMORY_BYTES", 2**27)
    with pytest.raises(preprocessor.PreprocessorStopped, match="out of memory"):
        run(bomb("x", use="#define HOLD(x) x\nHOLD(M40)"))


def test_probes():
    assert clang_version()[0].isdigit()
    assert libclang_version()[0].isdigit()
    with pytest.raises(ToolchainError, match="no-such-clang"):
        clang_version("no-such-clang")
    with pytest.raises(ToolchainError, match="does not say that it is clang"):
        clang_version(sys.executable)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits another process's CPU time")
def test_a_bomb_that_expands_to_nothing_does_not_use_the_whole_timeout(monkeypatch):
    monkeypatch.setattr(preprocessor, "MAX_CPU_SECONDS", 1)
    with pytest.raises(preprocessor.PreprocessorStopped, match="take too long"):
        run(bomb(""))
