"""Trains the OpenCL model on its own drafts, so that more of them are exemplary.

This is REINFORCE. Left to itself, it finds a few dull kernels that always pass. So a draft is
compared only with drafts that have the same traits, near copies earn nothing, the model is held
near to what it was, and each step also trains on people's kernels. Most drafts are asked for some
traits, and earn little without them.
"""

import logging
import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import accumulate, count
from random import Random

import numpy as np
import torch
from asking import KINDS, Request, draw_request
from augmentation import Kernel, spelling
from reviews import OPENCL, Verdict, inspect_with_traits
from torch import Tensor
from torch.nn import functional

from progsmith import Model
from progsmith.config import SamplingSettings
from progsmith.config.traits import Trait
from progsmith.languages.cues import TOKEN_MASK
from progsmith.languages.guide import Weights
from progsmith.languages.protocol import Problem
from progsmith.sampling import Reviewer
from progsmith.sampling.batch import Batch
from progsmith.sampling.filters import Filters
from progsmith.tokens.vocabulary import END, PAD, Ids
from progsmith.training.optimizers import Optimizer, flatten
from progsmith.training.plan import TrainingRecipe

logger = logging.getLogger(__name__)

SHARES = {
    Trait.LOOP: 0.6,
    Trait.NESTED_LOOP: 0.15,
    Trait.SECOND_DIMENSION: 0.4,
    Trait.VECTOR: 0.25,
    Trait.IMAGE: 0.08,
    Trait.BARRIER: 0.12,
    Trait.ATOMIC: 0.03,
    Trait.HELPER: 0.08,
}
"""Those of the accepted drafts that should have each trait, when none is asked for."""
_SLOTS, _DRAFTS_IN_A_ROUND, _STEPS_IN_A_ROUND, _PASSES_IN_A_STEP = 64, 256, 4, 4
_MEMORY = 0.65  # the share of the running counts that outlasts a round

# Factors on the reward of a draft that the sampler would accept.
_IF_UNTIDY, _IF_ODD, _FOR_A_WRONG_TRAIT = 0.7, 0.3, 0.15
_TRIVIAL, _MOST_TRIVIAL = re.compile(r"\b\w+ [-+*/]?= [\w.]+ [-+*/] [\w.]+ ;"), 4
_BLAME = 1.5  # the weight of a faulty statement, where that of the earlier ones is 1
_FARTHEST_FALL = 1.5  # in nats

_KERNELS_IN_A_STEP, _FOR_EXEMPLARY = 16, 2
_FIRST_TEMPERATURE = 0.8  # at which divergence from the first model is measured


@dataclass(frozen=True)
class Round:
    learning_rate: float
    human_weight: float
    """That of a person's kernel, where a draft's is its reward less the usual one."""
    divergence_weight: float
    """The price of a nat of divergence from the first model, in reward."""
    free_share: float
    """That of the drafts which are asked for no trait."""


@dataclass(frozen=True)
class Draft:
    ids: Ids
    shares: Weights
    """How much each token had to do with the reward. It ends where no more did."""
    request: Request
    traits: frozenset[Trait]
    remark: str | None
    reward: float

    @property
    def kind(self) -> Hashable:
        """Drafts are compared within a kind."""
        return self.request.kind or self.traits.intersection(SHARES)


class Reinforcement:
    def __init__(self, model: Model, kernels: Sequence[Kernel], random: Random) -> None:
        self._model, self._kernels, self._random = model, kernels, random
        self._first, self._nats = deepcopy(model.network).eval(), 0.0
        self._sampling, self._numbers = SamplingSettings(), count()
        self._filters = Filters(OPENCL, model.novelty, self._sampling)
        recipe = TrainingRecipe("muon", 0, 0.0, 0.0, 1.0, 0, 0, "cpu")
        self._optimizer = Optimizer(model.network, recipe)
        self._drafts, self._rewards = Counter[Hashable](), Counter[Hashable]()
        self._accepted = Counter[str]()

    def run(self, rounds: Iterable[Round]) -> None:
        """The drafts of a round are reviewed while those of the round before are learned from."""
        with Reviewer(OPENCL, 1, inspector=inspect_with_traits) as reviewer:
            waiting = None
            for each in rounds:
                drafts = waiting or self._submitted(reviewer, each)
                waiting = self._submitted(reviewer, each)
                self._learn(drafts(), each)
        self._model.network.eval()

    def _submitted(self, reviewer: Reviewer, given: Round) -> Callable[[], list[Draft]]:
        requests, drawn = zip(*self._drawn(given.free_share), strict=True)
        spellings = [self._model.vocabulary.spell(ids) for ids in drawn]
        texts = list(map("".join, spellings))
        wait = reviewer.submit(texts)
        return lambda: list(
            map(self._judged, requests, drawn, spellings, map(Verdict.of, texts, wait()))
        )

    def _drawn(self, free_share: float) -> Iterator[tuple[Request, Ids]]:
        network, vocabulary = self._model.network.eval(), self._model.vocabulary
        with Batch(network, vocabulary, self._sampling, _SLOTS, torch.device("cpu")) as batch:
            free, waiting, requests = list(range(_SLOTS)), _DRAFTS_IN_A_ROUND, {}
            while waiting or len(free) < _SLOTS:
                while waiting and free:
                    slot, waiting = free.pop(), waiting - 1
                    requests[slot] = request = draw_request(self._kernels, free_share, self._random)
                    batch.start(slot, self._random.getrandbits(32), next(self._numbers))
                    batch.open_with(slot, vocabulary.opening(request.size, request.traits))
                stopped = batch.step()
                yield from ((requests[slot], batch.ids(slot)) for slot in stopped)
                free += stopped

    def _judged(
        self, request: Request, ids: Ids, spelled: Sequence[str], verdict: Verdict
    ) -> Draft:
        text, review, shares = "".join(spelled), verdict.review, np.ones(len(ids), np.float32)
        fault = verdict.fault if ids[-1] == END else Problem(len(text), "has no end")
        if fault := _padding(text) or fault:
            remark, shares, reward = fault.message, _blame(spelled, fault.offset), 0.0
        elif refusal := self._filters.screen(review) or self._filters.admit(review):
            remark, reward = refusal.reason, 0.0
        else:
            oddity = verdict.oddity or verdict.evasion
            remark = oddity and oddity.message
            reward = (1 if verdict.is_tidy else _IF_UNTIDY) * (_IF_ODD if oddity else 1)
            reward *= _FOR_A_WRONG_TRAIT ** request.miss(verdict.traits)
        shares[: next(at for at, piece in enumerate([*spelled, " "]) if piece)] = 0  # the opening
        return Draft(ids, shares, request, verdict.traits, remark, reward)

    def _learn(self, drafts: list[Draft], given: Round) -> None:
        self._remember(drafts)
        self._random.shuffle(drafts)
        for step in range(_STEPS_IN_A_ROUND):
            some = drafts[step::_STEPS_IN_A_ROUND]
            advantages = np.array(list(map(self._advantage, some)))
            advantages -= advantages.mean()
            own = [(d.ids, d.shares * each) for d, each in zip(some, advantages, strict=True)]
            human = [(ids, np.full(len(ids), given.human_weight)) for ids in self._human_kernels()]
            gradient = self._gradient(human) + self._gradient(own, given.divergence_weight)
            self._optimizer.step(gradient.sum(), gradient, torch.tensor(given.learning_rate))
        remarks = Counter(draft.remark for draft in drafts)
        logger.info(
            "%.2f of free drafts accepted, %.2f of all without remark, %.1f nats away; "
            "%s; rewards %s; %s",
            np.mean([draft.reward > 0 for draft in drafts if not draft.request.kind]),
            remarks.pop(None, 0) / len(drafts),
            self._nats / len(drafts),
            ", ".join(f"{name} {self._share(name):.2f}" for name in SHARES),
            ", ".join(f"{kind} {self._usual(kind):.2f}" for kind in KINDS),
            ", ".join(f"{number} {remark}" for remark, number in remarks.most_common(5)),
        )
        self._nats = 0.0

    def _remember(self, drafts: Sequence[Draft]) -> None:
        for counts in (self._drafts, self._rewards, self._accepted):
            for key in counts:
                counts[key] *= _MEMORY
        for draft in drafts:
            self._drafts[draft.kind] += 1
            self._rewards[draft.kind] += draft.reward
            if draft.reward and not draft.request.kind:
                self._accepted.update(["all", *draft.traits])

    def _usual(self, kind: Hashable) -> float:
        return self._rewards[kind] / (self._drafts[kind] + 0.5)

    def _share(self, trait: str) -> float:
        return self._accepted[trait] / max(self._accepted["all"], 1)

    def _advantage(self, draft: Draft) -> float:
        """A draft counts for more if it has traits that are too rare, and else for less."""
        free = frozenset() if draft.request.kind else draft.traits.intersection(SHARES)
        bonus = float(
            np.clip(sum(1 - self._share(each) / SHARES[each] for each in free), -0.5, 1.5)
        )
        usual = self._usual(draft.kind)
        # A success counts for more where there are few, or hard requests would teach nothing.
        weight = 0.6 / (math.sqrt(usual * (1 - usual)) + 0.1) if draft.request.kind else 1
        return weight * (draft.reward - usual) + bonus * (draft.reward + 0.25) * 0.75

    def _human_kernels(self) -> Iterator[Ids]:
        weights = [k.weight * (_FOR_EXEMPLARY if k.is_exemplary else 1) for k in self._kernels]
        for kernel in self._random.choices(self._kernels, weights, k=_KERNELS_IN_A_STEP):
            yield spelling(kernel, self._model.vocabulary, self._random, with_traits=False)

    def _gradient(
        self, programs: Sequence[tuple[Ids, Weights]], divergence_weight: float | None = None
    ) -> Tensor:
        """Give that of the tokens' losses, each times its weight. Only drafts can diverge."""
        are_drafts, vocabulary = divergence_weight is not None, self._model.vocabulary
        network = self._model.network.train(not are_drafts)
        temperature = self._sampling.temperature if are_drafts else 1
        programs, parts = sorted(programs, key=lambda program: len(program[1])), []
        step = len(programs) // _PASSES_IN_A_STEP
        for some in (programs[first : first + step] for first in range(0, len(programs), step)):
            inputs = np.full((len(some), len(some[-1][1])), PAD, np.int64)
            weights = np.zeros(inputs.shape, np.float32)
            for row, (ids, own) in enumerate(some):
                inputs[row, : len(own)] = vocabulary.inputs(ids[: len(own)])
                weights[row, : len(own)] = own
            rows = torch.from_numpy(vocabulary.with_scopes(inputs))[:, :-1]
            targets = torch.from_numpy(inputs[:, 1:].flatten() & TOKEN_MASK)
            scores = (network(rows).flatten(0, 1) / temperature).log_softmax(dim=1)
            factors = torch.from_numpy(weights[:, 1:].flatten())
            if are_drafts:
                loss = self._loss_of_drafts(rows, targets, scores, factors, divergence_weight)
            else:
                loss = functional.nll_loss(scores, targets, reduction="none") @ factors
            parts.append(flatten(torch.autograd.grad(loss, self._optimizer.parameters)))
        return torch.stack(parts).sum(dim=0)

    def _loss_of_drafts(
        self, rows: Tensor, targets: Tensor, scores: Tensor, factors: Tensor, price: float
    ) -> Tensor:
        """`scores` are log probabilities, before the masks.

        So blame can push all the tokens that the masks allow below one that they refuse, without
        changing a draft and without end. A token that has fallen far is therefore spared.
        """
        with torch.no_grad():
            first = (self._first(rows).flatten(0, 1) / _FIRST_TEMPERATURE).log_softmax(dim=1)
        losses = functional.nll_loss(scores, targets, reduction="none")
        before = functional.nll_loss(first, targets, reduction="none")
        is_spared = (factors < 0) & (losses > before + _FARTHEST_FALL)
        divergence = (first.exp() * (first - scores)).sum(dim=1) @ (targets != PAD).float()
        self._nats += divergence.item()
        return losses @ (factors * ~is_spared) + price * divergence


def _padding(text: str) -> Problem | None:
    """A chain of trivial statements is the easiest way to reach a size."""
    trivial = list(_TRIVIAL.finditer(text))[_MOST_TRIVIAL:]
    return Problem(trivial[0].start(), "is padded") if trivial else None


def _blame(spelled: Sequence[str], offset: int) -> Weights:
    """Give each token its share in a fault. Those after the faulty statement are left out."""
    text, ends = "".join(spelled), list(accumulate(map(len, spelled)))
    start = min(bisect_right(ends, OPENCL.statement_start(text, offset)), len(ends) - 1)
    later = (at for at in range(start, len(ends)) if ends[at] > offset)
    last = next((at for at in later if spelled[at] in ("; ", "{ ")), len(ends) - 1)
    shares = np.ones(last + 1, np.float32)
    shares[start:] = _BLAME
    return shares
