"""Whole campaigns, against compilers that are faulty on purpose."""

import html
import json
import logging
import re
import shutil
import signal
import subprocess

import pytest
from cli_process import command, progsmith, summary_of
from fuzz_tools import (
    FUNCTIONS,
    KERNELS,
    MISCOMPILING,
    ONE_TEST,
    campaign_in,
    failing_on,
    status_of_script,
    write_programs,
    write_script,
    write_testbeds,
)
from waiting import wait_for

from progsmith import Settings
from progsmith.dashboard.app import create_app
from progsmith.dashboard.catalog import Catalog
from progsmith.errors import BusyError, FormatError, SettingsError, SourceError, ToolchainError
from progsmith.formats.campaign import Campaign, Case, Suspect
from progsmith.fuzz import run_campaign, scheduler
from progsmith.fuzz.findings import Findings
from progsmith.fuzz.plans import Plan
from progsmith.fuzz.testbeds import Result
from progsmith.fuzz.testbeds import Testbed as Bed
from progsmith.fuzz.triage import Evidence
from progsmith.fuzz.voting import vote
from progsmith.store import exclusive

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")

HONEST = 'exec gcc -w "$1" -o "$2" -lm'
HOSTILE = "</script><img src=x> ``` $(touch ~/x)"
CRASHING = failing_on(r"\] % ", f"echo 'internal compiler error: {HOSTILE}' >&2; exit 4")


def test_a_miscompiled_operator_is_found_blamed_and_reduced(tmp_path):
    testbeds = write_testbeds(tmp_path, faulty=MISCOMPILING)
    campaign = campaign_in(tmp_path, FUNCTIONS, testbeds=testbeds, only=["faulty", "gcc -O[02]"])
    [finding] = campaign.findings
    assert (finding.kind, finding.testbeds, finding.is_reduced) == (
        "wrong result",
        ["faulty"],
        True,
    )
    assert (campaign.tests, campaign.functions, campaign.discarded) == (1, len(FUNCTIONS), {})
    [folder] = [path for path in (tmp_path / "out").iterdir() if path.is_dir()]
    program, report = ((folder / name).read_text() for name in ("test.c", "report.md"))
    assert "] % " in program
    assert program.count("\n") == finding.lines <= 12
    assert program in report
    expected, got = re.findall(r"(?:Expected|Got):\n\n```text\n(.*)\n", report)
    assert got != expected == (folder / "expected.txt").read_text().strip()
    assert "WRONG RESULT: faulty\n" in report
    assert "as expected: gcc with ASan and UBSan, gcc -O0, gcc -O2\n" in report
    assert status_of_script(folder) == 0
    assert status_of_script(folder, TOOL=str(write_script(tmp_path / "mended", HONEST))) == 1
    assert status_of_script(folder, TOOL="absent") != 0


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    """Two starts, each of which runs into the same crash."""
    folder = tmp_path_factory.mktemp("crashed")
    testbeds = write_testbeds(folder, "{source}", crashing=CRASHING, broken="echo no; exit 1")
    options = {"testbeds": testbeds, "only": ["crashing", "broken"]}
    first = campaign_in(folder, FUNCTIONS[:1], **options)
    campaign_in(folder, FUNCTIONS[:1], minutes=first.seconds / 60 + 0.03, **options)
    return folder


def test_a_crash_is_known_by_its_message_and_reduced_only_once(crashed):
    campaign = Campaign.read(crashed / "out")
    [finding] = campaign.findings
    assert (finding.kind, finding.message) == ("crash", f"internal compiler error: {HOSTILE}")
    assert (campaign.starts, campaign.functions) == (2, 1)
    assert finding.count > 1
    assert finding.lines <= 10
    assert campaign.left_out == {"broken": "refuses it: no"}
    folder = crashed / "out" / finding.folder
    assert status_of_script(folder, HOME=str(crashed)) == 0
    assert not (crashed / "x").exists()
    assert status_of_script(folder, TOOL=str(write_script(crashed / "other", "exit 4"))) == 1
    assert f"````text\ninternal compiler error: {HOSTILE}" in (folder / "report.md").read_text()


def test_the_dashboard_and_the_list_show_a_campaign(crashed):
    with Catalog(crashed / "work") as catalog:
        client = create_app(catalog).test_client()
        [address] = re.findall(r'href="(/campaigns/\w+)"', client.get("/").text)
        page = client.get(address).text
    assert "<img" not in page
    text = html.unescape(re.sub(r"<[^>]*>", "", page))
    program = (crashed / "out/001-crashing-crash/test.c").read_text()
    assert all(part in text for part in [HOSTILE, "left out", *program.splitlines()])
    listed = summary_of(progsmith("list", "campaigns", "--json", "--work-dir", crashed / "work"))
    assert [(row["folder"], row["findings"]) for row in listed["campaigns"]] == [
        (str(crashed / "out"), 1)
    ]


def test_a_campaign_that_has_had_its_time_does_nothing(crashed):
    before = (crashed / "out/campaign.json").read_bytes()
    assert campaign_in(crashed, FUNCTIONS[:1]).starts == 2
    assert (crashed / "out/campaign.json").read_bytes() == before


def test_a_compiler_that_fails_a_good_program_is_reported_once(tmp_path, caplog):
    fusing = 'exec gcc -w -Ofast "$1" -o "$2" -lm'
    options = {"testbeds": write_testbeds(tmp_path, fast=fusing, honest=HONEST)}
    with caplog.at_level(logging.WARNING):
        first = campaign_in(tmp_path, FUNCTIONS[:1], only=["fast", "honest"], **options)
        minutes = first.seconds / 60 + ONE_TEST
        last = campaign_in(tmp_path, FUNCTIONS[:1], minutes=minutes, only=["fa*", "h*"], **options)
    assert (last.tests, last.findings, list(last.testbeds)) == (2, [], ["honest"])
    [warning] = caplog.messages
    assert re.fullmatch(r"left out fast: .* it prints: .*(IEEE 754|-ffp-contract=off)", warning)
    with pytest.raises(ToolchainError, match=r"no testbed works\. fast"):
        campaign_in(tmp_path, FUNCTIONS[:1], minutes=1, only=["fast"], **options)


def test_the_ready_made_model_supplies_functions_unless_told_otherwise(tmp_path):
    settings = Settings(language="c", workers=1, sampling={"batch_size": 8, "max_tokens": 150})
    campaign = run_campaign(tmp_path, ONE_TEST, only=["gcc -O0"], settings=settings)
    assert (campaign.tests, campaign.discarded, campaign.findings) == (1, {}, [])
    assert campaign.functions > 1


def test_a_compiler_for_a_target_with_other_sizes_may_refuse_a_test(tmp_path):
    narrow = failing_on(r"char probe|call_0", "echo error: no; exit 1")
    testbeds = write_testbeds(tmp_path, "{source}", narrow=narrow)
    campaign = campaign_in(tmp_path, FUNCTIONS[:1], testbeds=testbeds, only=["narrow"])
    assert (campaign.tests, campaign.findings, campaign.left_out) == (1, [], {})


def test_a_failure_that_does_not_come_again_is_no_finding(tmp_path):
    once = failing_on("call_0", f"mkdir {tmp_path}/happened && kill -SEGV $$; exit 0")
    testbeds = write_testbeds(tmp_path, "{source}", flaky=once)
    campaign = campaign_in(tmp_path, FUNCTIONS[:1], testbeds=testbeds, only=["flaky"])
    assert (campaign.flaky, campaign.findings) == (1, [])


def test_a_compiler_that_breaks_midway_is_left_out_and_not_blamed(tmp_path):
    gone = tmp_path / "gone"
    breaking = f"{failing_on('call_0', f'touch {gone}')}; ! test -e {gone}"
    testbeds = write_testbeds(tmp_path, "{source}", breaking=breaking, idle="true")
    campaign = campaign_in(tmp_path, FUNCTIONS[:1], testbeds=testbeds, only=["breaking", "idle"])
    assert (list(campaign.left_out), campaign.findings) == (["breaking"], [])


def test_a_reduction_that_runs_out_of_time_is_reported_and_goes_on_later(tmp_path, monkeypatch):
    refusing = failing_on(r"\] % ", "echo \"test.c:$$: error: no '$$' here\"; exit 1")
    options = {"testbeds": write_testbeds(tmp_path, "{source}", picky=refusing), "only": ["picky"]}
    with monkeypatch.context() as patch:
        patch.setattr(scheduler, "LEAST_OVERTIME_SECONDS", 0)
        [interim] = (first := campaign_in(tmp_path, FUNCTIONS[:1], **options)).findings
    assert (interim.kind, interim.is_reduced, len(first.suspects)) == ("refusal", False, 1)
    [final] = (last := campaign_in(tmp_path, FUNCTIONS[:1], **options)).findings
    assert (final.folder, final.is_reduced, last.suspects) == (interim.folder, True, [])
    assert (final.message, final.count, last.tests) == ("no ... here", 1, 1)
    assert final.lines <= 10 < interim.lines
    assert status_of_script(tmp_path / "out" / final.folder) == 0


def test_a_killed_campaign_goes_on_with_its_suspect(tmp_path):
    hold, record = tmp_path / "hold", tmp_path / "out/campaign.json"
    slow = f'test -e {hold} && grep -q call_0 "$1" && ! grep -q same0 "$1" && sleep 600; {CRASHING}'
    hold.touch()
    arguments = ["fuzz", "--language", "c", "--minutes", ONE_TEST, "--out", record.parent]
    arguments += ["--programs", write_programs(tmp_path / "programs", FUNCTIONS[:1])]
    arguments += ["--testbeds", write_testbeds(tmp_path, "{source}", slow=slow), "--only", "slow"]
    with subprocess.Popen(command(*arguments), stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: record.exists() and json.loads(record.read_text())["suspects"])
        process.send_signal(signal.SIGKILL)
    hold.unlink()
    summary = summary_of(progsmith(*arguments, "--json"))
    assert (summary["tests"], summary["findings"], summary["waiting"]) == (1, 1, 0)
    assert summary["seconds"] > summary["details"][0]["seconds"] - 0.1 > 0


def test_a_hang_of_an_opencl_compiler_is_found_and_reduced(tmp_path):
    testbeds = write_testbeds(
        tmp_path, "{source}", stuck=failing_on("test.global float", "sleep 600")
    )
    options = {"testbeds": testbeds, "only": ["stuck"], "timeout_seconds": 0.2}
    [finding] = campaign_in(tmp_path, KERNELS[:1], language="opencl", **options).findings
    assert (finding.kind, finding.is_reduced) == ("hang", True)
    assert status_of_script(tmp_path / "out" / finding.folder) == 0


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"minutes": 0}, SettingsError, "positive"),
        ({"minutes": float("nan")}, SettingsError, "positive"),
        ({"timeout_seconds": -1}, SettingsError, "timeout"),
        ({"model": "model"}, SettingsError, "not both"),
        ({"language": "java"}, SettingsError, "only c and opencl"),
        ({"only": ["gcc", "icc"]}, SettingsError, "no testbed matches 'icc'; there are .*gcc -O2"),
        ({"texts": []}, SourceError, r"has no \.c file"),
        ({"texts": ["int A(;"], "minutes": 5, "only": ["gcc -O0"]}, SourceError, "no test can be"),
    ],
)
def test_a_bad_request_is_refused(tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        campaign_in(tmp_path, **{"texts": FUNCTIONS, **options})


def test_a_folder_that_is_busy_or_holds_something_else_is_left_alone(tmp_path):
    with exclusive(tmp_path / "out", "it"), pytest.raises(BusyError):
        campaign_in(tmp_path, FUNCTIONS)
    Campaign(language="opencl").write(tmp_path / "out")
    with pytest.raises(SettingsError, match="holds a campaign for opencl"):
        campaign_in(tmp_path, FUNCTIONS)
    (tmp_path / "out/campaign.json").write_text('{"mine": 1}')
    with pytest.raises(FormatError, match="is not a progsmith campaign"):
        campaign_in(tmp_path, FUNCTIONS)


def test_a_smaller_finding_takes_in_those_that_contain_it(tmp_path):
    testbed = Bed("it", "it", ("false",))
    plan, campaign = Plan("c", (testbed,), (), 1), Campaign(language="c")
    results = {testbed: Result("crash", 0, -11)}
    case = Case(text="")
    suspect = Suspect(testbed="it", compiler="it", symptom="crash", original=case, smallest=case)
    for constructs in ("* / loop", "* /", "*", "* %", "%"):
        evidence = Evidence(case, testbed, results, vote(results, None), [], constructs.split())
        Findings(tmp_path, campaign).add(suspect, evidence, plan, is_reduced=True)
    counts = {finding.folder: finding.count for finding in campaign.findings}
    assert counts == {"003-it-crash": 4, "004-it-crash": 1}
    assert (tmp_path / "003-it-crash/similar/002-it-crash/similar/001-it-crash/test.c").exists()
