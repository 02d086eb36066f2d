"""Base models: their decoder, what is refused, fine-tuning, and a real server of one."""

import json
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from base_models import END, HEADS, SHAPE, change_config, write_base, write_gguf
from huggingface_hub import constants
from scripted_server import serving
from time_limits import scaled

import progsmith
from progsmith.errors import ModelError, ServerError, SettingsError
from progsmith.formats.run import read_run
from progsmith.languages import get_language
from progsmith.models import make_decoder
from progsmith.models.pretrained.files import find_base
from progsmith.models.pretrained.loading import read_tokenizer
from progsmith.models.pretrained.network import PretrainedNetwork, spec_of
from progsmith.sampling.pretrained.endings import Endings
from progsmith.sampling.pretrained.local import LocalBatch
from progsmith.tokens.vocabulary import START

SOURCE = Path(__file__).parents[2] / "examples/python/src"
SMOL = "HuggingFaceTB/SmolLM2-135M"
CPU = torch.device("cpu")
RAW = {"sampling.guided": False, "sampling.require_compile": False, "sampling.max_tokens": 16}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return write_base(tmp_path_factory.mktemp("base"))


def settings_for(base, **changes):
    usual = {"language": "python", "device": "cpu", "workers": 1, "base.name": str(base)}
    return progsmith.Settings(**usual | changes)


def network_of(folder, rank=0):
    files = find_base(str(folder), Path(os.environ["PROGSMITH_WORK_DIR"]))
    return PretrainedNetwork(spec_of(files, rank, 64)).eval()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(
    ("kind", "config"),
    [
        ("llama", {}),
        ("gpt2", {"n_embd": 32, "n_layer": 2, "n_head": 4}),
        ("mistral", SHAPE | HEADS | {"sliding_window": 7}),
    ],
)
def test_the_decoder_agrees_with_the_whole_forward_pass(kind, config, device, tmp_path):
    network, device = network_of(write_base(tmp_path, kind, **config), rank=2), torch.device(device)
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    random, slots = np.random.default_rng(0), 7
    contexts = [random.integers(3, 250, size, np.int32) for size in (1, 5, 9)]
    decoder, texts = make_decoder(network, slots, 200, device), [[] for _ in range(slots)]
    for slot in range(slots):
        decoder.set_context(slot, contexts[slot % 3])
    for step in range(150):
        others = random.permutation(slots - 1)[: random.integers(slots)]
        chosen = np.append(others, slots - 1)  # The last grows past the cache's first size.
        for slot in others[:1] if step % 5 == 0 else ():
            del texts[slot][random.integers(len(texts[slot]) + 1) :]
        for slot in chosen:
            texts[slot].append(random.integers(3, 250) if texts[slot] else START)
        fed = np.array([(texts[slot][-1], len(texts[slot]) - 1) for slot in chosen], np.int32)
        logits = decoder.step(chosen.astype(np.int32), *fed.T)
        for row, slot in enumerate(chosen) if step % 16 == 0 else ():
            whole = torch.tensor([[*contexts[slot % 3], *texts[slot][1:]]])
            expected = network(whole)[0, -1].detach()
            np.testing.assert_allclose(logits[row], expected, atol=1e-3 if device == CPU else 0.3)


def test_recomputing_activations_gives_the_same_gradients(base, monkeypatch):
    def gradients():
        torch.manual_seed(0)
        network = network_of(base, rank=2).train()
        network(torch.arange(1, 9)[None])[..., 5].sum().backward()
        return torch.cat([weight.grad.flatten() for weight in network.parameters()])

    kept = gradients()
    monkeypatch.setattr("progsmith.models.pretrained.network._MOST_ACTIVATIONS_KEPT", 0)
    assert kept.any()
    torch.testing.assert_close(gradients(), kept)


def test_any_text_comes_back_from_the_tokens(base):
    vocabulary = read_tokenizer(network_of(base).files)[0]
    text = f"  total = '{END}' # é 語\n\n\tx"
    assert vocabulary.decode(vocabulary.encode(text)) == text


def test_a_line_that_was_taken_back_is_not_written_again(base):
    network = network_of(base)
    vocabulary, greedy = read_tokenizer(network.files)[0], {"sampling.top_k": 1}
    sampling, endings = (
        settings_for(base, **greedy).sampling,
        Endings(get_language("python"), 99, 0),
    )
    heading = ([], "# Example in Python: total\n")
    with LocalBatch(network, vocabulary, sampling, 1, CPU, lambda *_: heading, endings, 1) as batch:
        batch.start(0, 0, 0)
        opening = batch._ids[0, : batch.opening_lengths[0]].copy()
        line = np.append(opening, vocabulary.encode("x;\n")[1:-1])
        batch.go_on_from(0, line)
        assert "".join(batch.spelling(0)) == "x;\n"
        batch.rewind(0, len(opening))
        batch.go_on_from(0, line[:-2])
        logits = np.zeros((1, len(vocabulary)), np.float32)
        logits[0, line[-2]] = 10
        assert batch._draw(logits.copy(), np.zeros(1, np.int32)) != [line[-2]]
        batch.go_on_from(0, opening)
        assert batch._draw(logits.copy(), np.zeros(1, np.int32)) == [line[-2]]
        batch.go_on_from(0, np.append(opening, line[-2]))
        batch.forbid(0, 0)
        batch.go_on_from(0, opening)
        assert batch._draw(logits, np.zeros(1, np.int32)) != [line[-2]]


def pickle_weights(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")


def bring_code(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    change_config(folder, model_type="own", auto_map={"AutoConfig": "own.Config"})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (shutil.rmtree, "is not a folder"),
        (pickle_weights, "has no model.safetensors"),
        (bring_code, "brings its own code"),
        (lambda f: change_config(f, transformers_weights="adapter_model.bin"), "from elsewhere"),
        (lambda f: change_config(f, hidden_size=2**20, intermediate_size=2**22), "GiB of memory"),
        (lambda f: change_config(f, num_hidden_layers=3), "lack model.layers.2"),
        (lambda f: change_config(f, model_type="t5", architectures=["T5Model"]), "not a causal"),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut"), "cannot load"),
        (lambda f: (f / "config.json").write_text("{"), "cannot load"),
        (lambda f: write_base(f, "lfm2", **SHAPE, **HEADS, full_attn_idxs=[1]), "cannot be run"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(spoil, message, base, tmp_path):
    spoil(folder := shutil.copytree(base, tmp_path / "spoiled"))
    with pytest.raises(ModelError, match=message):
        progsmith.sample(SOURCE, 1, tmp_path / "out", settings=settings_for(folder, **RAW))
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (403, "GatedRepo", "is gated: accept its terms"),
        (404, "RepoNotFound", "neither a folder nor a model"),
        (404, "RevisionNotFound", "has no revision v2"),
        (403, "", "cannot fetch"),
    ],
)
def test_the_hubs_refusals(status, code, message, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with serving(lambda *_: (status, {"error": "no"}, {"X-Error-Code": code})) as hub:
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        with pytest.raises(ModelError, match=message):
            find_base("someone/model@v2", tmp_path)


def test_fine_tuning_goes_on_where_it_stopped_and_pins_its_base(base, tmp_path):
    folder = shutil.copytree(base, tmp_path / "base")
    brief = {"training.epochs": 2, "training.learning_rate": 0.01, "model.context": 512}
    brief |= {"metrics.previews": 1, "metrics.preview_tokens": 8, "base.rank": 4}
    settings, losses = settings_for(folder, **brief), []

    def stop(report):
        losses.append(report.training_loss)
        if len(losses) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        progsmith.train(SOURCE, settings=settings, on_epoch=stop, run_folder=tmp_path / "run")
    model = progsmith.train(
        SOURCE, tmp_path / "model", settings=settings, on_epoch=stop, run_folder=tmp_path / "run"
    )
    assert losses[1] < losses[0] < 2 * np.log(len(model.vocabulary))
    assert progsmith.train(SOURCE, settings=settings).digest == model.digest
    assert read_run(tmp_path / "run").state == "finished"
    assert all("lora_" in name for name in model.network.state_dict())
    saved = json.loads((tmp_path / "model/model.json").read_text())
    assert saved["network"]["revision"] == find_base(str(folder), tmp_path).revision

    def sample(out, **changes):
        given = progsmith.Settings(device="cpu", **RAW, **changes)
        return progsmith.sample(tmp_path / "model", 1, tmp_path / out, settings=given).example

    first, moved = sample("first"), folder.rename(tmp_path / "moved")
    assert sample("second", **{"base.name": str(moved)}) == first
    change_config(moved, rms_norm_eps=0.1)
    with pytest.raises(ModelError, match="was trained on revision"):
        sample("third", **{"base.name": str(moved)})
    with pytest.raises(SettingsError, match=r"leave model\.size unset"):
        progsmith.train(SOURCE, settings=settings_for(base, **{"model.size": "tiny"}))


def test_a_real_model_writes_python(tmp_path):
    try:
        find_base(SMOL, tmp_path).whole()
    except ModelError as error:
        pytest.skip(str(error))
    small = {"sampling.min_tokens": 16, "sampling.batch_size": 6, "base.examples": 1}
    report = progsmith.sample(SOURCE, 1, tmp_path / "out", settings=settings_for(SMOL, **small))
    assert get_language("python").check([report.example]) == [None]
    assert "def " in report.example


@pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama.cpp")
def test_llama_cpp_serves_samples(base, tmp_path, monkeypatch):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{(port := free.getsockname()[1])}"
    command = ["llama-server", "--model", write_gguf(base, tmp_path / "small.gguf"), "-t", "1"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--api-key", "sesame", "-np", "1"]
    # Random weights spell broken characters, which this server will not send.
    command += ["--grammar", "root ::= [a-z \\n]+"]
    changes = RAW | {
        "server.url": url,
        "base.name": None,
        "base.check_every": 8,
        "base.examples": 1,
    }
    settings, deadline = settings_for(base, **changes), time.monotonic() + scaled(30)
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and time.monotonic() < deadline:
                with suppress(OSError), urllib.request.urlopen(f"{url}/health"):
                    break
                time.sleep(0.05)
            monkeypatch.setenv("OPENAI_API_KEY", "wrong")
            with pytest.raises(ServerError, match=r"status 401.*OPENAI_API_KEY"):
                progsmith.sample(SOURCE, 2, tmp_path / "out", settings=settings)
            monkeypatch.setenv("OPENAI_API_KEY", "sesame")
            report = progsmith.sample(SOURCE, 2, tmp_path / "out", settings=settings)
        finally:
            server.kill()
    assert report.emitted == 2
    assert report.tokens_generated > 2 * 8
