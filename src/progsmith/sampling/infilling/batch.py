"""A batch whose samples are templates. A slot stops only when all of its holes are filled."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np
import torch

from progsmith.config import SamplingSettings
from progsmith.languages.clike.names import Namer, Role
from progsmith.languages.guide import STUCK, Slots, Weights
from progsmith.languages.typed.codec import Reading
from progsmith.languages.typed.parser import groups, words
from progsmith.models import Network
from progsmith.observers import Ending
from progsmith.reviewing.fills import Filled
from progsmith.sampling.batch import NEVER, Batch
from progsmith.sampling.infilling.ends import FillEnds
from progsmith.sampling.infilling.template import Lexemes, Template, Templates
from progsmith.syntax.nodes import Span
from progsmith.tokens.typed import TypedVocabulary
from progsmith.tokens.vocabulary import END, Ids

_TOKENS_PER_FILL, _SPARE_TOKENS = 40, 500  # The spare ones go to a hole that has nothing yet.
_TOKENS_SCORED = 48  # after a fill; later ones say little of it
_USUAL_SIZE = 140
_REDRAWS_OF_A_CHANGE = 2  # After that, a new sample with other sites is the better bet.
_STRICT_REWINDS = 4
"""For so long a prompt's own flaws count too, since the right fill may be what mends them."""


@dataclass
class _Search:
    """The search for one hole's fill."""

    number: int
    prefix: Ids
    names: Lexemes
    """Those that the prefix declares."""
    ends: FillEnds | None = None
    """It follows the fill that is being drawn. Otherwise `scored` is being scored."""
    scored: Lexemes = ()
    found: list[tuple[float, Lexemes]] = field(default_factory=list)
    tokens_drawn: int = 0


@dataclass
class _Draft:
    template: Template
    random: np.random.Generator
    opening: Ids
    fills: list[Lexemes | None]
    waiting: list[int]
    """The holes that are yet to be filled."""
    search: _Search | None = None
    rewinds: int = 0
    failure: str = ""


class InfillingBatch(Batch):
    def __init__(
        self,
        network: Network,
        vocabulary: TypedVocabulary,
        settings: SamplingSettings,
        slots: int,
        device: torch.device,
        templates: Templates,
    ) -> None:
        settings = settings.model_copy(update={"prompt": ""})
        super().__init__(network, vocabulary, settings, slots, device, given=templates.longest)
        self._typed, self._templates = vocabulary, templates
        self._drafts: dict[int, _Draft] = {}
        self._finished: list[int] = []
        self._scores = np.zeros(slots)
        self._scored_from = np.full(slots, self._limit)
        kinds, typedefs = vocabulary.codec.words["kind"], vocabulary.codec.words["group"]
        is_typedef = (kinds == words.USE) & (typedefs == groups.TYPEDEF)
        self._no_type = ~(np.isin(kinds, (words.TYPE, words.QUALIFIER, words.STRUCT)) | is_typedef)
        self._entries = [
            vocabulary.ids[w] for w in ("kernel", words.ENTRY_LABEL) if w in vocabulary.ids
        ]
        self._empty = np.isin(kinds, (words.SEMICOLON, words.OPEN_BLOCK, words.CLOSE_BLOCK))

    def start(self, slot: int, seed: int, number: int) -> None:
        """What the slot's last sample had in common with this one is not read again."""
        random = self._seed(slot, seed, number)
        template = self._templates.for_sample(number, random)
        size = max(template.size, self._settings.min_tokens, _USUAL_SIZE * (not template.is_whole))
        opening = self._typed.opening(words.size_label(size), self._settings.traits)
        fills = [hole.original for hole in template.holes]
        self._drafts[slot] = _Draft(template, random, opening, fills, [*range(len(fills))])
        self._next_hole(slot)
        self.opening_lengths[slot] = self._lengths[slot]

    def step(self) -> list[int]:
        stopped = [slot for slot in super().step() if not self._drafts[slot].search]
        for slot, token in zip(*(each.tolist() for each in self.latest), strict=True):
            if search := self._drafts[slot].search:
                self._take(slot, search, token)
        stopped, self._finished = stopped + self._finished, []
        return stopped

    def rewind(self, slot: int, length: int) -> None:
        """Change the one fill that is likeliest to be at fault. The others stay."""
        draft = self._drafts[slot]
        lexemes, places, reading = self._read(draft)
        draft.rewinds += 1
        if not draft.template.is_whole and length >= len(draft.opening) + len(reading.tokens):
            super().rewind(slot, length)
            return
        first = int(np.searchsorted(reading.starts, length - len(draft.opening)))
        ending = (at for at in range(first, len(lexemes)) if lexemes[at] in ";{}")
        last, holes = next(ending, len(lexemes)), draft.template.holes
        changed = [n for n, fill in enumerate(draft.fills) if fill != holes[n].original]
        within = [n for n in changed if places[n].start <= last and places[n].stop > first]
        number = int(draft.random.choice(within or changed))
        draft.fills[number] = holes[number].original
        is_last_chance = len(changed) == 1 and draft.rewinds <= _REDRAWS_OF_A_CHANGE
        draft.waiting = [number] * (holes[number].original is None or is_last_chance)
        self._next_hole(slot)

    def ending(self, slot: int) -> Ending:
        return "stuck" if self._drafts[slot].failure else super().ending(slot)

    def failure(self, slot: int) -> str:
        return self._drafts[slot].failure

    def spelling(self, slot: int) -> list[str]:
        """The user's lexemes keep their own spelling."""
        draft = self._drafts[slot]
        lexemes, _, reading = self._read(draft)
        given = [""] * len(reading.tokens)
        for lexeme, start in zip(lexemes, reading.starts, strict=False):
            given[start] = lexeme + " "
        given[:0] = [""] * len(draft.opening)
        return given + self._typed.spell(self.ids(slot), reading.names)[len(given) :]

    def draft(self, slot: int, spelling: Lexemes) -> str:
        draft, text = self._drafts[slot], "".join(spelling)
        template = draft.template
        lexemes, places = template.filled(draft.fills)
        offsets = [0, *accumulate(len(lexeme) + 1 for lexeme in lexemes)]
        fills = [
            Span(offsets[place.start], offsets[place.stop])
            for place, hole, fill in zip(places, template.holes, draft.fills, strict=True)
            if fill != hole.original
        ]
        excused = template.flaws
        if excused is None and draft.rewinds < min(_STRICT_REWINDS, self._settings.max_rewinds):
            excused = Counter()
        return Filled.of(
            text, [*fills, Span(offsets[-1], len(text))], excused, template.needs_proof
        )

    def facts(self, slot: int, text: str) -> Mapping[str, Any]:
        facts = self._drafts[slot].template.facts
        return facts(text) if facts else {}

    def _read(self, draft: _Draft) -> tuple[list[str], list[range], Reading]:
        lexemes, places = draft.template.filled(draft.fills)
        return lexemes, places, self._typed.codec.read_lexemes(lexemes, draft.template.is_whole)

    def _next_hole(self, slot: int) -> None:
        draft = self._drafts[slot]
        template, (_, places, reading) = draft.template, self._read(draft)
        ids = np.array([*draft.opening, *reading.tokens, END], np.int32)
        draft.search = None
        if len(ids) >= self._limit:
            self._stop(slot, "cut off at max_tokens")
        elif draft.waiting:
            number = draft.waiting.pop(0)
            prefix = ids[: len(draft.opening) + reading.starts[places[number].start]]
            declared = np.count_nonzero(prefix == self._typed.ids[words.NEW_LABEL])
            draft.search = _Search(number, prefix, reading.names[:declared])
            self._draw_a_fill(slot, draft.search)
        elif draft.fills == [hole.original for hole in template.holes]:
            self._stop(slot, "no change fits")
        elif template.is_whole:
            self.go_on_from(slot, ids)
            self._stop(slot)
        else:
            self.go_on_from(slot, ids[:-1])

    def _stop(self, slot: int, failure: str = "") -> None:
        draft = self._drafts[slot]
        draft.failure, draft.search, self._running[slot] = failure, None, False
        self._finished.append(slot)

    def _draw_a_fill(self, slot: int, search: _Search) -> None:
        draft = self._drafts[slot]
        template, wanted = draft.template, self._settings.fills
        hole = template.holes[search.number]
        spare = _SPARE_TOKENS if hole.original is None and not search.found else 0
        has_time = search.tokens_drawn < spare + _TOKENS_PER_FILL * wanted
        if len(search.found) < wanted and has_time:
            given = len(template.filled(draft.fills)[0])
            lacking = self._settings.min_tokens - given if template.is_whole else 0
            following = "".join(template.lexemes[hole.at : hole.at + 1])
            search.ends = FillEnds(hole, following, 0 if draft.waiting else lacking, draft.random)
            self.go_on_from(slot, search.prefix)
        elif search.found or hole.original is not None:
            draft.fills[search.number] = max(search.found, default=(0, hole.original))[1]
            self._next_hole(slot)
        else:
            self._stop(slot, f"no fill of the hole on line {hole.line} fits the code after it")

    def _take(self, slot: int, search: _Search, token: int) -> None:
        """Follow a slot that has drawn a token."""
        draft = self._drafts[slot]
        if not search.ends:
            # The greatest of these sums is a draw in proportion to the likelihoods.
            search.found.append((self._scores[slot] + draft.random.gumbel(), search.scored))
            self._scored_from[slot] = self._limit
            self._draw_a_fill(slot, search)
            return
        label = self._typed.labels[token] if self._running[slot] and token != STUCK else None
        search.tokens_drawn += 1
        lengths, is_final = search.ends.push(label)
        if not any(self._tried(slot, search, length) for length in lengths) and is_final:
            self._draw_a_fill(slot, search)

    def _tried(self, slot: int, search: _Search, length: int) -> bool:
        """Take this many of the drawn tokens for a fill, if the code after them then parses."""
        draft, number = self._drafts[slot], search.number
        hole, fills = draft.template.holes[number], list(draft.fills)
        fills[number] = fill = self._spelled(slot, search, length)
        lexemes, places = draft.template.filled(fills)
        if not hole.accepts(fill, lexemes, places[number].stop):
            return False
        reading = self._typed.codec.read_lexemes(lexemes, draft.template.is_whole)
        unfilled = (place.start for place, each in zip(places, fills, strict=True) if each is None)
        end = next(unfilled, len(lexemes))
        if reading.stop is not None and reading.stop < end:
            return False
        first = reading.starts[places[number].stop]
        last = min(reading.starts[end], first + _TOKENS_SCORED)
        if self._settings.fills == 1 or first >= last or len(draft.opening) + last >= self._limit:
            search.found.append((draft.random.gumbel(), fill))
            self._draw_a_fill(slot, search)
        else:
            search.ends, search.scored = None, fill
            self._scores[slot], self._scored_from[slot] = 0, len(draft.opening) + first
            ids = np.array([*draft.opening, *reading.tokens[:last]], np.int32)
            self.go_on_from(slot, ids, most_cached=len(draft.opening) + first)
        return True

    def _spelled(self, slot: int, search: _Search, length: int) -> Lexemes:
        """What a fill declares gets the names that later code needs, and then fresh ones."""
        draft, start = self._drafts[slot], len(search.prefix)
        assert search.ends
        needed = list(draft.template.holes[search.number].declares)
        if draft.random.random() < 0.5:
            draft.random.shuffle(needed)
        taken = {*draft.template.filled(draft.fills)[0], *self._typed.dialect.reserved}
        namer, names = Namer(taken), list(search.names)
        for is_outer in search.ends.declarations:
            names.append(needed.pop(0) if needed and is_outer else namer.fresh(Role.VARIABLE))
        texts = self._typed.codec.spell(self.ids(slot)[: start + length], names)
        return [text for text in texts[start:] if text]

    def _replay(self, slots: Slots, logits: Weights) -> None:
        is_scored = self._cursors[slots] >= self._scored_from[slots]
        if is_scored.any():
            slots, rows = slots[is_scored], torch.from_numpy(logits[is_scored]).log_softmax(dim=1)
            self._scores[slots] += rows.numpy()[
                range(len(slots)), self._ids[slots, self._cursors[slots]]
            ]

    def _draw(self, logits: Weights, slots: Slots) -> Ids:
        for row, slot in enumerate(slots.tolist()):
            draft = self._drafts[slot]
            if not (ends := draft.search and draft.search.ends):
                continue
            if draft.template.is_whole:
                logits[row, self._entries] = NEVER
            if ends.must_declare:
                logits[row, self._no_type] = NEVER
            elif ends.is_empty_statement:
                logits[row, self._empty] = NEVER
        return super()._draw(logits, slots)
