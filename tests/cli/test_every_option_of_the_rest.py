"""Each option of the commands around the main job has an effect, or gets a warning."""

import csv
import io
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path
from urllib.request import urlopen

import git_histories
import pytest
from clgen_configs import write_config
from corpus_sources import kernel, write_tree
from fuzz_tools import FUNCTIONS, write_programs, write_testbeds
from option_effects import (  # noqa: F401 - fixtures
    COMMANDS,
    MAIN_JOB,
    call,
    closed_address,
    options_of,
    pool_sizes,
    shown_in,
    shows,
    warned_of,
)
from sentences import write_sentences
from sweep_files import write_sweep

import progsmith
from progsmith.cli import dashboard
from progsmith.cli.command import GENERAL_OPTIONS
from progsmith.execution.batches import Setup

# ruff: noqa: F811

SOURCES = "--work-dir --config --set"
SCALING = '#include "gain.h"\nkernel void f(global int* a) { a[get_global_id(0)] *= GAIN + BIAS; }'
PREPROCESSOR = ("--include-dir", "headers", "--define", "BIAS=1")
BUFFER = {"name": "a", "kind": "global", "writable": True, "stride": 4, "shape": [6]}
LAUNCH = {"format": "progsmith-launch", "version": 1, "kernel": "f", "seed": 0}
LAUNCH |= {"global_size": [6], "local_size": [3]}
LAUNCH["arguments"] = [BUFFER | {"fields": [[0, "int32", 1]], "integers": [1, 9]}]


def test_no_option_lacks_a_test():
    wanted = {command: options_of(command) for command in COMMANDS.keys() - set(MAIN_JOB)}
    assert shown_in(globals()) == {command: own for command, own in wanted.items() if own}


# What each command needs in order to start. With these it ends at once.
LEAST = dict.fromkeys(["drive", "features", "sweep", "config convert"], "absent") | {
    **dict.fromkeys(["train", "dataset", "corpus export"], "absent -o out"),
    **dict.fromkeys(["run", "sample", "vary"], "absent -n 1 -o out"),
    **dict.fromkeys(["corpus build", "dashboard", "report", "list", "remove"], "absent"),
    "corpus preprocess": "absent -o out --preprocessors x",
    "evaluate augmentation": "absent --mined absent -o out",
    "evaluate mapping": "--benchmarks absent",
    "evaluate samples": "absent --against absent",
    "export": "absent --as c -o out",
    "fuzz": "--minutes 0",
    "history": "absent out",
}
VALUES = {"--language": "c", "--cluster": "auto", "--device": "cpu", "--set": "seed=1"}


def idle_options(command):
    idle = options_of(command, hidden=True)
    assert idle | options_of(command) >= {*GENERAL_OPTIONS}
    return idle, [word for option in idle for word in (option, VALUES.get(option, 1))]


@pytest.mark.parametrize("command", sorted(COMMANDS.keys() - {"", "doctor"}))
def test_a_general_option_that_a_command_does_not_need_gets_a_warning(call, command):
    idle, arguments = idle_options(command)
    assert warned_of(call(*LEAST[command].split(), *arguments, fails=True).stderr) == idle


def ways_to_name(work_dir):
    Path("where.toml").write_text(f'work_dir = "{work_dir}"')
    return [("--work-dir", work_dir), ("--config", "where.toml"), ("--set", f"work_dir={work_dir}")]


@pytest.fixture
def work_dir(call, tiny_model, tiny_settings):
    """It holds the note of one folder of samples."""
    raw = {"sampling.guided": False, "sampling.require_compile": False, "sampling.stop_length": 9}
    settings = tiny_settings.updated({"work_dir": "work", **raw})
    progsmith.sample(tiny_model, 1, "my-samples", settings=settings)
    return Path("work").absolute()


@shows("", "--version --show-completion --install-completion")
def test_the_program_itself(call):
    assert call("--version").stdout == f"progsmith {progsmith.__version__}\n"
    options = ["--show-completion", "--install-completion"]
    script = "; ".join(f"{Path(sys.executable).with_name('progsmith')} {each}" for each in options)
    env = os.environ | {"HOME": str(Path.cwd())}
    # The shell is found among the parent processes, so it must not be replaced by the last command.
    shown = subprocess.check_output(["bash", "-c", f"{script}; true"], env=env, text=True)
    assert Path(".bash_completions/progsmith.sh").read_text().strip() in shown
    call.effective |= {*options}


@shows("list", f"{SOURCES} --json")
def test_list(call, work_dir):
    for way in ways_to_name(work_dir):
        assert call(*way, "--json").json["work_dir"] == str(work_dir)


@shows("remove", f"{SOURCES} --json --older-than --caches --all --dry-run --yes")
def test_remove(call, tiny_settings):
    source = write_tree(Path("source"), {"a.txt": "text"})
    changes = {"work_dir": "work", "language": "text", "corpus.whole_files": True}
    corpus = progsmith.build_corpus(source, tiny_settings.updated(changes))

    def kinds(*options):
        return {row["kind"] for row in call(*options, "--json").json["removed"]}

    first, second, third = ways_to_name(Path("work").absolute())
    assert kinds(*first, "--dry-run", "--all") == {"corpora", "caches"}
    assert kinds(*second, "--dry-run", "--caches") == {"caches"}
    assert kinds(*third, "--dry-run", "--older-than", 1) == set()
    assert warned_of(call(*first, "--dry-run", "--yes", "--all").stderr) == {"--yes"}
    assert "corpora" in kinds(*third, "--yes", "--older-than", 0)
    assert not corpus.path.exists()


@shows("report", f"{SOURCES} --out --json")
def test_report(call, work_dir):
    summary = call("my-samples", "--work-dir", work_dir, "--out", "mine.html", "--json").json
    assert Path(summary["path"]).samefile("mine.html")
    for way in ways_to_name(Path("empty").absolute()):
        assert "empty" in call.refusal(*way)


@shows(
    "vary",
    f"""{SOURCES} --count --out --model --name --stray --sound --runnable --temperature --seed
    --include-dir --define --device --language --workers --cluster --json""",
)
def test_vary(call, tiny_model, closed_address, pool_sizes):
    racy = "kernel void g(global int* a) { a[0] = get_global_id(0); }"
    write_tree(Path(), {"k.cl": f"{SCALING}\n{racy}", "headers/gain.h": "#define GAIN 3"})
    Path("c.toml").write_text("workers = 2\nsampling.fills = 1")
    start = ("k.cl", *PREPROCESSOR, "--config", "c.toml", "--workers", 1, "--work-dir", "work")

    def entry(*options):
        out = f"out{len(list(Path().glob('out*')))}"
        assert call(*start, "--count", 1, "--out", out, "--json", *options).json["emitted"] == 1
        return json.loads(Path(out, "manifest.jsonl").read_text())

    first = entry("--name", "f", "--runnable", "--stray", 0)
    assert (first["outcome"], first["original"]["name"]) == ("PASS", "f")
    assert (max(pool_sizes), Path("work/samples").is_dir()) == (1, True)
    other = entry("--name", "g", "--no-sound", "--seed", 1, "--temperature", 1)
    assert (other["original"]["name"], other["contract"]) == ("g", None)
    for options, said in [
        (("--sound", "--name", "g"), "g has no proof"),
        (("--model", tiny_model, "--language", "c"), "is a model of opencl, not c"),
        (("--device", "cuda:99"), "cuda:99"),
        (("--cluster", closed_address), closed_address),
        (("--set", "sampling.stray=2"), "sampling.stray"),
    ]:
        assert said in call.refusal(*start, "--count", 1, *options)


@shows("dashboard", f"{SOURCES} --port --json")
def test_dashboard(call, work_dir, closed_address, monkeypatch):
    pages, print_result = [], dashboard.print_result

    def visit_and_interrupt(report, summary, as_json):
        print_result(report, summary, as_json)
        pages.append(urlopen(summary["url"]).read().decode())
        raise KeyboardInterrupt

    monkeypatch.setattr(dashboard, "print_result", visit_and_interrupt)
    monkeypatch.setattr(
        sys, "setswitchinterval", lambda seconds: None
    )  # It would outlast the test.
    for way in ways_to_name(work_dir):
        assert call(*way, "--port", 0, "--json").json["work_dir"] == str(work_dir)
        assert "my-samples" in pages.pop()
    taken = closed_address.partition(":")[2]
    assert taken in call.refusal("--port", taken)


@shows("doctor", f"{SOURCES} --cluster --json")
def test_doctor(call, command, closed_address):
    Path("clang.toml").write_text('corpus.clang = "my-clang"')
    idle, arguments = idle_options(command)
    options = ["--config", "clang.toml", "--work-dir", "mine", "--set", f"cluster={closed_address}"]
    first = call(*options, *arguments, "--json")
    assert warned_of(first.stderr) == idle
    details = {check["name"]: check["detail"] for check in first.json["checks"]}
    assert "my-clang" in details["preprocessor"]
    assert "mine" in details["work dir"]
    assert closed_address in details["opencl"]
    assert closed_address in call("--cluster", closed_address).stdout


@pytest.fixture
def scaling(call):
    """A kernel that compiles only with both options of the preprocessor."""
    write_tree(Path(), {"k.cl": SCALING, "headers/gain.h": "#define GAIN 3"})
    return ["k.cl", *PREPROCESSOR]


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


@shows(
    "features", "--include-dir --define --llvm --optimise --helpers --json --workers --config --set"
)
def test_features(call, scaling, pool_sizes):
    write_tree(Path(), {"h.cl": "int one() { return 1; }" + kernel("one()")})
    [row] = table(call(*scaling, "--llvm", "--workers", 1).stdout)
    Path("headers.toml").write_text('corpus.include_dirs = ["headers"]')
    options = ["--config", "headers.toml", "--set", "corpus.defines=['BIAS=1']", "--json"]
    [plain] = call("k.cl", *options, "--optimise", 0, "--workers", 2).json["kernels"]
    assert plain["llvm:instructions"] > int(row["llvm:instructions"])
    assert pool_sizes == [1, 1, 2, 2]
    ended = call("h.cl", "--helpers", "--no-llvm", "-O", 2, "--workers", 1)
    assert [(row["kernel"], "llvm:instructions" in row) for row in table(ended.stdout)] == [
        ("one", False),
        ("fill", False),
    ]
    assert warned_of(ended.stderr) == {"--optimise"}


@pytest.fixture
def setups(monkeypatch):
    """What each task of the driver's workers is given."""
    made, making = [], Setup.__init__
    monkeypatch.setattr(Setup, "__init__", lambda *its: making(*its) or made.append(its[0]))
    return made


@pytest.fixture
def timing(scaling, setups, pool_sizes):
    """The options that `drive` and `dataset` share. Those that no table shows reach the workers."""
    Path("c.toml").write_text("workers = 1\nexecution.attempts = 5")
    options = """--size 256 --runs 2 --timeout 77 --seed 9 --workers 2 --work-dir work --json
        --out out.csv --config c.toml --set execution.tolerance=0.5"""
    yield [*scaling, *options.split()]
    _, execution, seed, folder, *_ = vars(setups[0]).values()
    assert (execution.runs, execution.timeout_seconds, seed) == (2, 77, 9)
    assert (execution.attempts, execution.tolerance) == (5, 0.5)
    assert folder.is_relative_to(Path("work").resolve())
    assert max(pool_sizes) == 2


TIMING = f"{SOURCES} --include-dir --define --size --runs --timeout --seed --workers --out --json"


@shows("drive", f"{TIMING} --device")
def test_drive(call, timing, setups):
    assert call(*timing, "--device", "cpu:basic").json["outcomes"] == {"PASS": 1}
    assert [row["global_size"] for row in table(Path("out.csv").read_text())] == ["256"] * 2
    assert {setup.device.threads for setup in setups} == {"basic"}


@shows("drive", "--describe --launch --list-devices --oclgrind")
def test_the_other_ways_to_drive(call, scaling, monkeypatch):
    Path("launch.json").write_text(json.dumps(LAUNCH))
    described = call(*scaling, "--describe", "--launch", "launch.json", "--runs", 2)
    assert (described.json["launch"], warned_of(described.stderr)) == (LAUNCH, {"--runs"})
    listed = call("k.cl", "--list-devices")
    assert (listed.stdout[:3], warned_of(listed.stderr)) == ("0  ", {"PATH"})
    monkeypatch.setenv("PATH", "")
    assert "oclgrind" in call.refusal(*scaling, "--oclgrind").lower()


@shows("dataset", f"{TIMING} --cpu --gpu")
def test_dataset(call, timing, setups):
    first, second = call(*timing, "--cpu", "cpu:2", "--gpu", "cpu:basic").json["devices"]
    [row] = table(Path("out.csv").read_text())
    assert (row["dataset"], row["device_cpu"], row["device_gpu"]) == ("256", first, second)
    assert [setup.device.threads for setup in setups[-2:]] == ["2", "basic"]


@shows("dataset", "--device --work-group --build-options --scalar --launch")
def test_the_other_choices_of_a_dataset(call, scaling):
    Path("n.cl").write_text("kernel void g(global int* a, int n) { a[get_global_id(0) * n] *= 2; }")
    Path("launch.json").write_text(json.dumps(LAUNCH))
    options = """--device cpu:basic --work-group 2 --work-group 6 --size 256 -o out --workers 1
        --build-options -w --build-options -cl-opt-disable --scalar n=3 --launch launch.json"""
    ended = call(*scaling, "n.cl", *options.split())
    assert "cannot be cut into groups of 6" in ended.stdout
    assert "no kernel that ran has a scalar parameter named n" in ended.stderr
    [row] = table(Path("out").read_text())
    assert (row["dataset"], row["options_cl_opt_disable_wg6"]) == ("6", "'-cl-opt-disable")
    assert "write NAME=NUMBER" in call.refusal("n.cl", "--scalar", "n", "-o", "out")
    assert "not both" in call.refusal("n.cl", "--device", 0, "--gpu", 1, "-o", "out")


@shows(
    "export",
    f"{SOURCES} --include-dir --define --size --device --seed --scalar --launch --workers "
    "--out --as --json",
)
def test_export_of_programs(call, scaling, setups, pool_sizes):
    Path("n.cl").write_text("kernel void g(global int* a, int n) { a[get_global_id(0) * n] *= 2; }")
    Path("launch.json").write_text(json.dumps(LAUNCH))
    Path("c.toml").write_text("execution.attempts = 5")
    options = """--as OpenCL --out mine --size 512 --device cpu:basic --seed 9 --scalar n=3 --json
        --launch launch.json --workers 1 --work-dir work --config c.toml
        --set execution.tolerance=0"""
    assert call(*scaling, "n.cl", *options.split()).json["exported"] == 2
    given, derived = (Path("mine", name, "host.c").read_text() for name in "kn")
    assert "range = {1, {6, 1, 1}, {3, 1, 1}}" in given
    assert all(part in derived for part in ("{1534}", "{3, 3}", "{512, 1, 1}", "9u", "1e-06"))
    assert (setups[0].device.threads, setups[0].settings.attempts) == ("basic", 5)
    assert (set(pool_sizes), Path("work/cache").is_dir()) == ({1}, True)
    Path("twice.c").write_text("int twice(int n) { return 2 * n; }")
    assert warned_of(call("twice.c", "--as", "c", "-o", "c", "--size", 1).stderr) == {"--size"}
    assert {file.name for file in Path("c").iterdir()} == {"Makefile", "twice.c"}
    assert "are opencl, cuda, c" in call.refusal("n.cl", "--as", "hip", "--out", "mine")


@shows(
    "evaluate augmentation",
    f"{TIMING} --mined --model --count --seeds --device --work-group --cpu --gpu --build-options",
)
def test_evaluate_augmentation(call, timing):
    """The two benchmarks are too odd for the model to know, and the third is everywhere."""
    odd = SCALING.replace("BIAS;", "BIAS ^ (a[get_global_id(0)] & 5) << 2 | ~a[get_global_id(0)];")
    usual = """kernel void add(global const float* a, global const float* b, global float* c,
        int n) { int i = get_global_id(0); if (i >= n) return; c[i] = a[i] + b[i]; }"""
    write_tree(Path("suites"), {"a/1.cl": odd, "b/2.cl": odd.replace("^", "-"), "b/3.cl": usual})
    mined = "kernel void m(global float* a) { a[get_global_id(0)] = sin(a[get_global_id(0)]); }"
    write_tree(Path("mined"), {"own.cl": mined, "copy.cl": odd})
    options = ["suites", *timing[1:], "--mined", "mined", "--count", 1, "--seeds", 2]
    choices = [
        "--device",
        "cpu:basic",
        "--work-group",
        4,
        "--work-group",
        8,
        "--build-options",
        "-w",
    ]
    report = call(*options, *choices, "--set", "sampling.batch_size=16").json
    assert (report["suites"], report["seen"], report["seeds"]) == (
        ["a", "b"],
        ["3.cl-add"],
        [9, 10],
    )
    assert (report["choices"], report["candidates"]["mined"]) == (["wg4", "wg8"], 1)
    assert len(report["trainings"]) == 4
    assert {row["options_wg4"] for row in table(Path("out.csv/steered.csv").read_text())} == {"'-w"}
    assert "absent" in call.refusal(*options, "--model", "absent")
    assert "not both" in call.refusal(*options, *choices, "--cpu", 0, "--gpu", 1)


@shows(
    "features, drive, dataset, sweep, corpus preprocess, evaluate samples, evaluate augmentation",
    "--cluster",
)
def test_a_cluster_is_joined(call, command, scaling, closed_address):
    write_tree(Path("suites"), {"a/k.cl": SCALING, "b/k.cl": SCALING})
    arguments = {
        "dataset": ["k.cl", "-o", "out"],
        "evaluate augmentation": ["suites", "--mined", "k.cl", "-o", "out"],
        "sweep": [write_sweep(Path(), "k.cl", {"model.width": [16]})],
        "corpus preprocess": [".", "-o", "out", "--preprocessors", STRIP],
        "evaluate samples": [".", "--against", "k.cl"],
    }.get(command, ["k.cl"])
    assert closed_address in call.refusal(*arguments, "--cluster", closed_address)


STRIP = "deeplearning.clgen.preprocessors.common:StripTrailingWhitespace"


@shows("corpus preprocess", f"{SOURCES} --out --preprocessors --workers --json")
def test_preprocess(call, pool_sizes):
    write_tree(Path("source"), dict.fromkeys(["a.cl", "b.cl", "c.h"], "one  \ntwo"))
    Path("c.toml").write_text('workers = 1\ncorpus.exclude = ["b.cl"]')
    options = ["--config", "c.toml", "--set", "corpus.include=['*.cl']", "--work-dir", "work"]
    ended = call(
        "source", "--out", "out", "--preprocessors", STRIP, *options, "--workers", 2, "--json"
    )
    assert (ended.json, Path("out/a.cl").read_text()) == ({"files": 1}, "one\ntwo")
    assert (pool_sizes, Path("work/corpora").is_dir()) == ([2], True)


@shows("corpus export", f"{SOURCES} --out --suffix --archive --language --json")
def test_export(call):
    write_tree(Path("source"), {name: name for name in ("a.cl", "b.cl", "c.h")})
    Path("c.toml").write_text('corpus.exclude = ["b.cl"]')
    options = ["--config", "c.toml", "--set", "corpus.include=['*.cl']", "--work-dir", "work"]
    assert call("source", "--out", "out", "--suffix", ".x", *options, "--json").json["files"] == 1
    assert [path.read_text() for path in Path("out").glob("*.x")] == ["a.cl"]
    call("source", "--out", "packs", "--archive", 2)
    assert len(list(Path("packs").glob("*.tar.bz2"))) == 2
    [built] = Path("work").glob("corpora/*/")
    assert "is a corpus of opencl, not c" in call.refusal(built, "-o", "out", "--language", "c")


@shows("config convert", "--json")
def test_convert(call, tmp_path):
    config = write_config(tmp_path)
    assert call(config, "--json").json["training"] == tomllib.loads(call(config).stdout)["training"]


@shows(
    "evaluate mapping",
    "--benchmarks --synthetic --suite --seed --seeds --json --hold-out --predictor --feature --out",
)
def test_evaluate(call):
    header = "benchmark,comp,rational,mem,localmem,coalesced,atomic,transfer,wgsize,"
    for name, programs in [("real.csv", ["a1", "a2", "b1"]), ("made.csv", ["c1"])]:
        rows = [f"{program}-k,1,0,1,0,0,0,0,1,1,2" for program in programs]
        Path(name).write_text("\n".join([f"{header}runtime_cpu,runtime_gpu", *rows]))
    tables = ["--benchmarks", "real.csv", "--synthetic", "made.csv"]
    summary = call(*tables, "--suite", "a", "--seed", 7, "--seeds", 2, "--json").json
    assert (summary["programs"], summary["synthetic_rows"]) == (["a1", "a2"], 1)
    assert [score["seed"] for score in summary["with_synthetic"]] == [7, 8]
    assert "Gain" in call(*tables, "--predictor", "forest", "--seeds", 1, "--out", "out").stdout
    assert [row["prediction_with_synthetic"] for row in table(Path("out").read_text())] == [
        "CPU"
    ] * 3
    assert "must be" in call.refusal(*tables, "--predictor", "oracle")
    assert "no column named size" in call.refusal(*tables, "--feature", "size")
    assert "has one suite" in call.refusal(*tables, "--hold-out", "suite")


@shows("evaluate samples", f"{SOURCES} --against --auc-only --language --workers --seed --json")
def test_evaluate_samples(call, pool_sizes):
    folders = [write_sentences(Path(name), 30, seed) for seed, name in enumerate("abc")]
    Path("c.toml").write_text('corpus.exclude = ["0.txt"]')
    options = ["--config", "c.toml", "--set", "corpus.whole_files=true", "--work-dir", "work"]
    options += ["--language", "text", "--workers", 2, "--auc-only", "--json"]
    first, second = (
        call(folders[0], "--against", *folders[1:], *options, "--seed", seed) for seed in (1, 2)
    )
    assert (first.json["humans"]["programs"], first.json["nearness"]) == (58, {})
    assert first.json["human_auc"] != second.json["human_auc"]
    assert f"AUC {first.json['auc']:.2f} (" in " ".join(first.stderr.split())
    assert (set(pool_sizes), Path("work/corpora").is_dir()) == ({2}, True)


@shows("evaluate samples", "--include-dir --define --include --exclude --licence --suffix --check")
def test_evaluate_samples_mines_its_sources_as_corpus_build_does(call, scaling):
    made = write_tree(Path("made"), {"1.txt": kernel(1)})
    start = (made, "--workers", 1, "--set", "corpus.repair=false", "--against")
    assert "too few samples: 1" in call.refusal(*start, *scaling)
    assert "no valid opencl program" in call.refusal(*start, "k.cl")
    for choice in [("--include", "*.c"), ("--exclude", "*.txt")]:
        assert "leave nothing" in call.refusal(*start, made, *choice)
    assert "licence" in call.refusal(*start, made, "--licence", "MIT")
    checked = ("--suffix", ".txt", "--check", "test ! -s {file}")
    assert "no valid text.txt program" in call.refusal(made, "--against", made, *checked)


@shows(
    "history",
    """--path --regex --paths-from --exclude --always --with-includes --with-notices --move --extra
    --follow-renames --ref --branch --dry-run --json""",
)
def test_history(call):
    names = "by-regex listed always header.h README other lib/unwanted".split()
    files = {name: name.encode() for name in names}
    code = b'#include "../header.h"\n'
    snapshots = [{"former.c": code}, files | {"lib/a.c": code}, {"lib/later.c": b"later"}]
    git_histories.create(Path("source"), git_histories.line(*snapshots))
    write_tree(Path(), {"list": "listed", "added": "added"})
    options = """source out --path lib --regex ^by- --paths-from list --exclude lib/unwanted --json
        --always always --with-includes --with-notices --follow-renames --move lib=src
        --extra added --ref main~ --branch mine""".split()
    assert call(*options, "--dry-run").json["commits"] == 3
    assert not Path("out").exists()
    call(*options)
    assert git_histories.listing("out", "mine~2").keys() == {"former.c"}
    assert git_histories.listing("out", "mine").keys() == {*names[:5], "src/a.c", "added"}


@shows("sweep", "--out --json --seed --device --work-dir --language --workers --set")
def test_sweep(call, pool_sizes):
    source = write_tree(Path("source").absolute(), {"a.txt": "to be or not to be " * 20})
    file = write_sweep(Path(), source, {"model.width": [16]})
    options = ["--language", "text", "--seed", 5, "--workers", 2, "--work-dir", "work", "--json"]
    changes = ["--set", "model.architecture=gru", "--set", "model.width=32"]
    ended = call(file, "--out", "best", *options, *changes)
    assert ended.json
    assert warned_of(ended.stderr) == {"--set model.width"}
    call.effective.add("--set")
    model = progsmith.Model.load("best")
    assert (model.language, model.network.spec.architecture) == ("text", "gru")
    assert tomllib.loads(Path("best/settings.toml").read_text())["seed"] == 5
    assert (pool_sizes[0], Path("work/sweeps").is_dir()) == (2, True)
    assert "cuda:99" in call.refusal(file, "--language", "text", "--device", "cuda:99")


FUZZING = "--language --minutes --out --testbeds --only --programs --seed --workers --json"


@shows("fuzz", f"{FUZZING} {SOURCES}")
def test_fuzz(call, pool_sizes):
    kept = Path("kept").absolute()
    testbeds = write_testbeds(Path.cwd(), "{source}", keeping=f'cp "$1" {kept}')
    given = ["--language", "c", "--minutes", 1e-6, "--testbeds", testbeds, "--only", "keeping"]
    given += ["--programs", write_programs(Path("programs"), FUNCTIONS[:1]), "--workers", 3]
    tests = set()
    for seed, way in enumerate(ways_to_name("work")):
        summary = call(*given, *way, "--out", seed, "--seed", seed, "--json").json
        assert (summary["tests"], summary["findings"], list(summary["testbeds"])) == (
            1,
            0,
            ["keeping"],
        )
        assert summary["seconds"] > 0
        tests.add(kept.read_text())
    assert len(tests) == len(list(Path("work/campaigns").iterdir())) == 3
    assert pool_sizes == [3] * 3


@shows("fuzz", "--list-testbeds --model --timeout --device --cluster")
def test_the_other_ways_to_fuzz(call, tiny_model, closed_address):
    in_c = ("--language", "c", "--only", "gcc -O0")
    listed = call(*in_c, "--list-testbeds", "--minutes", 1)
    assert (listed.stdout.split("\n")[0], warned_of(listed.stderr)) == ("gcc -O0", {"--minutes"})
    assert "the model writes opencl" in call.refusal(*in_c, "--model", tiny_model)
    assert "timeout" in call.refusal(*in_c, "--timeout", 0)
    assert "cuda:99" in call.refusal(*in_c, "--device", "cuda:99")
    assert closed_address in call.refusal(*in_c, "--cluster", closed_address)
