"""Defines `progsmith fuzz`."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

from progsmith.cli.bars import showing_progress
from progsmith.cli.options import NETWORK, AsJson, with_settings
from progsmith.cli.terminal import first_few, plain, print_result

if TYPE_CHECKING:
    from progsmith import Settings
    from progsmith.formats.campaign import Campaign

_OF_A_CAMPAIGN = ("--minutes", "--out", "--model", "--programs", "--timeout")


@with_settings(NETWORK)
def fuzz(
    *,
    minutes: Annotated[
        float, typer.Option(metavar="N", help="Test until the campaign has had N minutes.")
    ] = 10,
    out: Annotated[
        Path,
        typer.Option("--out", "-o", metavar="DIR", help="Keep the campaign and findings here."),
    ] = Path("findings"),
    testbeds: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add the testbeds of this TOML file.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Use only testbeds with such names.")
    ] = None,
    list_testbeds: Annotated[
        bool, typer.Option("--list-testbeds", help="Try each testbed, show it, and stop.")
    ] = False,
    model: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help="Sample this saved model.")
    ] = None,
    programs: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use these samples, and no model.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="Give a compiler this long for a test.")
    ] = 20,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Find faults in C or OpenCL compilers, and write a small report of each."""
    from progsmith import fuzz

    if list_testbeds:
        from progsmith.config.unused import warn_unused

        warn_unused("--list-testbeds runs no campaign", *_OF_A_CAMPAIGN)
        rows = fuzz.list_testbeds(testbeds=testbeds, only=only or (), settings=settings)
        print_result(_listing(rows), {"testbeds": rows}, as_json)
        return
    with showing_progress() as progress:
        campaign = fuzz.run_campaign(
            out,
            minutes,
            model=model,
            programs=programs,
            testbeds=testbeds,
            only=only or (),
            timeout_seconds=timeout,
            settings=settings,
            progress=progress,
        )
    summary = campaign.model_dump(exclude={"drawn", "starts", "suspects", "findings"})
    summary |= {"out": out, "findings": len(campaign.findings), "waiting": len(campaign.suspects)}
    summary["details"] = [finding.model_dump() for finding in campaign.findings]
    print_result(_report(campaign, out), summary, as_json)


def _listing(rows: list[dict[str, Any]]) -> Iterator[Text]:
    for row in rows:
        role = "checks findings" if row["is_sanitizer"] else "" if row["run"] else "only builds"
        yield plain(", ".join(filter(None, [row["name"], role])), "bold")
        lines = [row["version"], *(shlex.join(row[step]) for step in ("build", "run"))]
        yield from (plain(f"  {line}") for line in lines if line)
        if row["complaint"]:
            yield plain(f"  Left out: on a good program, it {row['complaint']}", "yellow")


def _report(campaign: "Campaign", out: Path) -> Iterator[Text]:
    for finding in campaign.findings:
        seen = "once" if finding.count == 1 else f"{finding.count:,} times"
        size = f"{finding.lines:,} lines{'' if finding.is_reduced else ', not fully reduced'}"
        yield plain(
            f"{out / finding.folder}: {size}, seen {seen}, on {', '.join(finding.testbeds)}"
        )
    yield from first_few("Discarded", [f"{n:,}, as {why}" for why, n in campaign.discarded.items()])
    for count, what in (
        (campaign.flaky, "Failures that did not come again"),
        (campaign.unexamined, "Failures that were dropped, since others like them were waiting"),
        (len(campaign.suspects), "Failures that wait for the same command to go on reducing them"),
    ):
        yield from [plain(f"{what}: {count:,}")] * bool(count)
    found = f"{len(campaign.findings):,} finding{'s' * (len(campaign.findings) != 1)}"
    done = f"{campaign.tests:,} tests of {campaign.functions:,} functions"
    yield plain(f"{found} from {done}, in {campaign.seconds / 60:.1f} minutes", "bold")
