from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from progsmith.analysis.frozen_index import FrozenIndex
from progsmith.analysis.groups import near_copy_groups
from progsmith.analysis.index import NearCopyIndex
from progsmith.errors import FormatError


def grams(values):
    return np.array(sorted(values), np.uint64)


def index_of(sets):
    index = NearCopyIndex()
    for members in sets:
        index.add(grams(members))
    return index


def jaccard(first, second):
    return Fraction(len(first & second), len(first | second))


def is_near(first, second):
    shared = len(first & second)
    if not shared:
        return False
    small, large = sorted([len(first), len(second)])
    contained = shared >= Fraction(9, 10) * small and 2 * shared >= large
    return contained or jaccard(first, second) >= Fraction(4, 5)


def brute_force_groups(sets):
    groups = list(range(len(sets)))
    for i, first in enumerate(sets):
        for j, second in enumerate(sets[:i]):
            if is_near(first, second):
                kept, merged = sorted([groups[i], groups[j]])
                groups = [kept if group == merged else group for group in groups]
    return groups


@st.composite
def families(draw):
    """Sets that derive from each other, so that many pairs lie about the thresholds."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    universe = random.integers(0, 2**64, draw(st.sampled_from([8, 60, 2000])), np.uint64)
    largest = draw(st.sampled_from([4, 30, 300]))

    def fresh(most):
        return set(random.choice(universe, random.integers(0, most + 1)).tolist())

    sets = [fresh(largest)]
    for _ in range(draw(st.integers(1, 50))):
        parent = sorted(sets[random.integers(len(sets))])
        kept_share, added_share = random.choice([0, 0.5, 0.9, 1]), random.choice([0, 0.2, 1.2])
        kept = {gram for gram in parent if random.random() < kept_share}
        sets.append(kept | fresh(int(added_share * len(parent)) if kept else largest))
    return sets


@settings(max_examples=150)
@given(families())
def test_the_index_agrees_with_brute_force(sets):
    index = NearCopyIndex()
    for number, query in enumerate(sets):
        earlier = list(enumerate(sets[:number]))
        near = [i for i, other in earlier if is_near(query, other)]
        assert index.find_near_copy(grams(query)) == min(near, default=None)
        scores = [(i, float(jaccard(query, other))) for i, other in earlier if query & other]
        assert index.nearest(grams(query)) == max(scores, key=lambda pair: pair[1], default=None)
        assert index.add(grams(query)) == number
    assert len(index) == len(sets)


@settings(max_examples=150)
@given(families())
def test_groups_agree_with_brute_force(sets):
    assert near_copy_groups([grams(members) for members in sets]) == brute_force_groups(sets)


@pytest.mark.parametrize(
    ("size", "other_size", "needed"),
    [(90, 90, 80), (100, 150, 90), (100, 180, 90), (100, 190, 95), (100, 200, 100), (1, 2, 1)],
)
def test_thresholds_are_met_exactly_even_if_the_shared_grams_are_the_commonest(
    size, other_size, needed
):
    for shared in (needed, needed - 1):
        first = set(range(size))
        second = set(range(size - shared, size - shared + other_size))
        crowd = [first & second | set(range(1000 * n, 1000 * n + 500)) for n in (1, 2, 3)]
        for stored, query in ((first, second), (second, first)):
            own = (query - stored) | set(range(9000, 9500))
            found = index_of([stored, own, *crowd]).find_near_copy(grams(query))
            assert found == (0 if shared == needed else None)
        assert near_copy_groups([grams(first), grams(second)]) == [0, int(shared < needed)]


def test_a_set_within_one_over_twice_its_size_is_not_near():
    assert index_of([range(201)]).find_near_copy(grams(range(100))) is None


def test_empty_sets_are_near_to_nothing():
    index = index_of([[], [0, 2**64 - 1]])
    assert index.find_near_copy(grams([])) is None
    assert index.nearest(grams([])) is None
    assert index.nearest(grams([0])) == (1, 0.5)
    assert near_copy_groups([grams([]), grams([])]) == [0, 1]
    assert near_copy_groups([]) == []


def test_thousands_of_variants_fall_into_their_families():
    variants = [
        grams([*range(n % 2 * 50, n % 2 * 50 + 100), 1000 + n, 10_000 + n // 7])
        for n in range(6000)
    ]
    assert near_copy_groups(variants) == [n % 2 for n in range(6000)]


def test_threads_may_add_and_search_at_once():
    index = NearCopyIndex()

    def add_and_find(n):
        own = grams([0, *range(100 * n + 1, 100 * n + 100)])
        return index.add(own) == index.find_near_copy(own)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(add_and_find, range(1000)))


@pytest.mark.parametrize("bad", [[2, 1], [1, 1], [[1, 2]]])
def test_grams_out_of_order_are_refused(bad):
    with pytest.raises(ValueError, match="sorted and distinct"):
        NearCopyIndex().add(np.array(bad, np.uint64))


def stored(index):
    return FrozenIndex.from_arrays(
        safetensors.numpy.load(safetensors.numpy.save(index.to_arrays()))
    )


@settings(max_examples=40)
@given(families())
def test_a_frozen_index_that_is_joined_and_stored_agrees_with_one_that_grew(sets):
    first, second, queries = ([grams(members) for members in sets[at::3]] for at in range(3))
    frozen = stored(FrozenIndex.of(first).joined(stored(FrozenIndex.of(second))))
    grown = index_of(first + second)
    assert len(frozen) == len(grown)
    for query in queries + second:
        assert frozen.find_near_copy(query) == grown.find_near_copy(query)
        assert frozen.nearest(query) == grown.nearest(query)


def test_an_empty_frozen_index_is_stored_and_searched():
    index = stored(FrozenIndex.of([]))
    assert (len(index), index.nearest(grams([7])), index.find_near_copy(grams([]))) == (
        0,
        None,
        None,
    )


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("version", np.array([3]), "newer format"),
        ("version", np.array([], np.int64), "damaged"),
        ("lengths", None, "no vector 'lengths'"),
        ("lengths", np.arange(4.0), "of type uint8"),
        ("gram_steps", np.arange(9, dtype=np.uint8), "damaged"),
        ("counts", np.array([2, 3, 5]), "damaged"),
        ("counts", np.array([1, 3, 4]), "lists a function that it lacks"),
        ("counts", np.array([2, 3, 2**40]), "impossible"),
    ],
)
def test_damaged_arrays_are_refused(name, array, message):
    functions = [grams([1 << 60, 2 << 60]), grams([2 << 60, 3 << 60])]
    arrays = FrozenIndex.of(functions).to_arrays() | {name: array}
    with pytest.raises(FormatError, match=message):
        FrozenIndex.from_arrays({key: arrays[key] for key in arrays if arrays[key] is not None})


@pytest.mark.parametrize("offsets", [[0, 2, 5], [0, 9, 4], [-1, 2, 4], [], [0, 4]])
def test_damaged_arrays_of_version_1_are_refused(offsets):
    arrays = {"version": np.array([1]), "grams": np.array([1, 2, 2, 3], np.uint64)}
    with pytest.raises(FormatError, match=r"offsets|sorted and distinct"):
        FrozenIndex.from_arrays(arrays | {"offsets": np.array(offsets, np.int64)})
