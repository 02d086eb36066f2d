"""Each ends in a message that names the cause, with status 1 and no traceback."""

import shutil
import tarfile
import zipfile

import pytest
from cli_process import progsmith, refusal, summary_of
from corpus_sources import kernel, write_tree
from time_limits import scaled


def test_a_missing_source(tmp_path):
    message = refusal("run", "no-such-folder", "-n", 1, "-o", "out", cwd=tmp_path)
    assert message == "the source 'no-such-folder' does not exist\n"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("make", ["mkdir", "touch"])
def test_an_empty_source(tmp_path, make):
    getattr(tmp_path / "nothing", make)()
    assert "nothing is empty" in refusal("corpus", "build", tmp_path / "nothing")


def test_a_corpus_without_a_valid_kernel(tmp_path):
    files = {"a.cl": kernel("x()"), "b.cl": kernel("y()"), "c.cl": kernel("1 +")}
    message = refusal("corpus", "build", write_tree(tmp_path, files))
    assert "no valid opencl program" in message
    assert "undeclared" in message.splitlines()[1]


def test_a_broken_archive(small_corpus, tmp_path):
    path = tmp_path / "kernels.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        archive.add(small_corpus, "kernels")
    path.write_bytes(path.read_bytes()[:-900])
    assert "kernels.tar.gz is a broken archive" in refusal("corpus", "build", path)


def test_an_archive_member_that_points_outside(tmp_path):
    with zipfile.ZipFile(tmp_path / "kernels.zip", "w") as archive:
        archive.writestr("../outside.cl", kernel(1))
    message = refusal("corpus", "build", tmp_path / "kernels.zip")
    assert "'../outside.cl' points outside the archive" in message


def test_an_include_cannot_leave_its_source(tmp_path):
    files = {
        "private.h": "#define VALUE 271828",
        "source/relative.cl": f'#include "../private.h"\n{kernel("VALUE")}',
        "source/absolute.cl": f'#include "{tmp_path}/private.h"\n{kernel("VALUE")}',
    }
    build = ("corpus", "build", write_tree(tmp_path, files) / "source")
    assert "no valid opencl program" in refusal(*build, "--set", "corpus.repair=false")
    progsmith(*build, "--export", tmp_path / "repaired")
    [program] = (tmp_path / "repaired").iterdir()
    assert "271828" not in program.read_text()


def test_a_file_that_hangs_the_compiler_is_rejected_alone(tmp_path):
    doubling = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(60))
    files = {"good.cl": kernel(1), "endless.cl": f"#define M0\n{doubling}{kernel('M60 2')}"}
    source = write_tree(tmp_path, files)
    limit = f"corpus.timeout_seconds={scaled(3)}"
    summary = summary_of(progsmith("corpus", "build", source, "--set", limit, "--json"))
    assert summary["programs"] == 1
    assert ["endless.cl" in group["example"] for group in summary["rejections"]] == [True]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            ["--config", "typo.toml"],
            "unknown setting training.epoch (did you mean training.epochs?)",
        ),
        (["--config", "gone.toml"], "cannot read gone.toml: No such file"),
        (["--set", "sampling.temprature=1"], "did you mean sampling.temperature?"),
        (["--set", "seed"], "write NAME=VALUE"),
        (["--size", "huge"], "model.size = 'huge': Input should be 'auto', 'tiny'"),
        (["--min-tokens", 90, "--max-tokens", 50], "min_tokens (90) is above max_tokens (50)"),
    ],
)
def test_a_bad_setting(tmp_path, options, cause):
    (tmp_path / "typo.toml").write_text("[training]\nepoch = 3\n")
    message = refusal("run", ".", "-n", 1, "-o", "out", *options, cwd=tmp_path)
    assert cause in message
    assert message.count("\n") == 1


def test_a_prompt_that_can_never_compile_is_refused_before_training(small_corpus, tiny, tmp_path):
    options = ["--prompt", "kernel void A(global int* a) { a[0] = ); ", "--work-dir", tmp_path]
    message = refusal("run", small_corpus, "-n", 1, "-o", tmp_path / "out", *options, *tiny)
    assert "the prompt can never compile" in message
    assert not (tmp_path / "training").exists()


def test_a_damaged_model(tiny_model, tmp_path):
    weights = shutil.copytree(tiny_model, tmp_path / "model") / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1])
    message = refusal("sample", tmp_path / "model", "-n", 1, "-o", tmp_path / "out")
    assert "is damaged: weights.safetensors does not match its hash" in message


def test_a_model_of_another_language(tiny_model, tmp_path):
    message = refusal("sample", tiny_model, "-n", 1, "-o", tmp_path, "--language", "java")
    assert "is a model of opencl, not java" in message


def test_an_error_of_the_operating_system(tiny_model, tmp_path):
    message = refusal("sample", tiny_model, "-n", 1, "-o", tmp_path / ("x" * 300))
    assert message.endswith("File name too long\n")
