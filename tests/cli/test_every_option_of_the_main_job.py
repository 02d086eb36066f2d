"""Each option of `run` and of its three steps has an effect, or gets a warning."""

import json
from pathlib import Path

import pytest
from corpus_sources import kernel, write_tree
from option_effects import (  # noqa: F401 - fixtures
    MAIN_JOB,
    call,
    closed_address,
    options_of,
    pool_sizes,
    shown_in,
    shows,
    warned_of,
)

import progsmith
from progsmith.dashboard import write_report
from progsmith.sampling.batch import Batch
from progsmith.syntax.lexer import lex

# ruff: noqa: F811

MINERS, TRAINERS, SAMPLERS = "run, train, corpus build", "run, train", "run, sample"
ALL = ", ".join(MAIN_JOB)
BRIEF = """
    device = "cpu"
    workers = 1
    model = { layers = 1, width = 16, context = 32 }
    metrics.previews = 0
    training.epochs = 1
    tokens.kind = "char"
    sampling = { guided = false, require_compile = false, max_tokens = 16 }
    corpus.repair = false
"""
RAW = ("--set", "sampling.require_compile=false", "--unguided", "--max-tokens", 60)


def test_no_option_lacks_a_test():
    assert shown_in(globals()) == {command: options_of(command) for command in MAIN_JOB}


@pytest.fixture
def briefly(call, tmp_path_factory):
    """Learns as little as it can. Of its work directory, only the compiler's cache is shared."""
    (cache := tmp_path_factory.getbasetemp() / "options-cache").mkdir(exist_ok=True)
    Path("work").mkdir()
    Path("work/cache").symlink_to(cache)
    Path("brief.toml").write_text(BRIEF)
    outputs = {"run": ["--count", 1, "--out", "out"], "train": ["--out", "model"]}

    def briefly(*arguments, **ending):
        given = ["--config", "brief.toml", "--work-dir", "work", *outputs.get(call.command, [])]
        return call(*given, *arguments, **ending)

    return briefly


@pytest.fixture
def sampler(call, small_corpus, tiny_model, tiny):
    """Samples the tiny model, which `run` finds trained. Gives the manifest, with the texts."""
    subject = small_corpus if call.command == "run" else tiny_model

    def sampler(*arguments, fails=False):
        out = Path(f"out{len(list(Path().glob('out*')))}")
        ended = call(subject, *tiny, "--count", 2, "--out", out, *arguments, fails=fails)
        if fails:
            return ended.error
        entries = map(json.loads, (out / "manifest.jsonl").read_text().splitlines())
        return [entry | {"text": (out / entry["file"]).read_text()} for entry in entries]

    return sampler


def mined():
    [folder] = Path("work").glob("corpora/*/")
    return {program.file: program.text for program in progsmith.Corpus.open(folder).programs()}


@shows(
    MINERS,
    """--include --exclude --licence --include-dir --define
    --config --set --work-dir --workers --json""",
)
def test_mining(briefly, pool_sizes):
    free = "// SPDX-License-Identifier: MIT\n"
    files = {
        "headers/bias.h": free + "#define BIAS 9",
        "source/lib/wanted.cl": free + '#include "bias.h"\n' + kernel("GAIN * BIAS"),
        "source/lib/twin.cl": free + kernel("7 * 9"),
        "source/lib/mendable.cl": free + kernel("UNDEFINED"),
        "source/lib/old.cl": free + kernel(2),
        "source/lib/viral.cl": "// SPDX-License-Identifier: GPL-2.0-only\n" + kernel(3),
        "source/elsewhere.cl": free + kernel(4),
    }
    write_tree(Path(), files)
    choice = ["--include", "lib", "--exclude", "old.cl", "--licence", "MIT"]
    preprocessor = ["--include-dir", "headers", "--define", "GAIN=7"]
    general = ["--set", "corpus.keep_duplicates=true", "--workers", 2, "--json"]
    assert briefly("source", *choice, *preprocessor, *general).json
    assert mined().keys() == {"lib/wanted.cl", "lib/twin.cl"}
    assert "7 * 9" in mined()["lib/wanted.cl"]
    assert pool_sizes[0] == 2


@shows(MINERS, "--suffix --check --language")
def test_other_languages(briefly):
    texts = {"good.txt": "good day " * 20, "bad.txt": "bad day " * 20, "good.md": "good " * 20}
    source = write_tree(Path("source"), texts)
    briefly(source, "--suffix", ".txt", "--check", "grep -v bad {file}")
    assert mined().keys() == {"good.txt"}
    assert "no valid c program" in briefly(source, "--language", "c", fails=True).error


@shows("corpus build", "--out --export")
def test_copies_of_a_corpus(briefly):
    briefly(write_tree(Path("source"), {"a.cl": kernel(1)}), "--out", "copy", "--export", "files")
    assert progsmith.Corpus.open("copy").summary.programs == 1
    assert [path.read_text() for path in Path("files").iterdir()] == [mined()["a.cl"]]


@shows(TRAINERS, "--epochs --architecture --size --tokens --seed --device")
def test_training(briefly):
    source = write_tree(Path("source"), {"a.txt": "to be or not to be " * 20})
    as_text = 'language = "text"\ncorpus.whole_files = true'
    Path("brief.toml").write_text(as_text + BRIEF.replace("width = 16, ", ""))
    options = ["--epochs", 2, "--architecture", "gru", "--size", "tiny", "--tokens", "subword"]
    for seed in (1, 2):
        briefly(source, *options, "--seed", seed, "--out", f"out{seed}")
    folders = [*Path().glob("out?/model.json"), *Path().glob("work/training/*/model/model.json")]
    first, second = (progsmith.Model.load(path.parent) for path in folders)
    spec = first.network.spec
    assert (first.training["epochs"], first.vocabulary.kind) == (2, "subword")
    assert (spec.architecture, spec.width) == ("gru", progsmith.models.spec.PRESETS["tiny"].width)
    assert first.digest != second.digest
    assert "cuda:99" in briefly(source, "--device", "cuda:99", fails=True).error


@shows(TRAINERS, "--start-from --from-scratch --validate-on")
def test_starting_and_validating(briefly):
    write_tree(Path(), {"a.txt": "to be " * 40, "b.txt": "or not " * 40, "c.txt": "that is " * 9})
    Path("brief.toml").write_text('language = "text"\ncorpus.whole_files = true' + BRIEF)
    progsmith.train("a.txt", "first", settings=progsmith.Settings.load("brief.toml"))
    tuned = briefly("b.txt", "--start-from", "first", "--validate-on", "c.txt")
    assert "Fine-tuning the model in" in tuned.stderr
    assert json.loads(next(Path("work").glob("training/*/run.json")).read_text())["held_out"]
    Path("brief.toml").write_text(
        'training.start_from = "first"\n' + Path("brief.toml").read_text()
    )
    assert "Training from scratch" in briefly("b.txt", "--from-scratch", "-o", "new").stderr


@shows("run, train, sample", "--base")
def test_a_base_model_is_looked_for(call):
    wanted = ["--out", "model"] if call.command == "train" else ["--count", 1]
    assert "absent is not a folder" in call.refusal("kernels", "--base", "./absent", *wanted)


@shows(SAMPLERS, "--server")
def test_a_server_is_asked(call, closed_address):
    asking = ["--server", closed_address, "--set", "server.retries=0", "--count", 1]
    assert f"cannot reach http://{closed_address}/v1" in call.refusal("kernels", *asking)


@shows("train", "--out")
def test_the_model_is_saved(briefly):
    source = write_tree(Path("source"), {"a.txt": "to be " * 40})
    briefly(source, "--language", "text", "--set", "corpus.whole_files=true")
    assert progsmith.Model.load("model").language == "text"


@shows(SAMPLERS, "--count --out --prompt --min-tokens --max-tokens --batch-size --like --guided")
def test_shaping_samples(sampler, monkeypatch):
    slots, opening = [], Batch.__enter__
    monkeypatch.setattr(Batch, "__enter__", lambda b: slots.append(b.slots) or opening(b))
    Path("like.csv").write_text("kernel,comp,rational,mem,localmem,coalesced,atomic\nk,2,0,2,0,1,0")
    options = ["--prompt", "kernel void mine(", "--like", "like.csv", "--batch-size", 3]
    sizes = ["--min-tokens", 25, "--max-tokens", 39]  # The file's least is 40.
    entries = sampler(*options, *sizes, "--set", "sampling.guided=false", "--guided")
    assert len(entries) == 2
    for entry in entries:
        assert lex(entry["text"])[:3] == ["kernel", "void", "mine"]
        assert (entry["target"], 25 <= entry["tokens"] <= 39) == ("k", True)
    assert slots == [3]


@shows(SAMPLERS, "--with --without")
def test_asking_for_traits(sampler):
    for entry in sampler("--with", "Loops", "--with", "branch", "--without", "2d,vector"):
        assert {"for", "while"} & {*lex(entry["text"])} and "_id(1)" not in entry["text"]
    assert "without loop" in sampler("--with", "nested-loop", "--without", "loop", fails=True)


@shows(SAMPLERS, "--sound")
def test_proving_samples(sampler):
    assert all(entry["contract"] for entry in sampler("--sound"))
    assert not any(e["contract"] for e in sampler("--set", "sampling.sound=true", "--no-sound"))


@shows(SAMPLERS, "--temperature --top-k --top-p --guidance")
def test_drawing(sampler):
    def texts(*options):
        return tuple(entry["text"] for entry in sampler(*RAW, *options))

    changes = [(), ("--temperature", 3), ("--top-k", 2), ("--top-p", 0.3)]
    assert len({texts(*change) for change in changes}) == len(changes)
    assert sampler(*RAW[:2], "--guidance", "none", *RAW[3:]) == sampler(*RAW)


@pytest.fixture(scope="module")
def text_model(tiny_settings, tmp_path_factory):
    """Its source, and its folder."""
    source = write_tree(tmp_path_factory.mktemp("text"), {"a.txt": "to be " * 40})
    changes = {"language": "text", "tokens.kind": "char", "training.epochs": 1}
    progsmith.train(source, folder := source / "model", settings=tiny_settings.updated(changes))
    return source / "a.txt", folder


@shows(SAMPLERS, "--runnable")
def test_running_samples_takes_a_driver(call, command, text_model):
    subject = text_model[command == "sample"]
    options = ["--language", "text", "--workers", 1, "-n", 1, "-o", "out", "--runnable"]
    assert "only OpenCL can be run" in call.refusal(subject, *options)


@shows("sample", "--seed --device --language --config --set --work-dir --json")
def test_the_general_options_of_sample(call, sampler, tiny_model):
    assert sampler(*RAW, "--seed", 1) != sampler(*RAW)
    assert "cuda:99" in sampler("--device", "cuda:99", fails=True)
    assert "is a model of opencl, not c" in sampler("--language", "c", fails=True)
    Path("cut.toml").write_text("sampling.stop_length = 9")
    options = ["--config", "cut.toml", "--work-dir", "work", "--json", *RAW[:3]]
    summary = call(tiny_model, "--count", 1, "--out", "cut", *options).json
    assert summary["tokens_generated"] <= 9
    assert summary["first_try_compile_rate"] is None
    assert len(list(Path("work/samples").iterdir())) == 1


@pytest.mark.parametrize("command", ["sample"])
def test_sampling_needs_neither_a_model_nor_a_folder(call, tiny_is_ready_made, tiny_model):
    Path("samples-2").write_text("mine")
    first, second = (call("--count", 1, "--work-dir", "work", *RAW) for _ in range(2))
    assert "1 program is in samples," in first.stdout
    assert "1 program is in samples-3," in second.stdout
    assert call(tiny_model, "-n", 1, "-o", "samples", "--json", *RAW).json["resumed"] == 1
    refusal = call.refusal("--count", 1, "--language", "java")
    assert "no ready-made model of java, only of opencl" in refusal
    assert "never compile" in call.refusal("--count", 1, "--prompt", "kernel ) (")
    assert {path.name for path in Path().iterdir()} == {"samples", "samples-2", "samples-3", "work"}
    report = write_report("work", "report.html")
    assert (report.run, report.corpus, report.samples) == (None, None, 1)


@shows("sample", "--check --suffix --workers")
def test_checking_samples(call, text_model, pool_sizes):
    options = ["--check", "false", "--suffix", ".md", "--set", "workers=1", "--workers", 2]
    call(text_model[1], "--count", 1, "--out", "out", "--unguided", "--max-tokens", 16, *options)
    entry = json.loads(Path("out/manifest.jsonl").read_text())
    assert (entry["file"], entry["compiles"], pool_sizes[-1]) == ("000001.md", False, 2)


@shows(ALL, "--cluster")
def test_a_cluster_is_joined(call, tiny_model, closed_address):
    source = write_tree(Path("source"), {"a.cl": kernel(77)})
    subject = tiny_model if call.command == "sample" else source
    count = ["--count", 1] * (call.command in SAMPLERS)
    assert closed_address in call.refusal(subject, *count, "-o", "out", "--cluster", closed_address)


@pytest.mark.parametrize(
    ("command", "options", "unused"),
    [
        ("corpus build", "--set training.epochs=2 --seed 1", "--set training.epochs, --seed"),
        ("corpus build", "--language java -D X -I . --exclude x", "--define, --include-dir"),
        ("corpus build", "--language c --check true", "--check"),
        ("corpus build", "--set corpus.whole_files=true -D X", "--define"),
        ("corpus build", "--set corpus.sources=['x']", "--set corpus.sources"),
        ("corpus build", "--workers 1 --workers 2", "the first --workers"),
        ("corpus build", "--set workers=1 --workers 2", "--set workers"),
        ("corpus build", "--config training.toml", "--config"),
        ("train", "--set training.rho=0.5 --set training.betas=[0,0]", "--set training.rho"),
        ("train", "--set tokens={subwords=9,condense=true}", "--set tokens.subwords"),
        ("train", "--set sampling.top_k=2 --set sampling.temperature=1", "--set sampling.top_k"),
        ("run", "--unguided --min-tokens 9 --max-tokens 99", "--min-tokens"),
        ("run", "--top-k 1 --temperature 2", "--temperature"),
        ("run", "--set execution.oclgrind=true", "--set execution.oclgrind"),
        ("run", "--set pretrained_model=m --epochs 2 --top-k 2", "--epochs"),
        ("run", "--config training.toml --set sampling.like_attempts=2 --like x", ""),
    ],
)
def test_combinations_that_get_a_warning(call, options, unused):
    Path("training.toml").write_text("training.rho = 0.5")
    required = {"run": ["-n", 1, "-o", "out"], "train": ["-o", "out"]}.get(call.command, [])
    ended = call("absent", *required, *options.split(), fails=True)
    assert warned_of(ended.stderr) == set(filter(None, unused.split(", ")))


@pytest.mark.parametrize("command", ["train"])
def test_a_built_corpus_is_not_mined_again(call, small_corpus, tiny_settings, tiny):
    corpus = progsmith.build_corpus(small_corpus, tiny_settings).path
    ended = call(
        corpus, *tiny, "-o", "out", "-D", "X", "--exclude", "*", "--device", "cuda:99", fails=True
    )
    assert "--define, --exclude have no effect: the corpus is already built" in ended.stderr


@pytest.mark.parametrize("command", ["sample"])
def test_a_compiled_language_keeps_its_suffix(call, tiny_model):
    ended = call(tiny_model, "-n", 1, "-o", "out", "--suffix", ".txt", *RAW)
    assert warned_of(ended.stderr) == {"--suffix"}
    assert Path("out/000001.cl").is_file()
