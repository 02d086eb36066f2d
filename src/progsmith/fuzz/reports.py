"""Writes a finding's report, and the script that reproduces it without progsmith."""

import math
import platform
import re
import shlex
import textwrap
from collections import defaultdict
from itertools import zip_longest

from progsmith import __version__
from progsmith.contracts.launch import Launch
from progsmith.formats.campaign import REPORT, SCRIPT, Finding
from progsmith.fuzz.plans import PATIENCE, Plan
from progsmith.fuzz.testbeds import OMITTED, RUN_SHARE, Testbed, ending
from progsmith.fuzz.triage import Evidence

EXPECTED = "expected.txt"
_MOST_LINES, _MOST_COLUMNS, _MOST_PROGRAM_LINES = 12, 200, 200
_HEADLINES = {
    "wrong result": "gives a wrong result",
    "crash": "crashes",
    "hang": "hangs",
    "refusal": "refuses a valid program",
    "disagreement": "disagrees with another implementation",
}
_SCRIPT = """\
#!/bin/sh
# Exits 0 while the fault is there. Set TOOL to try another build of the compiler or its host.
[ -n "$TOOL" ] || TOOL={tool}
work=$(mktemp -d) || exit 2
trap 'rm -rf "$work"' EXIT
(cd "$(dirname "$0")" && cp {files} "$work") && cd "$work" || exit 2
export {environment}

{steps}
"""


def files_of(finding: Finding, evidence: Evidence, plan: Plan) -> dict[str, str]:
    files = dict(plan.language.files(evidence.case))
    if evidence.symptom == "wrong result":
        files[EXPECTED] = evidence.verdict.expected or ""
    script = _script(evidence, list(files), plan.seconds * PATIENCE)
    return files | {SCRIPT: script, REPORT: _report(finding, evidence, plan)}


def _script(evidence: Evidence, files: list[str], seconds: float) -> str:
    testbed, result = evidence.testbed, evidence.results[evidence.testbed]
    tool, *arguments = testbed.build or testbed.run
    first = f'timeout {math.ceil(seconds)} "$TOOL" {shlex.join(arguments)}'
    differs = f"! diff {EXPECTED} got.txt"
    if evidence.symptom != "wrong result":
        status = _as_a_shell_sees(result.status)
        steps = [
            f"{first} > said.txt 2>&1",
            "status=$?",
            "cat said.txt",
            f"[ $status -eq {status} ]",
        ]
        if quotation := max(result.message.split(OMITTED), key=len).strip():
            steps[-1] += f" && grep -qF -e {shlex.quote(quotation)} said.txt"
    elif testbed.build:
        run = f"timeout {math.ceil(seconds * RUN_SHARE)} {shlex.join(testbed.run)} > got.txt"
        steps = [f"{first} || exit 1", run, "case $? in", f"  0) {differs} ;;"]
        steps += ["  126 | 127) exit 2 ;;", '  *) echo "the program failed" ;;', "esac"]
    else:
        steps = [f"{first} > got.txt || exit 1", differs]
    return _SCRIPT.format(
        tool=shlex.quote(tool),
        files=shlex.join(files),
        environment=" ".join(["LC_ALL=C", 'TMPDIR="$work"', *_assignments(testbed)]),
        steps="\n".join(steps),
    )


def _as_a_shell_sees(status: int | None) -> int:
    """`timeout` gives 124 when time runs out."""
    return 124 if status is None else 128 - status if status < 0 else status


def _assignments(testbed: Testbed) -> list[str]:
    return [f"{name}={shlex.quote(value)}" for name, value in testbed.environment.items()]


def _report(finding: Finding, evidence: Evidence, plan: Plan) -> str:
    testbed, case = evidence.testbed, evidence.case
    # The reader's tools lie elsewhere.
    commands = [
        [*_assignments(testbed), shlex.join([re.sub(r"^/.*/", "", tool), *arguments])]
        for tool, *arguments in filter(None, (testbed.build, testbed.run))
    ]
    parts = [f"# {testbed.name} {_HEADLINES[finding.kind]}"]
    if finding.kind == "disagreement":
        parts.append("No result has a majority, so it is not known which side is at fault.")
    parts += [_block(f"{testbed.version}\n{platform.system()} {platform.machine()}".strip())]
    parts += ["## The program", _block(_head(case.text, _MOST_PROGRAM_LINES), "c")]
    if not finding.is_reduced:
        parts.append("Its reduction was not finished.")
    if case.launch:
        parts.append(_launch(Launch.from_json(case.launch)))
    parts += ["## Commands", _block("\n".join(map(" ".join, commands)), "sh")]
    parts.append(f"`{SCRIPT}` runs them, and exits 0 while the fault is there.")
    parts += ["## Expected and got", *_expected_and_got(evidence, plan)]
    parts += ["## Every testbed", _block(_outcomes(evidence)), "## Checks", _checks(evidence)]
    return "\n\n".join(parts) + "\n"


def _launch(launch: Launch) -> str:
    sizes = [" x ".join(map(str, sides)) for sides in (launch.global_size, launch.local_size)]
    scalars = [
        f"`{each.name}` is {each.integers[0]}"
        for each in launch.arguments
        if each.kind == "value" and any(not of.startswith("float") for _, of, _ in each.fields)
    ]
    given = f" Of its arguments, {', '.join(scalars)}." if scalars else ""
    return _wrapped(
        f"The global size is {sizes[0]} and the local size is {sizes[1]}.{given} `launch.json` "
        "gives the sizes of the buffers, which `host.py` fills with the same random data each time."
    )


def _expected_and_got(evidence: Evidence, plan: Plan) -> list[str]:
    result = evidence.results[evidence.testbed]
    wish = "It should compile." if evidence.testbed.build else "It should compile and run."
    if evidence.symptom == "hang":
        return [f"{wish} It has not ended after {plan.seconds * PATIENCE:g} seconds."]
    if evidence.symptom != "wrong result":
        said = f"{result.messages}{result.output}\n[{ending(result.status)}]".strip()
        return [f"{wish} Got:", _block(_head(said, 3 * _MOST_LINES))]
    lines = ((evidence.verdict.expected or "").splitlines(), result.behaviour.splitlines())
    pairs = [pair for pair in zip_longest(*lines, fillvalue="") if pair[0] != pair[1]]
    expected, got = ("\n".join(pair[side] for pair in pairs).strip() for side in (0, 1))
    return [
        *("Expected:", _block(_head(expected, _MOST_LINES) or "[no output, and exit status 0]")),
        *("Got:", _block(_head(got, _MOST_LINES) or "[no output]")),
    ]


def _outcomes(evidence: Evidence) -> str:
    """List each version, and under it the testbeds by what they did."""
    names: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for testbed, result in evidence.results.items():
        outcome = "as expected" if result.kind == "ran" else "builds it"
        if failure := evidence.verdict.failures.get(testbed):
            outcome = failure.symptom.upper() if failure.is_outvoted else "DIFFERS"
        names[testbed.version or testbed.compiler][outcome].append(testbed.name)
    lines = []
    for version, outcomes in names.items():
        lines += [version, *(f"  {what}: {', '.join(who)}" for what, who in outcomes.items())]
    return "\n".join(lines)


def _checks(evidence: Evidence) -> str:
    ours = "The prover shows it to be defined under this launch"
    if evidence.case.expected is not None:
        ours = "The interpreter runs it without undefined or implementation-defined behaviour"
    names = " and ".join(each.name for each in evidence.sanitizers)
    checked = f"It runs clean on {names}" if names else "No sanitizer could check it"
    return _wrapped(
        f"progsmith {__version__} generated the program. {ours}. {checked}. "
        "The failure came again when the commands were repeated."
    )


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False)


def _head(text: str, most: int) -> str:
    lines = text.splitlines()
    shown = [line[:_MOST_COLUMNS] + " ..." * (len(line) > _MOST_COLUMNS) for line in lines[:most]]
    return "\n".join([*shown, *["..."] * (len(lines) > most)])


def _block(text: str, language: str = "text") -> str:
    """The fence is longer than any in the text, which so cannot end it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
