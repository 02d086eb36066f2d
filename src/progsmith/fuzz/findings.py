"""Keeps one folder for each distinct finding."""

import logging
import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from progsmith.formats.campaign import SCRIPT, Campaign, Finding, Suspect
from progsmith.fuzz.grouping import repeats
from progsmith.fuzz.plans import Plan
from progsmith.fuzz.reports import files_of
from progsmith.fuzz.triage import Evidence
from progsmith.store import atomic_write

logger = logging.getLogger(__name__)

MOST_FINDINGS = 200
_SIMILAR = "similar"


class Findings:
    def __init__(self, out: Path, campaign: Campaign) -> None:
        self._out, self._campaign = out, campaign

    def count_again(self, suspect: Suspect) -> bool:
        """Count a failure whose message is known, which spares its reduction."""
        for finding in self._campaign.findings if suspect.message else ():
            if (finding.compiler, finding.message) == (suspect.compiler, suspect.message):
                finding.count += 1
                return True
        return False

    def has_any_like(self, suspect: Suspect) -> bool:
        return any(
            (finding.compiler, finding.message) == (suspect.compiler, suspect.message)
            and finding.kind in (suspect.symptom, "disagreement")
            for finding in self._campaign.findings
        )

    def add(self, suspect: Suspect, evidence: Evidence, plan: Plan, *, is_reduced: bool) -> str:
        """Give the folder of the finding that it is, or that it repeats."""
        findings, new = self._campaign.findings, _described(evidence, plan)
        new.is_reduced = is_reduced and evidence.case == suspect.smallest
        new.seconds = round(self._campaign.seconds, 1)
        interim = [old for old in findings if old.folder == suspect.folder and not old.is_reduced]
        others = [old for old in findings if old not in interim]
        if old := next((old for old in others if repeats(new, old)), None):
            old.count += 1
            self._absorb(old, interim)
            return old.folder
        if earlier := next(iter(interim), None):
            new.folder, new.count, new.seconds = earlier.folder, earlier.count, earlier.seconds
            findings[findings.index(earlier)] = new
        elif len(findings) < MOST_FINDINGS:
            new.folder = self._unused_name(new)
            findings.append(new)
        else:
            self._campaign.unexamined += 1
            return ""
        self._write(new.folder, files_of(new, evidence, plan))
        self._absorb(new, [old for old in others if repeats(old, new)])
        where = self._out / new.folder
        logger.info("%s: %s, in %d lines: %s", evidence.testbed.name, new.kind, new.lines, where)
        return new.folder

    def _absorb(self, finding: Finding, others: list[Finding]) -> None:
        """Their folders move into its own, in case they are of other faults after all."""
        for other in others:
            finding.count += other.count
            self._campaign.findings.remove(other)
            place = self._out / finding.folder / _SIMILAR
            with suppress(FileNotFoundError):  # The user may have filed it and removed it.
                place.mkdir(exist_ok=True)
                (self._out / other.folder).rename(place / other.folder)

    def _write(self, name: str, files: dict[str, str]) -> None:
        for file, text in files.items():
            with atomic_write(self._out / name / file) as temporary:
                temporary.write_text(text, encoding="utf-8")
                if file == SCRIPT:
                    temporary.chmod(0o755)

    def _unused_name(self, finding: Finding) -> str:
        names = [path.name for path in self._out.rglob("[0-9]*-*")]
        names += [each.folder for each in self._campaign.findings]
        taken = {name.partition("-")[0] for name in names}
        number = next(f"{number:03}" for number in count(1) if f"{number:03}" not in taken)
        return re.sub(r"[^a-z0-9.+]+", "-", f"{number} {finding.compiler} {finding.kind}".lower())


def _described(evidence: Evidence, plan: Plan) -> Finding:
    testbed, verdict = evidence.testbed, evidence.verdict
    return Finding(
        folder="unnamed",
        kind=evidence.symptom if verdict.failures[testbed].is_outvoted else "disagreement",
        compiler=testbed.compiler,
        testbeds=[each.name for each in verdict.failing(evidence.symptom) if each in plan.testbeds],
        message=evidence.results[testbed].message,
        constructs=evidence.constructs,
        lines=evidence.case.text.count("\n"),
    )
