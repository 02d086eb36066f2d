"""Cuts holes into a user's program, other ones for each variant, and says what has changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial
from typing import Any

import numpy as np

from progsmith.reviewing.originals import Original, Site
from progsmith.sampling.infilling.template import Hole, Template

_INSERTION = 12  # tokens, which a new statement counts for
_IF_NOT_OF_DATA = 0.15  # the share of such sites that is on offer; most changes to them do harm
_ROOM = 48  # tokens by which a fill may outgrow what it replaces, at the farthest stray


@dataclass(frozen=True)
class Variation:
    """The originals take turns."""

    originals: Sequence[Original]
    stray: float

    @property
    def longest(self) -> int:
        return 3 * max(len(original.lexemes) for original in self.originals)

    def for_sample(self, number: int, random: np.random.Generator) -> Template:
        original = self.originals[number % len(self.originals)]
        lexemes, holes, done = list[str](), [], 0
        for site in self._chosen(original, random):
            lexemes += original.lexemes[done : site.start]
            cut, done = original.lexemes[site.start : site.stop], site.stop
            most = 2 * max(len(cut), _INSERTION) + int(self.stray * _ROOM)
            holes.append(Hole(len(lexemes), site.is_statement, most, original=cut))
        lexemes += original.lexemes[done:]
        facts = partial(_facts, original)
        return Template(
            lexemes, holes, True, original.size, original.flaws, not original.doubt, facts
        )

    def _chosen(self, original: Original, random: np.random.Generator) -> list[Site]:
        """Draw sites that lie apart, and together hold at most their share. One is always taken."""
        sites = [s for s in original.sites if s.is_of_data or random.random() < _IF_NOT_OF_DATA]
        sites, chosen = sites or list(original.sites), list[Site]()
        sizes = np.array([site.stop - site.start or _INSERTION for site in sites])
        room = self.stray * original.body_tokens
        # Most sites are single names, and a change of one says little.
        for at in np.argsort(random.exponential(size=len(sites)) / sizes):
            site = sites[at]
            is_apart = all(site.stop < other.start or other.stop < site.start for other in chosen)
            if is_apart and sizes[at] <= max(room, 0 if chosen else _INSERTION):
                chosen.append(site)
                room -= sizes[at]
        return sorted(chosen or [sites[int(sizes.argmin())]])


def _facts(original: Original, text: str) -> Mapping[str, Any]:
    old, new = original.text.splitlines(), text.splitlines()
    changes = [
        {"line": start + 1, "old": old[first:last], "new": new[start:stop]}
        for kind, first, last, start, stop in SequenceMatcher(None, old, new, False).get_opcodes()
        if kind != "equal"
    ]
    return {"original": {"file": original.file, "name": original.name}, "changes": changes}
