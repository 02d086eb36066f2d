"""Which GPU is taken. Without one here, torch's answers about its GPUs are stood in for."""

import os
from types import SimpleNamespace

import pytest
import torch

from progsmith.errors import SettingsError
from progsmith.models.gpus import lack_of_code, runs_on, warn_of_unused_gpu
from progsmith.training import devices

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
CAPABILITIES = {"P100": (6, 0), "V100": (7, 0), "T4": (7, 5), "L4": (8, 9), "H100": (9, 0)}


@pytest.mark.parametrize(
    ("architecture", "runs", "does_not"),
    [
        ("sm_86", [(8, 6), (8, 9)], [(8, 0), (9, 0)]),
        ("compute_86", [(8, 6), (12, 0)], [(8, 0), (7, 5)]),
        ("sm_100", [(10, 0), (10, 3)], [(1, 0), (12, 0)]),
        ("compute_100a", [(10, 0)], [(10, 3), (12, 0)]),
        ("compute_100f", [(10, 0), (10, 3)], [(12, 0)]),
    ],
)
def test_machine_code_keeps_to_its_generation_and_ptx_does_not(architecture, runs, does_not):
    assert [gpu for gpu in runs + does_not if runs_on(architecture, gpu)] == runs


@pytest.mark.parametrize("built_for", [[], ["gfx90a", "gfx942"]])
def test_a_build_that_cannot_be_judged_is_trusted(built_for):
    assert lack_of_code("MI250", (9, 0), built_for) is None


@pytest.fixture
def install(monkeypatch, tmp_path):
    """Takes each GPU's name and the MiB in use on it."""

    def install(**used):
        gpus = [
            SimpleNamespace(name=name, major=major, minor=minor, uuid=f"id-{name}")
            for name in used
            for major, minor in [CAPABILITIES[name]]
        ]
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", gpus.__len__)
        monkeypatch.setattr(torch.cuda, "get_device_properties", gpus.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CUDA_13)
        lines = [f"echo 'GPU-id-{name}, {mib}, 16000'" for name, mib in reversed(used.items())]
        (tmp_path / "nvidia-smi").write_text("\n".join(["#!/bin/sh", *lines]))
        (tmp_path / "nvidia-smi").chmod(0o755)

    monkeypatch.setenv("PATH", os.fspath(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", os.fspath(tmp_path))
    yield install
    devices._claim_gpu.cache_clear()
    warn_of_unused_gpu.cache_clear()


def test_auto_passes_over_a_gpu_that_torch_has_no_code_for(install, caplog):
    install(V100=0, P100=0)
    assert devices.device_type("auto") == devices.pick_device("auto").type == "cpu"
    (warning,) = caplog.messages
    assert "no code for the V100, of compute capability 7.0" in warning
    with pytest.raises(SettingsError, match="V100"):
        devices.pick_device("cuda")


def test_the_emptiest_usable_gpu_that_no_other_run_holds_is_taken(install):
    install(V100=0, T4=9000, L4=500, H100=4000)
    other_run = devices._claim_gpu.__wrapped__()
    assert (other_run[0], devices.pick_device("auto").index) == (2, 3)
    assert devices.pick_device("cuda:1").index == 1
    with pytest.raises(SettingsError, match=r"cuda:0.*V100"):
        devices.pick_device("cuda:0")


def test_a_gpu_is_taken_where_the_driver_tells_no_memory(install, tmp_path):
    install(V100=0, T4="[N/A]", L4="[N/A]")
    assert devices.memory_in_use() == {"id-V100": 0}
    (tmp_path / "nvidia-smi").unlink()
    assert devices.pick_device("cuda").index == 1
