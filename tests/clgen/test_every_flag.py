"""Each flag of `clgen` has an effect, or gets a warning."""

import json
import logging

import pytest
from option_effects import closed_address  # noqa: F401 - a fixture

from progsmith.clgen.flags import IGNORED, flag_table, parse_flags
from progsmith.errors import SettingsError

# ruff: noqa: F811

STEPS, PREVIEWS = "clgen_tf_backend_tensorboard_summary_step_count", "clgen_per_epoch_test_samples"
TESTED = set()


def shows(flags):
    TESTED.update(flags.split())
    return lambda test: test


def unused(caplog):
    subjects = (text.partition(" ha")[0] for text in caplog.messages if " no effect: " in text)
    return {flag.removeprefix("--") for subject in subjects for flag in subject.split(", ")}


def test_no_flag_lacks_a_test():
    assert TESTED | IGNORED.keys() == flag_table(parse_flags([])).keys()


@shows("help version dump_flags dump_flags_to_json config clgen_debug")
def test_about_the_command(clgen):
    assert clgen("--help").startswith("Usage: clgen")
    assert clgen("--version").startswith("clgen (progsmith ")
    assert "--seed=4" in clgen("--dump_flags", "--seed=4").split()
    assert json.loads(clgen("--dump_flags_to_json", "--seed=4"))["seed"] == 4
    with pytest.raises(SettingsError, match=r"other\.pbtxt"):
        clgen("--config=other.pbtxt", "--clgen_debug")


@shows("print_cache_path clgen_local_path_prefix guided stop_after verbosity clgen_profiling")
def test_before_training(clgen, caplog, tmp_path):
    path = clgen("--print_cache_path=sampler")
    assert clgen("--print_cache_path=sampler", "--guided") != path
    rooted = ("$PWD/corpus", "/corpus")
    prefix = f"--clgen_local_path_prefix={tmp_path}"
    assert clgen("--print_cache_path=sampler", prefix, changed=rooted) == path
    caplog.clear()
    clgen("--stop_after=corpus", "--clgen_profiling", "--verbosity=-1")
    assert all(record.levelno >= logging.WARNING for record in caplog.records)
    clgen("--stop_after=corpus", "--clgen_profiling")
    assert "Preparing the model took" in caplog.text
    assert not (tmp_path / "cache" / "training").exists()


@shows(f"export_model {STEPS} {PREVIEWS}")
@shows("min_samples seed print_samples cache_samples sample_text_dir")
def test_training_and_sampling(clgen, caplog, tmp_path):
    assert clgen("--export_model", tmp_path / "model", f"--{STEPS}=1", f"--{PREVIEWS}=2") == ""
    steps = json.loads((tmp_path / "model" / "model.json").read_text())["training"]["steps"]
    metrics = (clgen.cache_path("model") / "metrics.tsv").read_text()
    records = [line.split("\t") for line in metrics.splitlines()]
    assert {int(r[1]) for r in records if r[0] == "train"} == set(range(1, steps + 1))
    assert ("preview/1" in metrics, "preview/2" in metrics) == (True, False)
    caplog.clear()

    texts = clgen.samples("--seed=1", "--min_samples=5")
    assert len(texts) == 8
    assert clgen.samples("--seed=2") != texts[:4]
    flags = ["--noprint_samples", "--cache_samples", "--sample_text_dir", tmp_path / "texts"]
    assert clgen("--seed=1", "--min_samples=5", *flags) == ""
    assert {path.read_text() for path in (tmp_path / "texts").iterdir()} == set(texts)
    assert unused(caplog) == set()
    assert len(list(clgen.cache_path("sampler").iterdir())) == len(set(texts))


@shows("clgen_dashboard_port clgen_dashboard_only")
def test_the_dashboard_takes_its_port(clgen, closed_address):
    port = closed_address.partition(":")[2]
    clgen(f"--clgen_dashboard_port={port}", status=1)
    assert port in clgen.stderr
    absent = ("$PWD/corpus", "$PWD/absent")  # The dashboard alone needs no corpus.
    clgen(f"--clgen_dashboard_port={port}", "--clgen_dashboard_only", changed=absent, status=1)
    assert port in clgen.stderr.partition("error: ")[2]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([f"--{name}=1" for name in IGNORED], set(IGNORED)),
        (
            ["--min_samples=1", "--export_model=m", "--clgen_profiling"],
            {"min_samples", "export_model"},
        ),
    ],
)
def test_flags_without_effect(clgen, caplog, flags, expected):
    clgen("--stop_after=corpus", *flags)
    assert unused(caplog) == expected | {PREVIEWS}  # which the fixture gives
