import hashlib
import json
from dataclasses import replace

import pytest

from progsmith.config import CorpusSettings, Settings
from progsmith.contracts.templates import Limits
from progsmith.errors import FormatError
from progsmith.execution import Contract, Driver, KernelFile, read_kernel_files
from progsmith.execution.building import declared_names
from progsmith.execution.jobs import keeps_meaning
from progsmith.execution.sizing import under_contract
from progsmith.syntax.lexer import lex

pytest.importorskip("pyopencl")

FLOATS = {"kind": "global", "stride": 4, "fields": [(0, "float32", 1)], "floats": (1, 2)}
COUNT = {"name": "n", "kind": "value", "stride": 4, "fields": [(0, "int32", 1)]}
CONTRACT = Contract(
    kernel="k",
    least_n=2,
    most_n=48,
    global_size=[(0, 64)],
    local_size=(64,),
    steps=(10,),
    requirements=[
        {"argument": FLOATS | {"name": "a", "writable": True}, "shape": [(0, 64)]},
        {"argument": FLOATS | {"name": "b"}, "shape": [(3, 128)]},
        {"argument": COUNT, "value": (0, 64)},
    ],
)
LEAST = CONTRACT.launch(2, seed=7)


def kernel(body, parameters="global float* a, global const float* b, int n"):
    return f"kernel void k({parameters}) {{ int i = get_global_id(0); {body} }}"


GOOD = kernel("if (i < n) a[i] = b[2 * i + 3];")


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    execution = {"sizes": [1024, 8192], "runs": 1, "device": "cpu"}
    settings = Settings(work_dir=tmp_path_factory.mktemp("work"), workers=1, execution=execution)
    with Driver(settings) as driver:
        yield driver


def test_a_contract_gives_the_sizes_and_the_device_has_the_last_word(driver):
    texts = {
        "good": GOOD,
        "idle": kernel("a[i] = a[i];"),
        "late": kernel("a[i + (n > 2000)] = b[i];"),
    }
    rows = list(driver.time([KernelFile(*each, LEAST, CONTRACT) for each in texts.items()]))
    assert [(row.file, row.global_size, row.outcome, row.detail) for row in rows] == [
        ("good", 1024, "PASS", ""),
        ("good", 3072, "PASS", "not 8,192 work-items: its contract has no launch nearer to that"),
        ("idle", 128, "NO_OUTPUT", "it changes none of its arguments"),
        ("late", 1024, "PASS", ""),
        ("late", 3072, "OUT_OF_BOUNDS", "it writes a[3072], of 3072 elements"),
    ]
    assert rows[0].transferred_bytes == 4 * (2 * 1024 + 2051)


def test_a_failure_under_a_contract_is_explained_as_any_other(driver):
    texts = [GOOD, kernel("a[i] = missing;"), kernel("a[i] *= 2;", "global float* a")]
    good, broken, other = driver.check(texts, contracts=[CONTRACT] * 3)()
    assert (good.outcome, good.launch) == ("PASS", CONTRACT.launch(2))
    assert broken.detail.startswith("line 1: use of undeclared identifier 'missing'")
    assert other.detail == "the launch is for other parameters"


def test_a_contract_is_set_aside_for_another_launch_or_a_macro(driver, caplog):
    file = KernelFile("k.cl", GOOD, LEAST, CONTRACT)
    assert driver.job_for(file).contract == CONTRACT
    own = LEAST.model_copy(update={"global_size": (64,)})
    job = driver.job_for(replace(file, launch=own))
    assert (job.launches, job.contract) == ((own,), None)
    assert keeps_meaning("-cl-fast-relaxed-math -w")
    assert not keeps_meaning("-cl-mad-enable -D n=3")
    assert "contracts are not used, since -D may change" in caplog.text


@pytest.mark.parametrize(
    ("limits", "steps", "work_items", "reason"),
    [
        (Limits(), 10, 2048, ""),
        (Limits(buffer_bytes=8000), 10, 640, "its buffers would not fit"),
        (Limits(), 2_000_000, 448, "it would run for too long"),
        (Limits(), 10**9, 128, "it would run for too long"),
    ],
)
def test_a_size_is_held_back_no_further_than_it_must_be(limits, steps, work_items, reason):
    launch, note = under_contract(CONTRACT.model_copy(update={"steps": (steps,)}), limits, 0, 2100)
    assert (launch.work_items, note) == (work_items, reason)


def test_a_launch_stops_growing_where_its_buffers_would_go_unused():
    first, *others = CONTRACT.requirements
    sparse = (first.model_copy(update={"shape": ((0, 0, 4096),)}), *others)
    contract = CONTRACT.model_copy(update={"requirements": sparse})
    launch, note = under_contract(contract, Limits(), 0, 2048)
    assert (launch.work_items, note) == (9 * 64, "most of its buffers would go unused")


def test_only_the_text_that_was_proved_gets_its_contract(tmp_path):
    entry = {"sha256": hashlib.sha256(GOOD.encode()).hexdigest(), "launch": LEAST.to_json()}

    def read(text, contract, **settings):
        (tmp_path / "k.cl").write_text(text)
        line = json.dumps(entry | {"file": "k.cl", "contract": contract})
        (tmp_path / "manifest.jsonl").write_text(line)
        (file,) = read_kernel_files([tmp_path], CorpusSettings(**settings))
        return file.launch, file.contract

    assert read(GOOD, CONTRACT.to_json()) == (LEAST, CONTRACT)
    assert read(GOOD + "\n", CONTRACT.to_json()) == (None, None)
    assert read(GOOD, CONTRACT.to_json(), defines=["b=a"]) == (None, None)
    assert read(GOOD + "\n", None) == (LEAST, None)
    with pytest.raises(FormatError, match=r"the contract of k\.cl in .* is damaged"):
        read(GOOD, CONTRACT.to_json() | {"least_n": 100})


def test_the_names_at_file_scope_are_found_without_a_compiler():
    text = """typedef struct S { int x; } T; typedef struct { int y; } U;
        constant sampler_t s = CLK_ADDRESS_NONE | CLK_FILTER_NEAREST, t = CLK_FILTER_LINEAR;
        constant int c[2] = {INT_MAX, 1}; int f(int p) { return abs(p); }
        kernel __attribute__((vec_type_hint(int))) void k(global T* a) { int v; }"""
    assert declared_names(lex(text)) == ("S", "T", "U", "c", "f", "k", "s", "t")
