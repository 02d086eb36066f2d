"""The interpreter, which stands in while the parser is compiled, gives the same results."""

import numpy as np
import pytest
from typed_tools import guide_for, kernel, vocabulary_for

from progsmith.languages.guide import STUCK
from progsmith.languages.typed.guidance import weighing
from progsmith.languages.typed.parser import reading
from progsmith.tokens.vocabulary import END

KERNELS = [
    kernel("float a = twice(f); for (int b = 0; b < i; b++) p[b] += a * max(v.x, l[b]);"),
    kernel("if (u > 1) { c[i].q = read_imagef(in, s, (int2)(i, 1)); } else p[r[i]] = w.y;"),
]
C_PROGRAMS = [
    """struct Ta { struct Ta* ma; unsigned long mb; }; static int Ga;
    int A(struct Ta* a, char* b) { int c = 0; for (; a; a = a->ma) c += a->mb;
    if (c > Ga) memset(b, 0, strlen(b)); return c; }"""
]


def draw_blindly(vocabulary, texts, slots=4, steps=150):
    """Draw by the odds of pairs of tokens. Gives every weight, token and cue along the way."""
    odds = np.full((len(vocabulary),) * 2, 1e-4, np.float32)
    encoded = list(map(vocabulary.encode, texts))
    for ids in encoded:
        np.add.at(odds, (ids[:-1], ids[1:]), 1)
    guide = guide_for(vocabulary, slots)
    running, streams = np.arange(slots, dtype=np.int32), np.arange(slots, dtype=np.uint64)
    seen = list(encoded)
    for token in encoded[0][:2]:
        guide.push(running, tokens := np.full(slots, token, np.int32))
    for _ in range(steps):
        tokens = guide.draw(running, weights := odds[tokens], streams)
        goes_on = ~np.isin(tokens, (END, STUCK))
        running, tokens = running[goes_on], tokens[goes_on]
        seen += [weights, guide.push(running, tokens, with_scopes=True)]
    return [array.tolist() for array in seen]


@pytest.mark.parametrize(("kind", "texts"), [("typed", KERNELS), ("typed_c", C_PROGRAMS)])
def test_the_interpreter_draws_what_the_compiled_code_draws(kind, texts, monkeypatch):
    monkeypatch.setenv("PROGSMITH_WAIT_FOR_COMPILER", "1")
    vocabulary = vocabulary_for(*texts, kind=kind)
    compiled = draw_blindly(vocabulary, texts)
    monkeypatch.setattr(reading, "follow", reading.follow.interpret)
    monkeypatch.setattr(weighing, "judge", weighing.judge.interpret)
    assert draw_blindly(vocabulary, texts) == compiled
