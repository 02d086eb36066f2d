import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from progsmith.config import TokenSettings
from progsmith.errors import SettingsError
from progsmith.tokens import lanes
from progsmith.tokens.characters import CharacterVocabulary, GreedyVocabulary, greedy_splitter
from progsmith.tokens.foreign import import_tokens
from progsmith.tokens.kinds import load_vocabulary
from progsmith.tokens.selection import TrainingText, build_store

TEXTS = [letter * length for letter, length in zip("abcdefg", [9, 1, 30, 4, 2, 17, 6], strict=True)]


def plain_scan(text, tokens):
    """The reference for `greedy_splitter`."""
    pieces = []
    while text:
        pieces.append(max((t for t in [text[0], *tokens] if text.startswith(t)), key=len))
        text = text[len(pieces[-1]) :]
    return pieces


def stream_of(folder, texts, vocabulary=None, **chosen):
    programs = [TrainingText(text, "one file", 0) for text in texts]
    settings = TokenSettings(**{"layout": "stream", "validation_share": 0} | chosen)
    vocabulary = vocabulary or CharacterVocabulary.fit(texts)
    return build_store(folder / "tokens.h5", programs, vocabulary, 4, settings, seed=0)


def texts_of(store, split="train"):
    return [store.vocabulary.decode(ids) for ids in store.programs([split])]


def read_text(store, seed, start=0):
    steps = range(start, store.train_rows // 3)
    batches = np.stack(list(lanes.read_lanes(store, "train", 3, steps, seed)), axis=1)
    return [store.vocabulary.decode(window) for window in batches.reshape(-1, 5)]


@given(st.text("ab.(|\\\né", max_size=30), st.lists(st.text("ab.(|\\\né", min_size=1, max_size=3)))
def test_the_splitter_agrees_with_a_plain_scan(text, tokens):
    text += "".join(tokens)
    assert greedy_splitter(tokens)(text) == plain_scan(text, tokens)


def test_characters_are_numbered_by_frequency_and_then_by_first_appearance():
    assert CharacterVocabulary.fit(["banana", "zy"]).labels[3:8] == list("anbzy")


def test_greedy_tokens_are_those_used_and_every_character_in_code_point_order():
    fitted = GreedyVocabulary.fit(["print(in)"], ["in", "int", "float"])
    vocabulary = load_vocabulary(fitted.kind, fitted.labels)
    assert vocabulary.labels[3:] == ["(", ")", "i", "in", "int", "n", "p", "r", "t"]
    pieces = vocabulary.spell(vocabulary.encode("print(in)"))
    assert pieces[1:-1] == ["p", "r", "int", "(", "in", ")"]
    with pytest.raises(SettingsError, match="no token for 'f'"):
        vocabulary.encode("float")


def test_no_token_straddles_the_end_of_a_program(tmp_path):
    vocabulary = GreedyVocabulary.fit(["a;", "a", ";"], ["a;"])
    store = stream_of(tmp_path, ["a;", "a"], vocabulary, separator=";")
    assert [vocabulary.spell(ids) for ids in store.programs()] == [["a;", ";"], ["a", ";"]]


def test_a_stream_holds_everything_in_order_unless_caps_are_asked_for(tmp_path):
    texts = [*TEXTS, "h" * 50_000]
    assert texts_of(stream_of(tmp_path, texts)) == [text + "\n\n" for text in texts]
    capped = stream_of(tmp_path, TEXTS, separator="", max_program_tokens=3)
    assert texts_of(capped) == [text[:3] for text in TEXTS]
    assert len(texts_of(stream_of(tmp_path, TEXTS, max_per_group=2))) == 2


@pytest.mark.parametrize("block_tokens", [1, 25, 1000])
def test_lanes_cut_one_text_and_shuffling_moves_whole_programs(tmp_path, monkeypatch, block_tokens):
    monkeypatch.setattr(lanes, "BLOCK_TOKENS", block_tokens)
    store = stream_of(tmp_path, TEXTS, separator=";")
    orders = set()
    for seed in (None, 1, 2):
        windows = read_text(store, seed)
        text = windows[0][0] + "".join(window[1:] for window in windows)
        assert windows == [text[at : at + 5] for at in range(0, 72, 4)]
        *whole, _ = text.split(";")
        assert len(set(whole) & set(TEXTS)) == len(whole)
        assert (whole == TEXTS[: len(whole)]) == (seed is None)
        assert read_text(store, seed, start=5) == windows[5::6]
        orders.add(text)
    assert len(orders) == 3


@pytest.mark.parametrize(
    ("ids", "separator", "programs"),
    [
        ([0, 1, 2, 2, 1, 0], ";", ["ab;", ";", "ba"]),
        ([0, 1, 2, 2, 1, 0], None, ["ab;;ba"]),
        ([[0, 2, 2], [1, 0, 1]], ";", ["a;", "bab"]),
    ],
)
def test_a_file_of_ids_becomes_a_stream(tmp_path, ids, separator, programs):
    with h5py.File(tmp_path / "ids.h5", "w") as file:
        file["tokens"], file["vocabulary"] = ids, ["a", "b", ";"]
    settings = TokenSettings(layout="stream", separator=separator, validation_share=0)
    store = import_tokens(tmp_path / "ids.h5", tmp_path / "tokens.h5", 2, settings)
    assert (texts_of(store), store.validation_rows) == (programs, 0)
