"""The ways to run a kernel that a data set compares: devices, work-groups and build options."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, product

from progsmith.errors import SettingsError

MOST_CHOICES, MOST_GROUP_ITEMS = 32, 1 << 16


@dataclass(frozen=True)
class Choice:
    name: str
    """It ends the names of the choice's columns."""
    device: str
    build_options: str
    work_group: int | None
    """None keeps each launch's own."""


def every_choice(
    devices: Sequence[tuple[str, str]],
    build_options: Sequence[tuple[str, str]],
    work_groups: Sequence[int],
) -> list[Choice]:
    """Give every combination. Each device and each set of options follows its name."""
    if not all(1 <= size <= MOST_GROUP_ITEMS for size in work_groups):
        raise SettingsError(f"a work-group must have from 1 to {MOST_GROUP_ITEMS:,} work-items")
    groups: Sequence[int | None] = work_groups or [None]
    varies = [len(each) > 1 for each in (devices, build_options, groups)]
    choices = []
    for (name, device), (label, options), size in product(devices, build_options, groups):
        parts = (_plain(name), _plain(label) or "default", f"wg{size}")
        choices.append(Choice("_".join(compress(parts, varies)), device, options, size))
    if len(choices) < 2:
        raise SettingsError("there is nothing to compare; give two devices, work-groups or options")
    if len(choices) > MOST_CHOICES:
        raise SettingsError(f"{len(choices)} choices are more than the limit of {MOST_CHOICES}")
    [(name, count)] = Counter(choice.name for choice in choices).most_common(1)
    if count > 1:
        raise SettingsError(f"two choices would both be named {name}; give each only once")
    return choices


def _plain(text: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", text.lower()))
