from collections import Counter
from itertools import pairwise

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from progsmith.config import TokenSettings
from progsmith.errors import FormatError, SourceError
from progsmith.formats.token_store import SPLITS
from progsmith.stream import HDF5Stream
from progsmith.tokens import packing
from progsmith.tokens.kinds import fit_vocabulary, load_vocabulary
from progsmith.tokens.selection import TrainingText as Program
from progsmith.tokens.selection import build_store
from progsmith.tokens.store import TokenStore, write_store
from progsmith.tokens.vocabulary import END, PAD, SPECIAL_LABELS, START


def vocabulary_of(size):
    return load_vocabulary("given", [*SPECIAL_LABELS, *map(str, range(size - 3))])


def program(*ids):
    return np.array([START, *ids, END], np.int32)


def pairs(sequences):
    return Counter(pair for ids in sequences for pair in pairwise(ids.tolist()))


def built(folder, programs, seed=0, validation=(), **settings):
    vocabulary = fit_vocabulary("char", [program.text for program in programs])
    path = folder / "new" / "tokens.h5"
    chosen = TokenSettings(**settings)
    return build_store(path, programs, vocabulary, 64, chosen, seed, validation=validation)


def texts(store, *splits):
    return [store.vocabulary.decode(ids) for ids in store.programs(*splits)]


@given(
    st.lists(st.tuples(st.lists(st.integers(3, 9), min_size=1, max_size=30), st.booleans())),
    st.integers(1, 20),
    st.integers(1, 5),
)
def test_packing_teaches_each_token_once_and_can_be_undone(bodies, context, block_rows):
    programs = [program(*body) if whole else program(*body)[:-1] for body, whole in bodies]
    rows = [row for block in packing.pack(programs, context, seed=0) for row in block]
    assert all(len(row) == context + 1 for row in rows)
    taught = {pair: count for pair, count in pairs(rows).items() if pair[1] != PAD}
    taught.pop((END, START), None)
    assert taught == pairs(programs)
    blocks = (np.array(rows[i : i + block_rows]) for i in range(0, len(rows), block_rows))
    assert sorted(map(list, packing.unpack(blocks))) == sorted(map(list, programs))


def test_rows_begin_with_a_program_and_hold_little_padding(monkeypatch):
    monkeypatch.setattr(packing, "WINDOW_TOKENS", 100_000)
    lengths = np.random.default_rng(0).lognormal(5, 0.6, 2000).astype(int).clip(max=500)
    blocks = list(packing.pack((program(*[3] * length) for length in lengths), 512, seed=0))
    rows = np.concatenate(blocks)
    assert len(blocks) > 2
    assert (rows[:, 0] == START).all()
    assert (rows == START).sum() == 2000
    assert (rows == PAD).mean() < 0.03


@pytest.mark.parametrize("size", [256, 257, 32_768, 32_769])
def test_a_store_holds_its_vocabulary_and_streams_its_rows(tmp_path, size):
    path, vocabulary = tmp_path / "tokens.h5", vocabulary_of(size)
    write_store(path, vocabulary, 3, [program(3, 4, 5, size - 1)], [program(6)])
    store = TokenStore.open(path)
    assert (store.context, store.train_rows, store.validation_rows) == (3, 2, 1)
    assert store.train_tokens == 5
    assert store.vocabulary.labels == vocabulary.labels
    with HDF5Stream(path, ["train"], 8) as stream:
        (batch,) = stream
    assert batch["train"].tolist() == [[START, 3, 4, 5], [5, size - 1, END, PAD]]


def test_any_label_is_stored(tmp_path):
    vocabulary = load_vocabulary("given", [*SPECIAL_LABELS, "\0", "\n", "é", "\udc80"])
    store = write_store(tmp_path / "tokens.h5", vocabulary, 4, [], [])
    assert store.vocabulary.labels == vocabulary.labels
    assert list(store.programs()) == []


def test_the_digest_follows_the_content_and_the_seed(tmp_path):
    programs = [program(*[3] * length) for length in range(1, 20)]

    def digest(size=9, context=16, train=programs, validation=(), seed=0):
        path = tmp_path / "tokens.h5"
        return write_store(path, vocabulary_of(size), context, train, validation, seed=seed).digest

    others = [digest(size=8), digest(context=17), digest(seed=1), digest(validation=programs[:1])]
    assert digest() == digest()
    assert len({digest(), digest(train=programs[1:]), *others}) == 6


def test_a_failed_write_leaves_the_old_store(tmp_path):
    def interrupted():
        yield program(4)
        raise KeyboardInterrupt

    old = write_store(tmp_path / "tokens.h5", vocabulary_of(9), 4, [program(3)], [])
    with pytest.raises(KeyboardInterrupt):
        write_store(old.path, old.vocabulary, 4, [program(5)], interrupted())
    assert list(tmp_path.iterdir()) == [old.path]
    assert TokenStore.open(old.path).digest == old.digest


def test_files_that_are_not_a_sound_store_are_refused(tmp_path):
    path = write_store(tmp_path / "tokens.h5", vocabulary_of(9), 4, [program(3)], []).path

    def assert_refused(message):
        with pytest.raises(FormatError, match=message):
            TokenStore.open(path)

    with h5py.File(path, "a") as file:
        del file["validation"]
    assert_refused("damaged")
    with h5py.File(path, "a") as file:
        file.attrs["version"] = 99
    assert_refused("newer")
    path.write_bytes(path.read_bytes()[:3000])
    assert_refused("truncated")
    h5py.File(path, "w").close()
    assert_refused("not a progsmith token store")
    path.unlink()
    assert_refused("does not exist")


def test_validation_is_whole_groups_of_about_the_share(tmp_path):
    programs = [Program(f"{n // 2} {n}" + "." * (n % 50), f"{n}.cl", n // 2) for n in range(600)]
    programs += [Program("giant" + "." * 1500, "giant.cl", 999)] * 3
    held_out = []
    for seed in (0, 0, 1):
        store = built(tmp_path, programs, seed, validation_share=0.1)
        train, validation = texts(store, ["train"]), texts(store, ["validation"])
        assert sorted(train + validation) == sorted(program.text for program in programs)
        assert not {text.split()[0] for text in train} & {text.split()[0] for text in validation}
        assert 0.08 < len("".join(validation)) / len("".join(train + validation)) < 0.11
        assert not any("giant" in text for text in validation)
        held_out.append(validation)
    assert held_out[0] == held_out[1] != held_out[2]


@pytest.mark.parametrize(
    ("source", "origin"),
    [("{0}", "{0}/{1}.cl"), ("all", "all/{0}/{1}.cl"), ("all", "all/a/{0}.cl")],
)
def test_sources_or_folders_or_files_are_held_out_whole(tmp_path, source, origin):
    places = [(part, n) for part in range(10, 30) for n in range(8)]
    programs = [
        Program(f"{part} {n}", origin.format(part, n), 8 * part + n, source.format(part))
        for part, n in places
    ]
    held_out = texts(built(tmp_path, programs, validation_share=0.11), ["validation"])
    assert list(Counter(text[:2] for text in held_out).values()) == [8, 8]


def test_near_copies_go_with_a_file_that_is_held_out(tmp_path):
    programs = [Program(f"{n // 2:02} {n % 2}", f"{(n + 1) // 4}.cl", n // 2) for n in range(200)]
    store = built(tmp_path, programs, validation_share=0.2)
    train, held_out = ({text[:2] for text in texts(store, [name])} for name in SPLITS)
    assert held_out
    assert not train & held_out


def test_named_programs_are_held_out_in_place_of_a_share(tmp_path):
    programs = [Program(f"{n:02}", f"{n}.cl", n) for n in range(40)]
    named = [Program("070", "other.cl", 7), Program("99", "other.cl", 99)]
    store = built(tmp_path, programs, validation=named)
    assert sorted(texts(store, ["validation"])) == ["070", "99"]
    assert sorted(texts(store, ["train"])) == [p.text for p in programs if p.group != 7]
    with pytest.raises(SourceError, match="every program is a near copy"):
        built(tmp_path, programs, validation=programs)


def test_a_huge_source_is_capped_among_many_but_not_among_few(tmp_path):
    huge = [Program(f"{n:04}", f"huge/{n}.cl", n, "huge") for n in range(160)]
    small = [Program(f"{n:04}", f"{n}/a.cl", n, str(n)) for n in range(160, 200)]
    assert len(texts(built(tmp_path, huge + small))) == 200 // 5 + 40
    assert len(texts(built(tmp_path, huge + small[:5]))) == 160 + 5
    assert len(texts(built(tmp_path, huge + small[:5], max_source_tokens=60))) == 10 + 5


def test_small_corpora_keep_something_to_train_on(tmp_path):
    one_group = [Program("long text", "a.cl", 7), Program("long test", "a.cl", 7)]
    assert built(tmp_path, one_group).validation_rows == 0
    store = built(tmp_path, [*one_group, Program("short", "a.cl", 8)])
    assert texts(store, ["validation"]) == ["short"]
    with pytest.raises(SourceError, match="no programs"):
        build_store(store.path, [], store.vocabulary, 64, TokenSettings(), 0)


def test_a_group_keeps_three_members(tmp_path):
    store = built(tmp_path, [Program(f"copy {n}", f"{n}.cl", 0) for n in range(10)])
    assert len(set(texts(store))) == 3
    assert store.left_out == {
        "programs_over_group_cap": 7,
        "programs_over_file_cap": 0,
        "programs_over_source_cap": 0,
        "programs_cut_short": 0,
        "tokens": 7 * 8,
    }


def test_a_long_program_keeps_its_head_without_an_end(tmp_path):
    programs = [Program("abcdefgh", "a.cl", 0), Program("abc", "a.cl", 0)]
    store = built(tmp_path, programs, max_program_tokens=5)
    ends = {store.vocabulary.decode(ids): ids[-1] == END for ids in store.programs()}
    assert ends == {"abcd": False, "abc": True}
    assert (store.left_out["programs_cut_short"], store.left_out["tokens"]) == (1, 5)


def test_a_files_budget_goes_to_different_programs_first(tmp_path):
    programs = [Program(f"{n % 5} {n:06}", "big.cl", n % 5) for n in range(15)]
    store = built(tmp_path, [*programs, Program("x" * 99, "other.cl", 9)], max_file_tokens=60)
    kept = Counter(text[0] for text in texts(store))
    assert (set(kept), kept.total()) == (set("01234x"), 7)
    assert store.left_out["programs_over_file_cap"] == 9


def test_a_huge_file_is_capped_among_small_ones_but_not_alone(tmp_path):
    huge = [Program(f"{n:08}", "huge.cl", n) for n in range(200)]
    small = [Program(f"{n:08}", f"{n}.cl", n) for n in range(200, 300)]
    assert len(texts(built(tmp_path, huge + small, max_program_tokens=10))) == 20 + 100
    assert len(texts(built(tmp_path, huge, max_program_tokens=10))) == 200
