import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from progsmith.config import SamplingSettings, TokenSettings
from progsmith.errors import FormatError
from progsmith.languages.cues import CUE_BITS, CUE_VALUES, TOKEN_BITS, TOKEN_MASK
from progsmith.tokens.kinds import fit_vocabulary, load_vocabulary
from progsmith.tokens.vocabulary import END, SPECIAL_LABELS, START

TEXTS = [
    f"def load_{noun}(path):\n    return read(path, 'größe', {number})  # <end> <0x80> {rare}\n"
    for number, (noun, rare) in enumerate(
        zip(["file", "table"] * 10, "αβγδεζηθικ" * 2, strict=True)
    )
]


@pytest.fixture(scope="module")
def vocabulary():
    return fit_vocabulary("subword", TEXTS, TokenSettings(subwords=200))


@given(st.text() | st.text(" \t\r\n\x0b_a1(é") | st.sampled_from(TEXTS))
def test_any_text_round_trips_from_the_stored_labels(vocabulary, text):
    stored = load_vocabulary("subword", json.loads(json.dumps(vocabulary.labels)))
    ids = vocabulary.encode(text)
    assert ids.tolist() == stored.encode(text).tolist()
    assert (ids[0], ids[-1]) == (START, END) and (ids[1:-1] > END).all()
    assert stored.decode(ids) == text


def test_common_words_and_indentation_become_tokens(vocabulary):
    spelled = vocabulary.spell(vocabulary.encode("def load_file(path):\n    return größe"))
    assert spelled[1:8] == ["def", " load_file", "(", "path", "):", "\n    ", "return"]
    assert len(set(vocabulary.labels)) == len(vocabulary)


def test_learning_is_repeatable_and_keeps_to_the_size():
    learned = [fit_vocabulary("subword", TEXTS, TokenSettings(subwords=12)) for _ in range(4)]
    assert all(other.labels == learned[0].labels for other in learned)
    assert len(learned[0]) == len(SPECIAL_LABELS) + 256 + 12
    assert len(fit_vocabulary("subword", TEXTS[:4])) < len(fit_vocabulary("subword", TEXTS))


def test_bytes_that_are_no_character_still_spell(vocabulary):
    assert vocabulary.decode(np.array([vocabulary.ids["<0xFF>"], vocabulary.ids["a"]])) == "\ufffda"


def test_labels_without_the_bytes_are_refused():
    with pytest.raises(FormatError, match="bytes"):
        load_vocabulary("subword", [*SPECIAL_LABELS, "a"])


def test_cues_follow_brackets_quotes_and_indentation_alike_in_training_and_sampling(vocabulary):
    def cues_after(text):
        ids = vocabulary.encode(text)
        inputs = vocabulary.inputs(ids)
        guide = vocabulary.guide(1, SamplingSettings())
        assert guide.push(np.zeros(len(ids), np.int32), ids).tolist() == inputs.tolist()
        assert (inputs & TOKEN_MASK).tolist() == ids.tolist()
        return [(int(inputs[-1]) >> TOKEN_BITS + CUE_BITS * n) % CUE_VALUES for n in range(4)]

    # The innermost sign, open braces, other open signs, and the indentation.
    assert cues_after("f(a) {\n  g(b[0], ") == [1, 1, 1, 2]
    assert cues_after('f("a \\" ) ') == [4, 0, 2, 0]
    assert cues_after("# it's\nf(')')") == [0, 0, 0, 0]


def test_a_prompt_may_end_inside_a_token(vocabulary):
    settings = SamplingSettings(prompt="def load_f")
    (opening,) = vocabulary.prompt(settings).openings
    assert vocabulary.decode(opening) == "def"
    guide, slot = vocabulary.guide(1, settings), np.zeros(1, np.int32)

    def allowed_after(ids):
        guide.push(np.zeros(len(ids), np.int32), np.array(ids, np.int32))
        weights = np.ones((1, len(vocabulary)), np.float32)
        guide.weigh(slot, weights)
        return {vocabulary.labels[token] for token in np.flatnonzero(weights)}

    assert len(allowed_after([*opening, vocabulary.ids[" load_file"]])) == len(vocabulary)
    allowed = allowed_after(opening)
    assert {" ", " load_file"} <= allowed and not {" load_table", "<end>", "("} & allowed

    raw = vocabulary.prompt(SamplingSettings(prompt="def load_f", guided=False))
    assert vocabulary.decode(raw.openings[0]) == "def load_f"


@pytest.mark.parametrize(("lines", "favoured"), [(1, set()), (9, {"<end>", "\n"})])
def test_a_long_sample_is_pressed_to_dedent_and_end(vocabulary, lines, favoured):
    guide = vocabulary.guide(1, SamplingSettings(min_tokens=10))
    ids = vocabulary.encode("def f():" + "\n    read(path)" * lines)[:-1]
    guide.push(np.zeros(len(ids), np.int32), ids)
    weights = np.ones((1, len(vocabulary)), np.float32)
    guide.weigh(np.zeros(1, np.int32), weights)
    assert {
        vocabulary.labels[token].rstrip(" ") for token in np.flatnonzero(weights > 1)
    } == favoured
    assert weights[0, vocabulary.ids["\n    "]] == 1
