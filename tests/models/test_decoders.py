import threading

import numba
import numpy as np
import pytest
import torch

from progsmith.config import ModelSettings
from progsmith.errors import SettingsError
from progsmith.languages import scopes
from progsmith.languages.cues import CUE_VALUES, TOKEN_BITS
from progsmith.models import build_network, derive_spec, make_decoder
from progsmith.models.decoding import kernel, linear
from progsmith.models.decoding.paged import PagedDecoder
from progsmith.models.decoding.ragged import RaggedDecoder
from progsmith.models.transformer import MAX_SCORE

CPU = torch.device("cpu")
VOCABULARY = 37
SLOTS = 6
MAX_LENGTH = 96
QUANTISED = 2**-7.5  # half the digits of a 16-bit integer

TRANSFORMERS = [
    {},
    {"context": 21},  # the window slides, and starts inside a panel
    {"cues": 9, "pointer": True, "context": 21},
    {"width": 16},
    {"cues": 9},
    {"width": 80, "layers": 1, "context": 32},  # five heads, more than a tile's rows
    {"width": 128, "layers": 1},
]
RECURRENT = [
    {"architecture": "lstm"},
    {"architecture": "lstm", "cues": 9},
    {"architecture": "lstm", "projection": 8, "learned_initial_state": True},
    {"architecture": "gru", "connections": "skip", "recurrent_dropout": 0.5, "dropout": 0.5},
    {"architecture": "rnn", "connections": "residual", "learned_initial_state": True},
]


def lively_network(cues=0, **options):
    """Fresh networks are close to the identity, and would hide mistakes in attention."""
    torch.manual_seed(0)
    spec = derive_spec(ModelSettings(size="tiny", **options), VOCABULARY, 1000, "cpu", cues)
    network = build_network(spec)
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.8 * weight.shape[-1] ** -0.5)
    return network


def tolerance(dtype=torch.float32):
    """Two orders of the same arithmetic agree in at least half of their type's digits."""
    return torch.finfo(dtype).eps ** 0.5


def ints(*values):
    return np.array(values, np.int32)


def random_scope(random):
    """A token's own entry, which is a name's half of the time, and entries for some names."""
    names = [random.integers(2), *1 + random.permutation(VOCABULARY - 1)[: random.integers(9)]]
    entries = np.zeros(scopes.ROW_LENGTH - 1, np.int64)
    for at, name in enumerate(names):
        near, far = random.integers(30, size=scopes.LINKS) << scopes.NAME_BITS
        facts = random.integers(scopes.FACT_VALUES**scopes.FACTS) << scopes.FIRST_FACT_BIT
        entries[at] = facts | far << scopes.LINK_BITS | near | name
    return entries


def largest_error(decoder, network, steps=220):
    """Feed changing sets of slots, with rewinds and restarts; compare with the forward pass.

    The error is relative to the greatest logit of the sample.
    """
    random = np.random.default_rng(1)
    texts = [[] for _ in range(SLOTS)]
    logits = [[] for _ in range(SLOTS)]
    errors, lengths = [], []

    def compare(slot):
        if texts[slot]:
            expected = network.eval()(torch.tensor(np.array([texts[slot]])))[0].detach().numpy()
            greatest = np.abs(expected[:, 1:]).max()  # A pointer head puts PAD far below the rest.
            errors.append(np.abs(np.array(logits[slot]) - expected).max() / greatest)
            lengths.append(len(texts[slot]))

    for _ in range(steps):
        slots = random.permutation(SLOTS)[: random.integers(2, SLOTS + 1)]
        for slot in slots:
            length = len(texts[slot])
            if length == MAX_LENGTH or random.random() < 0.02:
                compare(slot)
                wanted = 0 if length == MAX_LENGTH else max(0, length - random.integers(9))
                kept = decoder.resume_position(wanted)
                assert wanted - 32 < kept <= wanted
                del texts[slot][kept:], logits[slot][kept:]
        tokens = random.integers(VOCABULARY, size=len(slots))
        tokens |= random.integers(CUE_VALUES**network.spec.cues, size=len(slots)) << TOKEN_BITS
        if network.spec.pointer:
            tokens = np.array([[token, *random_scope(random)] for token in tokens])
        result = decoder.step(ints(*slots), tokens, ints(*(len(texts[s]) for s in slots)))
        assert result.dtype == np.float32
        for slot, token, row in zip(slots, tokens, result, strict=True):
            texts[slot].append(token)
            logits[slot].append(row.copy())
        result[:] = np.nan
    for slot in range(SLOTS):
        compare(slot)
    assert max(lengths) == MAX_LENGTH
    return np.max(errors)


@pytest.mark.parametrize("options", TRANSFORMERS + RECURRENT, ids=str)
def test_cpu_decoder_agrees_with_the_forward_pass(options):
    network = lively_network(**options)
    with make_decoder(network, SLOTS, MAX_LENGTH, CPU) as decoder:
        assert network.training
        is_quantised = isinstance(decoder, RaggedDecoder)
        assert largest_error(decoder, network) < (QUANTISED if is_quantised else tolerance())


@pytest.mark.parametrize("options", TRANSFORMERS[:3], ids=str)
def test_paged_decoder_agrees_with_the_forward_pass(options):
    network = lively_network(**options)
    decoder = PagedDecoder(network, SLOTS, MAX_LENGTH, CPU, page_size=8)
    assert largest_error(decoder, network) < tolerance()


def test_the_paged_decoder_follows_the_farthest_links():
    network, random = lively_network(cues=9, pointer=True, context=21), np.random.default_rng(0)
    rows = np.array([[5, *random_scope(random)] for _ in range(scopes.FARTHEST + 80)])
    rows[:, [scopes.OWN_ENTRY, scopes.FIRST_NAME]] |= scopes.FARTHEST << scopes.NAME_BITS
    expected = network.eval()(torch.tensor(rows[None]))[0].detach().numpy()
    decoder = PagedDecoder(network, 1, len(rows), CPU, page_size=16)
    logits = [decoder.step(ints(0), row[None], ints(at))[0].copy() for at, row in enumerate(rows)]
    np.testing.assert_allclose(logits, expected, atol=tolerance() * np.abs(expected[:, 1:]).max())


def test_the_paged_cache_grows_with_what_is_in_use_and_pages_are_used_again():
    network, slots = lively_network(), np.arange(200)
    ids = np.random.default_rng(0).integers(VOCABULARY, size=(200, 12))
    expected = network.eval()(torch.tensor(ids)).detach().numpy()
    decoder, sizes = PagedDecoder(network, 2048, 4096, CPU, page_size=4), []
    for _ in range(3):
        for position in range(12):
            halves = np.split(slots, [90])
            begun = [
                decoder.begin(half, ids[half, position], 0 * half + position) for half in halves
            ]
            logits = np.concatenate([wait() for wait in begun])
            np.testing.assert_allclose(logits, expected[:, position], atol=tolerance())
        sizes.append(decoder.cache_bytes)
    needed = ids.size * network.spec.layers * 2 * network.spec.head_size * 4
    assert needed < sizes[0] == sizes[2] < 2 * needed
    assert (decoder.rows_listed, decoder.rows_decoded) == (36 * 200, 36 * (96 + 112))


def test_a_window_that_is_one_token_too_long_is_beyond_every_tolerance():
    decoder = PagedDecoder(lively_network(context=22), SLOTS, MAX_LENGTH, CPU)
    assert largest_error(decoder, lively_network(context=21)) > tolerance(torch.bfloat16)


def test_paged_decoder_works_in_half_precision():
    network = lively_network(context=21)
    decoder = PagedDecoder(network, SLOTS, MAX_LENGTH, CPU, torch.bfloat16)
    assert tolerance() < largest_error(decoder, network) < tolerance(torch.bfloat16)
    assert network.head.weight.dtype == torch.float32


@pytest.mark.cuda
@pytest.mark.parametrize("options", TRANSFORMERS + RECURRENT, ids=str)
def test_cuda_decoder_agrees_with_the_forward_pass(options):
    network = lively_network(**options)
    with make_decoder(network, SLOTS, MAX_LENGTH, torch.device("cuda")) as decoder:
        assert largest_error(decoder, network) < tolerance(torch.bfloat16)


def decode_all(decoder, ids, groups):
    logits = np.empty((*ids.shape, VOCABULARY), np.float32)
    with decoder:
        for position in range(ids.shape[1]):
            for slots in groups:
                positions = np.full(len(slots), position)
                logits[slots, position] = decoder.step(slots, ids[slots, position], positions)
    return logits


def test_fast_logits_match_the_reference_and_depend_on_neither_batch_nor_threads():
    network = lively_network()
    ids = np.random.default_rng(0).integers(VOCABULARY, size=(101, 20))
    everyone = [np.arange(101)]
    shuffled = np.split(np.random.default_rng(0).permutation(101), [1, 4, 30])
    threads_before = threading.active_count()

    alone = decode_all(RaggedDecoder(network, 101, 20), ids, everyone)
    threaded = decode_all(RaggedDecoder(network, 101, 20, threads=3), ids, shuffled)
    reference = decode_all(PagedDecoder(network, 101, 20, CPU), ids, everyone)

    np.testing.assert_array_equal(threaded, alone)
    np.testing.assert_allclose(alone, reference, atol=QUANTISED * np.abs(reference).max())
    assert threading.active_count() == threads_before


def test_decoder_is_unaffected_by_later_training():
    network = lively_network()
    with make_decoder(network, 1, 4, CPU) as decoder:
        before = decoder.step(ints(0), ints(5), ints(0)).copy()
        for weight in network.parameters():
            torch.nn.init.zeros_(weight)
        np.testing.assert_array_equal(decoder.step(ints(0), ints(5), ints(0)), before)


def test_polynomial_exp_holds_over_all_possible_scores():
    scores = np.linspace(-MAX_SCORE, MAX_SCORE, 501, dtype=np.float32)
    expected = np.exp(scores)
    kernel._exponentiate(scores)
    np.testing.assert_allclose(scores, expected, rtol=tolerance())


@pytest.mark.parametrize("compiled", [False, True])
def test_a_quantised_layer_neither_overflows_nor_loses_small_rows(compiled):
    random = np.random.default_rng(0)
    weight = random.standard_normal((19, 512), np.float32)
    weight[0], weight[1], weight[2], weight[3] = 1, np.eye(512)[0], 0, weight[3] * 1e-6
    inputs, out = weight[:8] * np.float32(1e3), np.zeros((8, 64), np.float32)
    room = linear.Quantised(np.zeros((8, 512), np.int16), np.zeros(8, np.float32))
    apply = numba.njit(lambda *each: linear.apply(*each)) if compiled else linear.apply
    apply(linear.quantise_weights([weight]), 0, inputs, 7, room, out)
    lengths = np.outer(*(np.linalg.norm(each, axis=1) for each in (inputs[:7], weight)))
    # Rounding moves each of the two vectors by at most half a unit in each element.
    assert (np.abs(out[:7, :19] - inputs[:7] @ weight.T) <= lengths * 512**0.5 / 32_000).all()


@pytest.mark.parametrize(
    ("slots", "tokens", "positions", "message"),
    [
        ([2], [0], [0], "slot must be from 0 to 1"),
        ([0], [VOCABULARY], [0], "token must be"),
        ([0], [-1], [0], "token must be"),
        ([0], [0], [4], "position must be from 0 to 3"),
        ([0, 1], [0], [0, 0], "one token and one position"),
    ],
)
def test_indices_out_of_range_are_refused(slots, tokens, positions, message):
    with make_decoder(lively_network(), 2, 4, CPU) as decoder:
        with pytest.raises(ValueError, match=message):
            decoder.step(ints(*slots), ints(*tokens), ints(*positions))
        assert decoder.step(ints(), ints(), ints()).shape == (0, VOCABULARY)


@pytest.mark.parametrize(("slots", "max_length"), [(0, 8), (10**6, 8), (1, 0), (1, 8193)])
def test_sizes_past_the_limits_are_refused(slots, max_length):
    with pytest.raises(SettingsError, match="1 to"):
        make_decoder(lively_network(), slots, max_length, CPU)
