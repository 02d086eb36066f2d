import json
import logging
from random import Random

import pytest
from contract_check import attempts
from mutants import mutant
from simulator import open_simulator

import progsmith
from progsmith.contracts.c.inputs import Inputs
from progsmith.contracts.contract import Contract
from progsmith.errors import SamplingError

RACY = {
    "prompt": "kernel void A(global float* a, global float* b, int c) { a[0] = get_global_id(0);",
    "max_tokens": 64,
}


def lines_of(folder):
    return [json.loads(line) for line in (folder / "manifest.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def default_run(tmp_path_factory):
    out, settings = tmp_path_factory.mktemp("sound"), progsmith.Settings(workers=1, device="cpu")
    return progsmith.sample(None, 4, out, settings=settings)


def test_by_default_each_launch_is_the_least_of_a_contract(default_run):
    assert default_run.funnel["proved"] >= 4
    for line in lines_of(default_run.out):
        contract = Contract.from_json(line["contract"])
        assert line["launch"] == contract.launch(contract.least_n).to_json()


def test_oclgrind_agrees_on_samples_and_on_their_mutants(default_run):
    pytest.importorskip("pyopencl")
    random, mutants = Random(0), []
    with open_simulator() as simulate:
        for line in lines_of(default_run.out):
            text = (default_run.out / line["file"]).read_text()
            assert not simulate(text, Contract.from_json(line["contract"]).launch(1)).complaint, (
                text
            )
            mutants += [mutant(text, random) for _ in range(6)]
        proved = [each for each in attempts(mutants) if isinstance(each.result, Contract)]
        assert proved
        for each in proved[:4]:
            assert not simulate(each.text, each.result.launch(1)).complaint, each.text


def test_c_functions_come_with_inputs(tmp_path):
    settings = progsmith.Settings(workers=1, device="cpu", language="c")
    progsmith.sample(None, 2, tmp_path, settings=settings)
    assert all(Inputs.from_json(line["inputs"]).calls for line in lines_of(tmp_path))


def test_runnable_confirms_the_launch_of_the_contract(sample):
    pytest.importorskip("pyopencl")
    _, _, lines = sample(2, sound=None, runnable=True)
    for line in lines:
        assert line["outcome"] == "PASS"
        assert line["launch"] == Contract.from_json(line["contract"]).launch(1).to_json()


def test_without_proofs_the_manifest_says_so(sample):
    report, _, lines = sample(3, sound=False)
    assert "proved" not in report.funnel
    assert all(line["launch"] is line["contract"] is None for line in lines)


def test_a_prompt_that_allows_no_proof_gets_a_warning_and_unproved_programs(sample, caplog):
    with caplog.at_level(logging.WARNING):
        report, texts, lines = sample(5, sound=None, **RACY)
    [warning] = [record.getMessage() for record in caplog.records]
    assert "in the prompt: work-items may race" in warning and "--sound" in warning
    assert [line["contract"] for line in lines] == [None] * 5
    assert report.funnel["emitted"] == 5

    sample(2, "in-two-steps", sound=None, **RACY, batch_size=7)
    assert sample(5, "in-two-steps", sound=None, **RACY)[1] == texts


def test_a_user_who_insists_on_proofs_gets_none_without(sample, tmp_path):
    with pytest.raises(SamplingError, match="in the prompt: work-items may race"):
        sample(1, sound=True, **RACY)
    assert not list(tmp_path.glob("out/*.cl"))
