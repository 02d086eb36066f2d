"""Gathers what the page of a fuzzing campaign shows."""

from pathlib import Path

from progsmith.dashboard.views import View, page_of
from progsmith.formats.campaign import REPORT, SOURCES, Campaign, CampaignNote, is_running

FINDINGS_PER_PAGE = 20
_MOST_CHARACTERS = 1 << 17


def campaign_view(note: Path, page: int) -> View:
    folder = CampaignNote.read(note).folder
    campaign = Campaign.read(folder)
    findings = page_of(campaign.findings, page, FINDINGS_PER_PAGE)
    names = (SOURCES[campaign.language], REPORT)
    return {
        "folder": folder,
        "campaign": campaign,
        "is_running": is_running(folder),
        "findings": findings,
        "texts": {
            f.folder: [_text(folder, f.folder, name) for name in names] for f in findings.items
        },
    }


def _text(root: Path, *parts: str) -> str:
    """Give nothing for a file that the user has removed, or that a link leads out of the folder."""
    path = root.joinpath(*parts).resolve()
    if not (path.is_file() and path.is_relative_to(root.resolve())):
        return ""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(_MOST_CHARACTERS)
