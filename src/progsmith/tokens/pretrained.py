"""The tokens of a pretrained model, as its own tokeniser cuts them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from progsmith.config import SamplingSettings
from progsmith.extras import needing
from progsmith.tokens.vocabulary import END, SPECIAL_LABELS, START, Ids, Prompt, Vocabulary


class PretrainedVocabulary(Vocabulary):
    """Our special tokens, and then the model's ordinary ones. Its special ones are left out."""

    kind = "pretrained"
    tokens_per_lexeme = 2

    def __init__(self, tokenizer: str) -> None:
        """`tokenizer` is in the JSON format of the library `tokenizers`."""
        with needing("pretrained", "a pretrained model"):
            from tokenizers import Tokenizer

        self._json, self._tokenizer = tokenizer, Tokenizer.from_str(tokenizer)
        self._tokenizer.encode_special_tokens = True  # so that a user's text stays text
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        added = self._tokenizer.get_added_tokens_decoder()
        labels = {
            number: label
            for label, number in self._tokenizer.get_vocab().items()
            if not (number in added and added[number].special)
        }
        self.base_ids = sorted(labels)
        """What the model calls each of the ordinary tokens."""
        super().__init__([*SPECIAL_LABELS, *map(labels.__getitem__, self.base_ids)])
        self._own_ids = {base: own for own, base in enumerate(self.base_ids, len(SPECIAL_LABELS))}
        self._line_break = self._tokenizer.encode("\n", add_special_tokens=False).ids

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"tokenizer": self._json}

    def encode(self, text: str) -> Ids:
        return np.array([START, *self._cut(text), END], np.int32)

    def spell(self, ids: Ids, names: Sequence[str] = ()) -> list[str]:
        """A character that is spelled in several tokens belongs to the last."""
        from tokenizers.decoders import DecodeStream

        # Some tokenisers drop a space at the start of a text, so this one starts a line early.
        stream, first = DecodeStream(skip_special_tokens=False), len(SPECIAL_LABELS)
        for token in self._line_break:
            stream.step(self._tokenizer, token)
        return [
            (token >= first and stream.step(self._tokenizer, self.base_ids[token - first])) or ""
            for token in ids.tolist()
        ]

    def prompt(self, settings: SamplingSettings) -> Prompt:
        """A space belongs to the token after it, so the model is left to write a last one."""
        opening = self.encode(settings.prompt.rstrip(" "))[:-1]
        return Prompt([opening])

    def _cut(self, text: str) -> list[int]:
        """Cut the text as it would be at the start of a line, where no space is put before it."""
        cut = self._tokenizer.encode("\n" + text, add_special_tokens=False).ids
        if cut[: len(self._line_break)] == self._line_break:
            cut = cut[len(self._line_break) :]
        else:
            cut = self._tokenizer.encode(text, add_special_tokens=False).ids
        return [self._own_ids[token] for token in cut if token in self._own_ids]
