"""Chooses a campaign's testbeds, and tries them on a program that is known to be good."""

import logging
import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from progsmith.config import Settings
from progsmith.errors import SettingsError, ToolchainError
from progsmith.formats.campaign import Campaign
from progsmith.fuzz.languages import fuzzed_language
from progsmith.fuzz.own_testbeds import read_testbeds
from progsmith.fuzz.plans import PATIENCE, Plan
from progsmith.fuzz.testbeds import Testbed
from progsmith.workers import Pool, WorkerLost, open_pool, results_of

logger = logging.getLogger(__name__)

_SPARE_SECONDS = 600  # of a task, besides what its commands may take


def planned(
    settings: Settings, own: str | Path | None, only: Sequence[str], seconds: float
) -> Plan:
    if not 0 < seconds <= 3600:
        raise SettingsError(f"the timeout must lie between 0 and 3,600 seconds, not {seconds:g}")
    language = fuzzed_language(settings.language)
    given = read_testbeds(Path(own), language) if own else []
    found, sanitizers = language.find_testbeds(settings)
    every = list({each.name: each for each in (*found, *given)}.values())
    if not every:
        raise ToolchainError(f"no testbed was found for {language.name}; see `progsmith doctor`")
    for pattern in only:
        if not any(_matches(each, pattern) for each in every):
            names = ", ".join(each.name for each in every)
            raise SettingsError(f"no testbed matches {pattern!r}; there are {names}")
    chosen = [each for each in every if not only or any(_matches(each, p) for p in only)]
    return Plan(language.name, tuple(chosen), tuple(sanitizers), seconds, settings.seed)


def _matches(testbed: Testbed, pattern: str) -> bool:
    """`gcc` stands for `gcc -O2` and the other levels too."""
    return any(fnmatch(testbed.name.lower(), pattern.lower() + rest) for rest in ("", " *"))


def pool_for(plan: Plan, settings: Settings) -> Pool:
    runs = 2 * (len(plan.testbeds) + len(plan.sanitizers) + 2)  # An examination has the most.
    seconds = _SPARE_SECONDS + 2 * runs * plan.seconds * PATIENCE
    return open_pool(settings, timeout_seconds=seconds, tools=partial(_tools_of, plan))


def _tools_of(plan: Plan) -> str:
    """Give a text that is the same on two nodes if they have the same compilers."""
    paths = (shutil.which((each.build or each.run)[0]) for each in plan.testbeds)
    return repr([path and os.stat(path).st_size for path in paths])  # noqa: PTH116


def complaints_of(plan: Plan, testbeds: Sequence[Testbed], pool: Pool) -> list[str | None]:
    answers = results_of(pool, plan.complaint, [(each,) for each in testbeds])
    return [f"takes down a worker, which {a}" if isinstance(a, WorkerLost) else a for a in answers]


def with_working_testbeds(plan: Plan, pool: Pool, campaign: Campaign) -> Plan:
    """Leave out what fails on a good program, and keep one sanitizer of each compiler."""
    complaints = dict(zip(plan.testbeds, complaints_of(plan, plan.testbeds, pool), strict=True))
    left_out = {each.name: complaint for each, complaint in complaints.items() if complaint}
    testbeds = tuple(each for each in plan.testbeds if each.name not in left_out)
    for complaint in dict.fromkeys(left_out.values()):
        names = [name for name, its in left_out.items() if its == complaint]
        news = f"{', '.join(names)}: on a program that is known to be good, it {complaint}"
        if not testbeds:
            raise ToolchainError(f"no testbed works. {news}")
        if not set(names) <= campaign.left_out.keys():
            logger.warning("left out %s", news)
    testbeds = tuple(
        replace(each, may_refuse=not each.run and pool.submit(plan.has_other_sizes, each).result())
        for each in testbeds
    )
    sanitizers: dict[str, Testbed] = {}
    for each in plan.sanitizers:
        if each.compiler not in sanitizers and complaints_of(plan, [each], pool) == [None]:
            sanitizers[each.compiler] = each
    if not sanitizers:
        remedy = "install Oclgrind" if plan.language_name == "opencl" else "install gcc or clang"
        logger.warning("findings will rest on progsmith's own check alone; %s for a second", remedy)
    campaign.left_out = left_out
    campaign.testbeds |= {each.name: each.version for each in testbeds}
    names = [each.name for each in (*testbeds, *sanitizers.values())]
    waiting = [s for s in campaign.suspects if s.testbed in names and s.witness in ("", *names)]
    campaign.unexamined += len(campaign.suspects) - len(waiting)
    campaign.suspects = waiting
    logger.info("Testing %s", ", ".join(each.name for each in testbeds))
    return replace(plan, testbeds=testbeds, sanitizers=tuple(sanitizers.values()))
