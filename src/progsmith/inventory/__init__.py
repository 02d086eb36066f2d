"""What a work directory holds, and removing it. Nothing here loads torch or a compiler."""

from progsmith.inventory.entries import KINDS, Entry, find, scan
from progsmith.inventory.facts import describe
from progsmith.inventory.readers import (
    Note,
    Trial,
    count_lines,
    objective_of,
    read_corpus,
    read_note,
    read_trials,
    tokens_corpus,
)
from progsmith.inventory.removal import Removal, older_than, plan_removal, remove
from progsmith.inventory.runs import Run, read_model, read_run

__all__ = [
    "KINDS",
    "Entry",
    "Note",
    "Removal",
    "Run",
    "Trial",
    "count_lines",
    "describe",
    "find",
    "objective_of",
    "older_than",
    "plan_removal",
    "read_corpus",
    "read_model",
    "read_note",
    "read_run",
    "read_trials",
    "remove",
    "scan",
    "tokens_corpus",
]
