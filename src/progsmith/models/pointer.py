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

Products = Callable[[Tensor, Tensor, Tensor], Tensor]
"""Takes queries and keys [..., link, size], and entries [..., name]. For each name it sums the
products of the queries with the keys that its links lead to."""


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


def _products_in_sequences(queries: Tensor, keys: Tensor, names: Tensor) -> Tensor:
    """Serve whole sequences [batch, time, ...], whose keys are all at hand."""
    links = links_of(names, torch.arange(names.shape[1], device=names.device)[:, None])
    products = torch.einsum("btls,bpls->bltp", queries, keys)
    return products.gather(-1, links.movedim(-1, 1)).sum(dim=1)


class PointerHead(nn.Linear):
    """Gives each name in scope its own score, in place of the one that its token has."""

    def __init__(self, width: int, vocabulary_size: int) -> None:
        super().__init__(width, vocabulary_size, bias=False)
        self.facts = nn.Parameter(torch.zeros(FACTS * FACT_VALUES, width))
        self.queries_keys = nn.Parameter(
            0.5 * width**-0.5 * torch.randn(2 * LINKS * KEY_SIZE, width)
        )

    def point(self, x: Tensor, rows: Tensor, products: Products = _products_in_sequences) -> Tensor:
        """Give the logits for states [..., width] and their rows of scopes."""
        names = rows[..., scopes.FIRST_NAME :]
        queries, keys = (x @ self.queries_keys.T).unflatten(-1, (2, LINKS, KEY_SIZE)).unbind(-3)
        linked = products(queries * KEY_SIZE**-0.5, keys, names)
        facts = (x @ self.facts.T).gather(-1, _facts_of(names).flatten(-2))
        scores = NAME_BIAS + linked + facts.unflatten(-1, (-1, FACTS)).sum(dim=-1)
        logits, scores = self(x), torch.where(names != 0, scores, EMPTY_SCORE)
        return logits.scatter_(-1, names & NAME_MASK, scores.to(logits.dtype))
