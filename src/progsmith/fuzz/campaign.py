"""Sets a campaign up: its record, its testbeds and its supply of functions."""

import logging
import math
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

from progsmith.arguments import checked
from progsmith.config import Settings
from progsmith.errors import SettingsError, ToolchainError
from progsmith.formats.campaign import RECORD, Campaign, CampaignNote
from progsmith.fuzz import supply
from progsmith.fuzz.languages import fuzzed_language
from progsmith.fuzz.own_testbeds import read_testbeds
from progsmith.fuzz.plans import Plan
from progsmith.fuzz.scheduler import Clock, Scheduler
from progsmith.fuzz.testbeds import Testbed
from progsmith.fuzz.triage import PATIENCE
from progsmith.progress import Progress, silent
from progsmith.store import exclusive
from progsmith.workers import Pool, WorkerLost, open_pool, results_of

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 20.0
_SPARE_SECONDS = 600  # of a task, besides what its commands may take


@checked
def run_campaign(
    out: str | Path,
    minutes: float,
    *,
    model: str | Path | None = None,
    programs: str | Path | None = None,
    testbeds: str | Path | None = None,
    only: Sequence[str] = (),
    timeout_seconds: float = TIMEOUT_SECONDS,
    settings: Settings | None = None,
    progress: Progress = silent,
) -> Campaign:
    """Test compilers until the campaign in `out` has had this many minutes, and give its record.

    `testbeds` is a TOML file of the user's own, and `only` keeps those whose names match a glob.
    """
    started, settings, folder = time.monotonic(), settings or Settings(), Path(out)
    if not 0 < minutes < math.inf:
        raise SettingsError(f"minutes must be a positive number, not {minutes:g}")
    if model and programs:
        raise SettingsError("give a model or a folder of programs, and not both")
    plan = _planned(settings, testbeds, only, timeout_seconds)
    with exclusive(folder, "the campaign"):
        campaign = _opened(folder, plan)
        if campaign.seconds >= 60 * minutes and not campaign.suspects:
            logger.info("The campaign has had its time; more --minutes add to it")
            return campaign
        campaign.starts += 1
        if programs:
            functions = supply.from_folder(Path(programs), plan.language, campaign)
        else:
            functions = supply.from_model(model, plan.language, campaign, settings)
        with closing(functions), _pool_for(plan, settings) as pool:
            progress("Trying the testbeds", 0, None)
            plan = _working(plan, pool, campaign)
            _leave_note(folder, settings)
            campaign.write(folder)
            clock = Clock(started, campaign.seconds, 60 * minutes)
            Scheduler(campaign, folder, plan, pool, functions, clock).run(progress)
    return campaign


@checked
def list_testbeds(
    *,
    testbeds: str | Path | None = None,
    only: Sequence[str] = (),
    settings: Settings | None = None,
) -> list[dict[str, Any]]:
    """Describe each testbed and sanitizer. One with a `complaint` would be left out."""
    plan = _planned(settings := settings or Settings(), testbeds, only, TIMEOUT_SECONDS)
    every = [*plan.testbeds, *plan.sanitizers]
    with _pool_for(plan, settings) as pool:
        return [
            {**vars(each), "is_sanitizer": each in plan.sanitizers, "complaint": complaint}
            for each, complaint in zip(every, _complaints(plan, every, pool), strict=True)
        ]


def _planned(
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


def _opened(folder: Path, plan: Plan) -> Campaign:
    if not (folder / RECORD).exists():
        return Campaign.model_validate({"language": plan.language_name})
    if (campaign := Campaign.read(folder)).language != plan.language_name:
        raise SettingsError(f"{folder} holds a campaign for {campaign.language}; choose another")
    return campaign


@contextmanager
def _pool_for(plan: Plan, settings: Settings) -> Iterator[Pool]:
    runs = 2 * (len(plan.testbeds) + len(plan.sanitizers) + 2)  # An examination has the most.
    seconds = _SPARE_SECONDS + 2 * runs * plan.seconds * PATIENCE
    with open_pool(settings, timeout_seconds=seconds, tools=partial(_tools_of, plan)) as pool:
        yield pool


def _tools_of(plan: Plan) -> str:
    """Give a text that is the same on two nodes if they have the same compilers."""
    paths = (shutil.which((each.build or each.run)[0]) for each in plan.testbeds)
    return repr([path and os.stat(path).st_size for path in paths])  # noqa: PTH116


def _complaints(plan: Plan, testbeds: Sequence[Testbed], pool: Pool) -> list[str | None]:
    answers = results_of(pool, plan.complaint, [(each,) for each in testbeds])
    return [f"takes down a worker, which {a}" if isinstance(a, WorkerLost) else a for a in answers]


def _working(plan: Plan, pool: Pool, campaign: Campaign) -> Plan:
    """Leave out what fails on a good program, and keep one sanitizer of each compiler."""
    complaints = dict(zip(plan.testbeds, _complaints(plan, plan.testbeds, pool), strict=True))
    left_out = {each.name: complaint for each, complaint in complaints.items() if complaint}
    testbeds = tuple(each for each in plan.testbeds if each.name not in left_out)
    for complaint in dict.fromkeys(left_out.values()):
        names = [name for name, its in left_out.items() if its == complaint]
        news = f"{', '.join(names)}: on a program that is known to be good, it {complaint}"
        if not testbeds:
            raise ToolchainError(f"no testbed works. {news}")
        if not set(names) <= campaign.left_out.keys():
            logger.warning("left out %s", news)
    sanitizers: dict[str, Testbed] = {}
    for each in plan.sanitizers:
        if each.compiler not in sanitizers and _complaints(plan, [each], pool) == [None]:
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


def _leave_note(folder: Path, settings: Settings) -> None:
    try:
        CampaignNote(folder=folder.resolve()).write(settings.work_dir)
    except OSError as error:
        logger.debug("the dashboard will not list %s: %s", folder, error)
