import numpy as np
import pytest
import torch
from typed_tools import kernel, vocabulary_for

from progsmith.config import ModelSettings
from progsmith.errors import SettingsError
from progsmith.languages import scopes
from progsmith.languages.typed.parser import groups
from progsmith.models import build_network, derive_spec, make_decoder
from progsmith.models.pointer import links_of
from progsmith.store import digest_of
from progsmith.tokens.marks import ALL_MARKS, EXEMPLARY, with_marks

LOOP = "kernel void A(global int* a, int n) { int b = 1; for (int i = 0; i < n; i++) b += i; a[0] ="


def scoped(text):
    """The vocabulary, and a row for each token of an unfinished program."""
    vocabulary = vocabulary_for(text)
    return vocabulary, vocabulary.with_scopes(vocabulary.inputs(vocabulary.encode(text)[:-1]))


def test_a_scope_lists_the_visible_names_with_their_links_and_facts():
    vocabulary, rows = scoped(LOOP)
    labels = [vocabulary.labels[row[scopes.TOKEN] & scopes.NAME_MASK] for row in rows]
    entries = rows[-1, scopes.FIRST_NAME :]
    names = {vocabulary.labels[entry & scopes.NAME_MASK]: entry for entry in entries if entry}
    assert list(names) == ["<int 0>", "<given int 0>", "<global int* 0>"]  # `i` has left

    named, written = links_of(torch.tensor(names["<int 0>"]), torch.tensor(len(rows) - 1))
    assert labels[named : written + 1] == ["<int 0>", "+=", "<counter 0>", ";"]
    group_and_unread = [entry >> scopes.FIRST_FACT_BIT & 63 for entry in names.values()]
    assert group_and_unread[:2] == [groups.INT + scopes.FACT_VALUES, groups.GIVEN_INT]


def test_marks_reach_the_network_at_every_token_and_the_decoders_agree():
    plain = vocabulary_for(LOOP)
    vocabulary = type(plain)([*plain.labels, *ALL_MARKS])
    ids = with_marks(vocabulary.encode(LOOP)[:-1], [ALL_MARKS[32], EXEMPLARY], vocabulary)
    rows = vocabulary.with_scopes(vocabulary.inputs(np.concatenate([ids, vocabulary.encode("")])))
    marks = [0, 1 << 32, *[1 << 32 | 1] * (len(ids) - 2), 0, 0, 0]
    assert rows[:, scopes.MARKS].tolist() == marks
    spec = derive_spec(ModelSettings(size="small"), len(vocabulary), 0, "cpu", vocabulary.cues)
    network = build_network(spec.model_copy(update={"marks": True})).eval()
    torch.nn.init.normal_(network.embedding.marks)
    expected = network(torch.from_numpy(rows[None]))[0].detach().numpy()
    with make_decoder(network, 1, len(rows), torch.device("cpu")) as decoder:
        for at, row in enumerate(rows):
            logits = decoder.step(np.int32([0]), row[None], np.int32([at]))
            np.testing.assert_allclose(logits[0], expected[at], atol=2e-3)


def test_every_name_of_a_program_is_in_the_scope_before_it():
    many = "".join(f"float a{n} = f; " for n in range(30))  # more than have a token
    vocabulary, rows = scoped(kernel(many + "p[i] = twice(c[i].q.x) + a0 + a29 + c->n;"))
    tokens = rows[:, scopes.TOKEN] & scopes.NAME_MASK
    uses = np.flatnonzero(rows[:, scopes.OWN_ENTRY] & scopes.NAME_MASK)
    assert len(uses) > 40
    assert vocabulary.ids["<older>"] in tokens
    for at in uses:
        assert tokens[at] in rows[at - 1, scopes.FIRST_NAME :] & scopes.NAME_MASK


def test_a_row_that_continues_a_program_has_scopes_only_from_its_next_start():
    vocabulary, whole = scoped(LOOP)
    inputs = whole[:, scopes.TOKEN]
    [rows] = vocabulary.with_scopes(np.concatenate([inputs[-9:], inputs])[None])
    np.testing.assert_array_equal(rows[9:], whole)
    np.testing.assert_array_equal(rows[:9, scopes.TOKEN], inputs[-9:])
    assert not rows[:9, scopes.OWN_ENTRY :].any()


def test_a_name_is_scored_whatever_token_carries_it():
    vocabulary, rows = scoped(LOOP)
    settings = ModelSettings(size="tiny", pointer=True)
    network = build_network(derive_spec(settings, len(vocabulary), 1, "cpu", vocabulary.cues))
    token, other = vocabulary.ids["<int 0>"], vocabulary.ids["<int 5>"]
    moved = rows.copy()
    moved[-1, scopes.FIRST_NAME] += other - token
    before, after = network(torch.from_numpy(np.stack([rows, moved])))[:, -1]
    assert before[token] == after[other] != before[other]


@pytest.mark.parametrize(("architecture", "cues"), [("lstm", 9), ("transformer", 0)])
def test_only_a_transformer_of_typed_tokens_points(architecture, cues):
    assert derive_spec(ModelSettings(), 9, 1, "cpu", 9).pointer
    assert not derive_spec(ModelSettings(architecture=architecture), 9, 1, "cpu", cues).pointer
    with pytest.raises(SettingsError, match="needs a transformer and typed tokens"):
        derive_spec(ModelSettings(architecture=architecture, pointer=True), 9, 1, "cpu", cues)


def test_the_scopes_are_those_that_saved_models_learned():
    body = "float a[4]; for (int b = 0; b < i; b++) a[b] = twice(v.x); p[u] = a[1] + c->q.y;"
    # If this changes, saved models need the old layout kept for them.
    rows = np.delete(scoped(kernel(body))[1], scopes.MARKS, axis=-1)
    assert digest_of(rows.tolist())[:16] == "fc6d9c21e2def93c"
