"""Sets a campaign up: its record, its testbeds and its supply of functions."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from progsmith.arguments import checked
from progsmith.config import Settings
from progsmith.errors import SettingsError
from progsmith.formats.campaign import RECORD, Campaign, CampaignNote
from progsmith.fuzz import supply
from progsmith.fuzz.plans import Plan
from progsmith.fuzz.scheduler import Clock, Scheduler
from progsmith.fuzz.selection import complaints_of, planned, pool_for, with_working_testbeds
from progsmith.progress import Progress, silent
from progsmith.store import exclusive

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 20.0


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
    plan = planned(settings, testbeds, only, timeout_seconds)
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
        with closing(functions), pool_for(plan, settings) as pool:
            progress("Trying the testbeds", 0, None)
            plan = with_working_testbeds(plan, pool, campaign)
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
    plan = planned(settings := settings or Settings(), testbeds, only, TIMEOUT_SECONDS)
    every = [*plan.testbeds, *plan.sanitizers]
    with pool_for(plan, settings) as pool:
        return [
            {**vars(each), "is_sanitizer": each in plan.sanitizers, "complaint": complaint}
            for each, complaint in zip(every, complaints_of(plan, every, pool), strict=True)
        ]


def _opened(folder: Path, plan: Plan) -> Campaign:
    if not (folder / RECORD).exists():
        return Campaign.model_validate({"language": plan.language_name})
    if (campaign := Campaign.read(folder)).language != plan.language_name:
        raise SettingsError(f"{folder} holds a campaign for {campaign.language}; choose another")
    return campaign


def _leave_note(folder: Path, settings: Settings) -> None:
    try:
        CampaignNote(folder=folder.resolve()).write(settings.work_dir)
    except OSError as error:
        logger.debug("the dashboard will not list %s: %s", folder, error)
