"""What training and sampling rely on in every architecture."""

from torch import nn

from progsmith.models.spec import ModelSpec


class Network(nn.Module):
    """Maps token ids [batch, time] to the next tokens' logits [batch, time, vocabulary]."""

    def __init__(self, spec: ModelSpec, input_width: int, output_width: int) -> None:
        super().__init__()
        self.spec = spec
        self.embedding = nn.Embedding(spec.vocabulary_size, input_width)
        self.head = nn.Linear(output_width, spec.vocabulary_size, bias=False)
