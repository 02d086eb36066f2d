"""Measures how near programs come to the human programs of other files."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np

from progsmith.analysis.index import NearCopyIndex
from progsmith.analysis.nearness import Array
from progsmith.evaluation.specimens import Specimen


def nearness(specimens: Sequence[Specimen], rows: Array) -> dict[str, Array]:
    """Return each row's similarity to its nearest, and whether it has a near copy.

    An index only grows, so it is filled twice, from either end. Each time, a file's programs are
    looked up just before they are added, and so they meet every file but their own.
    """
    wanted, found = set(rows.tolist()), np.zeros((2, len(specimens)))

    def look_up(index: NearCopyIndex, some: Iterable[int]) -> None:
        for row in wanted.intersection(some):
            _, similarity = index.nearest(specimens[row].grams) or (None, 0)
            is_copy = index.find_near_copy(specimens[row].grams) is not None
            found[:, row] = np.maximum(found[:, row], (similarity, is_copy))

    def file_of(row: int) -> str:
        return specimens[row].file

    humans = sorted((row for row, s in enumerate(specimens) if not s.is_sample), key=file_of)
    files = [list(own) for _, own in groupby(humans, file_of)]
    for order in (files, files[::-1]):
        index = NearCopyIndex()
        for own in order:
            look_up(index, own)
            for row in own:
                index.add(specimens[row].grams)
    look_up(index, wanted.difference(humans))
    return {"similarity": found[0, rows], "near_copy": found[1, rows]}
