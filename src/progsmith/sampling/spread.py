"""Sampling on a Ray cluster. Each actor runs a whole loop, on the sample numbers that it is dealt.

A sample depends on the seed and its number alone, so it does not matter which actor draws it, and
the numbers of a lost actor are dealt again. The one ledger stays here.
"""

import math
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import torch

from progsmith.models.bundle import Model
from progsmith.models.gpus import device_type_on_cluster, why_unusable
from progsmith.sampling.loop import Loop, Numbers, Tally
from progsmith.sampling.outcomes import Candidate, Loss
from progsmith.sampling.recipe import Recipe
from progsmith.workers import (
    Actor,
    ActorLost,
    ClusterError,
    await_any,
    for_this_node,
    join_cluster,
    publish,
    sealed,
)
from progsmith.workers.host import this_node

_LEAST_PROGRAMS_PER_ACTOR = 16
Outcomes = dict[int, Candidate | Loss]


@dataclass
class _Seat:
    """An actor's place in the job, which outlasts the actor."""

    numbers: set[int] = field(default_factory=set)
    is_ready: bool = False
    losses: int = 0


class Spread:
    """Stands in for a `Loop`. It is made once one actor is ready; the others join as they can."""

    def __init__(self, recipe: Recipe, model: Model) -> None:
        cluster = join_cluster(recipe.settings)
        device = device_type_on_cluster(recipe.settings)
        most = math.ceil(recipe.count / _LEAST_PROGRAMS_PER_ACTOR) if recipe.count else math.inf
        self._share = share = cluster.share(on_gpus=device == "cuda", most=most)
        recipe = replace(recipe, count=recipe.count and math.ceil(recipe.count / share.actors))
        self._slots = recipe.slots(model, device)
        self._opener = publish(partial(_open_on_node, recipe, _packed(model), device, share.cpus))
        self._seats = {Actor(share, self._opener): _Seat() for _ in range(share.actors)}
        self._idle: list[Actor] = []
        self._orphans: deque[int] = deque()
        self.tally = Tally()
        try:
            while not self._idle:
                self._collect()
        except BaseException:
            self.close()
            raise

    def run_round(self, ledger: Numbers) -> None:
        for actor, numbers in self._deal(ledger).items():
            if self._seats[actor].numbers:
                self._idle.remove(actor)
                actor.send(sealed(_run_round, numbers))
        for number, outcome in self._collect().items():
            ledger.close(number, outcome)

    def close(self) -> None:
        for actor in self._seats:
            actor.close()

    def _deal(self, ledger: Numbers) -> dict[Actor, list[int]]:
        """One number at a time, to the idle actor that has the fewest."""
        dealt: dict[Actor, list[int]] = {actor: [] for actor in self._idle}
        while dealt and (self._orphans or ledger.wants_more()):
            actor = min(dealt, key=lambda actor: len(self._seats[actor].numbers))
            if len(numbers := self._seats[actor].numbers) == self._slots:
                break
            numbers.add(number := self._orphans.popleft() if self._orphans else ledger.open())
            dealt[actor].append(number)
        return dealt

    def _collect(self) -> Outcomes:
        outcomes: Outcomes = {}
        awaited = self._seats.keys() - self._idle
        for actor in await_any(awaited, lambda: not any(s.is_ready for s in self._seats.values())):
            seat = self._seats[actor]
            try:
                reply = actor.receive()
            except ActorLost as lost:
                self._replace(actor, lost)
                continue
            if seat.is_ready:
                ended, tally = reply
                outcomes |= ended
                self.tally.add(tally)
                seat.numbers -= ended.keys()
                seat.losses = 0 if ended else seat.losses
            seat.is_ready = True
            self._idle.append(actor)
        return outcomes

    def _replace(self, actor: Actor, lost: ActorLost) -> None:
        seat = self._seats.pop(actor)
        actor.close()
        lost.tolerate(seat.losses + 1)
        self._orphans += sorted(seat.numbers)
        self._seats[Actor(self._share, self._opener)] = _Seat(losses=seat.losses + 1)


def _packed(model: Model) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


@contextmanager
def _open_on_node(
    recipe: Recipe, files: dict[str, bytes], device: str, cpus: int
) -> Iterator[Loop]:
    if device == "cuda" and (why := why_unusable()):
        raise ClusterError(f"{this_node()} cannot use its GPU: {why}; use device cpu")
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        model = Model.load(folder)
    torch.set_num_threads(cpus)
    recipe = replace(recipe, settings=for_this_node(recipe.settings, cpus))
    # Ray shows an actor its own GPU alone.
    with recipe.open_loop(model, torch.device("cuda:0" if device == "cuda" else "cpu")) as loop:
        yield loop


@dataclass
class _Hand:
    """The numbers that an actor is dealt for a round, and the samples that end in it."""

    numbers: list[int]
    ended: Outcomes = field(default_factory=dict)

    def wants_more(self) -> bool:
        return bool(self.numbers)

    def open(self) -> int:
        return self.numbers.pop()

    def close(self, number: int, outcome: Candidate | Loss) -> None:
        self.ended[number] = outcome


def _run_round(loop: Loop, numbers: list[int]) -> tuple[Outcomes, Tally]:
    hand, loop.tally = _Hand(numbers), Tally()
    loop.run_round(hand)
    return hand.ended, loop.tally
