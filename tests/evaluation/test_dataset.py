import json

import pytest

import progsmith
from progsmith.errors import SettingsError
from progsmith.evaluation import evaluate_mapping
from progsmith.execution import Driver, Launch
from progsmith.pipeline.dataset import build_dataset
from progsmith.store.tables import read_table

REAL = {
    "copy.cl": "kernel void copy(global const int* a, global int* b) "
    "{ int i = get_global_id(0); b[i] = a[i]; }",
    "root.cl": "kernel void root(global float* a) "
    "{ int i = get_global_id(0); a[i] = sqrt(a[i] * a[i] + 1); }",
    "one.cl": "kernel void one(global int* a) { a[0] *= 2; }",
    "idle.cl": "kernel void idle(global int* a) {}",
}


def test_from_generated_kernels_through_a_dataset_to_the_evaluation(
    tiny_model, tiny_settings, tmp_path
):
    changes = {"sampling.runnable": True, "execution.sizes": [256], "execution.runs": 2}
    settings = tiny_settings.updated(changes)
    report = progsmith.sample(tiny_model, 3, tmp_path / "made", settings=settings)
    assert report.run_outcomes["PASS"] >= report.funnel["runs"] >= 3
    manifest = list(map(json.loads, (tmp_path / "made/manifest.jsonl").read_text().splitlines()))
    texts = [(tmp_path / "made" / entry["file"]).read_text() for entry in manifest]
    launches = [Launch.from_json(entry["launch"], "the manifest") for entry in manifest]
    with Driver(settings) as driver:
        replayed = driver.check(texts, launches)()
    assert [(verdict.passed, verdict.launch) for verdict in replayed] == [
        (True, each) for each in launches
    ]

    (tmp_path / "real").mkdir()
    for name, text in REAL.items():
        (tmp_path / "real" / name).write_text(text)
    devices = {"cpu": "cpu:basic", "gpu": "cpu:2", "settings": settings}
    real, made = (
        build_dataset([tmp_path / n], tmp_path / f"{n}.csv", **devices) for n in ("real", "made")
    )
    assert (real.kernels, real.outcomes[1]) == (3, {"PASS": 3, "NO_OUTPUT": 1})
    ((failure,), (small,)) = real.failures, real.smaller
    assert (failure.kernel, failure.reason.partition(",")[0]) == ("idle", "NO_OUTPUT")
    assert (small.kernel, small.reason.partition(":")[0]) == ("one", "not 256 work-items")
    copy, _, root = read_table(real.out)
    assert (copy.text("benchmark"), copy.number("transfer")) == ("copy.cl-copy", 3 * 4 * 256)
    assert (root.number("comp"), copy.number("F1:transfer/(comp+mem)")) == (17, 3 * 4 * 256 / 2)
    assert copy.number("runtime_" + copy.text("oracle")) == copy.number("runtime") > 0

    evaluation = evaluate_mapping(real.out, made.out, seeds=[1])
    assert (evaluation.programs, evaluation.synthetic_rows) == (
        ["copy.cl", "one.cl", "root.cl"],
        made.rows,
    )
    assert made.rows > 0
    assert evaluation.with_synthetic[0].speedup <= evaluation.best_speedup


def test_an_interrupted_run_goes_on_and_a_fault_costs_only_its_launch(tmp_path):
    text = "kernel void k(global int* a) { long i = get_global_id(0); a[i] *= %d; %s }"
    texts = [text % (3, ""), *(f"int k{n};" for n in range(7))]  # These fill the first wave.
    texts.append(text % (2, "if (i > 600) a[(long)(a[i] | 1) << 44] = 1;"))
    for n, each in enumerate(texts):
        (tmp_path / f"{n}.cl").write_text(each)
    buffer = {"name": "a", "kind": "global", "writable": True, "stride": 4, "integers": [1, 9]}
    buffer |= {"fields": [[0, "int32", 1]], "shape": [1024]}
    launches = [
        Launch(kernel="k", global_size=[n], local_size=[64], seed=0, arguments=[buffer]).to_json()
        for n in (256, 1024)
    ]
    (tmp_path / "launches.json").write_text(json.dumps(launches))
    options = {"devices": ["cpu:basic"], "work_groups": [4, 64], "settings": {"workers": 1}}
    options |= {"launches": [tmp_path / "launches.json"], "out": tmp_path / "out.csv"}
    counts = []

    def interrupt_once(task, done, total):
        counts.append(done)
        if counts == [0, 8]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        progsmith.dataset(tmp_path, progress=interrupt_once, **options)
    rows = progsmith.dataset(tmp_path, progress=interrupt_once, **options)
    assert counts == [0, 8, 8, 9]
    assert [row["dataset"] for row in rows] == [256, 1024, 256]
    for row in rows:
        assert row["low_wg4"] <= row["runtime_wg4"] == row["kernel_time_wg4"] <= row["high_wg4"]
        assert row["runtime"] == row[f"runtime_{row['oracle']}"]
    assert evaluate_mapping(options["out"], seeds=[0]).choices == ["wg4", "wg64"]


def test_a_file_of_the_users_is_not_overwritten(tmp_path):
    (tmp_path / "mine.csv").write_text("a,b\n")
    with pytest.raises(SettingsError, match="was not written by"):
        build_dataset([tmp_path], tmp_path / "mine.csv")
