"""Applies the passes until none of them helps."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from progsmith.formats.campaign import Case
from progsmith.fuzz.languages import MOST_STEPS, FuzzedLanguage, Pass, Undefined
from progsmith.fuzz.reduction import cvise, declarations, inlining, passes, spelling
from progsmith.fuzz.reduction.editing import mentioned, without_unused
from progsmith.fuzz.renaming import with_short_names
from progsmith.syntax.lexer import is_name, lex
from progsmith.syntax.nodes import TranslationUnit
from progsmith.syntax.printer import Unprintable, to_source
from progsmith.syntax.traversal import deep_recursion

_SMALL_LINES, _CVISE_SECONDS = 25, 120
_CHEAPEST = {"int", "0", "1", "+", "!", "=", ",", ";", "{", "}", "(", ")"}

_COARSE = (passes.fewer_calls, passes.unused, passes.fewer_items, passes.inner_statements)
_FINE = (passes.operands, passes.fewer_parameters, inlining.calls, inlining.variables)
_LAST = (declarations.without_typedefs, declarations.joined)

Candidates = Iterator[Callable[[], str]]


def size(text: str) -> int:
    """Every step lowers this, so reduction ends. It prefers numbers to names, and 0 to others."""
    return sum(1 if each in _CHEAPEST else 4 if is_name(each) else 3 for each in lex(text))


class Reducer:
    """It can stop at any time, and another can go on from its `best` case and its `position`."""

    def __init__(
        self,
        language: FuzzedLanguage,
        case: Case,
        is_interesting: Callable[[Case], bool],
        position: tuple[int, int, int] = (0, 0, 0),
    ) -> None:
        self._language, self._is_interesting, self.position = language, is_interesting, position
        self.best = language.check(case.text, case, MOST_STEPS)
        self._tried: set[int] = set()
        edits = [*_COARSE, *language.passes, *_FINE, *_LAST]
        self._passes: list[Callable[[], Candidates]] = [partial(self._edited, e) for e in edits]
        self._passes.append(lambda: spelling.plainer(self.best.case.text))

    @deep_recursion()
    def run(self, deadline: float) -> bool:
        """Tell whether it got to the end before the deadline, which is a time of `monotonic`."""
        while (in_vain := self.position[2]) < len(self._passes):
            number, place, _ = self.position
            for at, candidate in enumerate(islice(self._passes[number](), place, None), place):
                if time.monotonic() > deadline:
                    self.position = (number, at, in_vain)
                    return False
                with suppress(Unprintable):
                    if self.offer(candidate()):
                        # The first pass halves, so it starts again from its largest step.
                        self.position = (number, at if number else 0, -1)
                        break
            else:
                self.position = ((number + 1) % len(self._passes), 0, in_vain + 1)
                if number == 0 and in_vain < 0:
                    self._rename()
        if not self._is_small():
            end = time.monotonic() + _CVISE_SECONDS
            text = self.best.case.text
            cvise.reduce(text, self._holds_up, lambda: self._is_small() or time.monotonic() > end)
        self._rename()
        return True

    def offer(self, text: str, *, may_grow: bool = False) -> bool:
        """Take the program if it is smaller, is defined and still shows the failure."""
        limit = float("inf") if may_grow else size(self.best.case.text)
        if size(text) >= limit or hash(text) in self._tried:
            return False
        self._tried.add(hash(text))
        try:
            checked = self._language.check(text, self.best.case, 2 * self.best.steps + 1000)
        except Undefined:
            return False
        if size(checked.case.text) >= limit or not self._is_interesting(checked.case):
            return False
        self.best = checked
        return True

    def _is_small(self) -> bool:
        return self.best.case.text.count("\n") <= _SMALL_LINES

    def _holds_up(self, text: str) -> bool:
        """C-Vise has its own measure of size, and starts by asking about the program as it is."""
        best, self._tried = self.best, set()
        is_interesting = self.offer(text, may_grow=True)
        if size(self.best.case.text) >= size(best.case.text):
            self.best = best
        return is_interesting

    def _edited(self, edits: Pass) -> Candidates:
        tree = self.best.tree
        needed = mentioned(tree)

        def text(edit: Callable[[], TranslationUnit]) -> str:
            # A function that nothing ever called may be what crashes the compiler.
            return to_source(without_unused(edit(), among=needed))

        return (partial(text, edit) for edit in edits(tree))

    def _rename(self) -> None:
        """Names that differ let code be moved, and short ones are easier to read."""
        copy = self._language.check(self.best.case.text, self.best.case, MOST_STEPS).tree
        self.offer(to_source(with_short_names(copy)), may_grow=True)
