"""Lists what a work directory holds, and removes it. Nothing here loads torch or a compiler."""

from progsmith.inventory.descriptions import describe
from progsmith.inventory.entries import KINDS, Entry, find, scan
from progsmith.inventory.removal import Removal, older_than, plan_removal, remove

__all__ = [
    "KINDS",
    "Entry",
    "Removal",
    "describe",
    "find",
    "older_than",
    "plan_removal",
    "remove",
    "scan",
]
