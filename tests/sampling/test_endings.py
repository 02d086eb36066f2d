import numpy as np
import pytest

from progsmith.config import SamplingSettings
from progsmith.sampling.stop_pairs import StopPairs
from progsmith.tokens.characters import GivenVocabulary
from progsmith.tokens.vocabulary import SPECIAL_LABELS

VOCABULARY = GivenVocabulary([*SPECIAL_LABELS, *"f(){}[]", "){"])


@pytest.mark.parametrize(
    ("prompt", "drawn", "ends"),
    [
        ("f", "(", False),
        ("f", "( ) {", False),
        ("f", "( ) { { }", False),
        ("f", "( ) { { } }", True),
        ("f", "( }", True),
        ("{}", "f", False),
        ("{}}", "}", True),
        ("{", "){ }", True),
        ("{", "[ [ ]", False),
        ("{", "[ ]", True),
    ],
)
def test_a_sample_ends_at_a_closer_that_leaves_nothing_open(prompt, drawn, ends):
    balance = StopPairs(VOCABULARY, SamplingSettings(stop_pairs=[("{", "}"), ("[", "]")]), slots=1)
    balance.reset(0, VOCABULARY.encode(prompt)[:-1])
    endings = [
        bool(balance.push(np.array([0]), np.array([VOCABULARY.ids[t]]))[0]) for t in drawn.split()
    ]
    assert endings == [False] * (len(endings) - 1) + [ends]
