import hashlib
import json
import math
import shutil
import signal
import subprocess
import time

from cli_process import command, progsmith, refusal, summary_of, without
from small_corpus import FILES, PROGRAMS, write_small_corpus

from progsmith.languages import get_language


def programs_in(folder):
    """The texts, once the files are seen to be exactly those of the manifest."""
    entries = list(map(json.loads, (folder / "manifest.jsonl").read_text().splitlines()))
    files = sorted(folder.glob("*.cl"))
    assert [(entry["file"], entry["sha256"]) for entry in entries] == [
        (file.name, hashlib.sha256(file.read_bytes()).hexdigest()) for file in files
    ]
    return [file.read_text() for file in files]


def test_run_goes_from_source_to_programs_that_compile(small_corpus, tiny, tmp_path):
    out = tmp_path / "out"
    arguments = ["run", small_corpus, "--count", 5, "--out", out, "--work-dir", tmp_path, *tiny]
    ended = progsmith(*arguments, "--json")

    programs, summary = programs_in(out), summary_of(ended)
    assert get_language("opencl").check(programs) == [None] * 5
    assert summary["emitted"] == summary["funnel"]["emitted"] == 5
    assert summary["tokens_generated"] >= summary["tokens_emitted"] >= 5 * 20
    assert 0 <= summary["first_try_compile_rate"] <= 1
    assert summary["seconds"] > 0
    assert programs[0].splitlines()[0] in ended.stderr
    assert ended.stderr.count("epoch 3,") == 1
    assert "Funnel" in ended.stderr

    again = progsmith(*arguments)
    assert f"5 programs are in {out} (5 from an earlier run)" in again.stdout
    assert "epoch" not in again.stderr
    assert programs_in(out) == programs


def test_corpus_build_reports_and_exports(tmp_path):
    source = write_small_corpus(tmp_path / "source")
    (source / "broken.cl").write_text("kernel void f(global int* a) { a[0] = missing(); }")
    (source / "notes.txt").write_text("no code here")
    ended = progsmith("corpus", "build", source, "--export", tmp_path / "export", "--json")

    summary = summary_of(ended)
    counts = ("files", "files_with_programs", "files_accepted", "programs")
    assert [summary[name] for name in counts] == [FILES + 2, FILES, FILES, PROGRAMS]
    assert len(list((tmp_path / "export").iterdir())) == PROGRAMS
    assert "source/broken.cl:1" in ended.stderr
    assert "'missing'" in ended.stderr
    assert f"The corpus is in {summary['corpus']}" in ended.stderr


def test_preprocessor_options_reach_the_corpus(tmp_path):
    (tmp_path / "headers").mkdir()
    (tmp_path / "headers/real.h").write_text("typedef float real;")
    source = write_small_corpus(tmp_path / "source")
    (source / "own.c").write_text(
        '#include "real.h"\nkernel void f(global real* a) { a[0] = GAIN * BIAS; }'
    )
    options = ["-I", "headers", "-D", "GAIN=7", "-DBIAS=9", "--exclude", "*.cl"]
    progsmith("corpus", "build", "source", *options, "--export", "export", cwd=tmp_path)
    (program,) = (tmp_path / "export").iterdir()
    assert "7 * 9" in program.read_text()


def test_a_moved_corpus_trains_and_samples_with_libclang_alone(small_corpus, tiny, tmp_path):
    progsmith("corpus", "build", small_corpus, "--out", tmp_path / "built")
    corpus = shutil.move(tmp_path / "built", tmp_path / "moved")
    bare = without(tmp_path / "site", "ziglang") | {"PROGSMITH_WORK_DIR": str(tmp_path / "work")}
    assert "pip install ziglang" in refusal("corpus", "build", small_corpus, env=bare)

    options = [*tiny, "--epochs", 6, "--set", "metrics.previews=2", "--json"]
    trained = summary_of(progsmith("train", corpus, "-o", tmp_path / "model", *options, env=bare))
    assert trained["epochs"] == 6
    assert 0 < trained["validation_loss"] < math.log(100)

    shutil.rmtree(corpus)
    shutil.rmtree(tmp_path / "work")
    prompt = "kernel void A(global float* a"
    options = [*tiny, "--prompt", prompt]
    progsmith("sample", tmp_path / "model", "-n", 3, "-o", tmp_path / "out", *options, env=bare)
    programs = programs_in(tmp_path / "out")
    assert get_language("opencl").check(programs) == [None] * 3
    # The formatter may wrap the signature, or put a pragma before it.
    assert all("".join(prompt.split()) in "".join(program.split()) for program in programs)


def test_unguided_emits_whatever_the_model_writes(tiny_model, tiny, tmp_path):
    ended = progsmith("sample", tiny_model, "-n", 8, "-o", tmp_path, "--unguided", "--json", *tiny)
    assert summary_of(ended)["rewinds"] == 0
    assert any(get_language("opencl").check(programs_in(tmp_path)))


def stopped_by(stop, arguments, folder):
    """The status and stderr of a command that gets a signal once it has written two programs."""
    awaited = folder / f"{len(list(folder.glob('*.cl'))) + 2:06}.cl"
    with subprocess.Popen(
        command(*arguments),
        stderr=subprocess.PIPE,
        text=True,
        # Tests that run in the background would hand down a Ctrl-C that is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not awaited.exists():
            time.sleep(0.005)
        process.send_signal(stop)
        said = process.communicate(timeout=600)[1]
    assert "Traceback" not in said
    return process.returncode, said.splitlines()[-1]


def test_the_same_command_continues_after_each_signal(tiny_model, tiny, tmp_path):
    options = ["--batch-size", 4, "--max-tokens", 160, *tiny]
    arguments = ["sample", tiny_model, "-n", 40, "-o", tmp_path, *options]
    advice = "finished work is kept; the same command continues"
    assert stopped_by(signal.SIGINT, arguments, tmp_path) == (130, f"interrupted: {advice}")
    first = (tmp_path / "000001.cl").read_text()
    assert stopped_by(signal.SIGTERM, arguments, tmp_path) == (143, f"terminated: {advice}")
    assert stopped_by(signal.SIGKILL, arguments, tmp_path)[0] == -signal.SIGKILL

    summary = summary_of(progsmith(*arguments, "--json"))
    programs = programs_in(tmp_path)
    assert 3 <= summary["resumed"] < summary["emitted"] == len(set(programs)) == 40
    assert programs[0] == first
