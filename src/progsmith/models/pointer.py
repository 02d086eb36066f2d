"""The two ends of a network that sees the names in scope (see `languages.scopes`).

A rank token has to be counted out, and means another variable after each declaration. So here a
name is embedded by what the symbol table knows of it, and is scored by that and by the network's
states at its latest mention and assignment. Its token only carries the choice to the parser.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from progsmith.languages import scopes
from progsmith.languages.scopes import FACT_VALUES, FACTS, FIRST_FACT_BIT, LINKS, NAME_MASK
from progsmith.models.network import CuedEmbedding
from progsmith.models.spec import ModelSpec

KEY_SIZE = 32
KINDS_OF_NAME = 2 * FACT_VALUES  # each group, read and unread
NAME_BIAS = 3.0  # so that a fresh network already prefers the names that exist
EMPTY_SCORE = -30.0  # An empty entry's token is PAD.


def links_of(entries: Tensor, positions: Tensor) -> Tensor:
    """Give the positions [..., link] that entries lead to, from `positions`, which broadcast."""
    shifts = scopes.NAME_BITS + scopes.LINK_BITS * torch.arange(LINKS, device=entries.device)
    return (positions[..., None] - (entries[..., None] >> shifts & scopes.FARTHEST)).clamp(min=0)


def _facts_of(entries: Tensor) -> Tensor:
    """Number the entries' facts [..., fact], each in a range of its own."""
    numbers = torch.arange(FACTS, device=entries.device)
    values = entries[..., None] >> (FIRST_FACT_BIT + scopes.FACT_BITS * numbers) & FACT_VALUES - 1
    return values + FACT_VALUES * numbers


class ScopeEmbedding(CuedEmbedding):
    """Puts a name's facts in place of its token, and adds how many names of each kind there are."""

    def __init__(self, spec: ModelSpec, width: int) -> None:
        super().__init__(spec, width)
        self.facts = nn.Parameter(0.2 * torch.randn(FACTS * FACT_VALUES, width))
        self.counts = nn.Parameter(0.1 * torch.randn(KINDS_OF_NAME, width))
        if spec.marks:  # So small a network does not learn to look back at the marks' tokens.
            self.marks = nn.Parameter(torch.zeros(scopes.MOST_MARKS, width))
        self._has_marks = spec.marks

    def forward(self, input: Tensor) -> Tensor:
        tokens, own = input[..., scopes.TOKEN], input[..., scopes.OWN_ENTRY]
        facts = functional.embedding(_facts_of(own), self.facts).sum(dim=-2)
        words = torch.where((own & NAME_MASK != 0)[..., None], facts, self.of_tokens(tokens))
        names = input[..., scopes.FIRST_NAME :]
        kinds = names >> FIRST_FACT_BIT & KINDS_OF_NAME - 1
        counts = words.new_zeros(*tokens.shape, KINDS_OF_NAME)
        counts.scatter_add_(-1, kinds, (names != 0).to(counts.dtype))
        x = self.with_cues(words, tokens) + counts.log1p() @ self.counts
        if not self._has_marks:
            return x
        bits = input[..., scopes.MARKS, None] >> torch.arange(len(self.marks), device=x.device) & 1
        return x + bits.to(x.dtype) @ self.marks


class PointerHead(nn.Linear):
    """Gives each name in scope its own score, in place of the one that its token has."""

    def __init__(self, width: int, vocabulary_size: int) -> None:
        super().__init__(width, vocabulary_size, bias=False)
        self.facts = nn.Parameter(torch.zeros(FACTS * FACT_VALUES, width))
        self.queries_keys = nn.Parameter(
            0.5 * width**-0.5 * torch.randn(2 * LINKS * KEY_SIZE, width)
        )

    def point(
        self, x: Tensor, rows: Tensor, positions: Tensor, all_keys: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """Give the logits for states [batch, time, width] at `positions` [batch or 1, time].

        `all_keys` maps their keys [batch, time, link, size] to those from position 0 on.
        """
        names = rows[..., scopes.FIRST_NAME :]
        queries, keys = (x @ self.queries_keys.T).unflatten(-1, (2, LINKS, KEY_SIZE)).unbind(-3)
        products = torch.einsum("btls,bpls->bltp", queries * KEY_SIZE**-0.5, all_keys(keys))
        linked = products.gather(-1, links_of(names, positions[..., None]).movedim(-1, 1))
        facts = (x @ self.facts.T).gather(-1, _facts_of(names).flatten(-2))
        scores = NAME_BIAS + linked.sum(dim=1) + facts.unflatten(-1, (-1, FACTS)).sum(dim=-1)
        logits, scores = self(x), torch.where(names != 0, scores, EMPTY_SCORE)
        return logits.scatter_(-1, names & NAME_MASK, scores.to(logits.dtype))
