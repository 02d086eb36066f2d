import csv
import json
import zipfile

import numpy as np
import pytest
from typer.testing import CliRunner

from progsmith.cli.app import app
from progsmith.config import CorpusSettings
from progsmith.contracts.launch import Argument
from progsmith.contracts.reading import read_program
from progsmith.execution import Launch, read_kernel_files
from progsmith.execution.payloads import differ, make_data

MAIN = """/* café
#include "commented.h" */
#include "lib/scale.h"
#include "lib/scale.h"
KERNEL scale(global real* a) { a[get_global_id(0)] *= factor() + OFFSET; }
"""
HEADERS = {
    "lib/scale.h": '#pragma once\n#include "types.h"\nreal factor(void) { return 2; }\n',
    "lib/types.h": "typedef float real; // é\n#define KERNEL __kernel void\n",
}


def write_project(folder):
    (folder / "lib").mkdir()
    (folder / "main.cl").write_bytes(MAIN.replace("\n", "\r\n").encode("utf-8-sig"))
    for name, text in HEADERS.items():
        (folder / name).write_bytes(text.encode("latin-1"))


def test_includes_are_found_in_folders_and_in_archives(tmp_path):
    write_project(tmp_path)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, text in {"main.cl": MAIN, **HEADERS}.items():
            archive.writestr(f"src/{name}", text)
    paths = [tmp_path / "main.cl", tmp_path / "all.zip"]
    programs = [
        read_program(f.text) for f in read_kernel_files(paths, CorpusSettings(defines=["OFFSET"]))
    ]
    assert [(p.error, [k.name for k in p.kernels]) for p in programs] == [("", ["scale"])] * 2


def test_the_command_replays_the_launch_in_a_manifest(tmp_path):
    pytest.importorskip("pyopencl")
    write_project(tmp_path)
    floats = {"fields": [(0, "float32", 1)], "stride": 4, "floats": (1, 2)}
    data = Argument(name="a", kind="global", writable=True, shape=(60,), **floats)
    launch = Launch(kernel="scale", global_size=(60,), local_size=(6,), seed=5, arguments=[data])
    entry = {"file": "main.cl", "launch": launch.to_json()}
    (tmp_path / "manifest.jsonl").write_text(json.dumps(entry) + "\n")
    options = ["--work-dir", str(tmp_path / "work"), "--runs", "1", "-D", "OFFSET=3"]
    result = CliRunner().invoke(app, ["drive", str(tmp_path), *options], catch_exceptions=False)
    assert result.stdout.startswith(
        "instance,device,build_opts,kernel,work_item_local_mem_size,work_item_private_mem_size,"
        "global_size,local_size,outcome,transferred_bytes,transfer_time_ns,kernel_time_ns,file"
    )
    (row,) = csv.DictReader(result.stdout.splitlines())
    wanted = {"outcome": "PASS", "global_size": "60", "local_size": "6", "transferred_bytes": "480"}
    assert wanted.items() <= row.items()
    assert not list((tmp_path / "work" / "cache" / "opencl").iterdir())


def test_data_depends_on_the_seed_alone():
    indices = Argument(
        name="a", kind="global", stride=2, fields=[(0, "int16", 1)], shape=(6,), integers=(1, 6)
    )
    assert make_data(indices, 0, 0, 0).view(np.int16).tolist() == [4, 3, 2, 1, 5, 6]
    assert sorted(make_data(indices, 0, 1, 0).view(np.int16)) == [1, 2, 3, 4, 5, 6]


def test_floats_are_compared_with_tolerance_and_nan_equals_nan():
    a = np.array([1, 1, np.nan, np.nan, np.inf], np.float32)
    b = np.array([1.00001, 1.01, np.nan, 1, np.inf], np.float32)
    assert differ(a, b, 1e-4).tolist() == [False, True, False, True, False]
