import gzip
import re

import pytest
from clgen_configs import ADAM, CONFIG, MODEL, write_config
from google.protobuf import json_format, text_format

from progsmith import Settings
from progsmith.clgen import load_settings
from progsmith.clgen.schema import new_message
from progsmith.cli import options
from progsmith.errors import SettingsError


def test_fields_become_settings_in_ordinary_units(tmp_path):
    dropout = ("dropout_micros: 0", "dropout_micros: 2000")
    settings = load_settings(write_config(tmp_path, *dropout))
    assert settings.work_dir == tmp_path / "cache"
    assert settings.corpus.sources == (str(tmp_path / "corpus"),)
    assert (settings.model.architecture, settings.model.dropout) == ("lstm", 0.002)
    assert (settings.model.layers, settings.model.width, settings.model.context) == (1, 16, 16)
    training, sampling = settings.training, settings.sampling
    assert (training.learning_rate, training.decay_per_epoch) == (0.002, 0.05)
    assert (training.betas, training.gradient_clip) == ((0.9, 0.999), 5)
    assert (sampling.guided, sampling.temperature) == (False, 0.8)
    assert (sampling.stop_pairs, sampling.stop_length) == ((("{", "}"),), 40)

    (tmp_path / "same.toml").write_text(settings.to_toml())
    assert Settings.load(tmp_path / "same.toml") == settings


def test_every_encoding_gives_the_same_settings(tmp_path):
    expected = load_settings(write_config(tmp_path))
    message = text_format.Parse(CONFIG, new_message("Instance"))
    files = {
        "a.txt": CONFIG.encode("utf-16"),
        "b.PBTXT": CONFIG.replace("\n", "\r\n").encode("utf-8-sig"),
        "c.pbtxt": ("# café\n" + CONFIG).encode("latin-1"),
        "d.json": json_format.MessageToJson(message).encode(),
        "e.json": json_format.MessageToJson(message, preserving_proto_field_name=True).encode(),
        "f.bin": message.SerializeToString(),
    }
    files |= {f"{name}.gz": gzip.compress(data) for name, data in files.items()}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
        assert options.load_settings(tmp_path / name) == expected, name


def test_the_wire_numbers_are_clgens(tmp_path):
    def field(number, payload):
        return bytes([number << 3 | 2, len(payload)]) + payload

    criterion = field(4, field(1, b"\x08\x09"))
    sampler = field(1, b"go") + b"\x10\x01\x18\xa0\xc2\x1e" + criterion + b"\x28\x10"
    (tmp_path / "model.json").touch()
    (tmp_path / "config.pb").write_bytes(field(4, b"$PWD") + field(3, sampler))
    settings = load_settings(tmp_path / "config.pb")
    assert settings.pretrained_model == tmp_path
    assert (settings.sampling.prompt, settings.sampling.temperature) == ("go", 0.5)
    assert settings.sampling.stop_length == 9


GREEDY = "ascii_character_atomizer: true"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("num_layers: 1", "num_layer: 1", ":11: model.architecture.num_layer: .* no field named"),
        ("num_layers: 1", "num_layers: x", ":11: model.architecture.num_layers: .*integer"),
        (
            "num_layers: 1",
            "num_layers: 0",
            ":11: model.architecture.num_layers is 0, but must be at least 1",
        ),
        ("num_layers: 1", "", ":8: model.architecture.num_layers is required"),
        ("LSTM", "LSTN", ":10: model.architecture.neuron_type: .*LSTN"),
        ("TENSORFLOW", "KERAS", ":8: model.architecture.embedding_size is required"),
        ("shuffle_corpus_contentfiles_between_epochs: false", "", ":15: .*shuffle.* is required"),
        (ADAM, "", ":15: model.training needs one of adam_optimizer, rmsprop_optimizer"),
        (GREEDY, "", ":3: model.corpus needs one of ascii_character_atomizer"),
        (GREEDY, 'greedy_multichar_atomizer { tokens: "" }', ":6: .*tokens needs at least one"),
        (GREEDY, GREEDY + '\ncontent_id: "1"', ":7: model.corpus.content_id: .*oneof"),
        (GREEDY, GREEDY + '\npreprocessor: [\n"nonsense"]', ":8: .*preprocessor is unusable"),
        ('contentfile_separator: "\\n\\n"', "", ":3: .*contentfile_separator is required"),
        ("kernel void A(", "\\377", ":30: sampler.start_text: .*utf-8"),
        ('"kernel void A("', '""', ":30: sampler.start_text must not be empty"),
        ('decrease_token: "}"', 'decrease_token: "{"', ":34: .*decrease_token must differ"),
        (
            "in_sample: 40",
            "in_sample: 1",
            r":35: sampler.termination_criteria\[1\].maxlen.* at least 2",
        ),
        (
            "{ maxlen { maximum_tokens_in_sample: 40 } }",
            "{}",
            ":35: .* needs one of maxlen, symtok",
        ),
        (CONFIG[CONFIG.index("sampler {") :], "", ":1: sampler is required"),
        (MODEL, "", ":1: the config needs one of model, pretrained_model"),
    ],
    ids=range(20),
)
def test_an_error_gives_the_file_line_and_field(tmp_path, old, new, message):
    with pytest.raises(SettingsError, match=re.escape(str(tmp_path / "config.pbtxt")) + message):
        load_settings(write_config(tmp_path, old, new))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"sampler": {\n"startTxt": 1}}', "a.json:2: sampler.start_txt: .*no field"),
        ("a.json", '{"sampler": {\n\n"batchSize": "x"}}', "a.json:3: sampler.batch_size: "),
        ("a.json", '{"startText": "a",\n"batchSize": 0}', "a.json:2: batch_size is 0"),
        ("a.json", '{\n"sampler"', "a.json:2: not valid JSON"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("model.json", '{"corpus": {}, "train_opts": {}}', "CLgen 0.x"),
        ("a.pb", CONFIG, "no CLgen config in binary"),
        ("a.pbtxt.gz", CONFIG, "Not a gzipped file"),
        ("a.pbtxt", "", "is empty"),
        ("a.pbtxt", "instance {}\ninstance {}", r"a.pbtxt:2: instance\[1\] is a second"),
    ],
    ids=range(10),
)
def test_other_bad_files(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(SettingsError, match=message):
        load_settings(tmp_path / name)


def test_older_dialects_are_accepted_with_warnings(tmp_path, caplog):
    earliest = "initial_learning_rate: 0.01 percent_learning_rate_decay_per_epoch: 5\n"
    earliest += "gradient_clip: 3 save_intermediate_checkpoints: true\n"
    missing = ["backend: TENSORFLOW", "post_layer_dropout_micros: 0"]
    missing += ["sequence_length: 64", "temperature_micros: 800000"]
    changes = [part for field in missing for part in (field, "")]
    settings = load_settings(
        write_config(tmp_path, *changes, ADAM, earliest, "local_directory", "path")
    )
    training = settings.training
    assert (training.learning_rate, training.decay_per_epoch, training.gradient_clip) == (
        0.01,
        0.05,
        3,
    )
    assert (settings.model.dropout, settings.sampling.temperature) == (0, 1)
    for field in [*missing, "corpus.path", "initial_learning_rate"]:
        assert field.partition(":")[0] + " " in caplog.text


def test_deepsmiths_configs_and_bare_messages(tmp_path, caplog):
    whole = load_settings(write_config(tmp_path))
    skeleton = 'testcase_skeleton { toolchain: "}" harness < opts { key: "a" } > }\n'
    sampler = CONFIG[CONFIG.index("sampler {") + 9 : -2]
    corpus = CONFIG[CONFIG.index("local_directory") : CONFIG.index("  }\n  architecture")]
    texts = [f"{skeleton}instance {{\n{CONFIG}}}\n{skeleton}", sampler, corpus]
    loaded = []
    for text in texts:
        (tmp_path / "other.pbtxt").write_text(text)
        loaded.append(load_settings(tmp_path / "other.pbtxt"))
    assert loaded[0] == whole
    assert loaded[1].sampling == whole.sampling
    assert (loaded[2].corpus, loaded[2].tokens) == (whole.corpus, whole.tokens)
    assert len(caplog.records) == 3


def test_paths_are_expanded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TILDE", "~")
    expected = {
        "$PWD/data.tar": "configs/data.tar",
        "data.tar": "data.tar",
        "${TILDE}/x": "home/x",
        "$NOT_SET/x": "$NOT_SET/x",
    }
    for written, meant in expected.items():
        config = write_config(tmp_path / "configs", "$PWD/cache", written)
        assert load_settings(config).work_dir == tmp_path / meant


def test_presence_selects_the_atomizer_and_keras_has_an_embedding(tmp_path):
    changes = ("atomizer: true", "atomizer: false", "TENSORFLOW", "KERAS embedding_size: 3")
    settings = load_settings(write_config(tmp_path, *changes))
    assert (settings.tokens.kind, settings.model.embedding_width) == ("char", 3)
    ignored = write_config(tmp_path, "TENSORFLOW", "TENSORFLOW embedding_size: 3")
    assert load_settings(ignored).model.embedding_width is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("$PWD/corpus", "$BAZEL_RUNFILES/x", r":4: .*/x does not exist; set .* \$BAZEL_RUNFILES"),
        ('local_directory: "$PWD/', 'pre_encoded_corpus_url: "sqlite:////no/', ":4: .*not exist"),
        (MODEL, 'pretrained_model: "/no/model"\n', ":2: pretrained_model /no/model does not"),
    ],
    ids=range(3),
)
def test_a_config_converts_without_its_data_but_does_not_run(clgen, caplog, old, new, message):
    assert load_settings(write_config(clgen.folder, old, new)).sampling.stop_length == 40
    assert re.search(message, caplog.text)
    clgen("--print_cache_path=sampler", changed=(old, new), status=1)
    assert re.search(f"{message}.*named after its contents", clgen.stderr)


def test_what_stands_beside_an_instance_is_skipped(tmp_path):
    whole = load_settings(write_config(tmp_path))
    instance = text_format.Parse(CONFIG, new_message("Instance"))
    skeleton = b"\x12\x08\x0a\x06opencl"
    files = {
        "a.pb": new_message("Instances", instance=[instance]).SerializeToString() + skeleton,
        "b.pb": instance.SerializeToString() + b"\x50\x01",
        "c.pbtxt": f"testcase_skeleton: [{{a: 1}}, {{}}], instance {{ {CONFIG} }}".encode(),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
        assert load_settings(tmp_path / name) == whole, name
    (tmp_path / "d.pbtxt").write_text("# Proto: clgen.Instance\n")
    with pytest.raises(SettingsError, match="needs one of model"):
        load_settings(tmp_path / "d.pbtxt")
