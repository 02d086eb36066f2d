"""Two real ranks on loopback, in one launch: `rank_scenarios.py`, and then a `train` command."""

import json
import os
import signal
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
import rank_scenarios
from rank_scenarios import PLAIN, SPECS
from small_training import fault_at, make_store, make_stream, train

from progsmith.metrics import MetricsReader

SETTINGS = """
tokens.layout = "stream"
model = { architecture = "lstm", size = "tiny" }
metrics.previews = 0
"""


def torchrun(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    loopback = "lo" if sys.platform == "linux" else "lo0"
    with subprocess.Popen(
        [*launcher, *map(str, arguments)],
        env=os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            output, errors = process.communicate(timeout=900)
        finally:
            process.terminate()  # torchrun then ends its ranks
    assert process.returncode == 0, errors
    return output, errors


@pytest.fixture(scope="module")
def launch(tmp_path_factory, small_corpus):
    folder = tmp_path_factory.mktemp("ranks")
    stores = {"rows": make_store(folder / "rows.h5"), "stream": make_stream(folder / "stream.h5")}
    interrupt = fault_at(13, lambda network: signal.raise_signal(signal.SIGINT))
    with interrupt as progress, pytest.raises(KeyboardInterrupt):
        train(
            stores["stream"], folder / "from one", spec=SPECS["stream"], progress=progress, **PLAIN
        )
    (folder / "settings.toml").write_text(SETTINGS)
    command = ["train", small_corpus, "--out", folder / "model", "--epochs=1", "--json"]
    command += ["--config", folder / "settings.toml", "--device=cpu", "--workers=1"]
    output, errors = torchrun(rank_scenarios.__file__, folder, *command)
    seen = [json.loads((folder / f"rank-{rank}.json").read_text()) for rank in (0, 1)]
    alone = {
        layout: train(store, folder / f"{layout} alone", spec=SPECS[layout], **PLAIN)
        for layout, store in stores.items()
    }
    return SimpleNamespace(
        folder=folder, stores=stores, seen=seen, alone=alone, output=output, errors=errors
    )


@pytest.mark.parametrize("layout", ["rows", "stream"])
def test_two_ranks_on_disjoint_rows_reach_the_loss_of_one_process(launch, layout):
    first, second = (seen[layout] for seen in launch.seen)
    assert first["weights"] == second["weights"]
    assert first["loss"] == pytest.approx(launch.alone[layout].validation_loss, rel=1e-4)
    assert not any(row in first["first_rows"] for row in second["first_rows"])
    together, alone = (
        dict(MetricsReader(launch.folder / name).scalars("train", "epoch_gradient_norm/mean"))
        for name in (layout, f"{layout} alone")
    )
    assert together == pytest.approx(alone, rel=1e-4)


def test_a_signal_to_one_rank_stops_both_and_the_run_resumes_exactly(launch):
    for seen in launch.seen:
        assert seen["stopped"] == {"error": "SystemExit(143)", "steps": 13}
        assert seen["resumed"]["weights"] == seen["whole"]["weights"]


def test_a_run_resumes_with_another_number_of_ranks(launch):
    expected = pytest.approx(launch.alone["stream"].validation_loss, rel=1e-5)
    assert launch.seen[0]["from one"]["loss"] == expected
    result = train(
        launch.stores["stream"], launch.folder / "for one", spec=SPECS["stream"], **PLAIN
    )
    assert result.validation_loss == expected
    assert 0 < result.tokens_trained < launch.stores["stream"].train_tokens


def test_a_nan_on_one_rank_winds_both_back(launch):
    first, second = (seen["nan"] for seen in launch.seen)
    assert (first["recoveries"], first["stopped"]) == (1, "epochs")
    assert (first["steps"], first["weights"]) == (second["steps"], second["weights"])
    assert "head.weight is not finite" in (launch.folder / "nan/training.log").read_text()


def test_a_time_limit_or_an_error_ends_both(launch):
    assert [(s["time"]["stopped"], s["time"]["steps"]) for s in launch.seen] == [
        ("time limit", 1)
    ] * 2
    assert "rank 0 failed: ZeroDivisionError" in launch.seen[1]["failure"]["error"]


def test_the_command_speaks_once(launch):
    assert json.loads(launch.output)["epochs"] == 1
    assert launch.errors.count("training on 2 cpu ranks") == 1
    assert launch.errors.count("Trained a 2 x 32 lstm") == 1
    assert (launch.folder / "model/weights.safetensors").exists()
