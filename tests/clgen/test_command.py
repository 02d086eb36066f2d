import hashlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from clgen_configs import CONFIG, FILES, MODEL, write_config
from cli_process import progsmith, summary_of
from google.protobuf import text_format

from progsmith.clgen.flags import parse_flags
from progsmith.clgen.schema import new_message
from progsmith.cli import migration
from progsmith.errors import SettingsError

PREFIX = "deeplearning.clgen.preprocessors."


def test_the_installed_command_samples_whole_batches_and_progsmith_shares_its_model(tmp_path):
    config = write_config(tmp_path)
    command = [Path(sys.executable).with_name("clgen"), "--config", config, "--min_samples", "5"]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ended.stdout.count("=== CLGEN SAMPLE ===\n\nkernel void A(") == 8
    ended = progsmith("run", "--config", config, "-n", 3, "-o", tmp_path / "out", "--json")
    assert summary_of(ended)["emitted"] == 3
    assert len(list((tmp_path / "cache" / "training").iterdir())) == 1


def test_abseils_spellings(tmp_path):
    (tmp_path / "flags").write_text("--min_samples=3\n# a comment\n--nocache_samples\n")
    flags = parse_flags(
        ["--print_samples=false", "-v", "1", f"--flagfile={tmp_path}/flags", "--guided"]
    )
    assert (flags.print_samples, flags.min_samples, flags.guided) == (False, 3, True)
    for wrong in ("--stop_after=sampling", "--print_cache_path=x", "--min_sample=1", "stray"):
        with pytest.raises(SettingsError, match="clgen --help"):
            parse_flags([wrong])


def test_flags_about_the_command_itself(clgen):
    assert "--[no]print_samples" in clgen("--helpfull")
    assert json.loads(clgen("--dump_flags_to_json", "--min_samples=7"))["min_samples"] == 7
    assert "--nocache_samples" in clgen("--dump_flags")
    assert clgen("--config=missing.pbtxt", status=1) == ""
    assert "missing.pbtxt: No such file" in clgen.stderr
    with pytest.raises(SettingsError):
        clgen("--config=missing.pbtxt", "--clgen_debug")


def test_cache_paths_are_known_before_anything_is_built(clgen, tmp_path):
    corpus, model, sampler = map(clgen.cache_path, ("corpus", "model", "sampler"))
    assert not (tmp_path / "cache" / "corpora").exists()
    assert re.fullmatch(rf"{tmp_path}/cache/model/[\da-f]{{40}}", str(model))
    assert clgen.cache_path("model", ("num_epochs: 2", "num_epochs: 9")) == model
    assert clgen.cache_path("model", ("num_layers: 1", "num_layers: 2")) != model
    assert clgen.cache_path("sampler", ("batch_size: 4\n  seq", "batch_size: 5\n  seq")) != sampler

    assert clgen("--stop_after=corpus") == ""
    assert (corpus / "tokens.h5").is_file()
    assert not model.exists()

    flags = ("--cache_samples", "--sample_text_dir", tmp_path / "new" / "texts")
    texts = {hashlib.sha256(text.encode()).hexdigest(): text for text in clgen.samples(*flags)}
    assert {path.stem: path.read_text() for path in (tmp_path / "new/texts").iterdir()} == texts
    for digest, text in texts.items():
        sample = text_format.Parse((sampler / f"{digest}.pbtxt").read_text(), new_message("Sample"))
        assert (sample.text, sample.num_tokens) == (text, len(text))
    assert sorted(path.name for path in (model / "logs").iterdir()) == [
        "epoch_001_telemetry.pbtxt",
        "epoch_002_telemetry.pbtxt",
    ]


def test_a_second_run_only_samples_and_gives_other_samples(clgen):
    first = clgen.samples()
    checkpoints = clgen.cache_path("model") / "checkpoints"
    stored = {path: path.stat().st_mtime_ns for path in checkpoints.rglob("*")}
    assert clgen.samples() != first
    assert {path: path.stat().st_mtime_ns for path in checkpoints.rglob("*")} == stored
    assert clgen("--min_samples=1", "--noprint_samples") == ""


def test_a_content_id_names_files_that_were_built(clgen, caplog):
    by_id = ('local_directory: "$PWD/corpus"', 'content_id: "ID"')
    clgen("--stop_after=corpus", changed=by_id, status=1)
    assert "config.pbtxt:4: model.corpus.content_id was not built" in clgen.stderr
    clgen("--stop_after=corpus")
    [content_id] = re.findall(r"Corpus ([\da-f]{40}): kept 6 of 6", caplog.text)
    by_id = (*by_id, "ID", content_id)
    assert clgen.samples("--seed=1", changed=by_id) == clgen.samples("--seed=1")


def test_tensorflow_models_are_refused_with_the_way_out(clgen, tmp_path):
    (tmp_path / "old" / "checkpoints").mkdir(parents=True)
    clgen(changed=(MODEL, 'pretrained_model: "$PWD/old"\n'), status=1)
    assert re.search("TensorFlow 1 checkpoint and a pickled atomizer.* To retrain", clgen.stderr)


def test_one_flag_turns_the_filters_on(clgen):
    memorised = ("num_epochs: 2", "num_epochs: 12", "micros: 2000", "micros: 30000")
    changed = (*memorised, "layer: 16", "layer: 48", "sample: 40", "sample: 80")
    clgen("--guided", "--min_samples=1", "--seed=0", changed=changed, status=1)
    assert re.search("acceptance has collapsed.*smaller than min_tokens", clgen.stderr)


def test_the_side_programs(tmp_path, capsys):
    write_config(tmp_path)
    (tmp_path / "corpus" / "short.cl").write_text("one line")
    (tmp_path / "corpus" / "copy.cl").write_text(FILES["0.cl"])
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "1.cl").write_text("mine")
    general = dict.fromkeys(["config", "set", "work_dir", "language", "workers", "cluster"])
    names = f"{PREFIX}common:MinimumLineCount3,{PREFIX}common:StripTrailingWhitespace"
    migration.preprocess(
        folder=tmp_path / "corpus", out=tmp_path / "out", preprocessors=names, **general
    )
    written = {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}
    assert written == FILES | {"1.cl": "mine", "copy.cl": FILES["0.cl"]}

    migration.export(source=str(tmp_path / "out"), out=tmp_path / "texts", suffix=".cl", **general)
    digests = {hashlib.sha256(text.encode()).hexdigest() + ".cl" for text in written.values()}
    assert {path.name for path in (tmp_path / "texts").iterdir()} == digests
    migration.export(source=str(tmp_path / "out"), out=tmp_path / "packs", archive=4, **general)
    for pack in (tmp_path / "packs").iterdir():
        shutil.unpack_archive(pack, tmp_path / "unpacked" / pack.name, filter="data")
    assert sorted(len(list(pack.iterdir())) for pack in (tmp_path / "unpacked").iterdir()) == [2, 4]

    capsys.readouterr()
    (tmp_path / "config.pbtxt").write_text(CONFIG)
    migration.convert(tmp_path / "config.pbtxt")
    assert "decay_per_epoch = 0.05" in capsys.readouterr().out
