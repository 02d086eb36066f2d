"""Defines what training and sampling rely on in every architecture."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from progsmith.languages.cues import CUE_BITS, CUE_VALUES, TOKEN_BITS, TOKEN_MASK
from progsmith.models.spec import ModelSpec


class CuedEmbedding(nn.Embedding):
    """Adds to a token's vector one for each of its cues.

    In training some tokens are hidden behind their cues, which makes a corpus harder to memorise.
    """

    def __init__(self, spec: ModelSpec, width: int) -> None:
        super().__init__(spec.vocabulary_size, width)
        self.cues = nn.Parameter(0.15 * torch.randn(spec.cues * CUE_VALUES, width))
        self.hidden_share = spec.dropout

    def forward(self, input: Tensor) -> Tensor:
        return self.with_cues(self.of_tokens(input), input)

    def of_tokens(self, inputs: Tensor) -> Tensor:
        return super().forward(inputs & TOKEN_MASK)

    def with_cues(self, tokens: Tensor, inputs: Tensor) -> Tensor:
        numbers = torch.arange(len(self.cues) // CUE_VALUES, device=inputs.device)
        values = (inputs[..., None] >> (TOKEN_BITS + CUE_BITS * numbers)) % CUE_VALUES
        cues = functional.embedding(values + CUE_VALUES * numbers, self.cues)
        if self.training and self.hidden_share:
            tokens = tokens * (torch.rand_like(tokens[..., :1]) >= self.hidden_share)
        return tokens + cues.sum(dim=-2)


class Network(nn.Module):
    """Maps inputs [batch, time] to the next tokens' logits [batch, time, vocabulary].

    With a pointer head, each input is a row of `languages.scopes`.
    """

    carried_size = 0
    """How many numbers a row carries from one window of a stream to the next."""

    def __init__(self, spec: ModelSpec, input_width: int, output_width: int) -> None:
        super().__init__()
        self.spec = spec
        self.embedding = (
            CuedEmbedding(spec, input_width)
            if spec.cues
            else nn.Embedding(spec.vocabulary_size, input_width)
        )
        self.head = nn.Linear(output_width, spec.vocabulary_size, bias=False)
