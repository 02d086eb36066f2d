"""CLgen's defects. B15, B16 and B17 are tested with the passes, and B18 with the dashboard."""

import json
import math
import sqlite3
from contextlib import closing

import pytest
import torch
from clgen_configs import ADAM, FILES, MODEL, write_config
from google.protobuf import text_format

import progsmith
from progsmith.clgen import load_settings
from progsmith.clgen.schema import new_message
from progsmith.errors import DivergedError, SettingsError
from progsmith.observers import InMemory

PREFIX = "deeplearning.clgen.preprocessors."
RMSPROP = "rmsprop_optimizer { initial_learning_rate_micros: 2000 "
RMSPROP += "learning_rate_decay_per_epoch_micros: 0 }\n"
ATOMIZER = "ascii_character_atomizer: true"


def train(folder, *replacements, **changes):
    """The model and each epoch's report."""
    settings = load_settings(write_config(folder, *replacements)).updated(
        {"metrics.previews": 0} | changes
    )
    reports = []
    return progsmith.train((), settings=settings, on_epoch=reports.append), reports


def test_b1_the_decay_is_a_fraction_per_epoch(tmp_path):
    _, reports = train(tmp_path, "num_epochs: 2", "num_epochs: 32", "length: 16", "length: 64")
    rates = [reports[epoch - 1].learning_rate for epoch in (1, 14, 32)]
    assert rates == pytest.approx([0.002, 0.001027, 0.000408], abs=5e-7)
    with pytest.raises(SettingsError, match="decay_per_epoch_micros is 1000000"):
        train(tmp_path, "micros: 50000", "micros: 1000000")


def test_b2_divergence_is_reported_and_never_saved(tmp_path):
    with pytest.raises(DivergedError, match=r"learning.rate"):
        train(tmp_path, **{"training.learning_rate": 1e30, "training.retries": 0})
    from safetensors.torch import load_file

    for path in (tmp_path / "cache" / "training").rglob("*.safetensors"):
        assert all(torch.isfinite(tensor).all() for tensor in load_file(path).values())


def test_b3_every_field_has_its_effect(tmp_path):
    variants = [
        (),
        ("dropout_micros: 0", "dropout_micros: 300000"),
        ("beta_1_micros: 900000", "beta_1_micros: 0"),
        ("beta_2_micros: 999000", "beta_2_micros: 500000"),
        ("clip_micros: 5000000", "clip_micros: 1"),
        (ADAM, RMSPROP),
    ]
    trained = [train(tmp_path, *variant) for variant in variants]
    assert len({model.digest for model, _ in trained}) == len(variants)
    _, (first, second) = trained[-1]
    assert second.training_loss < first.training_loss
    _, unclipped = train(tmp_path, "clip_micros: 5000000", "clip_micros: 0")
    assert unclipped[-1].training_loss == pytest.approx(trained[0][1][-1].training_loss)
    with pytest.raises(SettingsError, match="beta_1_micros is 1000000"):
        train(tmp_path, "beta_1_micros: 900000", "beta_1_micros: 1000000")


@pytest.mark.parametrize("backend", ["TENSORFLOW", "KERAS embedding_size: 5"])
@pytest.mark.parametrize("cell", ["LSTM", "GRU", "RNN"])
def test_b4_each_cell_trains_exports_and_samples_under_each_backend(clgen, tmp_path, cell, backend):
    changed = ("LSTM", cell, "TENSORFLOW", backend)
    assert clgen(f"--export_model={tmp_path}/out", changed=changed) == ""
    assert progsmith.Model.load(tmp_path / "out").network.spec.architecture == cell.lower()
    assert len(clgen.samples(changed=changed)) == 4


def test_b5_exactly_the_epoch_asked_for_is_used_and_exported(clgen, tmp_path):
    one = ("num_epochs: 2", "num_epochs: 1")
    clgen("--stop_after=train", changed=("num_epochs: 2", "num_epochs: 10"))
    clgen(f"--export_model={tmp_path}/out", changed=one)
    assert (
        progsmith.Model.load(tmp_path / "out").digest == train(tmp_path / "apart", *one)[0].digest
    )
    assert [path.name for path in (tmp_path / "out/logs").iterdir()] == [
        "epoch_001_telemetry.pbtxt"
    ]
    pretrained = (MODEL, 'pretrained_model: "$PWD/out"\n')
    flags = ("--seed=3", "--min_samples=9")
    assert clgen.samples(*flags, changed=pretrained) == clgen.samples(*flags, changed=one)


def test_b6_an_epochs_loss_is_its_mean_over_true_next_tokens(clgen, tmp_path):
    frozen = (
        "rate_micros: 2000",
        "rate_micros: 0",
        "batch_size: 4\n    seq",
        "batch_size: 1\n    seq",
    )
    clgen(f"--export_model={tmp_path}/out", changed=frozen)
    model = progsmith.Model.load(tmp_path / "out")
    stream = torch.tensor(
        model.vocabulary.encode("".join(f + "\n\n" for f in FILES.values()))[1:-1]
    ).long()
    used = (len(stream) - 1) // 16 * 16
    expected = torch.nn.functional.cross_entropy(
        model.network(stream[None, :used])[0], stream[1 : used + 1]
    )
    text = (tmp_path / "out/logs/epoch_002_telemetry.pbtxt").read_text()
    telemetry = text_format.Parse(text, new_message("ModelEpochTelemetry"))
    assert (telemetry.epoch_num, telemetry.loss) == (2, pytest.approx(expected.item(), abs=1e-4))


def test_b7_previews_change_nothing_and_the_sampler_is_checked_first(clgen, tmp_path):
    with_previews, _ = train(
        tmp_path / "a", **{"metrics.previews": 2, "metrics.preview_tokens": 20}
    )
    assert with_previews.digest == train(tmp_path / "b")[0].digest
    for changed, message in [(("A(", "λ("), "λ"), (('token: "}"', 'token: "})"'), "stop token")]:
        clgen("--stop_after=train", changed=changed, status=1)
        assert message in clgen.stderr
    assert not list((tmp_path / "cache").rglob("checkpoints"))


def test_b8_ids_follow_contents_and_pass_order_and_nothing_is_written_outside(clgen, tmp_path):
    def chain(*names):
        return (ATOMIZER, ATOMIZER + "".join(f' preprocessor: "{PREFIX}common:{n}"' for n in names))

    names = ("StripTrailingWhitespace", "MinimumLineCount3")
    assert clgen.cache_path("corpus", chain(*names)) != clgen.cache_path(
        "corpus", chain(*names[::-1])
    )
    (tmp_path / "corpus.sha1.txt").write_text("stale")
    before = clgen.cache_path("corpus")
    (tmp_path / "corpus" / "0.cl").write_text("edited")
    assert clgen.cache_path("corpus") != before
    clgen("--stop_after=corpus")
    assert {p.name for p in tmp_path.iterdir()} == {
        "cache",
        "config.pbtxt",
        "corpus",
        "corpus.sha1.txt",
    }


def test_b9_a_small_corpus_shrinks_the_batch(tmp_path, caplog):
    _, reports = train(tmp_path, "batch_size: 4\n    seq", "batch_size: 4096\n    seq")
    assert math.isfinite(reports[-1].training_loss)
    assert any(record.levelname == "WARNING" and "4" in record.message for record in caplog.records)


def test_b10_the_separator_and_every_character_are_in_the_vocabulary(tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus" / "only").write_text("print(in) größe " * 9, encoding="utf-8")
    greedy = 'greedy_multichar_atomizer { tokens: ["in", "int", "float", "größe"] }'
    model, _ = train(tmp_path, ATOMIZER, greedy, '"\\n\\n"', '"§"')
    vocabulary = model.vocabulary
    assert vocabulary.spell(vocabulary.encode("print(in)"))[1:-1] == [
        "p",
        "r",
        "int",
        "(",
        "in",
        ")",
    ]
    assert {"§", "i", "ö"} <= set(vocabulary.labels)
    assert "float" not in vocabulary.labels


def test_b11_a_pre_encoded_corpus_is_read_only_and_says_what_it_lacks(clgen, tmp_path):
    url = ('local_directory: "$PWD/corpus"', f'pre_encoded_corpus_url: "sqlite:///{tmp_path}/e.db"')
    changed = (*url, ATOMIZER, "")
    clgen("--stop_after=corpus", changed=changed, status=1)
    assert not (tmp_path / "e.db").exists()
    tokens = ["kernel void ", "A(", ")", "{", "}"]
    with closing(sqlite3.connect(tmp_path / "e.db", isolation_level=None)) as database:
        database.execute("CREATE TABLE encoded_contentfiles (id, data, tokencount)")
        database.execute("CREATE TABLE meta (key, value)")
        database.execute(
            "INSERT INTO encoded_contentfiles VALUES (1, ?, 100)", [".".join("01234" * 20)]
        )
        clgen("--stop_after=corpus", changed=changed, status=1)
        assert "vocab" in clgen.stderr
        rows = [("vocab_size", "5"), *((f"vocab_{n}", token) for n, token in enumerate(tokens))]
        database.executemany("INSERT INTO meta VALUES (?, ?)", rows)
    clgen(f"--export_model={tmp_path}/out", changed=changed)
    labels = json.loads((tmp_path / "out/model.json").read_text())["vocabulary"]["labels"]
    assert set(tokens) <= set(labels)


def test_b12_the_prefix_applies_when_reading_too(clgen, tmp_path):
    prefixed = clgen.samples(
        "--clgen_local_path_prefix=$PWD/cor", "--seed=0", changed=("$PWD/corpus", "pus")
    )
    assert prefixed == clgen.samples("--seed=0")


def test_b13_every_sample_ends_and_says_why(tmp_path):
    model, _ = train(tmp_path)
    settings = load_settings(
        write_config(tmp_path, "kernel void A(", "{}}", "sample: 40", "sample: 60")
    )
    progsmith.sample(model, 30, observers=[seen := InMemory()], settings=settings)
    assert {sample.ended_by for sample in seen.samples} == {"balanced", "length"}
    for sample in seen.samples:
        depth = sample.text.count("{") - sample.text.count("}")
        assert (sample.ended_by == "balanced") == (sample.text.endswith("}") and depth <= 0)
        assert sample.ended_by == "balanced" or sample.tokens == len(sample.text) == 60
    unlimited = write_config(tmp_path, "termination_criteria { maxlen", "#")
    assert load_settings(unlimited).sampling.stop_length == 8192


def test_b14_samples_depend_on_the_seed_and_not_on_those_before_them(clgen, tmp_path):
    samples = clgen.samples("--seed=7")
    assert clgen.samples("--seed=7") == samples != clgen.samples("--seed=8")
    one_by_one = load_settings(tmp_path / "config.pbtxt").updated(
        {"seed": 7, "sampling.batch_size": 1}
    )
    progsmith.sample(train(tmp_path)[0], 4, observers=[seen := InMemory()], settings=one_by_one)
    assert [sample.text for sample in seen.samples] == samples
